"""Column generation for `noma`, and the Lagrangian bound that certifies it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.budget import Budget
from vnoma_opt.core.highs import Program, SparseColumns
from vnoma_opt.noma import physics
from vnoma_opt.noma.caches import Caches
from vnoma_opt.noma.columns import Columns, Prices
from vnoma_opt.noma.groups import Groups
from vnoma_opt.noma.instance import Slot

_ADDED_PER_ROUND = 24
_MOST_PER_ROUND = 100_000
_OVER_CUTOFF = 100.0


class LinearProgram(Protocol):
    def add_columns(self, cost: Floats, matrix: SparseColumns) -> None: ...
    def set_costs(self, cost: Floats) -> None: ...
    def solve_linear(self, budget: Budget) -> tuple[Floats, Floats] | None: ...


@dataclass(frozen=True)
class Relaxed:
    """Any decision costs at least `bound` plus the reduced cost of any one of its columns."""

    bound: float
    prices: Prices
    values: Floats
    """Of the master's columns; the local ones come first, in vehicle order."""


def local_cost(slot: Slot) -> Floats:
    return np.where(physics.can_run_locally(slot), physics.local_energy(slot), np.inf)


class Master:
    """The LP over the columns found so far. It keeps them, and its basis, between solves."""

    def __init__(
        self,
        caches: Caches,
        cutoff: float,
        program: Callable[[Floats, Floats, float], LinearProgram] = Program,
    ) -> None:
        self.caches, self.groups, self.rows = caches, Groups(caches.rows), caches.rows
        self.cutoff = cutoff
        self.vehicles = self.rows.slot.network.vehicles
        lower, upper = np.full(self.rows.starts[-1], -np.inf), np.concatenate(self.rows.limits)
        lower[: self.vehicles], upper[: self.vehicles] = 1, np.inf
        self.program = program(lower, upper, cutoff)
        self._parts: list[Columns] = []
        self.add(Columns.of(np.arange(self.vehicles)[:, None]))

    @property
    def columns(self) -> Columns:
        if len(self._parts) > 1:
            self._parts = [Columns.join(self._parts)]
        return self._parts[0]

    def add(self, columns: Columns) -> None:
        self.program.add_columns(columns.cost, self.rows.matrix(columns))
        self._parts.append(columns)

    def solve(
        self, local: Floats, enough: float, precision: float, budget: Budget
    ) -> Relaxed | None:
        """Generate columns until the bound is `enough`, or within `precision` of the LP's value.

        `local` is each vehicle's cost of running locally. An infinite one is capped, so the LP
        always has a solution. Returns None if the budget ends before the first LP does.
        """
        local = np.minimum(local, _OVER_CUTOFF * self.cutoff)
        self.program.set_costs(local)
        best, count = None, _ADDED_PER_ROUND
        while not budget.spent and (solved := self.program.solve_linear(budget)):
            values, duals = solved
            prices = Prices.of(self.rows, duals)
            prices = replace(prices, vehicle=np.minimum(prices.vehicle, local))
            listings = [kind.price(prices, 0.0, count) for kind in (self.groups, self.caches)]
            value = prices.of_limits(self.rows)
            rounding = 1e-14 * prices.vehicle.sum()
            bound = value - sum(listing.gain for listing in listings) - rounding
            if best is None or bound > best.bound:
                best = Relaxed(bound, prices, values)
            best = replace(best, values=values)
            if best.bound >= min(enough, value * (1 - precision)):
                break
            noise = max(1e-10 * self.cutoff, 1e-2 * precision * value / self.rows.starts[-1])
            new = Columns.join([each.columns[each.reduced < -noise] for each in listings])
            if len(new):
                self.add(new)
            elif min(listing.floor for listing in listings) < -noise and count < _MOST_PER_ROUND:
                count *= 4
            else:
                break
        return best
