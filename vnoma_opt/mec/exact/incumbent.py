"""Trying choices of options, and handing the good ones to a proof."""

from collections.abc import Callable, Generator
from dataclasses import replace
from typing import Any

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints
from vnoma_opt.core.budget import count_work
from vnoma_opt.core.limits import TOLERANCE
from vnoma_opt.mec.exact.allocation import COLUMNS, costs_of
from vnoma_opt.mec.exact.records import Table
from vnoma_opt.mec.exact.scale import widened
from vnoma_opt.optim.proof import Proof
from vnoma_opt.optim.tolerances import ROUNDING

STRETCH = 1 + 0.99 * TOLERANCE

Decide = Callable[[Ints, Floats, float], Any]
"""The problem's decision for these options and splits, with every limit times the factor."""


def as_evaluated(stated: Table) -> Table:
    """With the limits that the evaluator applies, so that its bounds hold for any solver."""
    return stated._replace(options=widened(stated.options, (1 + TOLERANCE) * ROUNDING))


class Incumbent:
    def __init__(self, proof: Proof, table: Table, decide: Decide) -> None:
        self.proof, self.table, self.decide = proof, table, decide
        self.stated_claims = len(table.claims)
        self.whole = 1.0 - table.options["is_local"]
        self.best: Ints = table.first_option[:-1]
        """The cheapest options that were offered, or the last ones if none was feasible."""
        self.least = np.inf

    def with_smaller_gap(self) -> Proof:
        """A copy of the proof for heuristics, since a gain of less than the gap can close it."""
        return replace(self.proof, bound=0.0, gap=self.proof.gap / 3)

    def offer(self, chosen: Ints, splits: Floats | None = None) -> Floats:
        """Rows of options. Returns a lower bound on each row's cost: exact below the incumbent."""
        proof, splits = self.proof, self.whole[chosen] if splits is None else splits
        rows = np.empty((1, chosen.shape[1], COLUMNS))
        enough = min(max(self.least, proof.cutoff), 2 * proof.cutoff)
        costs = costs_of(self.table, chosen, splits, rows, enough)
        count_work(15 + 0.6 * chosen.size)
        if self.least == np.inf:
            self.best = chosen[-1].copy()
        for row in np.argsort(costs)[:3]:
            if costs[row] < min(self.least, enough):
                self.best, self.least = chosen[row].copy(), costs[row]
            if not costs[row] < max(min(proof.cost * (1 - 1e-5), enough), proof.cutoff):
                break
            proof.update_incumbent(self.decide(chosen[row], splits[row], 1.0))
            # At the edge of feasibility, the tolerance alone can be worth more than the gap.
            if costs[row] < proof.cutoff:
                proof.update_incumbent(self.decide(chosen[row], splits[row], STRETCH))
        return costs


class Side(Incumbent):
    """The same options under a further limit. It has a bound of its own, and shares incumbents."""

    def __init__(self, whole: Incumbent, table: Table) -> None:
        super().__init__(replace(whole.proof, bound=0.0), table, whole.decide)
        self.parent, self.index = whole, np.arange(len(table.options))
        self.stated_claims = whole.stated_claims

    def offer(self, chosen: Ints, splits: Floats | None = None) -> Floats:
        costs = self.parent.offer(self.index[chosen], splits)
        self.take_incumbent()
        return costs

    def take_incumbent(self) -> None:
        self.proof.decision, self.proof.cost = self.parent.proof.decision, self.parent.proof.cost


class Part(Side):
    """A table of only some options, to be searched for incumbents. Its bounds go nowhere."""

    def __init__(self, whole: Incumbent, allowed: Bools) -> None:
        index = np.flatnonzero(allowed)
        first = np.searchsorted(index, whole.table.first_option)
        table = whole.table._replace(options=whole.table.options[index], first_option=first)
        super().__init__(whole, table)
        self.proof, self.index = whole.with_smaller_gap(), index


SearchPart = Callable[[Bools], Generator[None, None, bool]]
"""Searches the allowed options for a while, and returns whether that was long enough."""
