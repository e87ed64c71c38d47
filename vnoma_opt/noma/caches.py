"""Three ways to state the caches as columns, and their pricing.

One copy of a task is always enough: at its executor, or else at its own station.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints, energy, per, smallest
from vnoma_opt.noma.columns import CACHED, ROUNDING, Columns, Listing, Prices, Rows
from vnoma_opt.noma.instance import Slot

_MOST_PATTERNS = 1_500_000


class Caches(Protocol):
    rows: Rows

    def price(self, prices: Prices, below: float, count: int) -> Listing: ...


class CachedTasks:
    """A column for each task in each cache row, at each CPU row.

    Pooled, all caches are one and so are all CPUs: a relaxation. Otherwise it is exact.
    """

    def __init__(self, slot: Slot, pooled: bool) -> None:
        room = slot.network.cache_bits * ROUNDING
        fits = (slot.data_bits > 0)[:, None] & (slot.data_bits[:, None] <= room)
        if pooled:
            room, fits = room.sum(keepdims=True), np.asarray(fits.any(axis=1, keepdims=True))
        self.rows = Rows(slot, np.ones(len(room)), pooled)
        self.cache_share = np.where(fits, per(slot.data_bits[:, None], room), np.inf)
        # A hop takes as long from any station, so two figures a task and executor are enough.
        m, j = np.mgrid[: len(fits), : len(room)]
        self.direct_share, self.relayed_share = (
            self.rows.cpu_share(m, holder, j, np.zeros(m.shape)) for holder in (j, j + 1)
        )

    def price(self, prices: Prices, below: float, count: int) -> Listing:
        held = energy(prices.cache, self.cache_share) - prices.earned[CACHED, :, None]
        m, i = np.nonzero(held < below)
        direct = i[:, None] == np.arange(len(prices.cpu))
        share = np.where(direct, self.direct_share[m], self.relayed_share[m])
        reduced = held[m, i, None] + energy(prices.cpu, share)
        least = np.zeros(len(held))
        np.minimum.at(least, m, reduced.min(axis=1))
        pair, j = np.nonzero(reduced < below)
        best, floor = smallest(reduced[pair, j], count * len(held))
        pair, j = pair[best], j[best]
        columns = Columns.of(
            m[pair, None],
            executor=j[:, None],
            cpu_share=share[pair, j, None],
            cache=i[pair],
            cache_share=self.cache_share[m[pair], i[pair]],
        )
        return Listing(columns, reduced[pair, j], min(floor, below), -least.sum())


@dataclass(frozen=True)
class _Level:
    """The sets of one size: each is a set of the level before, and one more task."""

    parent: Ints
    task: Ints
    bits: Floats


class CachePatterns:
    """A column for each set of tasks that fits a cache, with CPU pooled.

    Stations of equal cache share a row, which removes their symmetry.
    """

    def __init__(self, slot: Slot, levels: list[_Level]) -> None:
        self.room, count = np.unique(slot.network.cache_bits, return_counts=True)
        self.rows = Rows(slot, count.astype(float), pooled_cpu=True)
        self.levels = levels
        tasks = np.arange(slot.network.vehicles)
        self.cpu_share = self.rows.cpu_share(tasks, 0 * tasks, 0 * tasks, np.zeros(len(tasks)))

    @classmethod
    def if_few(cls, slot: Slot, eligible: Bools) -> "CachePatterns | None":
        room = slot.network.cache_bits.max() * ROUNDING
        tasks = np.argsort(slot.data_bits)
        tasks = tasks[eligible[tasks]]
        sizes, levels = slot.data_bits[tasks], list[_Level]()
        bits, following = np.zeros(1), np.zeros(1, dtype=np.int64)
        total, most = 0, _MOST_PATTERNS / len(np.unique(slot.network.cache_bits)) ** 0.5
        while True:
            counts = np.maximum(np.searchsorted(sizes, room - bits, side="right") - following, 0)
            if not counts.any():
                return cls(slot, levels) if levels else None
            if (total := total + counts.sum()) > most:
                return None
            parent = np.repeat(np.arange(len(counts)), counts)
            added = following[parent] + np.arange(len(parent)) - (counts.cumsum() - counts)[parent]
            bits, following = bits[parent] + sizes[added], added + 1
            levels.append(_Level(parent, tasks[added], bits))

    def price(self, prices: Prices, below: float, count: int) -> Listing:
        per_task = energy(prices.cpu[0], self.cpu_share) - prices.earned[CACHED]
        totals = [np.zeros(1)]
        for level in self.levels:
            totals.append(totals[-1][level.parent] + per_task[level.task])
        parts, reduced_parts, floor, gain = [], [], below, 0.0
        for row, room in enumerate(self.room * ROUNDING):
            least = 0.0
            for size, level in enumerate(self.levels, start=1):
                sets = np.flatnonzero(totals[size] < below - prices.cache[row])
                sets = sets[level.bits[sets] <= room]
                if len(sets):
                    reduced = totals[size][sets] + prices.cache[row]
                    best, left_out = smallest(reduced, count)
                    parts.append(self._columns(size, sets[best], row))
                    reduced_parts.append(reduced[best])
                    floor, least = min(floor, left_out), min(least, reduced.min())
            gain -= least * self.rows.cache_count[row]
        return Listing(Columns.join(parts), np.concatenate([[], *reduced_parts]), floor, gain)

    def _columns(self, size: int, sets: Ints, row: int) -> Columns:
        members = np.empty((len(sets), size), dtype=np.int64)
        for place in reversed(range(size)):
            members[:, place], sets = self.levels[place].task[sets], self.levels[place].parent[sets]
        return Columns.of(
            members,
            executor=np.zeros_like(members),
            cpu_share=self.cpu_share[members],
            cache=np.full(len(members), row),
            cache_share=np.ones(len(members)),
        )
