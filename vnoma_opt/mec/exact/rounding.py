"""Primal heuristics, on the model of inequality (5) in docs/theory-mec.md."""

from math import inf

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.mec.exact.congestion import deadline_row, fits, least_delays, split_range, take
from vnoma_opt.mec.exact.lagrangian import Priced
from vnoma_opt.mec.exact.records import INTERFERING, Records, Table
from vnoma_opt.optim.compiled import borrowing, compiled

_PARTNERS = 60


@borrowing
def _heard_in_time(table: Table, taken: Ints, splits: Floats) -> bool:
    """Whether all on the channel of the last option taken could still meet their deadlines."""
    options = table.options
    for index in taken:
        option = options[index]
        if option["radio"] == options[taken[-1]]["radio"] and option["deadline_s"] < inf:
            delays = least_delays(options, table.snr_per_w, index, taken, splits[:0])
            low, high = split_range(option, delays, splits[index], splits[index])
            if low > high:
                return False
    return True


@compiled
def rounded(table: Table, priced: Priced, weights: Floats, order: Ints) -> Ints:
    """Each task in turn takes the option that is cheapest beside the others' fractions.

    It keeps to the limits and deadlines where it can.
    """
    options, first, claims = table.options, table.first_option, table.claims
    value, air_load, run_load = priced.value, priced.air_load, priced.run_load
    chosen, ahead = np.empty(len(order), np.int64), np.zeros(len(table.rules))
    used, holders = np.zeros(len(table.room)), np.zeros(table.items, np.int64)
    sizes, most = np.zeros(len(table.rules)), np.full(len(table.rules), inf)
    taken = np.empty(len(order), np.int64)
    for place, task in enumerate(order):
        for index in range(first[task], first[task + 1]):
            ahead[options[index]["radio"]] -= weights[index] * air_load[index]
            ahead[options[index]["server"]] -= weights[index] * run_load[index]
        best, least, is_kept = first[task], inf, False
        for index in range(first[task], first[task + 1]):
            option, air, run = options[index], air_load[index], run_load[index]
            cost = air * (2 * ahead[option["radio"]] + air) + value[index]
            cost += run * (2 * ahead[option["server"]] + run)
            if not cost < (least if is_kept else inf):
                continue
            taken[place], keeps = index, fits(option, claims, used, holders, table.room)
            for on_air in (False, True):
                resource = option["radio"] if on_air else option["server"]
                size, allowed = deadline_row(option, on_air)
                size = sizes[resource] + size * priced.split[index]
                keeps = keeps and (size <= min(most[resource], allowed) or option["splittable"])
            if keeps and option["radio_rule"] >= INTERFERING:
                keeps = _heard_in_time(table, taken[: place + 1], priced.split)
            if keeps or (cost < least and not is_kept):
                best, least, is_kept = index, cost, keeps
        taken[place] = best
        for on_air in (False, True):
            resource = options[best]["radio"] if on_air else options[best]["server"]
            size, allowed = deadline_row(options[best], on_air)
            sizes[resource] += size * priced.split[best]
            most[resource] = min(most[resource], allowed)
        chosen[task] = best
        take(options[best], claims, used, holders)
        ahead[options[best]["radio"]] += air_load[best]
        ahead[options[best]["server"]] += run_load[best]
    return chosen


@borrowing
def _switch(options: Records, priced: Priced, excess: Floats, old: int, new: int) -> float:
    """Move the loads from one option to another, and return what that changes the cost by."""
    change = priced.value[new] - priced.value[old]
    for index, sign in ((old, -1.0), (new, 1.0)):
        radio, load = options[index]["radio"], sign * priced.air_load[index]
        change, excess[radio] = change + load * (2 * excess[radio] + load), excess[radio] + load
        server, load = options[index]["server"], sign * priced.run_load[index]
        change, excess[server] = change + load * (2 * excess[server] + load), excess[server] + load
    return float(change)


@compiled
def exchange(table: Table, priced: Priced, levels: Floats, chosen: Ints) -> int:
    """One pass of moves, and of swaps between two servers, in place. Returns how many were made."""
    options, first, tasks = table.options, table.first_option, len(chosen)
    value, air_load, run_load = priced.value, priced.air_load, priced.run_load
    excess, made, scale = -levels[: len(table.rules)], 0, 0.0
    for index in chosen:
        excess[options[index]["radio"]] += air_load[index]
        excess[options[index]["server"]] += run_load[index]
        scale += 1e-10 * abs(value[index])

    on_server = np.full(len(table.rules), -1)
    for task in range(tasks):
        old = chosen[task]
        best, least = (old, old, old), -scale
        for new in range(first[task], first[task + 1]):
            if new != old and value[new] < inf:
                on_server[options[new]["server"]] = new
                change = _switch(options, priced, excess, old, new)
                if change < least:
                    best, least = (new, old, old), change
                _switch(options, priced, excess, new, old)
        for turn in range(min(tasks - 1, _PARTNERS)):
            partner = (task + 1 + turn * max(tasks // _PARTNERS - 1, 1) + made % 2) % tasks
            theirs = chosen[partner]
            new = on_server[options[theirs]["server"]]
            if partner == task or not first[task] <= new < first[task + 1]:
                continue
            start, end = first[partner], first[partner + 1]
            alike = min(start + old - first[task], end - 1)  # tasks often list the same servers
            if end - start > 8 and options[alike]["server"] == options[old]["server"]:
                start, end = alike, alike + 1
            for other in range(start, end):
                if options[other]["server"] == options[old]["server"] and value[other] < inf:
                    change = _switch(options, priced, excess, old, new)
                    change += _switch(options, priced, excess, theirs, other)
                    if change < least:
                        best, least = (new, theirs, other), change
                    _switch(options, priced, excess, other, theirs)
                    _switch(options, priced, excess, new, old)
        if best[0] != old:
            _switch(options, priced, excess, old, best[0])
            _switch(options, priced, excess, best[1], best[2])
            chosen[options[best[2]]["task"]] = best[2]
            chosen[task], made = best[0], made + 1
    return made
