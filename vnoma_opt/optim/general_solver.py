"""The one call that solves a Pyomo model: read it into rows, scale, solve and check them."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.errors import PyomoException
from pyomo.core.base.component import ActiveComponent
from pyomo.core.expr import SumExpression, identify_variables
from pyomo.repn.linear import LinearRepnVisitor
from pyomo.repn.util import InvalidNumber

from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.budget import Budget
from vnoma_opt.core.errors import InputError
from vnoma_opt.optim.backends import BACKENDS, Backend, substitute
from vnoma_opt.optim.scaling import Domains, Row, is_met, presolve, scaled_row, variable_scales

Pairs = Iterable[tuple[Any, float]]
"""Pyomo components, each with a number."""

_SUPPORTED = (pyo.Block, pyo.Constraint, pyo.Objective, pyo.Suffix)


class GeneralSolver:
    """A model's rows and bounds as they were when it was read. The objective is the caller's.

    `trusted` picks the constraints and variables that are well scaled as written, and that the
    caller checks itself. All others are scaled here, and `check` tests them in their own units.
    """

    def __init__(
        self,
        model: Any,
        backend: str,
        gap: float,
        trusted: Callable[[Any], bool] = lambda _: False,
        scip_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.backend, self.gap, self._scip_options = backend, gap, scip_options or {}
        self.variables: list[Any] = []
        self._column: dict[int, int] = {}
        self.rows: list[Row] = []
        """What the solver gets, in scaled variables. Cuts are appended."""
        self.checked: list[Row] = []
        for row in self._read_constraints(model):
            (self.rows if trusted(row.source) else self.checked).append(row)
        bounds = [self._read_bounds(variable) for variable in self.variables]
        self.checked += [row for row in bounds if not trusted(row.source)]
        self.domains = Domains(
            np.array([row.lower for row in bounds]),
            np.array([row.upper for row in bounds]),
            np.array([variable.is_integer() for variable in self.variables], dtype=bool),
        )
        self._known = np.array([trusted(variable) for variable in self.variables], dtype=bool)
        self._known[np.concatenate([np.zeros(0, int), *(row.columns for row in self.rows)])] = True
        self._scaled = self._scale(self.rows, self.domains)
        self._cuts: set[tuple[object, ...]] = set()
        self.values = np.zeros(0)

    def _read_constraints(self, model: Any) -> list[Row]:
        for part in model.component_objects(active=True):
            if isinstance(part, ActiveComponent) and part.ctype not in _SUPPORTED:
                raise InputError(
                    f"{part.name}: a {part.ctype.__name__} is not supported; "
                    "state it with binary variables and linear constraints"
                )
        variables = list(model.component_data_objects(pyo.Var, active=True))
        constraints = list(model.component_data_objects(pyo.Constraint, active=True))
        # As a column, a fixed variable keeps its size, which the tolerance is relative to.
        with _unfixed(variables):
            reader = LinearRepnVisitor({})  # `generate_standard_repn` is not thread-safe
            rows = [self._read_row(constraint, reader) for constraint in constraints]
        if any(variable.fixed for variable in variables):  # it may make a product linear
            again = LinearRepnVisitor({})
            rows = [self._read_row(row.source, again) if row.nonlinear else row for row in rows]
        self._columns([*variables, *reader.var_map.values()])
        for variable in reader.var_map.values():
            if variable.model() is not model.model():  # its own model's rows would not hold it
                users = (
                    c for c in constraints if id(variable) in map(id, identify_variables(c.expr))
                )
                name = next(users, variable).name
                raise InputError(f"{name}: the variable {variable.name} belongs to another model")
        if self.backend == "highs" and (row := next((r for r in rows if r.nonlinear), None)):
            raise InputError(f"{row.source.name}: HiGHS takes linear constraints only")
        return rows

    def _read_row(self, constraint: Any, reader: Any) -> Row:
        with _naming(constraint):
            lower, body, upper = constraint.to_bounded_expression(evaluate_bounds=True)
            parts = reader.walk_expression(body)
            constant, *coefficients = numbers = [parts.constant, *parts.linear.values()]
            if not all(type(each) is not InvalidNumber and math.isfinite(each) for each in numbers):
                raise ValueError("a coefficient is infinite or NaN")
        curve = parts.nonlinear
        terms = () if curve is None else curve.args if isinstance(curve, SumExpression) else [curve]
        return Row(
            constraint,
            self._columns(reader.var_map[each] for each in parts.linear),
            np.array(coefficients, dtype=float),
            -math.inf if lower is None else lower - constant,
            math.inf if upper is None else upper - constant,
            tuple(terms),
        )

    def _read_bounds(self, variable: Any) -> Row:
        with _naming(variable):
            lower, upper = variable.bounds
            lower, upper = (
                -math.inf if lower is None else lower,
                math.inf if upper is None else upper,
            )
            if variable.is_integer() and float(variable.domain.bounds()[0] or 0).is_integer():
                lower, upper = np.ceil(lower), np.floor(upper)
            elif not variable.is_continuous():
                raise ValueError("its domain must be a range of real numbers or of integers")
            if variable.fixed:
                value = math.nan if variable.value is None else variable.value
                if not math.isfinite(value) or (variable.is_integer() and value % 1):
                    raise ValueError(f"it is fixed at {variable.value}, outside its domain")
                lower, upper = max(lower, value), min(upper, value)
        return Row(variable, self._columns([variable]), np.ones(1), float(lower), float(upper))

    def _columns(self, variables: Iterable[Any]) -> Any:
        columns = []
        for variable in variables:
            columns.append(self._column.setdefault(id(variable), len(self.variables)))
            if columns[-1] == len(self.variables):
                self.variables.append(variable)
        return np.array(columns, dtype=np.int64)

    def _scale(self, trusted: list[Row], domains: Domains) -> Backend | None:
        """Append the checked rows to the trusted ones. None if they are plainly infeasible."""
        linear = presolve([row for row in self.checked if not row.nonlinear], domains)
        if linear is None:
            return None
        sizes = variable_scales(linear, domains, self._known)
        trusted += [scaled_row(row, domains, sizes) for row in linear]
        scale = np.where(domains.integer, 1.0, sizes)
        for row in self.checked:
            if row.nonlinear:
                terms = np.abs([*self._terms(row, scale), row.lower, row.upper])
                unit = terms[np.isfinite(terms)].max(initial=0) or 1.0
                linear_part = row.coefficients * scale[row.columns] / unit
                curves = tuple(term / unit for term in row.nonlinear)
                limits = row.lower / unit, row.upper / unit
                trusted.append(Row(row.source, row.columns, linear_part, *limits, curves))
        return BACKENDS[self.backend](
            trusted, domains, scale, self._column, self.gap, self._scip_options
        )

    def add_cut(self, terms: Pairs, lower: float) -> None:
        """Add Σ coefficient · variable ≥ lower, a well-scaled row of trusted or 0-1 variables.

        A near copy of an earlier cut is left out: the solver's tolerance would defeat it again.
        """
        variables, coefficients = zip(*terms, strict=True)
        columns = self._columns(variables)
        key = (*columns.tolist(), *(f"{number:.5g}" for number in (*coefficients, lower)))
        if key not in self._cuts:
            self._cuts.add(key)
            self.rows.append(Row(None, columns, np.array(coefficients), lower, math.inf))

    def forbid(self, binaries: Iterable[Any]) -> None:
        """Cut off the values that these binary variables have in the last answer."""
        terms = [(each, 1 - 2 * self.values[self._column[id(each)]]) for each in binaries]
        self.add_cut(terms, 1 - sum(sign < 0 for _, sign in terms))

    def minimise(
        self, cost: Pairs, budget: Budget, fixed: Pairs = (), upper: Pairs = ()
    ) -> tuple[bool, float]:
        """Minimise a linear cost of about 1 to 1e4, and load the answer into the variables.

        `fixed` variables, and the `upper` limits of trusted constraints, hold for this solve only.
        Returns whether there is an answer, and a bound: +inf if infeasible, -inf if unknown.
        """
        if self._scaled is None:
            return False, math.inf
        costs = np.zeros(len(self.variables))
        for variable, coefficient in cost:
            costs[self._column[id(variable)]] += coefficient
        limits = {id(constraint): limit for constraint, limit in upper}
        values, bound = self._scaled.solve(costs, self._fixing(fixed), limits, budget)
        if values is not None:
            self.values = values
            self.load(values)
        return values is not None, bound

    def _fixing(self, fixed: Pairs) -> Domains:
        lower, upper = self.domains.lower.copy(), self.domains.upper.copy()
        for variable, value in fixed:
            lower[self._column[id(variable)]] = upper[self._column[id(variable)]] = value
        return replace(self.domains, lower=lower, upper=upper)

    def load(self, values: Floats | None) -> None:
        numbers: Sequence[Any] = [None] * len(self.variables) if values is None else values.tolist()
        for variable, value in zip(self.variables, numbers, strict=True):
            if not variable.fixed:
                variable.set_value(value, skip_validation=True)

    def check(self, true_values: Pairs, budget: Budget) -> tuple[Floats, Row | None]:
        """The last answer with some values corrected, and the first checked row that it breaks.

        Before a row counts as broken, the untrusted variables are solved for again.
        """
        values, held = self.values.copy(), self._known.copy()
        for variable, value in true_values:
            values[self._column[id(variable)]], held[self._column[id(variable)]] = value, True
        unmet = self._first_unmet(values)
        if unmet and not held.all():
            lower, upper = np.where(held, values, [self.domains.lower, self.domains.upper])
            rest = self._scale([], replace(self.domains, lower=lower, upper=upper))
            if rest:
                again, _ = rest.solve(np.zeros(len(values)), rest.domains, {}, budget)
                if again is not None and not self._first_unmet(again):
                    return again, None
        return values, unmet

    def _first_unmet(self, values: Floats) -> Row | None:
        for row in self.checked:
            integer = np.append(self.domains.integer[row.columns], [False] * len(row.nonlinear))
            if not is_met(row, self._terms(row, values), integer):
                return row
        return None

    def _terms(self, row: Row, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            curves = [substitute(term, values, self._column, np) for term in row.nonlinear]
        return np.append(row.coefficients * values[row.columns], curves)


@contextmanager
def _unfixed(variables: list[Any]) -> Iterator[None]:
    fixed = [variable for variable in variables if variable.fixed]
    for variable in fixed:
        variable.fixed = False
    try:
        yield
    finally:
        for variable in fixed:
            variable.fixed = True


@contextmanager
def _naming(component: Any) -> Iterator[None]:
    try:
        yield
    except (ArithmeticError, PyomoException, TypeError, ValueError) as error:
        raise InputError(f"{component.name}: {error}") from None
