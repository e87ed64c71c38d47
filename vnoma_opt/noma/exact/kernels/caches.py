"""Knapsacks over the caches: pricing their patterns (docs/theory.md, 2.5), and filling them."""

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints
from vnoma_opt.noma.exact.kernels.groups import Request
from vnoma_opt.noma.exact.kernels.tables import (
    CACHED,
    CPU_ROW,
    OFFLOADED,
    Table,
    Tasks,
    end_column,
    keep_best,
    sorted_by,
    uniform,
)
from vnoma_opt.optim.compiled import compiled

_STEPS_A_CACHE = 1000


@compiled
def price_patterns(
    tasks: Tasks, table: Table, duals: Floats, is_open: Bools, kind: int, first: int, ask: Request
) -> tuple[int, float, float]:
    """As `price_groups`, for the sets of tasks that fit a cache of one size."""
    vehicles = len(tasks.bits)
    place = len(duals) - len(tasks.cache_sizes) + kind
    task, bits, profit = np.empty(vehicles, np.int64), np.empty(vehicles), np.empty(vehicles)
    count, counted = 0, duals[vehicles + CACHED] + duals[vehicles + OFFLOADED]
    for m in sorted_by(tasks.bits):
        if is_open[m] and tasks.bits[m] <= tasks.cache_sizes[kind]:
            cpu = duals[vehicles + CPU_ROW] * tasks.cached_hz[m] / tasks.pooled_hz
            task[count], bits[count], profit[count] = m, tasks.bits[m], duals[m] + counted + cpu
            count += 1
    densest, richest = np.empty(count + 1), np.empty(count + 1)  # from each task on
    densest[count] = richest[count] = 0.0
    for at in range(count - 1, -1, -1):
        densest[at] = max(densest[at + 1], profit[at] / bits[at])
        richest[at] = max(richest[at + 1], profit[at])

    cursor, room, reduced = np.empty(count + 1, np.int64), np.empty(count + 1), np.empty(count + 1)
    depth, cursor[0], room[0], reduced[0] = 0, 0, tasks.cache_sizes[kind], -duals[place]
    end, below, floor, work = first, ask.below, ask.below, 50.0 * vehicles
    limit, has_one = below, False
    while depth >= 0:
        if depth == 0:
            limit, has_one = below, False
        at, reach = cursor[depth], np.inf
        if at < count and bits[at] <= room[depth]:
            most = np.floor(room[depth] / bits[at]) * richest[at] if richest[at] else 0.0
            reach = reduced[depth] - min(room[depth] * densest[at], most)
        if reach >= limit or work > ask.work:
            floor, depth = min(floor, reach) if reach < limit else floor, depth - 1
            continue
        cursor[depth], work = at + 1, work + 10
        depth += 1
        cursor[depth], room[depth] = at + 1, room[depth - 1] - bits[at]
        reduced[depth] = reduced[depth - 1] - profit[at]
        if reduced[depth] < limit:
            end, cpu, work = end - has_one, 0.0, work + 100
            for member in range(depth):
                table.row[end, member] = task[cursor[member] - 1]
                cpu += tasks.cached_hz[task[cursor[member] - 1]] / tasks.pooled_hz
            table.mode[end], table.members[end] = CACHED, depth
            table.cost[end], table.reduced[end] = 0.0, reduced[depth]
            end_column(table, end, vehicles, depth, place, cpu)
            end, has_one = end + 1, ask.varied
            if end - first == 2 * ask.most:
                below, end = keep_best(table, first, end, ask.most), first + ask.most
                has_one = False
            limit = min(below, reduced[depth]) if ask.varied else below
    if end - first > ask.most:
        below, end = min(below, keep_best(table, first, end, ask.most)), first + ask.most
    return end, min(floor, below), work


