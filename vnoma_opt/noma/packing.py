"""The compiled search that gives offloaded tasks their executors and caches."""

from typing import NamedTuple

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.core.compiled import compiled


class Tasks(NamedTuple):
    """N tasks, largest CPU need first, and J stations. A set of tasks is an integer's bits."""

    direct_hz: Floats  # (N,) the need when cached at its executor
    relayed_hz: Floats  # (N,) and when cached elsewhere
    bits: Floats  # (N,)
    cpu_hz: Floats  # (J,)
    cache_bits: Floats  # (J,)
    subchannels: int


@compiled
def pack(tasks: Tasks, sent: int, cached: int, need: Floats, way: Ints, steps: Ints) -> bool:
    """Find each task's `way`: its executor + J × how many stations further on its cache is.

    `need` (N, J) is each task's CPU at each executor, without a relay from another cache. The
    search gives up when `steps[0]` falls below 0.
    """
    stations, count = need.shape[1], 0
    order = np.empty(len(need), np.int64)
    for kind in (sent, cached):  # uploads first: they have the fewest good ways
        for n in range(len(need)):
            if kind >> n & 1:
                order[count] = n
                count += 1
    # For CPU and for cache: what the tasks from each depth on need together, and the smallest one.
    total, least = np.empty((count + 1, 2)), np.empty((count + 1, 2))
    total[count, 0] = total[count, 1] = 0.0
    least[count, 0] = least[count, 1] = np.inf
    for depth in range(count - 1, -1, -1):
        n = order[depth]
        hz, bits = np.inf, 0.0 if sent >> n & 1 else tasks.bits[n]
        for j in range(stations):
            hz = min(hz, need[n, j])
        total[depth, 0], total[depth, 1] = total[depth + 1, 0] + hz, total[depth + 1, 1] + bits
        least[depth, 0] = min(least[depth + 1, 0], hz)
        least[depth, 1] = min(least[depth + 1, 1], bits if bits else np.inf)
    cpu, cache = np.empty((count + 1, stations)), np.empty((count + 1, stations))
    for j in range(stations):
        cpu[0, j], cache[0, j] = tasks.cpu_hz[j], tasks.cache_bits[j]

    # With no CPU needed, only the caches are packed: relays, and equally full ones, add nothing.
    caches_only = total[0, 0] == 0 and not sent
    depth, tried = 0, np.empty(count + 1, np.int64)
    tried[0] = 0
    while 0 <= depth < count and steps[0] >= 0:
        n = order[depth]
        sends = sent >> n & 1
        if tried[depth] == (stations if sends or caches_only else stations * stations):
            depth -= 1
            continue
        way[n] = tried[depth]
        tried[depth] += 1
        steps[0] -= 1
        executor, further = way[n] % stations, way[n] // stations
        holder = (executor + further) % stations
        hz = tasks.relayed_hz[n] if further else need[n, executor]
        bits = 0.0 if sends else tasks.bits[n]
        if hz > cpu[depth, executor] or bits > cache[depth, holder]:
            continue
        repeated = False
        for j in range(holder * caches_only):
            repeated |= cache[depth, j] == cache[depth, holder]
        if repeated:
            continue
        usable_hz = usable_bits = 0.0
        for j in range(stations):
            cpu[depth + 1, j] = cpu[depth, j] - (hz if j == executor else 0.0)
            cache[depth + 1, j] = cache[depth, j] - (bits if j == holder else 0.0)
            usable_hz += cpu[depth + 1, j] * (cpu[depth + 1, j] >= least[depth + 1, 0])
            usable_bits += cache[depth + 1, j] * (cache[depth + 1, j] >= least[depth + 1, 1])
        if usable_hz >= total[depth + 1, 0] and usable_bits >= total[depth + 1, 1]:
            depth += 1
            tried[depth] = 0
    return depth == count
