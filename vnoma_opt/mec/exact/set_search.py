"""A depth-first search for a block's most profitable sets (docs/theory-mec.md, section 7)."""

from math import inf, pi, sqrt
from typing import NamedTuple

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.mec.exact.allocation import COLUMNS, set_cost
from vnoma_opt.mec.exact.candidates import Candidates, InSet, at_levels, screen
from vnoma_opt.mec.exact.congestion import deadline_row, take
from vnoma_opt.mec.exact.knapsack import completions, interpolate, relax_rows
from vnoma_opt.mec.exact.records import Blocks, Records, Restriction, Table
from vnoma_opt.optim.compiled import compiled

_NODES_FOR_SPARE_SETS = 40
_FEWEST_FOR_A_TABLE = 7
_MOST_POINTS = 1024


class Effort(NamedTuple):
    window: float
    """Sets within this of the best are kept too, if they are soon found."""
    tolerance: float
    """A bound may be this far below the best set."""
    ceiling: float
    most_work: int


class BestSets(NamedTuple):
    sets: Ints
    """Rows of options, padded with -1."""
    values: Floats
    keys: Floats
    """A hash of each set's tasks."""


@compiled
def _put_in_order(options: Records, owned: Ints, free: int, found: Candidates, count: int) -> bool:
    """By gain; or by deadline, which is returned, if a rule makes the first one's hold for all."""
    index, gains, weights, room, _ = found
    keys, by_deadline = np.empty(count), False
    for at in range(count):
        keys[at] = -gains[at]
    for row in range(len(owned) + free, len(room)):
        resource, wanted, tightest = owned[row - len(owned)], 0.0, inf
        most = np.empty(count)
        for at in range(count):
            option = options[index[at]]
            most[at] = deadline_row(option, option["radio"] == resource)[1]
            wanted, tightest = wanted + weights[row, at] * (gains[at] >= 0), min(tightest, most[at])
        if wanted > tightest:
            keys, by_deadline = most, True
    for at in range(count):
        least = at + keys[at:].argmin()
        keys[at], keys[least] = keys[least], keys[at]
        index[at], index[least] = index[least], index[at]
        gains[at], gains[least] = gains[least], gains[at]
        for row in range(len(room)):
            weights[row, at], weights[row, least] = weights[row, least], weights[row, at]
    return by_deadline


