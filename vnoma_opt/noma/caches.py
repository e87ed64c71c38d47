"""The caches as a column for each task, pooled or exact.

One copy of a task is always enough: at its executor, or else at its own station.
"""

from typing import Protocol

import numpy as np

from vnoma_opt.core.arrays import energy, per, smallest
from vnoma_opt.noma.columns import CACHED, ROUNDING, Columns, Listing, Prices, Rows
from vnoma_opt.noma.instance import Slot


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
