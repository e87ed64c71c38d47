"""The dual simplex method on a dense inverse, and the Lagrangian bound (docs/theory.md, 2.3).

Every column has two finite limits. So any basis is dual feasible, and one method serves both new
columns and new branches. Only `lagrangian` is trusted: `solve` merely proposes duals.
"""

from typing import NamedTuple

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints
from vnoma_opt.noma.exact.kernels.tables import Table
from vnoma_opt.optim.compiled import borrowing, compiled
from vnoma_opt.optim.tolerances import DUAL_MARGIN

_FEASIBLE = 1e-9
_OPTIMAL = 1e-12  # of the objective at which a solve stops
_LEAST_PIVOT = 1e-7
_PIVOTS_AN_INVERSE = 500
_PIVOTS_A_ROW = 30


class Simplex(NamedTuple):
    inverse: Floats  # (R, R)
    basic: Ints  # (R,)
    values: Floats  # (R,) of the basic columns
    duals: Floats  # (R,)
    lower: Floats  # (N,)
    upper: Floats
    is_basic: Bools
    at_upper: Bools
    slope: Floats  # (N,) of each reduced cost, along the current step
    blocking: Ints  # (N,) the columns that limit that step
    scratch: Floats  # (3, R)
    pivots: Ints  # (1,) since the inverse was made afresh
    work: Floats  # (1,) in about nanoseconds


@borrowing
def lagrangian(table: Table, lp: Simplex, active: Ints) -> float:
    """A bound on every solution over these columns, from any duals. Sets their reduced costs."""
    duals, row, value = lp.duals, table.row, table.value
    bound = size = 0.0
    for at in range(len(duals)):
        bound += duals[at] * table.limit[at]
        size += abs(duals[at]) * max(table.limit[at], -lp.lower[at])
    for column in active:
        reduced = table.cost[column]
        for entry in range(table.entries[column]):
            reduced -= duals[row[column, entry]] * value[column, entry]
        table.reduced[column] = reduced
        bound += reduced * (lp.upper[column] if reduced < 0 else lp.lower[column])
    lp.work[0] += 15 * len(active)
    return float(bound - DUAL_MARGIN * size) if size < np.inf else -np.inf


@borrowing
def solve(table: Table, lp: Simplex, active: Ints, stop: float, until_work: float) -> bool:
    """Raise the dual objective to its optimum, or to `stop`. Says whether it found the optimum.

    A column that is not active must have both limits at 0.
    """
    rows, tolerance = len(lp.basic), _OPTIMAL * stop
    if lp.pivots[0] > _PIVOTS_AN_INVERSE:
        _invert_afresh(table, lp)
    objective = _start(table, lp, active, tolerance)
    direction = lp.scratch[0]
    for _ in range(_PIVOTS_A_ROW * rows):
        leaving = _leaving_row(lp)
        if leaving < 0 or objective >= stop or lp.work[0] > until_work:
            return leaving < 0
        old = lp.basic[leaving]
        too_high = lp.values[leaving] > lp.upper[old]
        limit, sign = (lp.upper[old], -1.0) if too_high else (lp.lower[old], 1.0)
        blocking = _slopes(table, lp, active, lp.inverse[leaving], sign)
        rate = abs(lp.values[leaving] - limit)
        entering, step, gain = _long_step(table, lp, blocking, rate, stop - objective, tolerance)
        objective += gain
        for at in range(rows):
            lp.duals[at] -= sign * step * lp.inverse[leaving, at]
        if entering < 0:
            return False
        for column in active:
            table.reduced[column] += step * lp.slope[column]
        table.reduced[old], lp.at_upper[old] = sign * step, too_high
        _in_basis(table, lp, entering, direction)
        change = (lp.values[leaving] - limit) / direction[leaving]
        for at in range(rows):
            lp.values[at] -= change * direction[at]
        start = lp.upper[entering] if lp.at_upper[entering] else lp.lower[entering]
        lp.values[leaving] = start + change
        _pivot(lp, leaving, entering, direction)
    lp.pivots[0] += _PIVOTS_AN_INVERSE
    return False


@borrowing
def restore_basis(table: Table, lp: Simplex, basis: Ints) -> None:
    """Pivot the columns of an earlier basis back in."""
    rows = len(basis)
    direction, wanted = lp.scratch[0], lp.scratch[1]
    for column in basis:
        lp.slope[column] = np.inf  # as a mark
    for at in range(rows):
        wanted[at] = lp.slope[lp.basic[at]] == np.inf
    for column in basis:
        lp.slope[column] = 0.0
        if not lp.is_basic[column]:
            _in_basis(table, lp, column, direction)
            best, largest = -1, _LEAST_PIVOT
            for at in range(rows):
                if not wanted[at] and abs(direction[at]) > largest:
                    best, largest = at, abs(direction[at])
            if best >= 0:
                _pivot(lp, best, column, direction)
                wanted[best] = True


@compiled
def _invert_afresh(table: Table, lp: Simplex) -> None:
    basis = np.empty(len(lp.basic), np.int64)
    for at in range(len(basis)):
        basis[at], lp.basic[at] = lp.basic[at], at
        lp.is_basic[basis[at]] = False
    for at in range(len(basis)):
        lp.is_basic[at] = True
        for other in range(len(basis)):
            lp.inverse[at, other] = at == other
    restore_basis(table, lp, basis)
    lp.pivots[0] = 0


