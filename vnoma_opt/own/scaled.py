"""A user's whole model, in any units, as rows of about size 1 for HiGHS or SCIP."""

import math
from typing import Any, NamedTuple

import numpy as np
import pyomo.environ as pyo
from pyomo.core import expr

from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.errors import InputError, located
from vnoma_opt.optim.backends import BACKENDS, Backend
from vnoma_opt.optim.general_solver import GeneralSolver
from vnoma_opt.optim.scaling import Domains, Row, presolve, scaled_row, variable_scales

_PLAIN = 1e3
"""A linear model whose numbers are all within this factor of 1 needs no scaling."""
_WIDEST = 1e8
"""The largest ratio between the parts of a nonlinear row."""
_SIZING_ROUNDS = 3


class ScaledSolver(GeneralSolver):
    """Takes HiGHS if all rows are linear. `sizes` replaces the variables' estimated sizes."""

    def __init__(self, model: Any, gap: float, sizes: Floats | None = None) -> None:
        self._given_sizes = sizes
        super().__init__(model, "scip", gap)

    def _scale(self, trusted: list[Row], domains: Domains) -> Backend | None:
        rows = [row for row in self.checked if row.source.ctype is pyo.Constraint]
        curved = [row for row in rows if row.nonlinear]
        self.backend = "scip" if curved else "highs"
        self.sizes = np.ones(len(self.variables))
        if (domains.lower > domains.upper).any():
            return None
        if not curved and _is_plain(rows, domains):
            trusted += rows
        elif (linear := presolve([row for row in rows if not row.nonlinear], domains)) is None:
            return None
        else:
            given = self._given_sizes
            self.sizes = self._estimated_sizes(linear, curved, domains) if given is None else given
            trusted += [scaled_row(row, domains, self.sizes) for row in linear]
            trusted += [self._scaled_curve(row, domains) for row in curved]
        scale = np.where(domains.integer, 1.0, self.sizes)
        # On users' models, tightening can pass what the LP solver offers, which prints each time.
        backend = BACKENDS[self.backend]
        options = {"constraints/nonlinear/tightenlpfeastol": False}
        return backend(trusted, domains, scale, self._column, self.gap, options)

    def _estimated_sizes(self, linear: list[Row], curved: list[Row], domains: Domains) -> Floats:
        """A row's nonlinear terms count as a constant of their size, in one more column."""
        count = len(self.variables)
        wider = Domains(*map(np.append, vars(domains).values(), (1.0, 1.0, False)))
        known = np.arange(count + 1) == count
        self.sizes = variable_scales(linear, wider, known)[:count]
        # A variable with bounds of its own is better sized by those.
        unbounded = np.isinf(domains.upper - domains.lower)
        sizing = [row for row in curved if unbounded[row.columns].any()]
        for _ in range(_SIZING_ROUNDS if sizing else 0):
            stand_ins = [
                Row(
                    row.source,
                    np.append(row.columns[unbounded[row.columns]], count),
                    np.append(row.coefficients[unbounded[row.columns]], self._curve(row).size or 1),
                    -math.inf,
                    0.0,
                )
                for row in sizing
            ]
            sizes = variable_scales(linear + stand_ins, wider, known)[:count]
            if np.array_equal(sizes, self.sizes):
                break
            self.sizes = sizes
        return self.sizes

    def _scaled_curve(self, row: Row, domains: Domains) -> Row:
        curve, linear = self._curve(row), row.coefficients
        linear = linear * np.where(domains.integer, 1.0, self.sizes)[row.columns]
        unit = curve.size or 1.0
        ratios = np.abs(linear) / unit
        unbounded = np.isinf(domains.upper - domains.lower)[row.columns]
        limits = [abs(end) / unit for end in (row.lower, row.upper) if math.isfinite(end)]
        if max([*ratios, *limits], default=0) > _WIDEST or (ratios[unbounded] < 1 / _WIDEST).any():
            raise InputError(f"{row.source.name}: {_TOO_WIDE}")
        ends = row.lower / unit, row.upper / unit
        return Row(row.source, row.columns, linear / unit, *ends, (curve.shape,) * bool(curve.size))

    def _curve(self, row: Row) -> "_Scaled":
        with located(f"{row.source.name}: "):
            try:
                return _sum([self._normalised(term) for term in row.nonlinear])
            except (ArithmeticError, TypeError, ValueError) as error:
                raise InputError(str(error)) from None

    def _normalised(self, node: Any) -> "_Scaled":
        """SCIP reads 1e20 as infinity and 1e-9 as 0, also deep inside an expression."""
        if not expr.is_potentially_variable(node) or (node.is_variable_type() and node.fixed):
            return _number(float(pyo.value(node)))
        if node.is_variable_type():
            column = self._column[id(node)]
            if (lower := float(self.domains.lower[column])) == self.domains.upper[column]:
                return _number(lower)
            size = float(self.sizes[column])
            return _Scaled(size, node / size)
        parts = [self._normalised(each) for each in node.args]
        first, last = parts[0], parts[-1]
        if node.is_named_expression_type():
            return first
        if all(each.is_number for each in parts):
            number = node._apply_operation([each.size * each.shape for each in parts])
            return _number(float(number))
        if isinstance(node, expr.SumExpression):
            return _sum(parts)
        if isinstance(node, expr.NegationExpression):
            return first._replace(shape=-first.shape)
        if isinstance(node, expr.ProductExpression):
            if not (first.size and last.size):
                return _number(0.0)
            shape = first.shape * last.shape
            return _Scaled(first.size * last.size, shape, first.constant * last.constant)
        if isinstance(node, expr.DivisionExpression):
            return _Scaled(first.size / last.size, first.shape / last.shape)
        if isinstance(node, expr.PowExpression):
            if last.is_number:
                power = last.size * last.shape
                return _Scaled(first.size**power, first.shape**power)
            log = _log(first)
            return _Scaled(1.0, pyo.exp(log.size * last.size * (log.shape * last.shape)))
        return _function(node.getname(), first)


