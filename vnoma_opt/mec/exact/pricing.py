"""Each block's most profitable sets of options (docs/theory-mec.md, section 7)."""

from math import inf, log1p, sqrt

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.mec.exact.allocation import AIR_FLOOR, COLUMNS, OFFLOAD_WEIGHT, RUN_FLOOR, allocate
from vnoma_opt.mec.exact.congestion import fits, least_delays, take
from vnoma_opt.mec.exact.records import EQUAL, FREE, Blocks, Records, Restriction, Table
from vnoma_opt.mec.exact.subproblem import Terms, solve_option
from vnoma_opt.optim.compiled import compiled


@compiled
def _floors(
    options: Records, snr_per_w: Floats, outer: Floats, index: int, members: Ints, ones: Floats
) -> tuple[float, float]:
    """The longer of the delays beside the members and beside the node's decided tasks."""
    inner = least_delays(options, snr_per_w, index, members, ones)
    return (
        max(inner[0] + inner[1], outer[index, 0] + outer[index, 1]),
        max(inner[2] + inner[3], outer[index, 2] + outer[index, 3]),
    )


@compiled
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
    """`allocate` for a set of options in a block that owns the `free` resources."""
    options = table.options
    for row in range(len(members)):
        floors = _floors(options, table.snr_per_w, outer, members[row], members, ones)
        rows[row, AIR_FLOOR], rows[row, RUN_FLOOR] = floors
    return allocate(options, members, ones, free, free_row, levels, rows, enough)


@compiled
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
                return price
    total = 0.0
    for other in range(count):
        total += weights[other] * (gains[other] > low * weights[other] * (1 + 1e-12))
    return min(max(total / slope, low), high) if slope > 0 else low


@compiled
def _relax(gains: Floats, weights: Floats, count: int, room: Floats, prices: Floats) -> float:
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


