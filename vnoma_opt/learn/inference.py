"""Running stored weights in NumPy alone: actors, and their rollout through a decision process."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from vnoma_opt.core.arrays import Bools, Floats, Ints
from vnoma_opt.core.batch import rows_of
from vnoma_opt.core.errors import InputError
from vnoma_opt.core.process import NO_SLOT, Observations, Outcome, Process

Weights = dict[str, NDArray[Any]]

_LARGEST_WEIGHT = 1e20  # nine layers of these stay finite
_EPISODES_AT_ONCE = 512
_SAME_ACTION_SHARE = 0.99
_LEAST_SPREAD = 0.01

ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "ReLU": lambda x: x.clip(min=0),
    "ReLU6": lambda x: x.clip(0, 6),
    "LeakyReLU": lambda x: np.maximum(x, 0.01 * x),
    "ELU": lambda x: np.maximum(x, np.expm1(x.clip(max=0))),
    "GELU": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    "SiLU": lambda x: x * (1 + np.tanh(x / 2)) / 2,
    "Tanh": np.tanh,
    "LayerNorm": lambda x: (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5),
}
"""The modules of `torch.nn` that a policy's network may have between its linear layers.

Each has torch's default arguments and no parameters. `networks.require_exportable` compares them
with torch before every training.
"""


class Actor(Protocol):
    def __call__(self, observations: Observations, masks: Bools | None) -> NDArray[Any]:
        """The greedy actions: discrete ones if there are masks, else points of the unit box."""


def centred(values: NDArray[Any]) -> NDArray[Any]:
    """Networks see observations and actions stretched from 0..1 to -1..1."""
    return np.asarray(2 * values - 1)


def paper_modules(linear_layers: int, continuous: bool) -> list[str]:
    """The architecture of a policy file that lists no `modules`."""
    hidden = ["Linear", "ReLU6", *["Linear", "ReLU"] * linear_layers][: 2 * linear_layers - 2]
    return [*hidden, "Linear", *["Tanh"] * continuous]


class MlpActor:
    """`layer0`, `layer1`, ... each have a row for each input, and the biases in a last row.

    `modules` names the network's modules in order. So a policy runs as it was trained, whatever
    the architecture in `networks.py` is later changed to.
    """

    def __init__(self, weights: Weights, inputs: int, outputs: int, continuous: bool) -> None:
        self.layers, width = [], inputs
        for index in range(len(weights.keys() - {"modules"})):
            self.layers.append(stored_matrix(weights, f"layer{index}", (width + 1, None)))
            width = self.layers[-1].shape[1]
        _require(bool(self.layers) and width == outputs, "the last layer")
        self.layers = [layer.astype(float) for layer in self.layers]
        self.modules = paper_modules(len(self.layers), continuous)
        if "modules" in weights:
            self.modules = _stored(weights, "modules", "U", (None,)).tolist()
        _require(self.modules.count("Linear") == len(self.layers), "modules")
        if missing := sorted({*self.modules} - {"Linear", *ACTIVATIONS}):
            raise InputError(
                f"the network has the module {missing[0]}, which cannot run without torch: add its "
                "NumPy form to ACTIVATIONS in vnoma_opt/learn/inference.py"
            )

    def forward(self, values: Floats) -> Floats:
        layers = iter(self.layers)
        for module in self.modules:
            if module == "Linear":
                layer = next(layers)
                values = values @ layer[:-1] + layer[-1]
            else:
                values = ACTIVATIONS[module](values)
        return values

    def __call__(self, observations: Observations, masks: Bools | None) -> NDArray[Any]:
        outputs = self.forward(centred(observations))
        if masks is None:
            return np.asarray((outputs.clip(-1, 1) + 1) / 2, dtype=np.float32)
        return np.asarray(np.where(masks, outputs, -np.inf).argmax(axis=1))


class TableActor:
    """`values` has a row for each of `states`, with NaN for an action never tried there.

    A state in which no possible action was tried borrows the nearest one's row. Failing that,
    the first possible action is taken.
    """

    def __init__(self, weights: Weights, inputs: int, outputs: int, continuous: bool) -> None:
        self.features = _stored(weights, "features", "i", (None,))
        _require(bool(np.isin(self.features, np.arange(inputs)).all()), "features")
        self.bins = int(_stored(weights, "bins", "i", ()))
        _require(1 <= self.bins <= 255, "bins")
        self.states = _stored(weights, "states", "u", (None, len(self.features))).astype(np.int16)
        self.values = _stored(weights, "values", "f", (len(self.states), outputs))
        self.tried = np.isfinite(self.values)
        self.row_of = {state.tobytes(): row for row, state in enumerate(self.states)}

    def __call__(self, observations: Observations, masks: Bools | None) -> NDArray[Any]:
        assert masks is not None
        states = binned(observations[:, self.features], self.bins).astype(np.int16)
        return np.array([self._best(*each) for each in zip(states, masks, strict=True)])

    def _best(self, state: NDArray[np.int16], mask: Bools) -> int:
        row = self.row_of.get(state.tobytes())
        if row is None or not (self.tried[row] & mask).any():
            if not len(rows := np.flatnonzero((self.tried & mask).any(axis=1))):
                return int(mask.argmax())
            row = rows[np.abs(self.states[rows] - state).sum(axis=1).argmin()]
        return int(np.where(self.tried[row] & mask, self.values[row], -np.inf).argmax())


def binned(observations: Observations, bins: int) -> NDArray[np.uint8]:
    return np.minimum(observations * bins, bins - 1).astype(np.uint8)


def stored_matrix(weights: Weights, name: str, shape: tuple[int | None, ...]) -> NDArray[Any]:
    """The finite array of this name. None in `shape` allows any length."""
    matrix = _stored(weights, name, "f", shape)
    _require(bool((np.abs(matrix) < _LARGEST_WEIGHT).all()), name)
    return matrix


def _stored(weights: Weights, name: str, kind: str, shape: tuple[int | None, ...]) -> NDArray[Any]:
    _require(name in weights, name)
    array = weights[name]
    _require(array.dtype.kind == kind and array.ndim == len(shape), name)
    _require(all(n in (None, size) for n, size in zip(shape, array.shape, strict=True)), name)
    return array


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise InputError(f"weights: {what} does not fit the policy's own options, or is not finite")


class Rollout(NamedTuple):
    decisions: dict[int, Any]
    """Each slot's decision before repair, by its index. Some are missing if the time ran out."""
    reward: float | None = None
    """The sum of the environment's rewards, if there was an environment."""
    collapsed: bool = False


