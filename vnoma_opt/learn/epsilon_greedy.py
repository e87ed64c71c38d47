"""ε-greedy exploration among the possible actions."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from vnoma_opt.core.arrays import Bools, Ints
from vnoma_opt.learn.options import GreedyOptions


def epsilon(options: GreedyOptions, progress: float) -> float:
    if progress >= options.exploration_share:
        return options.final_epsilon
    return 1 - (1 - options.final_epsilon) * progress / options.exploration_share


def choose(
    values: Callable[[], ArrayLike],
    masks: Bools,
    chance: float,
    rngs: Sequence[np.random.Generator],
) -> Ints:
    """`values` is called only if some row is greedy."""
    draws = [rng.random() for rng in rngs]
    actions = np.zeros(len(draws), dtype=np.int64)
    if max(draws) >= chance:
        actions = np.where(masks, values(), -np.inf).argmax(axis=1)
    for row, draw in enumerate(draws):
        if draw < chance:  # and then draw / chance is uniform too
            (possible,) = masks[row].nonzero()
            actions[row] = possible[int(draw / chance * len(possible))]
    return actions
