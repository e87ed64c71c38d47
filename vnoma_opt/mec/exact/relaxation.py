"""One node's bound, by column generation (docs/theory-mec.md, sections 5 to 7)."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats
from vnoma_opt.core.budget import count_work
from vnoma_opt.mec.exact.congestion import propagate
from vnoma_opt.mec.exact.lagrangian import Priced, dual_value, price_options
from vnoma_opt.mec.exact.master import maximise, wanted_accuracy
from vnoma_opt.mec.exact.pool import NO_COLUMNS, Columns, Pool
from vnoma_opt.mec.exact.pricing import price_blocks
from vnoma_opt.mec.exact.records import Blocks, Restriction, Table
from vnoma_opt.mec.exact.set_search import Effort
from vnoma_opt.mec.exact.splits import price_splits
from vnoma_opt.optim.proof import Proof

_SETS_A_ROUND = 12
_LARGEST_SET = 1000
_FIRST_BLOCK_WORK = 30_000
_MOST_BLOCK_WORK = 4_000_000
_BLOCK_WORK_A_CALL = 500_000
_WORK_A_CALL = 50_000
_MOST_STEPS = 300
_MOST_ROUNDS = 300
_MOST_IDLE_ROUNDS = 20


def restriction(table: Table, allowed: Bools, splits: Floats) -> Restriction | None:
    """From each task's least and most split, as two rows. None if a task has no option left."""
    count_work(15 + 0.03 * len(allowed))
    decided, delays = np.empty(splits.shape[1], np.int64), np.empty((len(allowed), 4))
    shares = np.empty(len(table.claims)), np.zeros(len(table.room))
    node = Restriction(allowed.copy(), splits[0], splits[1], decided, delays, *shares)
    return node if propagate(table, node) else None


@dataclass
class Start:
    """What a node hands to its children."""

    prices: Floats
    smoothing: float
    """About how far the prices' bound is from the best."""
    columns: Columns = NO_COLUMNS
    bound: float = -np.inf
    """What the best prices are known to reach."""
    block_work: int = _FIRST_BLOCK_WORK


