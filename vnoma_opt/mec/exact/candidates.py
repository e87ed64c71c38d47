"""What each further option could gain a block's set (docs/theory-mec.md, section 7)."""

from math import inf, log1p, sqrt
from typing import NamedTuple

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.mec.exact.allocation import AIR_FLOOR, OFFLOAD_WEIGHT, RUN_FLOOR, floors_in_set
from vnoma_opt.mec.exact.congestion import deadline_row, fits
from vnoma_opt.mec.exact.records import EQUAL, FREE, Blocks, Records, Table
from vnoma_opt.mec.exact.subproblem import Terms, solve_option
from vnoma_opt.optim.compiled import borrowing, compiled


class Candidates(NamedTuple):
    """Rows are the block's resources and limits, and then each resource's `deadline_row`."""

    options: Ints
    gains: Floats
    weights: Floats
    room: Floats
    """Of each row; -1 for a resource, which costs the square of the added weights."""
    solved: Floats
    """Each one's floors, and its gain before its own value is taken off."""


class InSet(NamedTuple):
    chosen: Ints
    rows: Floats
    """From `set_cost`."""
    used: Floats
    holders: Ints


@borrowing
def _harm(options: Records, index: int, members: Ints, rows: Floats, air: bool, run: bool) -> float:
    """The least that one more option costs the members, at resources that are shared by a rule."""
    new, harm = options[index], 0.0
    for row in range(len(members)):
        member, weight = options[members[row]], rows[row, OFFLOAD_WEIGHT]
        if air and member["radio"] == new["radio"] and member["air_s"] > 0:
            longer_s = member["air_s"]
            if new["radio_rule"] != EQUAL:
                longer_s = new["air_s"] * log1p(new["snr"]) / log1p(member["snr"])
            harm += (member["air_w"] + weight) * longer_s
        if run and member["server"] == new["server"] and member["run_s"] > 0:
            longer_s = member["run_s"] if new["server_rule"] == EQUAL else new["run_s"]
            harm += (member["run_w"] + weight) * longer_s
    return harm


