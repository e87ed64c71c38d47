"""Packing tasks into the real caches and CPUs, one station at a time (docs/theory.md, 2.8)."""

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.noma.exact.kernels.annealing import anneal
from vnoma_opt.noma.exact.kernels.loads import (
    FITS,
    NO_FIT,
    UNKNOWN,
    Load,
    new_load,
    overfull,
    spare,
    too_many,
    too_many_hops,
)
from vnoma_opt.noma.exact.kernels.tables import sorted_by, uniform
from vnoma_opt.optim.compiled import borrowing, compiled
from vnoma_opt.optim.tolerances import ROUNDING

_FIRST_STEPS = 2000
_STEPS_A_MOVE = 3
_WHOLE, _RUN_ONLY, _HOLD_ONLY, _NEXT_STATION = range(4)
_HZ, _BITS, _LOST = range(3)


@compiled
def pack(load: Load, steps: int, seed: Ints) -> tuple[int, int]:
    """Whether the load fits, and the steps taken.

    A complete search takes turns with heuristics, which find packings sooner.
    """
    vehicles, stations = load.need.shape
    least, keys, crowding = np.empty(vehicles), np.empty(vehicles), np.empty(stations)
    count, hops, some_hz = 0, False, False
    for j in range(stations):
        crowding[j] = load.cpu_hz[j]
    for m in range(vehicles):
        least[m] = np.inf
        for j in range(stations):
            least[m] = min(least[m], load.need[m, j])
        for j in range(stations):
            crowding[j] -= least[m] if load.need[m, j] == least[m] else 0.0
        keys[m] = -(load.bits[m] or least[m] * 1e-30)  # the largest first, and the cached first
        count += keys[m] < 0
        hops, some_hz = hops or (load.bits[m] > 0 and least[m] > 0), some_hz or least[m] > 0
    if too_many(least, load.cpu_hz) or too_many(load.bits, load.cache_bits):
        return NO_FIT, 5 * vehicles
    order, taken, crowded_first = sorted_by(keys)[:count], 10 * vehicles, sorted_by(crowding)
    turn = first_turn = max(_FIRST_STEPS, 4 * count * stations)
    while True:
        verdict, used = _in_order(load, least, order, crowded_first, hops, np.inf, turn)
        taken += used
        if verdict == UNKNOWN and turn == first_turn and too_many_hops(load, least):
            verdict = NO_FIT
        if verdict != UNKNOWN or taken > steps:
            return verdict, taken
        until = taken + turn * (2 - some_hz)
        while taken < until:
            for m in order:
                keys[m] = -uniform(seed) - (load.bits[m] > 0)
            greed, shuffled = 1 + stations * uniform(seed) ** 3, sorted_by(keys)[:count]
            short = int(first_turn + turn / 4 * uniform(seed) ** 4)
            verdict, used = _in_order(load, least, shuffled, crowded_first, False, greed, short)
            taken += used + 10 * vehicles
            if verdict == FITS:
                return FITS, taken
        taken += _STEPS_A_MOVE * turn * some_hz
        if some_hz and anneal(load, least, order, turn, seed):
            return FITS, taken
        turn *= 3


@compiled
def _in_order(
    load: Load, least: Floats, order: Ints, stations: Ints, hops: bool, greed: float, steps: int
) -> tuple[int, int]:
    """Search with the stations in another order."""
    own = new_load(np.empty(len(stations)), np.empty(len(stations)), len(least))
    for at, j in enumerate(stations):
        own.cpu_hz[at], own.cache_bits[at] = load.cpu_hz[j], load.cache_bits[j]
        for m in order:
            own.need[m, at], own.hop_need[m] = load.need[m, j], load.hop_need[m]
            own.bits[m] = load.bits[m]
    verdict, taken = _search(own, least, order, hops, greed, steps)
    for m in order[: len(order) * (verdict == FITS)]:
        load.executor[m] = stations[own.executor[m]]
        load.holder[m] = stations[own.holder[m]] if load.bits[m] else -1
    return verdict, taken


