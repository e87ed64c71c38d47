"""A knapsack that fills the caches around many sets of uploads at once."""

from copy import deepcopy
from functools import cache

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints, safe_divide
from vnoma_opt.noma.types import NONE, Decision, Slot


def with_caches(decision: Decision, holder: Ints) -> Decision:
    """A copy in which each task that has a holder is cached and run there."""
    decision, tasks = deepcopy(decision), np.flatnonzero(holder != NONE)
    decision.station[tasks] = decision.executes_at[tasks] = holder[tasks]
    decision.cached_at[tasks, holder[tasks]] = True
    return decision


def holders(slot: Slot, worth: Floats, core: int, largest_first: bool = False) -> Ints:
    """(B, M): the station that caches each task, given the joules that caching it would save.

    Each cache takes the densest tasks greedily, and the best subset of the `core` tasks near where
    its room ends. With `largest_first` it begins with the largest task that is as dense as any:
    small ones are better kept for the last cache.
    """
    sizes, rows = slot.data_bits, np.arange(len(worth))[:, None]
    # In the paper's setting every task is worth the same a bit; the shuffle keeps sizes mixed.
    shuffled = np.random.default_rng(0).permutation(len(sizes))
    density = safe_divide(worth, sizes).astype(np.float32)
    order = shuffled[np.argsort(-density[:, shuffled], axis=1, kind="stable")]
    holder = np.full(worth.shape, NONE)
    stations = np.argsort(slot.network.cache_bits)
    for station in stations:
        room = np.full((len(worth), 1), slot.network.cache_bits[station])
        waiting = (holder == NONE) & (worth > 0) & (sizes > 0) & (sizes <= room)
        if largest_first and station != stations[-1]:
            densest = waiting & (density >= 0.999 * (density * waiting).max(axis=1, keepdims=True))
            first = (sizes * densest).argmax(axis=1, keepdims=True)
            holder[rows, first] = np.where(waiting[rows, first], station, holder[rows, first])
            room -= sizes[first] * waiting[rows, first]
            waiting &= (holder == NONE) & (sizes <= room)
        if most := waiting.sum(axis=1).max():
            tasks = order[rows, np.argsort(~waiting[rows, order], axis=1, kind="stable")[:, :most]]
            real = waiting[rows, tasks]
            taken = _knapsack(
                np.where(real, sizes[tasks], room + 1), worth[rows, tasks], room, core
            )
            holder[rows, tasks] = np.where(taken & real, station, holder[rows, tasks])
    return holder


def _knapsack(sizes: Floats, worth: Floats, room: Floats, core: int) -> Bools:
    """Which items each row takes. The core's two halves are listed, and meet in the middle."""
    rows, count = np.arange(len(sizes))[:, None], sizes.shape[1]
    core = min(core, count)
    filled = (sizes.cumsum(axis=1) <= room).sum(axis=1, keepdims=True)
    sure = np.minimum(filled - core // 2, (sizes <= room).sum(axis=1, keepdims=True) - core).clip(0)
    taken = np.arange(count) < sure
    room = room - (sizes * taken).sum(axis=1, keepdims=True)
    halves = sure + np.arange(0, core, 2), sure + np.arange(1, core, 2)
    left, right = (_subsets(half.shape[1]) for half in halves)
    right_sizes = sizes[rows, halves[1]] @ right.T
    by_size = np.argsort(right_sizes, axis=1)
    right_worth = (worth[rows, halves[1]] @ right.T)[rows, by_size]
    left_over = room - sizes[rows, halves[0]] @ left.T
    # Complex numbers sort by real part first: one search serves every row.
    keys = (rows + 1j * right_sizes[rows, by_size]).ravel()
    last = np.searchsorted(keys, rows + 1j * left_over.clip(0), "right") - 1 - rows * len(right)
    total = worth[rows, halves[0]] @ left.T + np.maximum.accumulate(right_worth, axis=1)[rows, last]
    best = np.where(left_over >= 0, total, -np.inf).argmax(axis=1, keepdims=True)
    fitting = np.arange(len(right)) <= last[rows, best]
    partner = by_size[rows, np.where(fitting, right_worth, -np.inf).argmax(axis=1, keepdims=True)]
    taken[rows, halves[0]], taken[rows, halves[1]] = left[best[:, 0]], right[partner[:, 0]]
    return np.asarray(taken)


@cache
def _subsets(count: int) -> Floats:
    return (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(float)
