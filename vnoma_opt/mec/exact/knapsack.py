"""Bounds on what a choice among candidates can gain, under rows (docs/theory-mec.md, section 7)."""

from math import inf

import numpy as np

from vnoma_opt.core.arrays import Floats
from vnoma_opt.optim.compiled import borrowing, compiled


@borrowing
def _multiplier(gains: Floats, weights: Floats, count: int, room: float, slope: float) -> float:
    """The price at which the candidates that still gain weigh `room` + `slope` · price."""
    low, high = 0.0, inf
    for turn in range(count):
        pivot = (turn * 7919 + count // 2) % count
        if low * weights[pivot] < gains[pivot] < high * weights[pivot]:
            price, total = gains[pivot] / weights[pivot], 0.0
            for other in range(count):
                total += weights[other] * (other != pivot and gains[other] > price * weights[other])
            if total > room + slope * price:
                low = price
            elif total + weights[pivot] < room + slope * price:
                high = price
            else:
                return float(price)
    total = 0.0
    for other in range(count):
        total += weights[other] * (gains[other] > low * weights[other] * (1 + 1e-12))
    return min(max(total / slope, low), high) if slope > 0 else low


@borrowing
def relax_rows(gains: Floats, weights: Floats, count: int, room: Floats, prices: Floats) -> float:
    """Charge the candidates for each row, and return what the rows' prices give back.

    A limit has its `room` left. A resource has -1, and costs the square of the added loads.
    """
    rows = len(room)
    for row in range(rows):
        for at in range(count):
            gains[at] -= prices[row] * weights[row, at]
    for turn in range(rows if rows < 2 else 2 * rows):
        row = turn % rows
        for at in range(count):
            gains[at] += prices[row] * weights[row, at]
        slope = 0.5 if room[row] < 0 else 0.0
        prices[row] = _multiplier(gains, weights[row], count, max(room[row], 0.0), slope)
        for at in range(count):
            gains[at] -= prices[row] * weights[row, at]
    refund = 0.0
    for row in range(rows):
        refund += prices[row] ** 2 / 4 if room[row] < 0 else prices[row] * room[row]
    return refund


@borrowing
def interpolate(tables: Floats, row: int, position: float) -> float:
    """A row that is concave and rising is never below this."""
    last = tables.shape[1] - 1
    if position >= last:
        return float(tables[row, last])
    point = int(position)
    below = tables[row, point]
    return float(below + (position - point) * (tables[row, point + 1] - below))


@borrowing
def extend(table: Floats, later: Floats, added: float, shift: float, rise: float) -> None:
    """Lower a table to the cost of one more candidate: `later`, read `shift` points further on."""
    points, whole = len(table), int(min(shift, len(table)))
    inside, part = max(points - 1 - whole, 0), shift - whole
    below, above = later[whole:], later[whole + 1 :]
    for point in range(inside):
        taken = below[point] + part * (above[point] - below[point]) + added + rise * point
        table[point] = min(table[point], taken)
    for point in range(inside, points):
        table[point] = min(table[point], later[points - 1] + added + rise * point)


@compiled
def completions(costs: Floats, loads: Floats, per_unit: float, points: int) -> Floats:
    """Row j: the least that candidates from j on add to Σ costs + load², by the load so far."""
    tables = np.zeros((len(costs) + 1, points))
    for at in range(len(costs) - 1, -1, -1):
        load = loads[at]
        for point in range(points):
            tables[at, point] = tables[at + 1, point]
        extend(
            tables[at], tables[at + 1], costs[at] + load**2, load * per_unit, 2 * load / per_unit
        )
    return tables
