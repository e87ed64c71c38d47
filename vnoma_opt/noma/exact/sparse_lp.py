"""The root LP for another solver: HiGHS for large fleets, and CVXPY for `bound`."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy import sparse

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.core.budget import Budget
from vnoma_opt.noma.exact.kernels.generation import admit
from vnoma_opt.noma.exact.kernels.tables import CPU_ROW, LOCAL
from vnoma_opt.noma.exact.master import Master

_DEAREST = 1000
"""In cutoffs. A task that cannot run locally may do so at this cost, so the LP is feasible."""


class LinearProgram(Protocol):
    def add_columns(self, cost: Floats, matrix: sparse.csc_array) -> None: ...
    def solve(self, budget: Budget) -> tuple[Floats, Floats] | None: ...


NewProgram = Callable[[Floats, Floats, float], LinearProgram]
"""From the rows' lower and upper limits, and a cutoff as the scale of the costs."""


class SparseLp:
    """An `OtherSolver` of the master. It only proposes duals, so its LP need not be the same."""

    def __init__(self, master: Master, patterns: bool, cutoff: float, new: NewProgram) -> None:
        self.master, self.patterns, self.dearest = master, patterns, _DEAREST * cutoff
        vehicles, upper = master.vehicles, master.table.limit.copy()
        upper[:vehicles], upper[vehicles : vehicles + CPU_ROW] = np.inf, master.counts[1]
        self.program = new(np.where(np.isinf(upper), 1.0, -np.inf), upper, cutoff)
        self.columns, self.end = np.zeros(0, np.int64), master.rows
        self._add(np.arange(vehicles), np.where(master.is_open[LOCAL], master.tasks.worth, np.inf))

    def __call__(self, budget: Budget) -> tuple[Ints, Floats, Floats] | None:
        master = self.master
        active = admit(master.table, master.lp, master.is_open, self.patterns, master.end)
        new, self.end = active[active >= self.end], master.end
        self._add(new, master.table.cost[new])
        if (solution := self.program.solve(budget)) is None:
            return None
        return self.columns, np.nan_to_num(solution[0]), np.nan_to_num(solution[1])

    def _add(self, columns: Ints, cost: Floats) -> None:
        table = self.master.table
        at, entry = np.nonzero(np.arange(table.row.shape[1]) < table.entries[columns, None])
        entries = table.value[columns[at], entry], (table.row[columns[at], entry].astype(int), at)
        matrix = sparse.csc_array(entries, shape=(self.master.rows, len(columns)))
        self.program.add_columns(np.minimum(cost, self.dearest), matrix)
        self.columns = np.concatenate([self.columns, columns])