@borrowing
def _start(table: Table, lp: Simplex, active: Ints, tolerance: float) -> float:
    """Compute the basis's duals and values, with each other column at its cheaper limit."""
    rows, inverse, duals = len(lp.basic), lp.inverse, lp.duals
    left = lp.scratch[1]
    for at in range(rows):
        duals[at], left[at] = 0.0, table.limit[at]
    for at in range(rows):
        cost = table.cost[lp.basic[at]]
        for other in range(rows if cost else 0):
            duals[other] += cost * inverse[at, other]
    objective = lagrangian(table, lp, active)
    for column in active:
        lp.at_upper[column] = table.reduced[column] < -tolerance
        taken = lp.upper[column] if lp.at_upper[column] else lp.lower[column]
        if taken and not lp.is_basic[column]:
            for entry in range(table.entries[column]):
                left[table.row[column, entry]] -= taken * table.value[column, entry]
    for at in range(rows):
        lp.values[at] = 0.0
    for other in range(rows):
        amount = left[other]
        for at in range(rows):
            lp.values[at] += inverse[at, other] * amount
    lp.work[0] += 500 + rows * rows
    return objective


@borrowing
def _leaving_row(lp: Simplex) -> int:
    """By the steepest edge; -1 if every value is within its limits."""
    best, steepest, inverse = -1, 0.0, lp.inverse
    for at in range(len(lp.basic)):
        column = lp.basic[at]
        excess = max(lp.lower[column] - lp.values[at], lp.values[at] - lp.upper[column])
        if excess > _FEASIBLE:
            norm = 0.0
            for other in range(len(lp.basic)):
                norm += inverse[at, other] * inverse[at, other]
            lp.work[0] += len(lp.basic)
            if excess * excess > steepest * norm:
                best, steepest = at, excess * excess / norm
    return best


@borrowing
def _slopes(table: Table, lp: Simplex, active: Ints, inverse_row: Floats, sign: float) -> int:
    """Set every slope, and list and count the columns whose reduced cost moves towards 0."""
    row, value, count = table.row, table.value, 0
    for column in active:
        slope = 0.0
        if not lp.is_basic[column]:
            for entry in range(table.entries[column]):
                slope += inverse_row[row[column, entry]] * value[column, entry]
            slope *= sign
        lp.slope[column], lp.blocking[count] = slope, column
        towards = slope if lp.at_upper[column] else -slope
        count += (towards > _LEAST_PIVOT) & (lp.lower[column] < lp.upper[column])
    lp.work[0] += 500 + 20 * len(active)
    return int(count)


@borrowing
def _long_step(
    table: Table, lp: Simplex, count: int, rate: float, enough: float, tolerance: float
) -> tuple[int, float, float]:
    """Harris's ratio test, which moves columns to their other limit while the objective rises.

    Returns the entering column, the step and its gain. The column is -1 if the gain is `enough`.
    """
    step = gain = 0.0
    direction = lp.scratch[1]
    while True:
        reach = np.inf
        for column in lp.blocking[:count]:
            slope = lp.slope[column]
            reach = min(reach, max(-table.reduced[column] / slope, 0.0) + tolerance / abs(slope))
        entering, largest, fall = -1, 0.0, 0.0
        for column in lp.blocking[:count]:
            if -table.reduced[column] / lp.slope[column] <= reach:
                size = abs(lp.slope[column])
                fall += size * (lp.upper[column] - lp.lower[column])
                if size > largest:
                    entering, largest = column, size
        ahead = np.inf
        if entering >= 0:
            ahead = max(-table.reduced[entering] / lp.slope[entering] - step, 0.0)
        if gain + rate * ahead >= enough:
            return -1, step + (enough - gain) / rate, enough
        step, gain, rate = step + ahead, gain + rate * ahead, rate - fall
        if not rate > _FEASIBLE:
            return entering, step, gain
        kept = 0
        for column in lp.blocking[:count]:
            if -table.reduced[column] / lp.slope[column] <= reach:
                change = (lp.upper[column] - lp.lower[column]) * (-1 if lp.at_upper[column] else 1)
                lp.at_upper[column] = not lp.at_upper[column]
                _in_basis(table, lp, column, direction)
                for at in range(len(direction)):
                    lp.values[at] -= change * direction[at]
            else:
                lp.blocking[kept] = column
                kept += 1
        lp.work[0] += 10 * count
        count = kept


@borrowing
def _in_basis(table: Table, lp: Simplex, column: int, result: Floats) -> None:
    for at in range(len(result)):
        result[at] = 0.0
    for entry in range(table.entries[column]):
        row, value = table.row[column, entry], table.value[column, entry]
        for at in range(len(result)):
            result[at] += lp.inverse[at, row] * value
    lp.work[0] += 8 * len(result)


@borrowing
def _pivot(lp: Simplex, leaving: int, entering: int, direction: Floats) -> None:
    rows, inverse = len(direction), lp.inverse
    scaled = lp.scratch[2]
    for other in range(rows):
        scaled[other] = inverse[leaving, other] / direction[leaving]
    for at in range(rows):
        factor = direction[at]
        if abs(factor) > 1e-14:
            for other in range(rows):
                inverse[at, other] -= factor * scaled[other]
            lp.work[0] += rows / 2
    for other in range(rows):
        inverse[leaving, other] = scaled[other]
    lp.is_basic[lp.basic[leaving]], lp.is_basic[entering] = False, True
    lp.basic[leaving] = entering
    lp.pivots[0] += 1
