"""What other tasks do to an option: delays, and room on limits (docs/theory-mec.md, section 3)."""

from math import inf, log1p

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints
from vnoma_opt.mec.exact.records import (
    CANCELLING,
    EQUAL,
    FREE,
    INTERFERING,
    NEVER,
    PROPORTIONAL,
    UNSHARED,
    Records,
    Restriction,
    Table,
)
from vnoma_opt.mec.exact.subproblem import Terms
from vnoma_opt.optim.compiled import borrowing, compiled
from vnoma_opt.optim.tolerances import ROUNDING

Delays = tuple[float, float, float, float]
"""The upload takes at least the first plus the split times the second. The run has the others."""


@compiled
def _by_rule(rule: int, work: float, sharers: int, others_work: float) -> tuple[float, float]:
    if rule == FREE:
        return 0.0, 0.0
    if rule == EQUAL:
        return 0.0, work * sharers
    return others_work if rule == PROPORTIONAL and work > 0 else 0.0, work


@borrowing
def least_delays(
    options: Records, snr_per_w: Floats, index: int, others: Ints, splits: Floats
) -> Delays:
    """Beside these options, of which those of its own task are skipped. More only add to them.

    With no `splits`, they are all 1.
    """
    own = options[index]
    air_sharers = run_sharers = 1
    air_work = run_work = noise = 0.0
    radio_rule, server_rule = own["radio_rule"], own["server_rule"]
    if radio_rule not in (FREE, UNSHARED) or server_rule not in (FREE, UNSHARED):
        for position in range(len(others)):
            other = options[others[position]]
            if other["task"] == own["task"]:
                continue
            split = splits[position] if len(splits) else 1.0
            if other["server"] == own["server"]:
                run_sharers += 1
                run_work += split * other["run_s"]
            if other["radio"] != own["radio"]:
                continue
            air_sharers += 1
            if radio_rule == PROPORTIONAL:  # shares follow the bits, whatever each link's rate
                air_work += split * other["air_s"] * log1p(other["snr"])
            elif radio_rule >= INTERFERING:
                signal = snr_per_w[own["snr_row"], own["receiver"]]
                heard = snr_per_w[other["snr_row"], own["receiver"]]
                weaker = heard < signal or (heard == signal and own["task"] < other["task"])
                if weaker or radio_rule != CANCELLING:
                    noise += other["tx_power_w"] * heard
    air_s = own["air_s"]
    if air_work > 0 and own["snr"] > 0:
        air_work /= log1p(own["snr"])
    if noise > 0 and own["snr"] > 0:
        air_s = min(air_s * log1p(own["snr"]) / log1p(own["snr"] / (1 + noise)), NEVER)
    air_base, air_unit = _by_rule(radio_rule, air_s, air_sharers, air_work)
    run_base, run_unit = _by_rule(server_rule, own["run_s"], run_sharers, run_work)
    return air_base, air_unit, run_base, run_unit


@compiled
def terms_of(delays: Delays, split: float, air_level: float, run_level: float) -> Terms:
    if split == 0:  # no work takes no time
        return Terms(air_level, run_level, 0.0, 0.0)
    air_floor, run_floor = delays[0] + split * delays[1], delays[2] + split * delays[3]
    return Terms(air_level, run_level, air_floor, run_floor)


@borrowing
def row_of(delays: Floats, index: int) -> Delays:
    return delays[index, 0], delays[index, 1], delays[index, 2], delays[index, 3]


@borrowing
def take(option: Records, claims: Records, used: Floats, holders: Ints) -> float:
    """Add an option's claims to `used` and `holders`, and return the cost of its new items."""
    cost = 0.0
    for index in range(option["first_claim"], option["end_claim"]):
        claim = claims[index]
        if claim["item"] < 0 or holders[claim["item"]] == 0:
            used[claim["limit"]] += claim["amount"]
            cost += claim["cost"]
        if claim["item"] >= 0:
            holders[claim["item"]] += 1
    return cost


@borrowing
def fits(option: Records, claims: Records, used: Floats, holders: Ints, room: Floats) -> bool:
    for index in range(option["first_claim"], option["end_claim"]):
        limit = claims[index]["limit"]
        total = used[limit]
        for other in range(option["first_claim"], option["end_claim"]):
            claim = claims[other]
            if claim["limit"] == limit and (claim["item"] < 0 or holders[claim["item"]] == 0):
                total += claim["amount"]
        if total > room[limit] * ROUNDING:
            return False
    return True


@compiled
def deadline_row(option: Records, on_air: bool) -> tuple[float, float]:
    """An unsplit option's size on a shared resource, and the most that all sizes there may be."""
    work_s, other_s, rule = option["run_s"], option["air_s"], option["server_rule"]
    if on_air:
        work_s, other_s, rule = other_s, work_s, option["radio_rule"]
    spare_s = max(option["deadline_s"] * ROUNDING - option["extra_s"] - other_s, work_s)
    if rule == EQUAL:
        return 1.0, np.floor(spare_s / work_s) if work_s > 0 else inf
    if work_s == 0 or rule > PROPORTIONAL:
        return 0.0, inf
    if rule == FREE:
        return work_s / spare_s, 1.0
    bits = log1p(option["snr"]) if on_air else 1.0
    return work_s * bits, spare_s * bits


