"""Beam search for the choices under a cutoff, at fixed prices (docs/theory-mec.md, section 8).

A decision costs at least the prices' bound + Σ reduced costs + Σ servers (load − level)².
A server's load less its level is its deviation.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.mec.exact.knapsack import extend, interpolate
from vnoma_opt.optim.compiled import compiled
from vnoma_opt.optim.tolerances import MERGE_RESOLUTION

_BUCKETS = 2048


class Layers(NamedTuple):
    """The undecided tasks' options, one task after another."""

    first: Ints
    server: Ints
    """Counted from 0 among the servers that matter."""
    load: Floats
    reduced: Floats
    eta: Floats
    """Each task's multiplier in the completion bound."""
    start: Floats
    """Each server's deviation before any of these tasks."""


@compiled
def _tabulate(layers: Layers, per_unit: Floats, points: int) -> tuple[Floats, Ints, Ints, Ints]:
    """The tables H, and their rows: each server's first, and before and after each option's task.

    H is concave and rising in the deviation, so interpolating it stays below it.
    """
    first, server, start = layers.first, layers.server, layers.start
    tables, current = np.zeros((len(server) + 1, points)), np.zeros(len(start), np.int64)
    before, after = np.empty(len(server), np.int64), np.empty(len(server), np.int64)
    for task in range(len(first) - 2, -1, -1):
        for index in range(first[task], first[task + 1]):
            after[index] = current[server[index]]
        for index in range(first[task], first[task + 1]):
            at, load = server[index], layers.load[index]
            added = load * (2 * start[at] + load) + layers.reduced[index] - layers.eta[task]
            for point in range(points):
                tables[index + 1, point] = tables[current[at], point]
            shift, rise = load * per_unit[at], 2 * load / per_unit[at]
            extend(tables[index + 1], tables[after[index]], added, shift, rise)
            current[at] = index + 1
        for index in range(first[task], first[task + 1]):
            before[index] = current[server[index]]
    return tables, current, before, after


@compiled
def beam_search(
    layers: Layers,
    slack: float,
    width: int,
    points: int,
    merge: bool,
    steps: Ints,
    trail: Ints,
    bounds: Floats,
) -> int:
    """List the choices whose bound exceeds the prices' by less than `slack`, `width` at most.

    Returns their count. `trail` gets each state's parent and option. `bounds` gets their bounds,
    and last what all others cost at least, except those merged into a listed one.
    """
    first, server, load, start = layers.first, layers.server, layers.load, layers.start
    servers, most, widest = len(start), start.copy(), 0
    for index in range(len(server)):
        most[server[index]] += load[index]
    per_unit, resolution = np.empty(servers), 0.0
    for at in range(servers):
        span = max(min(most[at], slack**0.5) - start[at], 1e-6 * slack**0.5)
        per_unit[at], resolution = (points - 1) / span, max(resolution, MERGE_RESOLUTION * span)
    tables, current, before, after = _tabulate(layers, per_unit, points)

    # A state has each server's load from these tasks, a bound, and a hash of the loads.
    loads, next_loads = np.zeros((width, servers)), np.empty((width, servers))
    hashes, next_hashes = np.zeros(width), np.empty(width)
    bounds[0], count, floor = 0.0, 1, inf
    for at in range(servers):
        bounds[0] += start[at] ** 2 + tables[current[at], 0]
    for task in range(len(first) - 1):
        bounds[0] += layers.eta[task]
        widest = max(widest, first[task + 1] - first[task])
    children, buckets = np.empty((width, widest)), np.empty(_BUCKETS + 1, np.int64)
    slots = np.empty(4 * width, np.int64)
    for task in range(len(first) - 1):
        if steps[0] < 0:
            return 0
        own, least = range(first[task], first[task + 1]), inf
        for state in range(count):
            base = bounds[state] - layers.eta[task]
            for index in own:
                at = server[index]
                position = loads[state, at] * per_unit[at]
                without = interpolate(tables, after[index], position)
                if before[index] == index + 1:  # once for each server
                    base += without - interpolate(tables, index + 1, position)
                added = load[index] * (2 * (start[at] + loads[state, at]) + load[index])
                added += interpolate(tables, after[index], position + load[index] * per_unit[at])
                children[state, index - first[task]] = added - without + layers.reduced[index]
            for child in range(len(own)):
                children[state, child] += base
                least = min(least, children[state, child])
        if least >= slack:
            bounds[width] = min(floor, least)
            return 0

        # Buckets of about equal bounds stand in for sorting. Low bounds get the finer ones.
        buckets[:] = 0
        scale = _BUCKETS**2 / (slack - least)
        for state in range(count):
            for child in range(len(own)):
                if children[state, child] < slack:
                    buckets[
                        min(int(((children[state, child] - least) * scale) ** 0.5), _BUCKETS)
                    ] += 1
        slots[:], kept, lower, bucket = -1, 0, -inf, 0
        while kept < width and lower < slack:
            room = width - kept - buckets[bucket]
            while bucket < _BUCKETS and room - buckets[bucket + 1] >= 0:
                bucket, room = bucket + 1, room - buckets[bucket + 1]
            bucket += 1
            upper = slack if bucket >= _BUCKETS else least + bucket**2 / scale
            for state in range(count):
                for index in own:
                    bound = children[state, index - first[task]]
                    if not lower <= bound < upper:
                        continue
                    target, key = kept, hashes[state] + load[index] * (server[index] + 3.3) ** 0.5
                    slot = int(key / (resolution * 1e3)) * 40_503 % len(slots)
                    while merge and slots[slot] >= 0:
                        same = True
                        for at in range(servers):
                            own_load = loads[state, at] + load[index] * (at == server[index])
                            if abs(own_load - next_loads[slots[slot], at]) > resolution:
                                same = False
                                break
                        if same:
                            target = slots[slot]
                            break
                        slot = (slot + 1) % len(slots)
                    if target == width:
                        floor = min(floor, bound)
                        continue
                    if target == kept:
                        for at in range(servers):
                            next_loads[kept, at] = loads[state, at]
                        next_loads[kept, server[index]] += load[index]
                        next_hashes[kept], slots[slot], kept = key, kept, kept + 1
                    elif bound >= bounds[target]:
                        continue
                    bounds[target] = bound
                    trail[task, target] = state * widest + index - first[task]
            lower = upper
            if 4 * kept > 3 * width:
                break
        for state in range(count):
            for child in range(len(own)):
                if children[state, child] >= lower:
                    floor = min(floor, children[state, child])
        loads, next_loads, hashes, next_hashes, count = next_loads, loads, next_hashes, hashes, kept
    bounds[width] = floor
    return count