class _Scaled(NamedTuple):
    """An expression as `size` times a `shape` of about 1."""

    size: float
    shape: Any
    constant: float = 0.0
    """The size of the shape's constant term."""

    @property
    def is_number(self) -> bool:
        return isinstance(self.shape, int | float)


_TOO_WIDE = (
    "its terms differ too much in size to be solved reliably; give its variables tight bounds, "
    "or leave out the term that is too small to matter"
)


def _number(value: float) -> _Scaled:
    return _Scaled(abs(value), math.copysign(1, value), 1.0)


def _sum(parts: list[_Scaled]) -> _Scaled:
    constant = math.fsum(each.size * each.shape for each in parts if each.is_number)
    varying = [each for each in parts if each.size and not each.is_number]
    largest = max((each.size for each in varying), default=0.0)
    if not largest:
        return _number(constant)
    if (size := max(largest, abs(constant))) > _WIDEST * largest:
        raise InputError(_TOO_WIDE)
    shape = sum(each.size / size * each.shape for each in varying) + constant / size
    return _Scaled(size, shape, abs(constant) / size)


def _log(inner: _Scaled) -> _Scaled:
    """The argument's constant becomes 1, as in log(1 + SNR), which keeps it away from 0."""
    lift = min(1 / inner.constant, _WIDEST) if inner.constant else 1.0
    offset = math.log(inner.size / lift)
    size = max(abs(offset), 1.0)
    return _Scaled(size, (pyo.log(lift * inner.shape) + offset) / size)


def _function(name: str, inner: _Scaled) -> _Scaled:
    if name in ("log", "log10"):
        log = _log(inner)
        return log._replace(size=log.size / (math.log(10) if name == "log10" else 1))
    if name == "sqrt":
        return _Scaled(math.sqrt(inner.size), pyo.sqrt(inner.shape))
    if name == "abs":
        return _Scaled(inner.size, abs(inner.shape))
    if name in ("exp", "sin", "cos"):
        return _Scaled(1.0, getattr(pyo, name)(inner.size * inner.shape))
    raise InputError(f"SCIP has no {name}; it takes powers, sqrt, exp, log, abs, sin and cos")


def _is_plain(rows: list[Row], domains: Domains) -> bool:
    ends = [end for row in rows for end in (row.lower, row.upper)]
    numbers: list[Any] = [ends, domains.lower, domains.upper, *(row.coefficients for row in rows)]
    sizes = np.abs(np.concatenate(numbers))
    sizes = sizes[(sizes > 0) & (sizes < math.inf)]
    return bool(((sizes >= 1 / _PLAIN) & (sizes <= _PLAIN)).all())