@compiled
def _search(
    load: Load, least: Floats, order: Ints, hops: bool, greed: float, steps: int
) -> tuple[int, int]:
    """Try each set of tasks for each station in turn. It is complete if `greed` is infinite.

    Room left unused, and hops, come out of what all stations have to spare. Each station may take
    `greed` times its even part of that.
    """
    count, stations = len(order), len(load.cpu_hz)
    need, executor, holder = load.need, load.executor, load.holder
    alike, some_hz, some_bits, fractions = not hops, False, False, False
    onward = np.empty((len(least), stations + 1))  # the least need at any station from each on
    for m in order:
        executor[m], holder[m], onward[m, stations] = -1, -1 if load.bits[m] else stations, np.inf
        some_hz, some_bits = some_hz or least[m] > 0, some_bits or load.bits[m] > 0
        fractions |= load.bits[m] != np.floor(load.bits[m])  # their sums depend on the order
        for j in range(stations - 1, -1, -1):
            onward[m, j] = min(onward[m, j + 1], need[m, j])
            alike &= need[m, j] == least[m]
    for j in range(stations):
        alike &= not some_hz or load.cpu_hz[j] == load.cpu_hz[0]
        alike &= not some_bits or load.cache_bits[j] == load.cache_bits[0]

    # For each station: the tasks still to place, and from each on, their totals and their smallest.
    waiting, listed = np.empty((stations, count), np.int64), np.empty(stations, np.int64)
    tail, smallest = np.empty((stations, count + 1, 3)), np.empty((stations, count + 1, 2))
    left = np.empty((stations, 2))
    left[0, _HZ], left[0, _BITS] = spare(least, load.cpu_hz), spare(load.bits, load.cache_bits)
    # For each move so far: its place in the list, its way, and the room and the loss before it.
    moves = np.empty((2 * count + stations, 2), np.int64)
    before = np.empty((2 * count + stations, 3))
    depth, j, at, way, taken = 0, 0, 0, _WHOLE, count
    hz, bits, lost, part = (
        load.cpu_hz[0],
        load.cache_bits[0] * ROUNDING,
        0.0,
        min(greed / stations, 1.0),
    )
    listed[0] = _list_waiting(load, onward, order, hops, 0, waiting[0], tail[0], smallest[0])
    while taken <= steps:
        taken += 1
        if hz < smallest[j, at, _HZ] or bits < smallest[j, at, _BITS]:
            at, lost = listed[j], lost + tail[j, at, _LOST]
        may_waste_hz = min(left[j, _HZ] - lost, left[j, _HZ] * (part if some_hz else 1.0))
        may_waste_bits = left[j, _BITS] * (part if some_bits else 1.0)
        alive = max(hz - tail[j, at, _HZ], 0.0) <= may_waste_hz
        alive = alive and bits - tail[j, at, _BITS] <= may_waste_bits
        if alike and at and executor[waiting[j, 0]] != j:
            alive = False  # equal stations are ordered by their first task
        if alive and at < listed[j]:
            m = waiting[j, at]
            runs, holds = executor[m] < 0 and way != _HOLD_ONLY, holder[m] < 0 and way != _RUN_ONLY
            split = load.bits[m] > 0 and not (runs and holds)
            more_hz = (load.hop_need[m] if split else need[m, j]) if runs else 0.0
            more_bits = load.bits[m] if holds else 0.0
            repeats = alike and not fractions and at > 0 and executor[waiting[j, at - 1]] < 0
            repeats = repeats and least[waiting[j, at - 1]] == least[m]
            repeats = repeats and load.bits[waiting[j, at - 1]] == load.bits[m]
            if more_hz <= hz and more_bits <= bits and not repeats:
                moves[depth, 0], moves[depth, 1] = at, way
                before[depth, _HZ], before[depth, _BITS], before[depth, _LOST] = hz, bits, lost
                hz, bits, depth = hz - more_hz, bits - more_bits, depth + 1
                lost += (need[m, j] if way == _WHOLE else load.hop_need[m]) - onward[m, j]
                executor[m], holder[m] = j if runs else executor[m], j if holds else holder[m]
                at, way = at + 1, _WHOLE
                continue
        else:
            all_placed, sure_bits = True, bits - 2 * (ROUNDING - 1) * load.cache_bits[j]
            if alive and sure_bits < 0:
                alive = not overfull(load.bits, holder, j, load.cache_bits[j])
            for m in waiting[j, : listed[j] * alive]:
                all_placed &= executor[m] >= 0 and holder[m] >= 0
                if executor[m] < 0 and not 0 <= holder[m] < stations:
                    # A task that still fits might as well be here.
                    alive &= need[m, j] > hz or load.bits[m] > max(sure_bits, 0.0)
            if alive and all_placed:
                return FITS, taken
            if alive and j + 1 < stations:
                moves[depth, 1] = _NEXT_STATION
                left[j + 1, _HZ] = left[j, _HZ] - hz - lost
                left[j + 1, _BITS] = left[j, _BITS] - bits
                depth, j, at, way, taken = depth + 1, j + 1, 0, _WHOLE, taken + 2 * count
                hz, bits, lost = load.cpu_hz[j], load.cache_bits[j] * ROUNDING, 0.0
                listed[j] = _list_waiting(
                    load, onward, order, hops, j, waiting[j], tail[j], smallest[j]
                )
                part = min(greed / (stations - j), 1.0)
                continue
            depth -= 1
            while depth >= 0 and moves[depth, 1] == _NEXT_STATION:
                depth, j = depth - 1, j - 1
                part = min(greed / (stations - j), 1.0)
            if depth < 0:
                return NO_FIT, taken
            at, way, m = moves[depth, 0], moves[depth, 1], waiting[j, moves[depth, 0]]
            hz, bits, lost = before[depth, _HZ], before[depth, _BITS], before[depth, _LOST]
            executor[m] = -1 if executor[m] == j else executor[m]
            holder[m] = -1 if holder[m] == j else holder[m]
        if hops and way != _HOLD_ONLY and executor[m] < 0 and holder[m] < 0:
            way += 1
        else:
            at, way, lost = at + 1, _WHOLE, lost + onward[m, j + 1] - onward[m, j]
    return UNKNOWN, taken


