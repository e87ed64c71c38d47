"""Direct calls into HiGHS, for inner loops where building a Pyomo model would take most time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import highspy
import numpy as np

from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.budget import Budget, count_work
from vnoma_opt.optim.tolerances import CUTOFF_SCALED

if TYPE_CHECKING:
    from scipy import sparse

_PIVOT_WORTH_POLLING = 50


@contextmanager
def one_thread(highs: Any) -> Iterator[None]:
    """Run HiGHS on the calling thread alone, whatever the user's own HiGHS runs ask for.

    Each thread has a scheduler that refuses any thread count but its first, until it is reset.
    """
    highs.setOptionValue("threads", 1)
    highspy.Highs.resetGlobalScheduler(True)
    try:
        yield
    finally:
        highspy.Highs.resetGlobalScheduler(True)


def stop_when_spent(highs: Any, budget: Budget) -> None:
    """Poll the budget from inside a solve, which is also what lets Python see Ctrl-C."""
    work_between_polls = 500 + 0.6 * highs.getNumNz()

    def poll(event: Any) -> None:
        count_work(work_between_polls)
        event.interrupt(budget.spent)

    for callback in (highs.cbMipInterrupt, highs.cbIpmInterrupt):
        callback.clear()
        callback.subscribe(poll)


class Program:
    """Minimise over non-negative columns, under rows whose coefficients are about 1."""

    def __init__(self, row_lower: Floats, row_upper: Floats, cutoff: float) -> None:
        self.unit = cutoff / CUTOFF_SCALED
        self.highs = highspy.Highs()
        self._set(output_flag=False)
        none = np.zeros(0, dtype=np.int32)
        self._check(self.highs.addRows(len(row_lower), row_lower, row_upper, 0, none, none, []))

    def add_columns(self, cost: Floats, matrix: "sparse.csc_array") -> None:
        count = len(cost)
        bounds = np.zeros(count), np.full(count, np.inf)
        entries = matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data
        self._check(self.highs.addCols(count, cost / self.unit, *bounds, *entries))

    def solve(self, budget: Budget) -> tuple[Floats, Floats] | None:
        """The columns' values and the rows' duals, or None if HiGHS stopped short of them."""
        # An LP's time limit counts every solve of this object.
        self._set(presolve="off", time_limit=self.highs.getRunTime() + budget.seconds_left)
        pivot_work = 5 + 0.002 * self.highs.getNumNz()
        self._set(simplex_iteration_limit=int(min(budget.work_left / pivot_work, 2**31 - 1)))
        if pivot_work > _PIVOT_WORTH_POLLING:  # a small LP ends before Ctrl-C matters
            self.highs.cbSimplexInterrupt.clear()
            self.highs.cbSimplexInterrupt.subscribe(lambda event: event.interrupt(budget.spent))
        with one_thread(self.highs):
            self.highs.run()
        pivots = max(self.highs.getInfoValue("simplex_iteration_count")[1], 0)
        count_work(200 + (15 + pivots) * pivot_work)
        if self.highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        solution = self.highs.getSolution()
        return np.array(solution.col_value), np.array(solution.row_dual) * self.unit

    def _set(self, **options: Any) -> None:
        for name, value in options.items():
            self._check(self.highs.setOptionValue(name, value))

    @staticmethod
    def _check(status: Any) -> None:
        if status == highspy.HighsStatus.kError:  # HiGHS would carry on without the rows
            raise RuntimeError("HiGHS refused a coefficient or an option")
