"""How stored weights choose actions, in NumPy alone."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vnoma_opt.core.arrays import Bools
from vnoma_opt.core.errors import InputError
from vnoma_opt.core.process import Observations

Weights = dict[str, NDArray[Any]]

FIRST_LAYER_CAP = 6.0
"""The NOMA paper's networks open with ReLU6."""
_LARGEST_WEIGHT = 1e20  # nine layers of these stay finite


class Rule(ABC):
    @abstractmethod
    def __init__(self, weights: Weights, observation_size: int, action_size: int) -> None:
        """Refuses weights that do not fit these sizes."""

    @abstractmethod
    def act(self, observations: Observations, masks: Bools | None) -> NDArray[Any]:
        """The greedy actions: discrete ones if there are masks, else points of the unit box."""


class Perceptron(Rule):
    """`layer0`, `layer1`, ...: a row an input, and the biases in a last row."""

    def __init__(self, weights: Weights, observation_size: int, action_size: int) -> None:
        self.layers, width = [], observation_size
        for index in range(len(weights)):
            layer = _stored(weights, f"layer{index}", "f", (width + 1, None))
            _require(bool((np.abs(layer) < _LARGEST_WEIGHT).all()), f"layer{index}")
            self.layers.append(layer.astype(float))
            width = layer.shape[1]
        _require(bool(weights) and width == action_size, "the last layer")

    def act(self, observations: Observations, masks: Bools | None) -> NDArray[Any]:
        values = 2.0 * observations - 1
        for index, layer in enumerate(self.layers):
            if index:
                values = values.clip(0, FIRST_LAYER_CAP if index == 1 else None)
            values = values @ layer[:-1] + layer[-1]
        if masks is None:
            return np.asarray((np.tanh(values) + 1) / 2, dtype=np.float32)
        return np.asarray(np.where(masks, values, -np.inf).argmax(axis=1))


class Table(Rule):
    """`values` has a row for each of `states`, with NaN for an action never tried there.

    A state in which no possible action was tried borrows the nearest one's row. Failing that,
    the first possible action is taken.
    """

    def __init__(self, weights: Weights, observation_size: int, action_size: int) -> None:
        self.features = _stored(weights, "features", "i", (None,))
        _require(bool(np.isin(self.features, np.arange(observation_size)).all()), "features")
        self.bins = int(_stored(weights, "bins", "i", ()))
        _require(1 <= self.bins <= 255, "bins")
        self.states = _stored(weights, "states", "u", (None, len(self.features))).astype(np.int16)
        self.values = _stored(weights, "values", "f", (len(self.states), action_size))
        self.tried = np.isfinite(self.values)
        self.row_of = {state.tobytes(): row for row, state in enumerate(self.states)}

    def act(self, observations: Observations, masks: Bools | None) -> NDArray[Any]:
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


def require_shapes(weights: Weights, shapes: Mapping[str, tuple[int, int]]) -> None:
    for name, shape in shapes.items():
        _require(bool(np.abs(_stored(weights, name, "f", shape)).max() < _LARGEST_WEIGHT), name)


def _stored(weights: Weights, name: str, kind: str, shape: tuple[int | None, ...]) -> NDArray[Any]:
    _require(name in weights, name)
    array = weights[name]
    _require(array.dtype.kind == kind and array.ndim == len(shape), name)
    _require(all(n in (None, size) for n, size in zip(shape, array.shape, strict=True)), name)
    return array


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise InputError(f"weights: {what} does not fit the policy's own options, or is not finite")