class Step(NamedTuple):
    """One step of the episodes that are still running."""

    episodes: Ints
    observations: Observations
    masks: Bools | None
    actions: NDArray[Any]
    outcome: Outcome
    state: Any
    """After the step, and valid until the next one."""
    decisions: dict[int, Any]
    """Those that the step completed, by slot."""


def play(
    process: Process, choose: Callable[[Any, Observations, Bools | None], NDArray[Any]], seed: int
) -> Iterator[Step]:
    """Play every episode. `choose` is given the state, the observations and the masks."""
    for first in range(0, process.episodes, _EPISODES_AT_ONCE):
        episodes = np.arange(first, min(first + _EPISODES_AT_ONCE, process.episodes))
        state = process.start(episodes)
        rngs = [np.random.default_rng([seed, episode]) for episode in episodes.tolist()]
        while rngs:
            seen = process.observe(state)
            actions = choose(state, *seen)
            outcome = process.step(state, actions, rngs)
            closed = np.flatnonzero(outcome.closed != NO_SLOT).tolist()
            decisions = {int(outcome.closed[row]): process.decision(state, row) for row in closed}
            yield Step(episodes, *seen, actions, outcome, state, decisions)
            if outcome.done.any():
                state, episodes = rows_of(state, ~outcome.done), episodes[~outcome.done]
                rngs = [rng for rng, done in zip(rngs, outcome.done, strict=True) if not done]


def rollout(
    process: Process, actor: Actor, seed: int, must_stop: Callable[[], bool] = lambda: False
) -> Rollout:
    """Play every episode without exploration."""
    decisions: dict[int, Any] = {}
    taken: list[NDArray[Any]] = []
    reward, steps = 0.0, play(process, lambda _, *seen: actor(*seen), seed)
    while not must_stop():
        if (step := next(steps, None)) is None:
            return Rollout(decisions, reward, _collapsed(np.concatenate(taken)))
        taken.append(step.actions)
        reward += float(step.outcome.reward.sum())
        decisions |= step.decisions
    return Rollout(decisions)


def _collapsed(actions: NDArray[Any]) -> bool:
    """One discrete action nearly always, or continuous ones that barely move."""
    if len(actions) < 2:
        return False
    if actions.ndim == 1:
        return bool(np.bincount(actions).max() >= _SAME_ACTION_SHARE * len(actions))
    return bool(actions.std(axis=0).mean() < _LEAST_SPREAD)
