"""The best shares, clocks and powers for fixed choices (docs/theory-mec.md, section 4)."""

from math import inf, log, sqrt

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.mec.exact.congestion import fits, least_delays, take, terms_of
from vnoma_opt.mec.exact.newton import level_terms, solve_in_place
from vnoma_opt.mec.exact.records import FREE, NEVER, Records, Table
from vnoma_opt.mec.exact.subproblem import Terms, solve_option
from vnoma_opt.optim.compiled import borrowing, compiled
from vnoma_opt.optim.tolerances import DUAL_MARGIN

_BARRIER = 1e-11  # of the cost; keeps the price of a resource with room to spare positive
_MOST_STEPS = 300

AIR_FLOOR, RUN_FLOOR, VALUE, AIR_LOAD, RUN_LOAD, OFFLOAD_WEIGHT, OFFLOADED_S = range(7)
COLUMNS = 7
"""Of the array that holds each member's floors and solution."""


@compiled
def allocate(
    options: Records,
    members: Ints,
    splits: Floats,
    priced: Ints,
    position: Ints,
    levels: Floats,
    rows: Floats,
    enough: float,
) -> float:
    """A lower bound on the members' cost, which is that cost unless it reaches `enough`.

    The `levels` of the `priced` resources are found, and the others are paid as they stand.
    `position` is each resource's place in `priced`, or -1. `rows` brings the floors.
    """
    size = len(priced)
    space = np.zeros((size + 3, size))
    matrix, gradient, best, step = space[:size], space[size], space[size + 1], space[size + 2]
    scale = 1e-50
    for row in range(len(members)):  # these levels are the best if no deadline binds
        option, split = options[members[row]], splits[row]
        scale += 1e-3 * (option["cost"] + option["time_weight"] * option["extra_s"])
        air, run, weight = (
            position[option["radio"]],
            position[option["server"]],
            option["time_weight"],
        )
        if air >= 0:
            best[air] += sqrt(split * option["air_s"] * (option["air_w"] + weight))
        if run >= 0:
            best[run] += sqrt(split * option["run_s"] * (option["run_w"] + weight))
    for at in range(size):
        scale += best[at] ** 2
    barrier = _BARRIER * min(scale, NEVER)
    for at in range(size):
        best[at] = sqrt(best[at] ** 2 + barrier / 2)

    bound, best_merit, length = -inf, -inf, 0.0
    for _ in range(_MOST_STEPS):
        paid = merit = 0.0
        for at in range(size):
            levels[priced[at]] = level = max(best[at] + length * step[at], 0.02 * best[at])
            paid, merit = paid + level**2, merit + barrier * log(level)
            gradient[at] = 0.0
            for other in range(size):
                matrix[at, other] = 0.0
        total = 0.0
        for row in range(len(members)):
            option = options[members[row]]
            radio, server = option["radio"], option["server"]
            terms = Terms(levels[radio], levels[server], rows[row, AIR_FLOOR], rows[row, RUN_FLOOR])
            solved = solve_option(option, splits[row], terms)
            total += solved.value
            rows[row, VALUE] = solved.value
            rows[row, AIR_LOAD], rows[row, RUN_LOAD] = solved.air_load, solved.run_load
            rows[row, OFFLOAD_WEIGHT] = solved.offload_weight
            rows[row, OFFLOADED_S] = solved.offloaded_s
            air, run = position[radio], position[server]
            if air >= 0:
                gradient[air] += 2 * solved.air_load
                matrix[air, air] -= solved.air_air
            if run >= 0:
                gradient[run] += 2 * solved.run_load
                matrix[run, run] -= solved.run_run
                if air >= 0:
                    matrix[max(air, run), min(air, run)] -= solved.air_run
        bound, merit = total - paid * (1 + DUAL_MARGIN), merit + total - paid
        if bound >= enough:
            break
        if merit < best_merit - 1e-13 * total:
            length /= 3
            continue
        done = True
        for at in range(size):
            best[at] = level = levels[priced[at]]
            slope, curvature = level_terms(level, gradient[at], barrier)
            overuse = gradient[at] / (2 * level) - 1
            done = done and overuse < 1e-9 and -overuse * level**2 < 1e-9 * total + barrier
            step[at] = gradient[at] + slope
            matrix[at, at] += curvature
        if done:
            break
        solve_in_place(matrix, step)
        best_merit, length = merit, 1.0
    return bound


@borrowing
def floors_in_set(
    options: Records, snr_per_w: Floats, outer: Floats, index: int, members: Ints
) -> tuple[float, float]:
    """The longer of the delays beside the members and beside the node's decided tasks."""
    inner = least_delays(options, snr_per_w, index, members, outer[0, :0])
    return (
        max(inner[0] + inner[1], outer[index, 0] + outer[index, 1]),
        max(inner[2] + inner[3], outer[index, 2] + outer[index, 3]),
    )


@borrowing
def set_cost(
    table: Table,
    outer: Floats,
    members: Ints,
    ones: Floats,
    free: Ints,
    free_row: Ints,
    levels: Floats,
    rows: Floats,
    enough: float,
) -> float:
    """`allocate` for a set of options in a block that owns the `free` resources.

    Their `levels` end as the members' loads, to which a further option's load is added.
    """
    options = table.options
    for row in range(len(members)):
        floors = floors_in_set(options, table.snr_per_w, outer, members[row], members)
        rows[row, AIR_FLOOR], rows[row, RUN_FLOOR] = floors
    cost = allocate(options, members, ones, free, free_row, levels, rows, enough)
    for resource in free:
        levels[resource] = 0.0
    for row in range(len(members)):
        radio, server = options[members[row]]["radio"], options[members[row]]["server"]
        levels[radio] += rows[row, AIR_LOAD] * (free_row[radio] >= 0)
        levels[server] += rows[row, RUN_LOAD] * (free_row[server] >= 0)
    return cost


@compiled
def _allocate_all(
    table: Table, members: Ints, splits: Floats, rows: Floats, enough: float
) -> tuple[float, bool]:
    """`allocate` for a whole decision, with its items' costs; and whether it keeps the limits."""
    options, resources = table.options, len(table.rules)
    position, priced, size = np.full(resources, -1), np.empty(resources, np.int64), 0
    used, holders = np.zeros(len(table.room)), np.zeros(table.items, np.int64)
    cost, keeps = 0.0, True
    for row in range(len(members)):
        option = options[members[row]]
        keeps = keeps and fits(option, table.claims, used, holders, table.room)
        cost += take(option, table.claims, used, holders)
        delays = least_delays(options, table.snr_per_w, members[row], members, splits)
        terms = terms_of(delays, splits[row], 0.0, 0.0)
        rows[row, AIR_FLOOR], rows[row, RUN_FLOOR] = terms.air_floor, terms.run_floor
        for resource, rule in (
            (option["radio"], option["radio_rule"]),
            (option["server"], option["server_rule"]),
        ):
            if rule == FREE and position[resource] < 0:
                position[resource], priced[size], size = size, resource, size + 1
    levels = np.zeros(resources)
    cost += allocate(options, members, splits, priced[:size], position, levels, rows, enough - cost)
    return cost, keeps


@compiled
def costs_of(table: Table, members: Ints, splits: Floats, rows: Floats, enough: float) -> Floats:
    """The cost of each row of `members`: infinite if it breaks a limit. All may share `rows`."""
    costs = np.empty(len(members))
    for row in range(len(members)):
        cost, keeps = _allocate_all(table, members[row], splits[row], rows[row % len(rows)], enough)
        costs[row] = cost if keeps else inf
    return costs
