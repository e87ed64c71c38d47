"""HiGHS and SCIP on scaled rows.

Pyomo's own solver interfaces ignore a dropped coefficient. They also redirect the process's output,
which hangs when two threads do it at once. So both solvers are called directly.
"""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cache
from typing import Any

import highspy
import numpy as np
from pyomo.core.expr import UnaryFunctionExpression, is_potentially_variable, value

from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.budget import Budget
from vnoma_opt.core.errors import InputError
from vnoma_opt.optim.highs import one_thread, stop_when_spent
from vnoma_opt.optim.scaling import Domains, Row
from vnoma_opt.optim.tolerances import CUTOFF_SCALED

Outcome = tuple[Floats | None, float]
"""The best values found, if any, and a bound: +inf if infeasible, -inf if unknown."""

SCALED_COST = {"highs": CUTOFF_SCALED, "scip": 10.0}
"""The size to give an objective. SCIP is several times slower if its objective is large."""

_NOISE = 1e-11
"""A scaled value this small is a zero."""
_RISKY_PRESOLVE = 1 << 19 | 1 << 23
"""Column stuffing and weakly dominated columns. With both, HiGHS 1.16.1 can lose every solution."""
_Status = highspy.HighsModelStatus


@dataclass
class Backend(ABC):
    rows: list[Row]
    """In the scaled variables. The caller may append to them between solves."""
    domains: Domains
    scale: Floats
    column: dict[int, int]
    """By the `id` of a Pyomo variable."""
    gap: float
    scip_options: Mapping[str, Any]

    def solve(
        self, cost: Floats, domains: Domains, limits: dict[int, float], budget: Budget
    ) -> Outcome:
        """Minimise, in the model's own units. `limits` replaces upper limits, by source `id`."""
        if not len(cost):
            return cost, 0.0
        if budget.spent:
            return None, -math.inf
        lower, upper = domains.lower / self.scale, domains.upper / self.scale
        row_upper = [limits.get(id(row.source), row.upper) for row in self.rows]
        integer = domains.integer & (lower < upper)
        box = Domains(lower, upper, integer)
        values, bound = self._run(cost * self.scale, box, row_upper, budget)
        if math.isnan(bound):
            may_fall = np.isinf(lower[cost > 0]).any() or np.isinf(upper[cost < 0]).any()
            bound = -math.inf if may_fall else math.inf
        if values is not None:
            values = np.where(integer | (np.abs(values) < _NOISE), values.round(), values)
            values = (values * self.scale).clip(domains.lower, domains.upper) + 0.0  # no -0.0
        return values, bound

    @abstractmethod
    def _run(self, cost: Floats, box: Domains, row_upper: list[float], budget: Budget) -> Outcome:
        """Solve the scaled model. The bound is NaN if it is either infeasible or unbounded."""


class _Highs(Backend):
    _highs: Any = None
    """Kept between solves, so that an LP starts from the last basis."""

    def _run(self, cost: Floats, box: Domains, row_upper: list[float], budget: Budget) -> Outcome:
        if self._highs is None:
            self._highs = highspy.Highs()
            self._highs.silent()
            self._highs.addVars(len(cost), box.lower, box.upper)
        highs, columns, rows = self._highs, np.arange(len(cost)), np.arange(len(self.rows))
        row_lower = [row.lower for row in self.rows]
        # An LP's time limit counts every solve of this object.
        used_s = 0.0 if box.integer.any() else highs.getRunTime()
        statuses = [
            self._add_rows(self.rows[highs.getNumRow() :]),
            highs.changeRowsBounds(len(rows), rows, row_lower, row_upper),
            highs.changeColsBounds(len(cost), columns, box.lower, box.upper),
            highs.changeColsCost(len(cost), columns, cost),
            highs.changeColsIntegrality(len(cost), columns, box.integer.astype(np.uint8)),
            highs.setOptionValue("presolve_rule_off", _RISKY_PRESOLVE),
            highs.setOptionValue("mip_rel_gap", self.gap),
            highs.setOptionValue("time_limit", budget.seconds_left + used_s),
        ]
        if highspy.HighsStatus.kError in statuses:  # HiGHS would carry on without the rows
            raise InputError("HiGHS refused the model: a bound or a coefficient is too large")
        stop_when_spent(highs, budget)
        with one_thread(highs):
            highs.run()

        status, info, values = highs.getModelStatus(), highs.getInfo(), None
        if info.primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible:
            values = np.array(highs.getSolution().col_value)
        if box.integer.any() and status in (
            _Status.kOptimal,
            _Status.kTimeLimit,
            _Status.kInterrupt,
        ):
            return values, info.mip_dual_bound
        bounds = {
            _Status.kOptimal: info.objective_function_value,
            _Status.kInfeasible: math.inf,
            _Status.kUnboundedOrInfeasible: math.nan,
        }
        return values, bounds.get(status, -math.inf)

    def _add_rows(self, rows: list[Row]) -> Any:
        if not rows:
            return None
        starts = np.cumsum([0] + [len(row.columns) for row in rows])
        columns = np.concatenate([row.columns for row in rows])
        coefficients = np.concatenate([row.coefficients for row in rows])
        limits = [row.lower for row in rows], [row.upper for row in rows]
        return self._highs.addRows(
            len(rows), *limits, len(columns), starts[:-1], columns, coefficients
        )