@borrowing
def _list_waiting(
    load: Load,
    onward: Floats,
    order: Ints,
    hops: bool,
    j: int,
    waiting: Ints,
    tail: Floats,
    smallest: Floats,
) -> int:
    """List the tasks that are not fully placed, first those that lose by leaving station `j`."""
    count = 0
    for turn in range(3):
        for m in order:
            rank = 0 if onward[m, j + 1] > onward[m, j] else 1 + (load.need[m, j] > onward[m, j])
            if min(load.executor[m], load.holder[m]) < 0 and rank == turn:
                waiting[count] = m
                count += 1
    tail[count, _HZ] = tail[count, _BITS] = tail[count, _LOST] = 0.0
    smallest[count, _HZ] = smallest[count, _BITS] = np.inf
    for at in range(count - 1, -1, -1):
        m = waiting[at]
        splits = hops and load.bits[m] > 0
        tail[at, _HZ] = tail[at + 1, _HZ] + max(load.need[m, j], load.hop_need[m])
        tail[at, _BITS] = tail[at + 1, _BITS] + load.bits[m]
        tail[at, _LOST] = tail[at + 1, _LOST] + onward[m, j + 1] - onward[m, j]
        smallest[at, _HZ] = min(smallest[at + 1, _HZ], 0.0 if splits else load.need[m, j])
        smallest[at, _BITS] = min(smallest[at + 1, _BITS], 0.0 if splits else load.bits[m])
    return count
