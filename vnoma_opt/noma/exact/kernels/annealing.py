"""A primal heuristic for packings that need hops: simulated annealing on the overload."""

import math

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.noma.exact.kernels.loads import Load, overfull, spare
from vnoma_opt.noma.exact.kernels.tables import uniform
from vnoma_opt.optim.compiled import compiled

_HOT, _COLD = 0.05, 0.003  # in tasks of average size


@compiled
def anneal(load: Load, least: Floats, order: Ints, moves: int, seed: Ints) -> bool:
    """Move or swap tasks' executors, their caches or both. Says whether all then fit."""
    count, stations = len(order), len(load.cpu_hz)
    need, hop_need, bits = load.need, load.hop_need, load.bits
    executor, holder = load.executor, load.holder
    hz, held, all_hz, all_bits = np.empty(stations), np.empty(stations), 0.0, 0.0
    for j in range(stations):
        hz[j], held[j] = -load.cpu_hz[j], -load.cache_bits[j]
    for m in order:
        j = int(stations * uniform(seed))
        while need[m, j] > least[m]:
            j = (j + 1) % stations
        executor[m] = holder[m] = j
        hz[j], held[j] = hz[j] + least[m], held[j] + bits[m]
        all_hz, all_bits = all_hz + least[m], all_bits + bits[m]
    per_hz, per_bit = count / all_hz, count / all_bits if all_bits else 0.0
    may_lose, per_loss = spare(least, load.cpu_hz), 6 * per_hz * uniform(seed)
    heat, cooling = _HOT, (_COLD / _HOT) ** (1 / moves)
    for _ in range(moves):
        heat, draw = heat * cooling, int(uniform(seed) * 2**30)
        kind, draw = draw & 3, draw >> 2
        m, other = order[(draw & 16383) * count >> 14], (draw >> 14) * (count + stations) >> 14
        n = order[other] if other < count else -1
        a, i = executor[m], holder[m]
        b, k = (executor[n], holder[n]) if n >= 0 else (other - count, other - count)
        b, k = a if kind == 0 else b, i if kind == 1 else k
        if (a == b and i == k) or n == m:
            continue
        old_m = hop_need[m] if bits[m] and a != i else need[m, a]
        new_m = hop_need[m] if bits[m] and b != k else need[m, b]
        old_n = new_n = 0.0
        moved = bits[m]
        if n >= 0:
            old_n = hop_need[n] if bits[n] and executor[n] != holder[n] else need[n, executor[n]]
            hops = (executor[n] if a == b else a) != (holder[n] if i == k else i)
            new_n = hop_need[n] if bits[n] and hops else need[n, executor[n] if a == b else a]
            moved -= bits[n]
        lost = new_m + new_n - old_m - old_n
        if not lost <= may_lose:
            continue
        at_n = executor[n] if n >= 0 else b
        to_a, to_n = (new_m - old_m, new_n - old_n) if a == b else (new_n - old_m, new_m - old_n)
        if a == at_n:
            to_a, to_n = to_a + to_n, 0.0
        rise = per_loss * lost + per_hz * (_rise(hz[a], to_a) + _rise(hz[at_n], to_n))
        if i != k:
            rise += per_bit * (_rise(held[i], -moved) + _rise(held[k], moved))
        if rise > 8 * heat or (rise > 0 and math.exp(-rise / heat) < uniform(seed)):
            continue
        hz[a], may_lose = hz[a] + to_a, may_lose - lost
        hz[at_n] += to_n
        if i != k:
            held[i], held[k] = held[i] - moved, held[k] + moved
        if n >= 0:
            executor[n], holder[n] = executor[n] if a == b else a, holder[n] if i == k else i
        executor[m], holder[m], fits = b, k, True
        for j in range(stations):
            fits &= hz[j] <= 0 and held[j] <= 0
        for j in range(stations * fits):
            fits &= not overfull(bits, holder, j, load.cache_bits[j])
        if fits:
            return True
    return False


@compiled
def _rise(overload: float, change: float) -> float:
    return max(overload + change, 0.0) - max(overload, 0.0)