@compiled
def fill_caches(
    tasks: Tasks, worth: Floats, close_enough: float, steps: int, seed: Ints, holder: Ints
) -> int:
    """A primal heuristic: fill one cache after another, and refill some in random orders.

    Sets the `holder` of each task, or -1, and returns the steps taken. It stops once the cached
    tasks' worth is `close_enough` to that of one cache of all the room, with divisible tasks.
    """
    vehicles, caches = len(worth), sorted_by(tasks.cache_bits)
    keys, trial, room, ideal = np.empty(vehicles), np.empty(vehicles, np.int64), 0.0, 0.0
    for m in range(vehicles):
        keys[m] = -worth[m] / tasks.bits[m] if worth[m] > 0 else 0.0
    for i in caches:
        room += tasks.cache_bits[i]
    for m in sorted_by(keys):
        ideal, room = ideal - keys[m] * min(tasks.bits[m], room), max(room - tasks.bits[m], 0.0)
    gained, trial_gained, room_of = np.empty(len(caches)), np.empty(len(caches)), tasks.cache_bits
    refilled, best, taken = np.empty(len(caches), np.bool_), -1.0, 0
    while best < 0 or (taken < steps and best < ideal - close_enough):
        # Refill all caches, or the poorest and about two others.
        poorest, share = 0, 1.0 if best < 0 or uniform(seed) < 0.2 else 2 / len(caches)
        for i in range(len(caches)):
            refilled[i], trial_gained[i] = uniform(seed) < share, gained[i]
            if best >= 0 and gained[i] * room_of[poorest] < gained[poorest] * room_of[i]:
                poorest = i
        refilled[poorest] = True
        # Tasks are often equally dense. Small ones then fill the last cache best.
        large_first = 3 * uniform(seed) / (tasks.cache_sizes[-1] or 1.0)
        for m in range(vehicles):
            shuffle = uniform(seed) + large_first * tasks.bits[m]
            keys[m] = -worth[m] / tasks.bits[m] * (1 + 1e-12 * shuffle) if worth[m] > 0 else 0.0
            trial[m] = -1 if best < 0 or refilled[holder[m]] else holder[m]
        order, total, each = sorted_by(keys), 0.0, _STEPS_A_CACHE + steps // 200
        for i in caches:
            if refilled[i]:
                trial_gained[i], used = _fill_one(
                    tasks, worth, order, i, close_enough / len(caches), each, trial
                )
                taken += used + 3 * vehicles
            total += trial_gained[i]
        if total > best:
            best = total
            for m in range(vehicles):
                holder[m] = trial[m]
            for i in caches:
                gained[i] = trial_gained[i]
    return taken


@compiled
def _fill_one(
    tasks: Tasks, worth: Floats, order: Ints, cache: int, close: float, most: int, holder: Ints
) -> tuple[float, int]:
    """A short depth-first knapsack over the tasks without a holder, densest first."""
    task, count, smallest = np.empty(len(order), np.int64), 0, np.inf
    for m in order:
        if holder[m] < 0 and worth[m] > 0 and tasks.bits[m] <= tasks.cache_bits[cache]:
            task[count], smallest = m, min(smallest, tasks.bits[m])
            count += 1
    path, best_path = np.empty(count, np.int64), np.empty(count, np.int64)
    room, gained = np.empty(count + 1), np.empty(count + 1)
    depth, at, room[0], gained[0] = 0, 0, tasks.cache_bits[cache], 0.0
    best, size, steps = 0.0, 0, 0
    while depth >= 0 and steps < most + count:
        m, steps = task[at] if at < count and room[depth] >= smallest else -1, steps + 1
        enough = best + close if size and steps > count else 0.0
        if m < 0 or gained[depth] + room[depth] * worth[m] / tasks.bits[m] <= enough:
            depth -= 1
            at = path[depth] if depth >= 0 else 0
        elif tasks.bits[m] <= room[depth]:
            path[depth] = at
            room[depth + 1] = room[depth] - tasks.bits[m]
            gained[depth + 1] = gained[depth] + worth[m]
            depth += 1
            if gained[depth] > best:
                best, size = gained[depth], depth
                for member in range(depth):
                    best_path[member] = path[member]
        at += 1
    for member in range(size):
        holder[task[best_path[member]]] = cache
    return best, steps
