"""What an evaluator says of a decision, and the one gap formula."""

import math
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from vnoma_opt.core.arrays import Bools, Floats
from vnoma_opt.core.limits import TOLERANCE


@dataclass(frozen=True)
class Violation:
    """A limit that a decision breaks.

    Args:
        constraint: The limit's name, such as `"C1"` or `"E2"`.
        slot: The slot's index.
        index: The task, station, subchannel or server at which the limit is broken.
        excess: By how much, in the limit's own unit.
    """

    constraint: str
    slot: int
    index: int | str
    excess: float


@dataclass(frozen=True, eq=False)
class Score:
    """Each task's cost and time, and how far each limit is broken (0 where it holds).

    Every array has the batch axes of the decision that was scored.
    """

    task_cost: Floats
    task_seconds: Floats
    excess: dict[str, Floats]
    added_cost: float = 0.0
    """A variant's cost term, which belongs to no task."""

    @property
    def cost(self) -> Floats:
        return np.asarray(self.task_cost.sum(axis=-1) + self.added_cost)

    @property
    def feasible(self) -> Bools:
        return np.asarray(~np.concatenate(list(self.excess.values()), axis=-1).any(axis=-1))


class Objective(Struct, frozen=True):
    """How a problem states its objective. Inside the toolkit, every problem minimises a cost."""

    sign: int = 1
    """-1 if the objective is maximised, so that the cost is its negative."""
    unit: str = "J"
    hindsight: bool = False
    """Whether a slot is an episode, whose optimum knows the later steps."""

    def of(self, cost: float | None) -> float | None:
        """The objective that has this cost. It also gives the cost of an objective."""
        return None if cost is None else self.sign * cost + 0.0

    @property
    def noun(self) -> str:
        return "cost" if self.sign > 0 and self.unit in ("J", "") else "objective"

    def shown(self, objective: float, digits: int = 7) -> str:
        return f"{objective:.{digits}g} {self.unit}".strip()


def excess_over(used: Floats, limit: Floats | float, tolerance: float = TOLERANCE) -> Floats:
    return np.where(used > limit * (1 + tolerance), used - limit, 0.0)


def relative_gap(objective: float, bound: float) -> float:
    """Of a minimised cost: its distance above the bound, over the larger of the two in size.

    It is 0 when both are 0, and 1 without a feasible answer or a finite bound.
    """
    if math.isinf(objective) or bound == -math.inf:
        return 1.0
    return (objective - bound) / max(objective, -bound) if objective > bound else 0.0


def within(gap: float, asked: float) -> bool:
    """Whether a gap is the one asked for, rounding in the bound's arithmetic aside."""
    return gap <= asked + 1e-9
