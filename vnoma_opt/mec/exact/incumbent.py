"""Trying choices of options, and handing the good ones to a proof."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.core.budget import count_work
from vnoma_opt.core.limits import TOLERANCE
from vnoma_opt.mec.exact.allocation import COLUMNS, costs_of
from vnoma_opt.mec.exact.records import Table
from vnoma_opt.mec.exact.scale import widened
from vnoma_opt.optim.proof import Proof
from vnoma_opt.optim.tolerances import ROUNDING

STRETCH = 1 + 0.95 * TOLERANCE

Decide = Callable[[Ints, Floats, float], Any]
"""The problem's decision for these options and splits, with every limit times the factor."""


def as_evaluated(stated: Table) -> Table:
    """With the limits that the evaluator applies, so that its bounds hold for any solver."""
    return stated._replace(options=widened(stated.options, (1 + TOLERANCE) * ROUNDING))


class Incumbent:
    def __init__(self, proof: Proof, stated: Table, decide: Decide) -> None:
        self.proof, self.decide = proof, decide
        self.table = as_evaluated(stated)
        self.whole = 1.0 - stated.options["is_local"]

    def offer(self, chosen: Ints, splits: Floats | None = None) -> Floats:
        """Rows of options. Returns a lower bound on each row's cost: exact below the incumbent."""
        proof, splits = self.proof, self.whole[chosen] if splits is None else splits
        rows, enough = np.empty((1, chosen.shape[1], COLUMNS)), min(proof.cost, 2 * proof.cutoff)
        costs = costs_of(self.table, chosen, splits, rows, enough)
        count_work(15 + 0.6 * chosen.size)
        for row in np.argsort(costs)[:3]:
            if not costs[row] < max(min(proof.cost * (1 - 1e-5), enough), proof.cutoff):
                break
            proof.update_incumbent(self.decide(chosen[row], splits[row], 1.0))
            # At the edge of feasibility, the tolerance alone can be worth more than the gap.
            if costs[row] < proof.cutoff:
                proof.update_incumbent(self.decide(chosen[row], splits[row], STRETCH))
        return costs
