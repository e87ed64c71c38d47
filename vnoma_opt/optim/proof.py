"""The state of one slot's proof: its incumbent and its bound (docs/theory.md, section 1)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vnoma_opt.core.budget import Budget, count_work
from vnoma_opt.core.score import Score, relative_gap, within
from vnoma_opt.core.solver import Evaluation


def well_above(most_cost: float) -> float:
    """A cost that no feasible decision comes near, even where all of them are free."""
    return 2 * most_cost or 1.0


@dataclass
class Proof:
    slot: Any
    evaluate: Callable[[Any, Any], Score]
    most_cost: float
    """No feasible decision costs more, so a bound well above it proves that there is none."""
    gap: float
    decision: Any = None
    cost: float = math.inf
    bound: float = 0.0
    evaluation: Evaluation | None = None

    @property
    def cutoff(self) -> float:
        """A search may skip whatever costs this much or more."""
        if self.decision is None:
            return well_above(self.most_cost)
        return self.cost * (1 - 0.9 * self.gap)

    @property
    def closed(self) -> bool:
        return self.is_closed_by(self.bound)

    def is_closed_by(self, bound: float) -> bool:
        if self.decision is None:
            return bound >= 0.75 * self.cutoff
        return within(relative_gap(self.cost, bound), self.gap)

    def update_incumbent(self, decision: Any) -> Score:
        """Keep a decision if the evaluator accepts it and it is the cheapest so far."""
        score = self.evaluate(self.slot, decision)
        count_work(200 + 0.2 * score.task_cost.size)
        if score.feasible and score.cost < self.cost:
            self.decision, self.cost = decision, float(score.cost)
            self.evaluation = Evaluation.of(self.evaluate, self.slot, decision, score)
        return score

    def raise_bound(self, bound: float) -> None:
        if self.decision is None and self.is_closed_by(bound):
            bound = math.inf
        self.bound = max(self.bound, float(bound))


StartProof = Callable[[Any, float], Proof]
"""From a slot and the gap asked for."""

Improve = Callable[[Proof, Budget], None]
"""Works on a proof until it closes or the budget ends.

Given time but no work, it still tries one quick decision. Given no time, it tries only a decision
that needs no computing, if the problem has one.
"""
