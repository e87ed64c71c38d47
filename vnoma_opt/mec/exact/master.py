"""The best prices for a list of columns, by a barrier method (docs/theory-mec.md, section 6).

Each *group*, a task or a block, takes its cheapest column. Nothing here is trusted as a bound.
"""

from math import inf, log
from typing import NamedTuple

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.mec.exact.newton import level_terms, solve_in_place
from vnoma_opt.mec.exact.records import Records
from vnoma_opt.mec.exact.subproblem import Terms, solve_option
from vnoma_opt.optim.compiled import compiled

ENTRY = np.dtype(
    [
        ("split", "f8"),
        ("air_level", "f8"),  # applies where the column itself has settled the price
        ("run_level", "f8"),
        ("air_floor", "f8"),
        ("run_floor", "f8"),
        ("air_air", "f8"),
        ("run_run", "f8"),
        ("air_run", "f8"),
        ("option", "i4"),
        ("column", "i4"),
        ("air_term", "i4"),  # or -1 if `air_level` applies
        ("run_term", "i4"),
    ],
    align=True,
)
"""An option whose value in a column depends on the levels."""

_SHRINK = 0.15
_MORE_ROOM = 1 + 1e-5
"""Without it, the barrier drives the price of a limit that is just full upwards for ever."""


class Master(NamedTuple):
    first_column: Ints
    """Of each group."""
    constant: Floats
    first_term: Ints
    """A column's terms are its slopes in the unknowns."""
    unknown: Ints
    slope: Floats
    entries: Records
    price_index: Ints
    """Each unknown's place among all prices. Levels come first, then limits, and then tasks."""
    levels: int
    limits: int


@compiled
def _values(options: Records, master: Master, prices: Floats, values: Floats) -> None:
    unknown, slope, entries, first_term = (
        master.unknown,
        master.slope,
        master.entries,
        master.first_term,
    )
    for column in range(len(values)):
        values[column] = master.constant[column]
    for index in range(len(entries)):
        entry = entries[index]
        air, run = entry["air_term"], entry["run_term"]
        air_level = prices[unknown[air]] if air >= 0 else entry["air_level"]
        run_level = prices[unknown[run]] if run >= 0 else entry["run_level"]
        terms = Terms(air_level, run_level, entry["air_floor"], entry["run_floor"])
        solved = solve_option(options[entry["option"]], entry["split"], terms)
        value = solved.value
        if air >= 0:
            slope[air], value = 2 * solved.air_load, value - 2 * solved.air_load * air_level
        if run >= 0:
            slope[run], value = 2 * solved.run_load, value - 2 * solved.run_load * run_level
        values[entry["column"]] += value
        entry["air_air"], entry["run_run"] = solved.air_air, solved.run_run
        entry["air_run"] = solved.air_run
    for column in range(len(values)):
        for term in range(first_term[column], first_term[column + 1]):
            values[column] += slope[term] * prices[unknown[term]]


@compiled
def _smooth(
    master: Master, prices: Floats, values: Floats, barrier: float, weights: Floats
) -> tuple[float, float]:
    """The dual value, and what the barrier adds. Each group's `weights` add up to 1."""
    value = added = 0.0
    first = master.first_column
    for group in range(len(first) - 1):
        least = inf
        for column in range(first[group], first[group + 1]):
            least = min(least, values[column])
        value += least
        slack, total = 1.0, 1.0
        for _ in range(30):  # Newton's method on 1 / total, which is concave
            total = squares = 0.0
            for column in range(first[group], first[group + 1]):
                weights[column] = weight = barrier / (values[column] - least + slack * barrier)
                total, squares = total + weight, squares + weight * weight
            if total < 1 + 1e-6:
                break
            slack += (total - 1) * total / squares
        product = 1.0
        for column in range(first[group], first[group + 1]):
            product *= weights[column]
            if product < 1e-150:
                added, product = added - log(product), 1.0
        added -= slack + log(product)
    for at in range(master.levels + master.limits):
        value -= prices[at] ** 2 if at < master.levels else prices[at] * _MORE_ROOM
        added += log(prices[at])
    return value, barrier * added