@compiled
def split_range(option: Records, delays: Delays, low: float, high: float) -> tuple[float, float]:
    """The splits that could meet the deadline. None does if the first is the larger."""
    if not option["splittable"]:
        low = high = 0.0 if option["is_local"] else 1.0
    spare_s = option["deadline_s"]
    unit_s = max(delays[1], option["air_s"]) + option["extra_s"] + max(delays[3], option["run_s"])
    if option["local_s"] > min(spare_s, NEVER / 2):
        low = max(low, 1 - spare_s / option["local_s"] * (1 - 1e-14) if spare_s < inf else 1.0)
    if option["cost"] == inf or (unit_s >= NEVER and not option["is_local"]):
        return 1.0, 0.0
    if not option["is_local"]:
        low = max(low, 1e-15)  # running locally is at least as good as a link with a split of 0
        spare_s -= delays[0] + delays[2]
        if unit_s > spare_s:
            high = min(high, spare_s / unit_s * (1 - 1e-14) if spare_s > 0 else -1.0)
    return low, high


@compiled
def possible_alone(table: Table) -> Bools:
    """Whether each option could be taken if its task were the only one."""
    options, none = table.options, np.zeros(0, np.int64)
    used, holders = np.zeros(len(table.room)), np.zeros(table.items, np.int64)
    possible = np.zeros(len(options), np.bool_)
    for index in range(len(options)):
        delays = least_delays(options, table.snr_per_w, index, none, used)
        low, high = split_range(options[index], delays, 0.0, 1.0)
        has_room = fits(options[index], table.claims, used, holders, table.room)
        possible[index] = low <= high and has_room
    return possible


@compiled
def propagate(table: Table, node: Restriction) -> bool:
    """Remove the options that the decided tasks rule out, and fill in the rest of `node`.

    Returns whether each task has an option left.
    """
    options, claims, first = table.options, table.claims, table.first_option
    tasks, allowed, decided = len(first) - 1, node.allowed, node.decided
    taken, splits, count = np.empty(tasks, np.int64), np.empty(tasks), 0
    used, holders = np.zeros(len(table.room)), np.zeros(table.items, np.int64)
    decided[:] = -1
    changed = True
    while changed:
        changed = False
        others, other_splits = taken[:count], splits[:count]
        for task in range(tasks):
            left, last, least = 0, -1, 0.0
            for index in range(first[task], first[task + 1]):
                if not allowed[index]:
                    continue
                option = options[index]
                delays = least_delays(options, table.snr_per_w, index, others, other_splits)
                for column in range(4):
                    node.delays[index, column] = delays[column]
                low, high = node.least_split[task], node.most_split[task]
                low, high = split_range(option, delays, low, high)
                has_room = decided[task] >= 0 or fits(option, claims, used, holders, table.room)
                allowed[index] = low <= high and has_room
                if allowed[index]:
                    left, last, least = left + 1, index, low
            if left == 0:
                return False
            if left == 1 and decided[task] < 0:
                decided[task], taken[count], splits[count] = last, last, least
                count, changed = count + 1, True
                take(options[last], claims, used, holders)
    if len(claims):
        _share_items(table, node, holders)
        _find_scarce_limits(table, node)
    return True


@compiled
def _find_scarce_limits(table: Table, node: Restriction) -> None:
    """The others need no price."""
    claims, first, limits = table.claims, table.first_option, len(table.room)
    total, of_task, of_option = np.zeros(limits), np.zeros(limits), np.zeros(limits)
    for task in range(len(first) - 1):
        for index in range(first[task], first[task + 1]):
            option = table.options[index]
            own = range(option["first_claim"], option["end_claim"] if node.allowed[index] else 0)
            for at in own:
                limit = claims[at]["limit"]
                of_option[limit] += claims[at]["amount"] * node.claim_share[at]
                total[limit] += max(of_option[limit] - of_task[limit], 0.0)
                of_task[limit] = max(of_task[limit], of_option[limit])
            for at in own:
                of_option[claims[at]["limit"]] = 0.0
        of_task[:] = 0.0
    for limit in range(limits):
        is_scarce = total[limit] > table.room[limit] * ROUNDING
        node.per_unit[limit] = 1 / (table.room[limit] * ROUNDING) if is_scarce else 0.0


@compiled
def _share_items(table: Table, node: Restriction, holders: Ints) -> None:
    """An item is charged in equal parts to its decided holders, or else to all who might be."""
    claims, needers, last_task = table.claims, np.zeros(table.items), np.full(table.items, -1)
    for counting in (True, False):
        for index in range(len(table.options)):
            option = table.options[index]
            task = option["task"]
            for at in range(option["first_claim"], option["end_claim"]):
                item = claims[at]["item"]
                if item < 0 or not node.allowed[index]:
                    node.claim_share[at] = 1.0
                elif holders[item] > 0:
                    node.claim_share[at] = (node.decided[task] >= 0) / holders[item]
                elif counting:
                    needers[item] += last_task[item] != task
                    last_task[item] = task
                else:
                    node.claim_share[at] = 1 / needers[item]
