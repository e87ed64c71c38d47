"""The model's convex curves, in perspective form: height ≥ base · φ(width / base).

Each has its exact nonlinear rows for SCIP, and tangents for every solver.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import pyomo.environ as pyo

Terms = list[tuple[Any, float]]

_LEAST_BASE = 1e-7
_WIDEST_RATIO = 1e7


@dataclass(eq=False)
class Curve(ABC):
    height: Any
    width: Any
    base: Any
    least: float
    """No decision has a smaller ratio of width to base."""

    @abstractmethod
    def shape(self, ratio: float) -> tuple[float, float]:
        """φ and its slope."""

    @abstractmethod
    def exact_rows(self, helpers: Any) -> list[Any]:
        """Further variables go into the `VarList` of `helpers`."""

    def tangent(self, ratio: float) -> Terms:
        """Terms whose sum is at least 0. They are scaled so that the height counts about 1."""
        height, slope = self.shape(ratio)
        unit = max(height, 1e-3)
        terms = [(self.height, 1), (self.width, -slope), (self.base, ratio * slope - height)]
        return [(variable, coefficient / unit) for variable, coefficient in terms]

    def ratio(self) -> float | None:
        """In the variables' values, unless the curve is switched off."""
        if self.base.value < _LEAST_BASE:
            return None
        return float(min(max(self.width.value / self.base.value, self.least), _WIDEST_RATIO))

    def missed_at(self) -> float | None:
        """A ratio whose tangent the variables' values break."""
        ratio = self.ratio()
        if ratio and sum(each.value * factor for each, factor in self.tangent(ratio)) < -2e-7:
            return ratio
        return None


class Share(Curve):
    """A time, in multiples of the time with the whole resource, against the share of it."""

    def shape(self, ratio: float) -> tuple[float, float]:
        return 1 / ratio, -1 / ratio**2

    def exact_rows(self, helpers: Any) -> list[Any]:
        return [self.height * self.width >= self.base**2]

    def missed_at(self) -> float | None:
        """Between the share and the one that the time needs, since a share of 0 has no tangent."""
        if (ratio := super().missed_at()) is None:
            return None
        needed = self.base.value / max(self.height.value, self.base.value)
        return math.sqrt(max(ratio, needed / 4) * needed)


@dataclass(eq=False)
class Power(Curve):
    """An upload's energy against its time, both in multiples of those at full power."""

    snr: float

    def shape(self, ratio: float) -> tuple[float, float]:
        nats = math.log1p(self.snr) / ratio
        power = math.expm1(nats) / self.snr
        return ratio * power, power - nats * math.exp(nats) / self.snr

    def exact_rows(self, helpers: Any) -> list[Any]:
        power = helpers.add()
        power.setub(1)
        rate = pyo.log(1 + self.snr * power) / math.log1p(self.snr)
        return [self.width * rate >= self.base, self.height >= self.width * power]


class Clock(Curve):
    """A device's energy, as a share of that at its top clock, against its time."""

    def shape(self, ratio: float) -> tuple[float, float]:
        height = (self.least / ratio) ** 2
        return height, -2 * height / ratio

    def exact_rows(self, helpers: Any) -> list[Any]:
        """height · width² ≥ least² · base³, as two cones that SCIP sees to be convex."""
        between = helpers.add()
        between.setub(1)
        return [
            between * self.width / self.least >= self.base**2,
            self.height * self.base >= between**2,
        ]