@compiled
def _derivatives(
    master: Master, weights: Floats, barrier: float, gradient: Floats, matrix: Floats
) -> None:
    """Of the groups' smoothed values: the gradient, and the lower triangle of minus the Hessian."""
    unknown, slope, first_term, first = (
        master.unknown,
        master.slope,
        master.first_term,
        master.first_column,
    )
    size = len(gradient)
    mean, seen, touched = np.zeros(size), np.full(size, -1), np.empty(size, np.int64)
    for group in range(len(first) - 1):
        count, total, columns = 0, 0.0, first[group + 1] - first[group]
        negligible = 0.1 / columns if columns > 30 else 0.0
        for column in range(first[group], first[group + 1]):
            stiffness = weights[column] ** 2 / barrier * (weights[column] >= negligible)
            total += stiffness
            for term in range(first_term[column], first_term[column + 1]):
                row = unknown[term]
                gradient[row] += weights[column] * slope[term]
                if columns == 1 or stiffness == 0:
                    continue
                if seen[row] != group:
                    seen[row], touched[count], mean[row], count = group, row, 0.0, count + 1
                scaled = stiffness * slope[term]
                mean[row] += scaled
                matrix[row, row] += scaled * slope[term] * (1 + 1e-13)
                for other in range(first_term[column], term):
                    at = unknown[other]
                    matrix[max(row, at), min(row, at)] += scaled * slope[other] * (1 + (at == row))
        for one in range(count):
            row = touched[one]
            scaled = mean[row] / total
            for other in range(one + 1):
                at = touched[other]
                matrix[max(row, at), min(row, at)] -= scaled * mean[at]
    for index in range(len(master.entries)):
        entry = master.entries[index]
        air, run, weight = entry["air_term"], entry["run_term"], weights[entry["column"]]
        if air >= 0:
            matrix[unknown[air], unknown[air]] -= weight * entry["air_air"]
        if run >= 0:
            matrix[unknown[run], unknown[run]] -= weight * entry["run_run"]
        if air >= 0 and run >= 0:
            row, at = max(unknown[air], unknown[run]), min(unknown[air], unknown[run])
            matrix[row, at] -= weight * entry["air_run"]


@compiled
def wanted_accuracy(bound: float, cutoff: float, gap: float, tightness: float) -> float:
    """A part of the distance to the cutoff, since finer prices would not decide the node."""
    coarse = tightness * min(cutoff - bound, 0.01 * abs(bound))
    return max(coarse, 0.03 * min(max(gap, 1e-8), 0.02) * abs(bound), 1e-30 * cutoff)


@compiled
def maximise(
    options: Records,
    master: Master,
    prices: Floats,
    centre: Floats,
    radius: float,
    smoothing: float,
    accuracy: float,
    tightness: float,
    cutoff: float,
    gap: float,
    most_work: float,
) -> tuple[float, float, float, Floats, Floats]:
    """Improve `prices` in place, until the smoothing is within `accuracy` or the value `cutoff`.

    The smoothing is about how far the value is from the best. With blocks, the prices of limits
    and tasks are held near `centre`.
    Returns the value, the smoothing, the work, and the columns' weights and values.
    """
    size, columns, positive = len(prices), len(master.constant), master.levels + master.limits
    values, weights = np.empty(columns), np.empty(columns)
    matrix, step, gradient, trial = (
        np.empty((size, size)),
        np.zeros(size),
        np.empty(size),
        prices.copy(),
    )
    count = columns - (len(master.first_column) - 1) + positive + 1
    value = merit = -inf
    first_held = master.levels if size > positive else size
    length, rise, work, is_new = 0.0, 0.0, 0.0, True
    step_work = 1 + 0.04 * len(master.entries) + 0.02 * columns + 0.004 * len(master.unknown)
    while True:
        barrier, work, penalty = smoothing / count, work + step_work, 0.0
        if is_new:
            for at in range(size):
                trial[at] = prices[at] + length * step[at]
            _values(options, master, trial, values)
        new_value, added = _smooth(master, trial, values, barrier, weights)
        for at in range(first_held, size):
            penalty += (trial[at] - centre[at]) ** 2 / (2 * radius)
        gain = new_value + added - penalty - merit
        if not gain >= 0.05 * length * rise and length > 1e-9:
            # The top of the parabola that has the same slope and the same gain.
            length *= min(max(length * rise / (2 * (length * rise - gain)), 0.1), 0.5)
            continue
        for at in range(size):
            prices[at] = trial[at]
        value, merit = new_value, new_value + added - penalty
        if value >= cutoff or work >= most_work:
            break
        if (
            is_new and length > 0 and gain > 2 * smoothing
        ):  # the best is further off than was thought
            smoothing, merit, length, is_new = gain, -inf, 0.0, False
            continue

        gradient[:], matrix[:] = 0.0, 0.0
        _derivatives(master, weights, barrier, gradient, matrix)
        for at in range(size):
            if at < master.levels:
                slope, curvature = level_terms(prices[at], gradient[at], barrier)
            elif at < positive:
                slope, curvature = barrier / prices[at] - _MORE_ROOM, barrier / prices[at] ** 2
            else:
                slope = curvature = 0.0
            if at >= first_held:
                slope, curvature = (
                    slope + (centre[at] - prices[at]) / radius,
                    curvature + 1 / radius,
                )
            step[at] = gradient[at] = gradient[at] + slope
            matrix[at, at] += curvature
        work += 4e-4 * solve_in_place(matrix, step) + 1e-3 * len(master.unknown) ** 2 / columns
        rise, length, is_new = 0.0, 1.0, True
        for at in range(size):
            rise += gradient[at] * step[at]
            if at < positive and step[at] < 0:
                length = min(length, -0.95 * prices[at] / step[at])
        if not rise > max(barrier, 0.02 * smoothing):
            wanted = accuracy if accuracy else wanted_accuracy(value, cutoff, gap, tightness)
            if smoothing <= wanted * 1.2:
                break
            smoothing, merit = max(smoothing * _SHRINK, wanted), -inf
            length, is_new = 0.0, False
    return value, smoothing, work, weights, values