class Relaxation(Pool):
    """After `solve`: the `bound`, and the `prices` and `priced` options behind it."""

    def __init__(
        self, table: Table, blocks: Blocks, node: Restriction, start: Start, proof: Proof
    ) -> None:
        super().__init__(table, blocks, node, start.columns)
        self.proof, self.prices, self.smoothing = proof, start.prices, start.smoothing
        self.bound, self.block_work, self.unexplored = -np.inf, start.block_work, 0.0
        self.first_task = len(table.rules) + len(table.room)
        if len(table.room):
            self.prices = self.prices.copy()
            self.prices[len(table.rules) : self.first_task] *= node.per_unit > 0
        self.reachable = start.bound
        self.generates = bool(len(self.splittable) or len(blocks.members))

    def solve(self, tightness: float) -> Iterator[None]:
        """Raise the bound until it is within `tightness` of what is left of the gap."""
        proof, idle, least_unsure = self.proof, 0, np.inf
        held = slice(len(self.table.rules) if len(self.blocks.members) else self.first_task, None)
        if self.generates:
            yield from self._price(self.prices)
            self.smoothing = max(
                self.smoothing, 0.3 * (self.reachable - self.bound - self.unexplored)
            )
        radius = self.smoothing / np.sqrt(len(self.node.decided))
        for turn in range(_MOST_ROUNDS):
            if self.bound >= proof.cutoff or idle >= _MOST_IDLE_ROUNDS:
                return
            before, centre = self.bound, self.prices[held]
            value, prices = yield from self._solve_master(radius, tightness)
            bound = yield from self._price(prices)
            yield
            if not self.generates:
                return
            unsure = max(value - self.bound, 0.0) + self.smoothing
            wanted = wanted_accuracy(self.bound, proof.cutoff, proof.gap, tightness)
            gained = self.bound - before > 0.05 * wanted or unsure < 0.7 * least_unsure
            idle, least_unsure = 0 if gained else idle + 1, min(unsure, least_unsure)
            if unsure <= wanted and (
                idle >= 5 or np.abs(prices[held] - centre).max() <= radius / 100
            ):
                return
            if value - bound < 0.5 * max(value - before, self.smoothing):  # the master was right
                radius *= 10 if unsure <= wanted else 3
            elif bound < before:
                radius *= 0.8
            if self.unexplored > 0.4 * unsure:
                if self.block_work >= _MOST_BLOCK_WORK and self.unexplored > 0.8 * unsure:
                    return
                self.block_work = min(4 * self.block_work, _MOST_BLOCK_WORK)
            rise = max(unsure - self.smoothing - self.unexplored, value - before if turn else 0)
            self.smoothing = max(0.3 * rise, 0.15 * self.smoothing, 0.6 * wanted)

    def reduced_costs(self) -> Floats:
        """How much dearer each option is than its task's cheapest, at the best prices."""
        return np.asarray(self.priced.value - self.priced.least[self.task])

    def start(self) -> Start:
        smoothing = min(0.3 * (self.proof.cutoff - self.bound), 0.02 * self.priced.least.sum())
        smoothing = max(smoothing, self.smoothing)
        return Start(self.prices, smoothing, self.columns, self.bound, self.block_work)

    def _solve_master(
        self, radius: float, tightness: float
    ) -> Generator[None, None, tuple[float, Floats]]:
        """Its value and its prices. With columns still to come, it is solved only roughly."""
        proof, prices = self.proof, self.prices.copy()
        master = self.master(prices, proof.cutoff)
        unknowns, positive = prices[master.price_index], master.levels + master.limits
        least = np.full(positive, 1e-3 * self.smoothing / len(self.task))
        least[: master.levels] **= 0.5
        unknowns[:positive] = np.maximum(unknowns[:positive], least)  # the barrier needs them so
        aim = (0.0, tightness, proof.cutoff, proof.gap)
        if self.generates:
            aim = (self.smoothing, 0.0, 2 * proof.cutoff, proof.gap)
        step_work = 1 + 0.05 * len(master.unknown) + 2e-3 * len(unknowns) ** 2
        at_once = float(max(min(_MOST_STEPS * step_work, _WORK_A_CALL), 3 * step_work))
        centre, done = unknowns.copy(), 0.0
        while True:
            value, self.smoothing, work, weights, values = maximise(
                self.table.options, master, unknowns, centre, radius, self.smoothing, *aim, at_once
            )
            count_work(20 + work)
            prices = np.where(np.arange(len(prices)) < self.first_task, 0.0, prices)
            prices[master.price_index] = unknowns
            if work < at_once or (done := done + work) >= _MOST_STEPS * step_work:
                break
            if not self.generates:  # a large slot gets a bound before the master is done
                yield from self._price(prices)
            yield
        window = max(self.smoothing, min(proof.cutoff - self.bound, 1e-3 * self.bound))
        self.weigh(master, weights, values, window)
        return value, prices

    def _price(self, prices: Floats) -> Generator[None, None, float]:
        """The certified bound at these prices. New columns join the pool."""
        table, node, blocks = self.table, self.node, self.blocks
        priced = price_options(table, node, blocks, prices)
        count_work(30 + 0.04 * len(self.task) + 3 * len(self.splittable))
        if len(self.splittable):
            price_splits(table.options, node, prices, priced)
            self.add_splits(priced.split)
        bound = dual_value(table, prices, priced)
        if len(blocks.members):
            bound += yield from self._price_blocks(prices, priced, bound)
        if bound > self.bound or self.bound == -np.inf:
            self.bound, self.prices, self.priced = bound, prices, priced
        return bound

    def _price_blocks(
        self, prices: Floats, priced: Priced, rest: float
    ) -> Generator[None, None, float]:
        table, blocks, count = self.table, self.blocks, len(self.blocks.free_rows)
        largest = min(len(self.node.decided), _LARGEST_SET, np.diff(blocks.first_member).max())
        sets = np.full((count, _SETS_A_ROUND, largest), -1)
        values, bounds = np.full((count, _SETS_A_ROUND), np.inf), np.empty(count)
        profit = np.where(self.open[:-1], priced.value, 0.0) - priced.charge
        ceiling = float(10 * (self.proof.cutoff + abs(rest) + np.abs(profit).sum()))
        share = float(self.smoothing / count)
        effort, done = Effort(2 * share, 0.15 * share, ceiling, self.block_work), 0
        while True:
            results = _BLOCK_WORK_A_CALL, sets, values, bounds
            done, work = price_blocks(
                table, self.node, blocks, done, prices, profit, effort, *results
            )
            count_work(60 + 0.07 * work)
            if done == count:
                break
            yield
        self.unexplored = float((np.minimum(values.min(axis=1), ceiling) - bounds).sum())
        self.add_sets(sets[values < np.inf])
        return float(bounds.sum() - 1e-13 * np.abs(bounds).sum())
