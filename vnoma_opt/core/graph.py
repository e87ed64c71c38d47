"""A slot as a graph between its tasks and the places that could take them, of any size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vnoma_opt.core.arrays import Floats, Ints

_LARGEST = 1e3
_MOST_CELLS = 4_000_000


@dataclass(frozen=True)
class Graph:
    """Arrays or tensors over (tasks, places), behind any batch axes."""

    features: Any
    """These have one more axis. They have no unit, so that they mean the same in every slot."""
    usage: Any
    """How much of the place the task would take: a place in usual demand sums to about 1."""
    allowed: Any
    """1 or 0. Every task is allowed somewhere."""

    @classmethod
    def of(cls, features: Sequence[ArrayLike], usage: Floats, allowed: Any) -> "Graph":
        """Each feature is broadcast, and squashed so that no odd slot can overflow the network."""
        stacked = np.stack(np.broadcast_arrays(*features, usage)[:-1], axis=-1)
        squashed = np.arcsinh(np.nan_to_num(stacked).clip(-_LARGEST, _LARGEST))
        allowed = allowed | ~allowed.any(axis=1, keepdims=True)
        parts = squashed, np.nan_to_num(usage).clip(0, _LARGEST), allowed
        return cls(*(part.astype(np.float32) for part in parts))


@dataclass(frozen=True, kw_only=True)
class GraphView:
    """What the `graph` learner needs of a problem."""

    graph: Callable[[Any], Graph | None]
    """The graph of a slot's tasks, without idle vehicles. None if there is no task."""
    places: Callable[[Any, Any], Ints]
    """From a slot and a decision, the place of each task."""
    decode: Callable[[Any, Floats, int], Any]
    """From a slot and each place's log-probability, the best of so many candidate decisions."""


def roundings(log_probability: Floats, load: Floats, count: int) -> Ints:
    """Up to `count` rows of places, whose loads follow the probabilities, shaken ever more.

    Each undecided task, largest first, goes to the place that is furthest behind its share.
    """
    count = min(count, _MOST_CELLS // log_probability.size + 1)
    shaken = np.random.default_rng(0).gumbel(size=(count, *log_probability.shape))
    scores = log_probability + shaken * np.linspace(0, 2, count)[:, None, None]
    chance = np.exp(np.maximum(scores - scores.max(axis=2, keepdims=True), -200))
    chance /= chance.sum(axis=2, keepdims=True)
    place, rows = chance.argmax(axis=2), np.arange(count)
    undecided = np.flatnonzero((chance.max(axis=2) < 0.999).any(axis=0))
    behind = np.zeros((count, load.shape[1]))
    for n in undecided[np.argsort(-load[undecided].max(axis=1), kind="stable")]:
        behind += chance[:, n] * load[n]
        likely = chance[:, n] > 1e-3 * chance[:, n].max(axis=1, keepdims=True)
        place[:, n] = np.where(likely, behind, -np.inf).argmax(axis=1)
        behind[rows, place[:, n]] -= load[n, place[:, n]]
    return np.asarray(place)