class _Scip(Backend):
    def _run(self, cost: Floats, box: Domains, row_upper: list[float], budget: Budget) -> Outcome:
        try:
            import pyscipopt
        except ImportError:
            raise InputError(
                'SCIP is not installed; in the checkout, run: pip install ".[scip]"'
            ) from None

        scip = pyscipopt.Model()
        scip.hideOutput()
        lower, upper = box.lower, box.upper
        kinds = np.where(box.integer, np.where((lower == 0) & (upper == 1), "B", "I"), "C").tolist()
        variables = [
            scip.addVar(vtype=kind, lb=least, ub=most, obj=price)
            for kind, least, most, price in zip(kinds, lower, upper, cost, strict=True)
        ]
        unscaled = [each * size for each, size in zip(variables, self.scale.tolist(), strict=True)]
        for row, limit in zip(self.rows, row_upper, strict=True):
            terms = zip(row.columns.tolist(), row.coefficients.tolist(), strict=True)
            body = pyscipopt.quicksum(coefficient * variables[at] for at, coefficient in terms)
            for term in row.nonlinear:
                body = body + substitute(term, unscaled, self.column, pyscipopt)
            scip.addCons(pyscipopt.ExprCons(body, row.lower, limit))
        seconds = min(budget.seconds_left, 1e9)
        scip.setParams({"limits/gap": self.gap, "limits/time": seconds, "misc/catchctrlc": False})
        scip.setParams(self.scip_options)

        running = _scip_threads(os.getpid()).submit(scip.optimizeNogil)
        try:
            while not (wait([running], timeout=0.05).done or budget.spent):
                pass
        finally:
            while not (running.cancel() or wait([running], timeout=0.01).done):
                scip.interruptSolve()
        if running.cancelled():
            return None, -math.inf
        running.result()

        values = np.array([scip.getVal(each) for each in variables]) if scip.getNSols() else None
        bound = scip.getDualbound()
        if scip.isInfinity(abs(bound)):
            bound = -math.inf
        return values, {"infeasible": math.inf, "inforunbd": math.nan}.get(scip.getStatus(), bound)


@cache
def _scip_threads(process: int) -> ThreadPoolExecutor:
    """SCIP crashes in the 64th thread of a process that solves a nonlinear model, so we reuse few.

    The caller's thread stays free to see Ctrl-C. A forked process needs threads of its own.
    """
    return ThreadPoolExecutor(24, "scip")


def substitute(node: Any, values: Any, column: dict[int, int], functions: Any) -> Any:
    """A Pyomo expression at NumPy's numbers or SCIP's variables, with that module's `functions`."""
    if not is_potentially_variable(node):
        return value(node)
    if node.is_variable_type():
        return node.value if node.fixed else values[column[id(node)]]
    arguments = [substitute(argument, values, column, functions) for argument in node.args]
    if isinstance(node, UnaryFunctionExpression) and node.getname() != "abs":
        return getattr(functions, node.getname())(*arguments)
    return node._apply_operation(arguments)


BACKENDS: dict[str, type[Backend]] = {"highs": _Highs, "scip": _Scip}