@compiled
def search_sets(
    table: Table,
    node: Restriction,
    blocks: Blocks,
    block: int,
    levels: Floats,
    profit: Floats,
    effort: Effort,
    caps: Floats,
    best_sets: BestSets,
) -> tuple[float, int]:
    """Returns a lower bound on every set's cost less its profit, and the work.

    With `caps` on the sizes at the block's resources that are shared by a rule, it is a bound
    only on the sets within them, and it takes the node's delays for the delays at those resources.
    """
    options, claims, outer, free_row = table.options, blocks.claims, node.delays, blocks.free_row
    (sets, values, keys), rank = best_sets, np.empty(len(options), np.int64)
    own = blocks.members[blocks.first_member[block] : blocks.first_member[block + 1]]
    owned = blocks.rows[blocks.first_row[block] : blocks.first_row[block + 1]]
    free, size, deepest = owned[: blocks.free_rows[block]], len(own), sets.shape[1]
    members, ones, rows = np.empty(size, np.int64), np.ones(size), np.empty((size, COLUMNS))
    used, holders = np.zeros(len(table.room)), np.zeros(table.items, np.int64)
    # A row of these is one depth of the search. Row 0 offers every undecided option.
    offered, bounds = np.empty((deepest + 2, size), np.int64), np.empty((deepest + 2, size))
    counts, turns = np.zeros(deepest + 2, np.int64), np.zeros(deepest + 2, np.int64)
    decided, resources, has_deadlines = 0, 0, False
    for index in own:
        has_deadlines = has_deadlines or options[index]["deadline_s"] < inf
        if node.decided[options[index]["task"]] == index:
            members[decided], decided = index, decided + 1
        elif node.allowed[index]:
            offered[0, counts[0]], counts[0] = index, counts[0] + 1
    for shared in owned:
        resources += shared < len(table.rules)
    height = len(owned) + resources * (has_deadlines or len(caps) > 0)
    row_prices, row_levels = np.zeros((deepest + 2, height)), np.zeros((deepest + 2, len(free)))
    gains, weights, room = np.empty(size), np.empty((height, size)), np.empty(height)
    kept, loads = np.empty((3, size)), np.empty(len(free))
    best_of_task = np.zeros(len(node.decided))
    binds = has_deadlines and 0 < len(free) == resources - len(caps)
    # The first node's model of one resource, which a table of completions solves for all nodes.
    costs, sizes, tables, per_unit = np.empty(size), np.empty(size), np.zeros((0, 0)), 0.0
    path_cost, path_load = np.zeros(deepest + 2), np.zeros(deepest + 2)

    best = threshold = unexplored = min(effort.ceiling, values.min())
    depth = nodes = work = 0
    by_deadline, bound = False, -inf
    for row in range(len(free)):
        row_levels[0, row] = blocks.levels[free[row]]
    while True:
        # The set is the decided options and `depth` more.
        chosen, nodes, paid, key = members[: decided + depth], nodes + 1, 0.0, 0.0
        if len(claims):
            used[:], holders[:] = 0.0, 0
        for index in chosen:
            paid += take(options[index], claims, used, holders) - profit[index]
            key += sqrt(options[index]["task"] + pi)
        later_ones, enough = offered[depth, turns[depth] : counts[depth]], threshold - paid
        for index in later_ones:
            enough += max(profit[index], 0.0)
        cost = set_cost(table, outer, chosen, ones, free, free_row, levels, rows, enough)
        value, count, worst = paid + cost, 0, int(values.argmax())
        for at in range(len(values)):  # of the sets with the same tasks, only the best is kept
            worst = at if abs(keys[at] - key) < 1e-9 else worst
        if cost < enough and value < min(best + effort.window, values[worst]):
            values[worst], sets[worst], keys[worst], best = value, -1, key, min(best, value)
            for at in range(depth):
                sets[worst, at] = members[decided + at]
        elif cost >= enough:
            unexplored = min(unexplored, threshold + cost - enough)
        threshold = best - effort.tolerance
        if nodes < _NODES_FOR_SPARE_SETS and not len(caps):
            threshold = min(best + effort.window, values.max())

        found = Candidates(offered[depth + 1], gains, weights, room, kept)
        prices = row_prices[depth + 1]
        if cost < enough:
            in_set = InSet(chosen, rows, used, holders)
            count = screen(
                table, outer, blocks, block, caps, in_set, levels, profit, later_ones, found
            )
        work += 25 + (2 + 10 * binds) * len(chosen) + len(later_ones) + count * height
        for row in range(height):
            prices[row] = row_prices[depth, row]
        for row in range(len(free)):
            loads[row], row_levels[depth + 1, row] = levels[free[row]], row_levels[depth, row]
        if not (binds and count):
            value -= relax_rows(gains, weights, count, room, prices)
        for turn in range((2 if depth else 12) if binds and count else 0):
            moved = turn == 0
            for row in range(len(free) if turn else 0):
                level = loads[row] + prices[row] / 2
                moved = moved or abs(level - row_levels[depth + 1, row]) > 0.002 * level
                row_levels[depth + 1, row] = level
            if not moved:
                break
            for row in range(len(free)):
                levels[free[row]] = row_levels[depth + 1, row]
            cost, any_binds = at_levels(
                options, free, free_row, chosen, rows, levels, loads, found, count
            )
            value = paid + cost - relax_rows(gains, weights, count, room, prices)
            work, binds = work + 2 * len(chosen) + count * (2 + height), any_binds or depth > 0

        if depth == 0:
            by_deadline = _put_in_order(options, owned, len(free) + len(caps), found, count)
            for row in range(len(free) * binds):
                blocks.levels[free[row]] = row_levels[1, row]
        if depth == 0 and resources and count >= _FEWEST_FOR_A_TABLE:
            row, span = 0, 0.0
            for other in range(len(owned)):
                row = (
                    other
                    if room[other] < 0 and (room[row] >= 0 or prices[other] > prices[row])
                    else row
                )
            for at in range(count):
                rank[found.options[at]], sizes[at] = at, weights[row, at]
                costs[at], span = -gains[at] - prices[row] * sizes[at], max(span, sizes[at])
            span += 0.55 * prices[row]
            if span > 0:
                points = int(min(8 + span / sqrt(effort.tolerance), _MOST_POINTS))
                per_unit, path_cost[0] = (points - 1) / span, value + prices[row] ** 2 / 4
                tables = completions(costs[:count], sizes[:count], per_unit, points)
                work += count * points // 30

        later = 0.0
        for at in range(count - 1, -1, -1):  # a child takes one candidate, and only later ones
            task = options[found.options[at]]["task"]
            bounds[depth + 1, at] = value - gains[at] - (later - best_of_task[task])
            later += max(gains[at] - best_of_task[task], 0.0)
            best_of_task[task] = max(best_of_task[task], gains[at])
        least, left = value - later, 0
        # The first deadline changes the bound so much that all first children are compared again.
        is_put_back = by_deadline and depth == 1 and least > bound + effort.tolerance
        if is_put_back:
            bounds[1, turns[1] - 1] = least
        for at in range(count):
            index, bound = found.options[at], bounds[depth + 1, at]
            best_of_task[options[index]["task"]] = 0.0
            if is_put_back:
                continue
            if least - min(gains[at], 0.0) >= threshold:  # no set with it is good enough
                unexplored = min(unexplored, least - min(gains[at], 0.0))
                continue
            if len(tables):
                load = path_load[depth] + sizes[rank[index]]
                completion = interpolate(tables, rank[index] + 1, load * per_unit)
                bound = max(bound, path_cost[depth] + costs[rank[index]] + load**2 + completion)
            found.options[left], bounds[depth + 1, left], left = index, bound, left + 1

        depth += 1
        counts[depth] = left
        while depth > 0:  # the child with the least bound is next
            at = int(bounds[depth, : counts[depth]].argmin()) if counts[depth] else 0
            bound = bounds[depth, at] if counts[depth] else inf
            if bound < threshold and work < effort.most_work and depth <= deepest:
                members[decided + depth - 1] = index = offered[depth, at]
                bounds[depth, at], turns[depth] = inf, at + 1
                if len(tables):
                    path_cost[depth] = path_cost[depth - 1] + costs[rank[index]]
                    path_load[depth] = path_load[depth - 1] + sizes[rank[index]]
                break
            unexplored, depth = min(unexplored, bound), depth - 1
        if depth == 0:
            return min(best, unexplored), work