@compiled
def screen(
    table: Table,
    outer: Floats,
    blocks: Blocks,
    block: int,
    caps: Floats,
    in_set: InSet,
    levels: Floats,
    profit: Floats,
    offered: Ints,
    found: Candidates,
) -> int:
    """Keep the offered options that would gain beside the chosen ones, and return their count."""
    options, claims, row_of, resources = table.options, blocks.claims, blocks.row, len(table.rules)
    snr_per_w, limit_room, count = table.snr_per_w, table.room, 0
    (chosen, rows, used, holders), (index_of, gains, weights, room, kept) = in_set, found
    owned, free = (
        blocks.rows[blocks.first_row[block] : blocks.first_row[block + 1]],
        blocks.free_rows[block],
    )
    quadratic = blocks.free_row if len(caps) else row_of
    last_task = options[chosen[-1]]["task"] if len(chosen) else -1
    for index in offered:
        option = options[index]
        if option["task"] == last_task:
            continue
        if len(claims) and not fits(option, claims, used, holders, limit_room):
            continue
        radio, server = option["radio"], option["server"]
        air_floor, run_floor = floors_in_set(options, snr_per_w, outer, index, chosen)
        solved = solve_option(
            option, 1.0, Terms(levels[radio], levels[server], air_floor, run_floor)
        )
        air, run = quadratic[radio], quadratic[server]
        air_by_rule = air >= 0 and option["radio_rule"] != FREE
        run_by_rule = run >= 0 and option["server_rule"] != FREE
        gain = profit[index]
        if air_by_rule or run_by_rule:
            gain -= _harm(options, index, chosen, rows, air_by_rule, run_by_rule)
        air_square = option["air_s"] * (option["air_w"] + solved.offload_weight) * (air >= 0)
        run_square = option["run_s"] * (option["run_w"] + solved.offload_weight) * (run >= 0)
        gain += air_square * air_by_rule + run_square * run_by_rule
        if not gain - solved.value > air_square + run_square:  # a larger set gains even less by it
            continue
        for row in range(len(room)):
            weights[row, count] = 0.0
        if air >= 0:
            weights[air, count] = sqrt(air_square)
        if run >= 0:
            weights[run, count] = sqrt(run_square)
        kept[0, count], kept[1, count], kept[2, count] = air_floor, run_floor, gain
        index_of[count], gains[count], count = index, gain - solved.value, count + 1

    for row in range(len(owned)):
        limit = owned[row] - resources
        room[row] = max(limit_room[limit] * (1 + 1e-11) - used[limit], 0) if limit >= 0 else -1
    needers = np.zeros(table.items)
    for counting in (True, False):  # each candidate that needs a new item bears an equal part of it
        for at in range(count if len(claims) else 0):
            option = options[index_of[at]]
            for claim in range(option["first_claim"], option["end_claim"]):
                row, item = row_of[resources + claims[claim]["limit"]], claims[claim]["item"]
                if counting and item >= 0:
                    needers[item] += 1
                elif not counting and row >= 0 and (item < 0 or holders[item] == 0):
                    part = 1.0 if item < 0 else 1 / needers[item]
                    weights[row, at] += part * claims[claim]["amount"]
                    gains[at] -= part * claims[claim]["cost"]
                    kept[2, at] -= part * claims[claim]["cost"]
    for row in range(len(owned), len(room)):
        resource, taken, tightest, loosest = owned[row - len(owned)], 0.0, inf, 0.0
        for at in range(-len(chosen), count):
            option = options[chosen[at] if at < 0 else index_of[at]]
            if resource != option["radio"] and resource != option["server"]:
                continue
            size, most = deadline_row(option, resource == option["radio"])
            if at < 0:
                taken, tightest = taken + size, min(tightest, most)
            else:
                weights[row, at], loosest = size, max(loosest, most)
        if 0 <= row - len(owned) - free < len(caps):
            tightest = min(tightest, caps[row - len(owned) - free])
        room[row] = min(max(min(tightest, loosest) * (1 + 1e-11) - taken, 0.0), 1e100)
        for at in range(count):
            if weights[row, at] > room[row]:
                gains[at] = kept[2, at] = -1e100
    return count


@borrowing
def at_levels(
    options: Records,
    free: Ints,
    free_row: Ints,
    chosen: Ints,
    rows: Floats,
    levels: Floats,
    loads: Floats,
    found: Candidates,
    count: int,
) -> tuple[float, bool]:
    """Weigh the candidates again, with the deadlines' multipliers that suit these `levels`.

    Returns a lower bound on the chosen options' cost, whose `loads` are filled in, and whether any
    deadline binds. The block must own no resource that is shared by a rule.
    """
    index_of, gains, weights, _, kept = found
    cost, binds = 0.0, False
    loads[:] = 0.0
    for at in range(-len(chosen), count):
        option = options[chosen[at] if at < 0 else index_of[at]]
        air_floor = rows[len(chosen) + at, AIR_FLOOR] if at < 0 else kept[0, at]
        run_floor = rows[len(chosen) + at, RUN_FLOOR] if at < 0 else kept[1, at]
        radio, server = option["radio"], option["server"]
        solved = solve_option(
            option, 1.0, Terms(levels[radio], levels[server], air_floor, run_floor)
        )
        value, binds = solved.value, binds or solved.offload_weight > option["time_weight"]
        for row, load in ((free_row[radio], solved.air_load), (free_row[server], solved.run_load)):
            if row >= 0 and at < 0:
                value, loads[row] = value - 2 * levels[free[row]] * load, loads[row] + load
            elif row >= 0:
                value, weights[row, at] = value - 2 * (levels[free[row]] - loads[row]) * load, load
        if at < 0:
            cost += value
        else:
            gains[at] = kept[2, at] - value
    for row in range(len(free)):
        cost += loads[row] ** 2 - 1e-13 * levels[free[row]] ** 2
    return cost, binds