@compiled
def _price_block(
    table: Table,
    node: Restriction,
    blocks: Blocks,
    block: int,
    levels: Floats,
    profit: Floats,
    window: float,
    ceiling: float,
    most_nodes: int,
    sets: Ints,
    values: Floats,
) -> tuple[float, int]:
    """Search depth first, and keep the best sets that are within `window` of the very best.

    Returns a lower bound on every set's cost less its profit, up to `ceiling`, and the work.
    """
    options, claims, row_of, resources = table.options, blocks.claims, blocks.row, len(table.rules)
    snr_per_w, outer, free_row, limit_room = (
        table.snr_per_w,
        node.delays,
        blocks.free_row,
        table.room,
    )
    own = blocks.members[blocks.first_member[block] : blocks.first_member[block + 1]]
    owned = blocks.rows[blocks.first_row[block] : blocks.first_row[block + 1]]
    free, size, deepest = owned[: blocks.free_rows[block]], len(own), sets.shape[1]
    members, ones, rows = np.empty(size, np.int64), np.ones(size), np.empty((size, COLUMNS))
    used, holders = np.zeros(len(limit_room)), np.zeros(table.items, np.int64)
    needers, best_of_task = np.zeros(table.items), np.zeros(len(node.decided))
    gains, weights, room = np.empty(size), np.empty((len(owned), size)), np.empty(len(owned))
    # A row of these is one depth of the search. Row 0 offers every undecided option.
    candidates, bounds = np.empty((deepest + 2, size), np.int64), np.empty((deepest + 2, size))
    counts, turns = np.zeros(deepest + 2, np.int64), np.zeros(deepest + 2, np.int64)
    row_prices = np.zeros((deepest + 2, len(owned)))
    decided = 0
    for index in own:
        if node.decided[options[index]["task"]] == index:
            members[decided], decided = index, decided + 1
        elif node.allowed[index]:
            candidates[0, counts[0]], counts[0] = index, counts[0] + 1

    best = threshold = unexplored = ceiling
    depth = nodes = work = 0
    while True:
        # The set is the decided options and `depth` more.
        chosen, nodes, value = members[: decided + depth], nodes + 1, 0.0
        for index in chosen:
            value += take(options[index], claims, used, holders) - profit[index]
        enough = threshold - value
        for at in range(turns[depth], counts[depth]):
            enough += max(profit[candidates[depth, at]], 0.0)
        cost = set_cost(table, outer, chosen, ones, free, free_row, levels, rows, enough)
        value, count = value + cost, 0
        if value < threshold and cost < enough:
            worst = values.argmax()
            values[worst], sets[worst], best = value, -1, min(best, value)
            for at in range(depth):
                sets[worst, at] = members[decided + at]
            threshold = min(best + window, values.max())

        for at in range(turns[depth], counts[depth] if cost < enough else 0):
            index = candidates[depth, at]
            option = options[index]
            is_placed = depth > 0 and option["task"] == options[chosen[-1]]["task"]
            if is_placed or not fits(option, claims, used, holders, limit_room):
                continue
            radio, server = option["radio"], option["server"]
            floors = _floors(options, snr_per_w, outer, index, chosen, ones)
            solved = solve_option(
                option, 1.0, Terms(levels[radio], levels[server], floors[0], floors[1])
            )
            air, run = row_of[radio], row_of[server]
            air_by_rule = air >= 0 and option["radio_rule"] != FREE
            run_by_rule = run >= 0 and option["server_rule"] != FREE
            gain = profit[index] - solved.value
            if air_by_rule or run_by_rule:
                gain -= _harm(options, index, chosen, rows, air_by_rule, run_by_rule)
            air_square = option["air_s"] * (option["air_w"] + solved.offload_weight) * (air >= 0)
            run_square = option["run_s"] * (option["run_w"] + solved.offload_weight) * (run >= 0)
            gain += air_square * air_by_rule + run_square * run_by_rule
            if not gain > air_square + run_square:  # it would gain even less in a larger set
                continue
            for row in range(len(owned)):
                weights[row, count] = sqrt(air_square * (row == air) + run_square * (row == run))
            for claim in range(option["first_claim"], option["end_claim"]):
                if claims[claim]["item"] >= 0:
                    needers[claims[claim]["item"]] += 1
            candidates[depth + 1, count], gains[count], count = index, gain, count + 1
        work += 8 + 2 * len(chosen) + counts[depth] - turns[depth] + count * len(owned)

        found = candidates[depth + 1]
        for at in range(count):  # each candidate that needs a new item bears an equal part of it
            option = options[found[at]]
            for claim in range(option["first_claim"], option["end_claim"]):
                row, item = row_of[resources + claims[claim]["limit"]], claims[claim]["item"]
                if row >= 0 and (item < 0 or holders[item] == 0):
                    part = 1.0 if item < 0 else 1 / needers[item]
                    weights[row, at] += part * claims[claim]["amount"]
                    gains[at] -= part * claims[claim]["cost"]
        for row in range(len(owned)):
            limit = owned[row] - resources
            room[row] = max(limit_room[limit] * (1 + 1e-11) - used[limit], 0) if limit >= 0 else -1
            row_prices[depth + 1, row] = row_prices[depth, row]
        if len(claims):
            used[:], holders[:], needers[:] = 0.0, 0, 0.0
        value -= _relax(gains, weights, count, room, row_prices[depth + 1])

        for at in range(1, count):  # the highest gain first; the order is nearly that already
            gain, index = gains[at], found[at]
            while at > 0 and gains[at - 1] < gain:
                gains[at], found[at], at = gains[at - 1], found[at - 1], at - 1
            gains[at], found[at] = gain, index
        later = 0.0
        for at in range(count - 1, -1, -1):  # a child takes one candidate, and only later ones
            task = options[found[at]]["task"]
            bounds[depth + 1, at] = value - gains[at] - (later - best_of_task[task])
            later += max(gains[at] - best_of_task[task], 0.0)
            best_of_task[task] = max(best_of_task[task], gains[at])
        for at in range(count):
            best_of_task[options[found[at]]["task"]] = 0.0

        depth += 1
        counts[depth], turns[depth] = count, 0
        while depth > 0:
            if turns[depth] == counts[depth]:
                depth -= 1
                continue
            bound, index = bounds[depth, turns[depth]], candidates[depth, turns[depth]]
            turns[depth] += 1
            if bound < threshold and (nodes >= most_nodes or depth > deepest):
                unexplored = min(unexplored, bound)
            elif bound < threshold:
                members[decided + depth - 1] = index
                break
        if depth == 0:
            return min(best, unexplored), work


@compiled
def price_blocks(
    table: Table,
    node: Restriction,
    blocks: Blocks,
    prices: Floats,
    profit: Floats,
    window: float,
    ceiling: float,
    most_nodes: int,
    sets: Ints,
    values: Floats,
) -> tuple[Floats, int]:
    """Fill in each block's `sets` and their `values`. Returns each one's bound, and the work."""
    bounds, work, levels = np.empty(len(sets)), 0, prices.copy()
    for block in range(len(sets)):
        found = sets[block], values[block]
        bounds[block], more = _price_block(
            table, node, blocks, block, levels, profit, window, ceiling, most_nodes, *found
        )
        work += more
    return bounds, work
