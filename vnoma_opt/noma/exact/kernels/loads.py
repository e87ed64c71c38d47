"""What tasks ask of the stations, and quick proofs that it is too much (docs/theory.md, 2.8)."""

from typing import NamedTuple

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.noma.exact.kernels.tables import sorted_by
from vnoma_opt.optim.compiled import borrowing, compiled
from vnoma_opt.optim.tolerances import ROUNDING

FITS, NO_FIT, UNKNOWN = range(3)
_ALL_SUBSETS_UP_TO = 8


class Load(NamedTuple):
    """M tasks and I stations. A task with bits must be cached, and one with no need is left out."""

    cpu_hz: Floats  # (I,)
    cache_bits: Floats  # as stated
    need: Floats  # (M, I) at each executor; for a task with bits, the same at all, without a hop
    hop_need: Floats  # (M,) of a task with bits that is held elsewhere
    bits: Floats
    executor: Ints  # (M,) the answer
    holder: Ints


@compiled
def new_load(cpu_hz: Floats, cache_bits: Floats, vehicles: int) -> Load:
    need, hop_need, bits = np.empty((vehicles, len(cpu_hz))), np.empty(vehicles), np.empty(vehicles)
    executor, holder = np.empty(vehicles, np.int64), np.empty(vehicles, np.int64)
    for m in range(vehicles):
        hop_need[m] = bits[m] = 0.0
        for j in range(len(cpu_hz)):
            need[m, j] = 0.0
    return Load(cpu_hz, cache_bits, need, hop_need, bits, executor, holder)


@borrowing
def overfull(bits: Floats, holder: Ints, cache: int, capacity: float) -> bool:
    """Exactly as the evaluator finds it, which adds the sizes up in the vehicles' order."""
    held = 0.0
    for m in range(len(bits)):
        held += bits[m] if holder[m] == cache else 0.0
    return held > capacity


@compiled
def spare(sizes: Floats, capacities: Floats) -> float:
    """More than the room that any packing leaves unused, whatever the rounding."""
    left = 0.0
    for capacity in capacities:
        left += capacity * ROUNDING * ROUNDING
    for size in sizes:
        left -= size
    return left


@compiled
def too_many(sizes: Floats, capacities: Floats) -> bool:
    """Whether the fullest stations must hold more tasks than even the smallest ones allow."""
    order, largest, stations = sorted_by(sizes), sorted_by(capacities), len(capacities)
    at = 0
    while at < len(sizes) and sizes[order[at]] == 0:
        at += 1
    each, more, left = (len(sizes) - at) // stations, (len(sizes) - at) % stations, 0.0
    for fullest in range(stations):
        left += capacities[largest[stations - 1 - fullest]] * ROUNDING
        for _ in range(each + (fullest < more)):
            left, at = left - sizes[order[at]], at + 1
        if left < 0:
            return True
    return False


@compiled
def too_many_hops(load: Load, least: Floats) -> bool:
    """Whether some stations must pass on so much work that its hops take all the spare CPU."""
    vehicles, stations = load.need.shape
    relief, loss, ratio = np.empty(vehicles), np.empty(vehicles), np.empty(vehicles)
    for m in range(vehicles):
        ratio[m] = least[m] / load.bits[m] if load.bits[m] else np.inf
    lightest, all_subsets = sorted_by(ratio), stations <= _ALL_SUBSETS_UP_TO
    spare_hz, spare_bits = spare(least, load.cpu_hz), spare(load.bits, load.cache_bits)
    inside = np.empty(stations, np.bool_)
    for subset in range(1, 2**stations - 1 if all_subsets else stations + 1):
        excess, held = 0.0, -spare_bits
        for j in range(stations):
            inside[j] = (subset >> j & 1) == 1 if all_subsets else subset == j + 1
            if inside[j]:
                excess, held = excess - load.cpu_hz[j] * ROUNDING, held + load.cache_bits[j]
        for m in lightest:
            relief[m], loss[m] = least[m], load.hop_need[m] - least[m]
            if load.bits[m]:
                excess += least[m] * min(max(held, 0.0) / load.bits[m], 1.0)
                held -= load.bits[m]
                continue
            loss[m] = np.inf
            for j in range(stations):
                loss[m] = loss[m] if inside[j] else min(loss[m], load.need[m, j] - least[m])
            relief[m] *= loss[m] > 0
            excess += relief[m]
        if excess > 0 and _least_loss(relief, loss, excess) > spare_hz:
            return True
    return False


@compiled
def _least_loss(relief: Floats, loss: Floats, excess: float) -> float:
    """A bound on the loss of any tasks whose relief adds up to `excess`."""
    keys, divisible, left = np.empty(len(loss)), 0.0, excess
    for m in range(len(loss)):
        keys[m] = loss[m] / relief[m] if relief[m] else np.inf
    for m in sorted_by(keys):
        if left > 0:
            divisible, left = divisible + keys[m] * (min(relief[m], left) or 1.0), left - relief[m]
    for m in range(len(loss)):
        keys[m] = loss[m] if relief[m] else np.inf
    cheapest, largest, whole = sorted_by(keys), sorted_by(relief), 0.0
    for at in range(len(loss)):
        if excess > 0:
            whole, excess = whole + keys[cheapest[at]], excess - relief[largest[-1 - at]]
    return max(divisible, whole)
