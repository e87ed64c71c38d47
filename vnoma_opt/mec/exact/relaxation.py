"""One node's bound, by column generation (docs/theory-mec.md, sections 5 to 7)."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints
from vnoma_opt.core.budget import count_work
from vnoma_opt.mec.exact.columns import assemble, set_entries
from vnoma_opt.mec.exact.congestion import propagate
from vnoma_opt.mec.exact.lagrangian import Priced, dual_value, price_options
from vnoma_opt.mec.exact.master import ENTRY, Master, maximise, wanted_accuracy
from vnoma_opt.mec.exact.pricing import price_blocks
from vnoma_opt.mec.exact.records import Blocks, Restriction, Table
from vnoma_opt.mec.exact.splits import price_splits
from vnoma_opt.optim.proof import Proof

_SETS_A_ROUND = 12
_LARGEST_SET = 200
_FIRST_NODES = 200
_MOST_NODES_A_ROUND = 400_000
_WORK_A_CALL = 200_000
_MOST_ROUNDS = 300
_NO_MEMBERS = np.zeros(0, ENTRY)


def restriction(table: Table, allowed: Bools, splits: Floats) -> Restriction | None:
    """From each task's least and most split, as two rows. None if a task has no option left."""
    count_work(15 + 0.03 * len(allowed))
    decided, delays = np.empty(splits.shape[1], np.int64), np.empty((len(allowed), 4))
    node = Restriction(allowed.copy(), *splits, decided, delays, np.empty(len(table.claims)))
    return node if propagate(table, node) else None


@dataclass
class Start:
    """What a node hands to its children."""

    prices: Floats
    smoothing: float
    """About how far the prices' bound is from the best."""
    split_option: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    split: Floats = field(default_factory=lambda: np.zeros(0))
    sets: Ints = field(default_factory=lambda: np.zeros((0, 1), np.int64))
    """Rows of options, padded with -1."""


class Relaxation:
    """After `solve`: the `bound`, the `priced` options behind it, and their `weights`."""

    def __init__(
        self, table: Table, blocks: Blocks, node: Restriction, start: Start, proof: Proof
    ) -> None:
        self.table, self.blocks, self.node, self.proof = table, blocks, node, proof
        self.split_option, self.split, self.sets = start.split_option, start.split, start.sets
        self.prices, self.smoothing = start.prices, start.smoothing
        self.bound, self.most_nodes, self.unexplored = -np.inf, _FIRST_NODES, 0.0
        self.task, self.first_task = table.options["task"], len(table.rules) + len(table.room)
        self.weights = np.zeros(len(self.task))
        self.mean_split, self.split_spread = self.weights, self.weights

        self.splittable = np.flatnonzero(node.allowed & table.options["splittable"])
        singles = node.allowed & (blocks.home < 0)
        singles[self.splittable] = False
        self.open = np.append(
            node.allowed & (blocks.home >= 0) & (node.decided[self.task] < 0), False
        )
        if len(blocks.members):
            blocked = np.flatnonzero(self.open)
            singles[blocked[np.diff(self.task[blocked], prepend=-1) > 0]] = True
        self.singles = np.flatnonzero(singles)

    def solve(self, tightness: float) -> Iterator[None]:
        """Raise the bound until it is within `tightness` of what is left of the gap."""
        generates = len(self.splittable) or len(self.blocks.members)
        if generates:
            self.price(self.prices)
        radius = self.smoothing / np.sqrt(len(self.node.decided))
        for turn in range(_MOST_ROUNDS):
            cutoff = self.proof.cutoff
            if self.bound >= cutoff:
                return
            master, source, columns = self._master()
            prices, before = self.prices.copy(), self.bound
            unknowns = prices[master.price_index]
            unknowns[: master.levels + master.limits] += self._least_prices(master)
            centre, steps = unknowns.copy(), 0
            step_work = 3 + 0.05 * len(master.entries) + 0.01 * len(master.unknown)
            step_work += 1e-4 * len(unknowns) ** 3
            at_once, accuracy = int(3 + _WORK_A_CALL / step_work), self.smoothing
            while steps < 300:
                value, smoothing, taken, weights, values = maximise(
                    self.table.options,
                    master,
                    unknowns,
                    centre,
                    radius,
                    self.smoothing,
                    accuracy if generates else 0.0,
                    0.0 if generates else tightness,
                    cutoff if not generates else 2 * cutoff,
                    self.proof.gap,
                    min(at_once, 300),
                )
                count_work(20 + taken * step_work)
                steps, self.smoothing = steps + taken, smoothing
                if taken < at_once:
                    break
                yield
            prices[: self.first_task] = 0.0
            prices[master.price_index] = unknowns
            self._weigh(master, source, columns, weights, values)
            bound = self.price(prices)
            yield
            if not generates:
                return
            unsure = max(value - self.bound, 0.0) + smoothing
            wanted = wanted_accuracy(self.bound, self.proof.cutoff, self.proof.gap, tightness)
            moved = np.abs(unknowns - centre)[master.levels + master.limits :].max(initial=0.0)
            if unsure <= wanted and moved <= 0.05 * radius:
                return
            if bound - before > 0.5 * (value - before):
                radius *= 3
            elif bound < before:
                radius *= 0.8
            if self.unexplored > 0.3 * unsure:
                most = _MOST_NODES_A_ROUND // len(self.blocks.free_rows) + _FIRST_NODES
                if self.most_nodes >= most and unsure - self.unexplored < 0.2 * unsure:
                    return
                self.most_nodes = min(4 * self.most_nodes, most)
            self.smoothing = max(
                0.3 * max(unsure - smoothing, value - before if turn else 0),
                0.15 * smoothing,
                0.6 * wanted,
            )

    def start(self) -> Start:
        smoothing = min(0.3 * (self.proof.cutoff - self.bound), 0.02 * self.bound)
        smoothing = max(smoothing, self.smoothing)
        return Start(self.prices, smoothing, self.split_option, self.split, self.sets)

    def _least_prices(self, master: Master) -> Floats:
        """The barrier needs prices above 0."""
        least = np.full(master.levels + master.limits, 1e-3 * self.smoothing / len(self.task))
        least[: master.levels] **= 0.5
        return least * (self.prices[master.price_index[: len(least)]] < least)

    def price(self, prices: Floats) -> float:
        """The certified bound at these prices. New columns join the pool."""
        table, node, blocks = self.table, self.node, self.blocks
        priced = price_options(table, node, blocks, prices)
        count_work(30 + 0.04 * len(self.task) + 3 * len(self.splittable))
        if len(self.splittable):
            price_splits(table.options, node, prices, priced)
            self.split_option = np.concatenate([self.split_option, self.splittable])
            self.split = np.concatenate([self.split, priced.split[self.splittable]])
        bound = dual_value(table, prices, priced)
        if len(blocks.members):
            bound += self._price_blocks(prices, priced, bound)
        if bound > self.bound or self.bound == -np.inf:
            self.bound, self.prices, self.priced = bound, prices, priced
        return bound

    def _price_blocks(self, prices: Floats, priced: Priced, rest: float) -> float:
        blocks = self.blocks
        count, largest = len(blocks.free_rows), min(len(self.node.decided), _LARGEST_SET)
        largest = min(largest, int(np.diff(blocks.first_member).max()))
        sets = np.full((count, _SETS_A_ROUND, largest), -1)
        values = np.full((count, _SETS_A_ROUND), np.inf)
        profit = np.where(self.open[:-1], priced.value, 0.0) - priced.charge
        ceiling = 10 * (self.proof.cutoff + abs(rest) + np.abs(profit).sum())
        window = 2 * self.smoothing / count
        bounds, work = price_blocks(
            self.table,
            self.node,
            blocks,
            prices,
            profit,
            window,
            ceiling,
            self.most_nodes,
            sets,
            values,
        )
        count_work(60 + 0.06 * work)
        self.unexplored = float((np.minimum(values.min(axis=1), ceiling) - bounds).sum())
        found = sets[values < np.inf]
        self.sets = _stacked(self.sets, found[:, : max((found >= 0).sum(axis=1).max(initial=1), 1)])
        return float(bounds.sum() - 1e-13 * np.abs(bounds).sum())

    def _master(self) -> tuple[Master, Ints, tuple[Ints, Floats, Ints]]:
        table, node, blocks, singles = self.table, self.node, self.blocks, self.singles
        splits = 1.0 - table.options["is_local"][singles]
        if len(self.splittable):
            task = self.task[self.split_option]
            split = self.split.clip(node.least_split[task], node.most_split[task])
            kept = np.flatnonzero(node.allowed[self.split_option])
            _, distinct = np.unique((2 * self.split_option + split)[kept], return_index=True)
            singles = np.concatenate([singles, self.split_option[kept[distinct]]])
            order = np.argsort(singles, kind="stable")
            singles, splits = singles[order], np.concatenate([splits, split[kept[distinct]]])[order]
        sets, block_of, constants, members = self.sets[:0], singles[:0], splits[:0], _NO_MEMBERS
        if len(blocks.members):
            block_of, sets = self._distinct_sets()
            enough = 10 * (
                self.proof.cutoff
                + self.prices[: len(table.rules)] @ self.prices[: len(table.rules)]
            )
            constants, members = set_entries(
                table, node, blocks, self.prices, block_of, sets, enough
            )
            count_work(100 + 0.3 * len(sets) + 0.15 * len(members))
        master, source = assemble(
            table, node, blocks, singles, splits, block_of, constants, members
        )
        count_work(40 + 0.1 * len(singles))
        return master, source, (singles, splits, sets)

    def _distinct_sets(self) -> tuple[Ints, Ints]:
        """The pool's sets as this node allows them, each option alone, and each empty set."""
        home, count = np.append(self.blocks.home, -1), len(self.blocks.free_rows)
        sets = _stacked(np.flatnonzero(self.open)[:, None], self.sets)
        sets = np.where(self.open[sets], sets, -1)
        block_of = home[sets.max(axis=1)]
        keys = np.append(np.sin(np.arange(1, len(home)) ** 1.5) * 2**40, 0).astype(np.int64)
        _, distinct = np.unique(keys[sets].sum(axis=1), return_index=True)
        distinct = distinct[block_of[distinct] >= 0]
        block_of = np.concatenate([np.arange(count), block_of[distinct]])
        order = np.argsort(block_of, kind="stable")
        return block_of[order], _stacked(np.full((count, 1), -1), sets[distinct])[order]

    def _weigh(
        self,
        master: Master,
        source: Ints,
        columns: tuple[Ints, Floats, Ints],
        weights: Floats,
        values: Floats,
    ) -> None:
        """Add up the columns' weights by option, and keep only the columns that are of use."""
        singles, splits, sets = columns
        count, size = int(np.searchsorted(source, len(singles))), len(self.task)
        option, weight = singles[source[:count]], weights[:count]
        self.weights = np.bincount(option, weight * (self.blocks.home[option] < 0), size) + 0.0
        if not (len(self.splittable) or len(sets)):
            return
        first = master.first_column
        least = np.repeat(np.minimum.reduceat(values, first[:-1]), np.diff(first))
        useful = values - least <= max(
            self.smoothing, min(self.proof.cutoff - self.bound, 1e-3 * self.bound)
        )
        if len(self.splittable):
            split, total = splits[source[:count]], self.weights + 1e-300
            self.mean_split = np.bincount(option, weight * split, size) / total
            spread = np.bincount(option, weight * np.abs(split - self.mean_split[option]), size)
            self.split_spread = spread / total
            kept = useful[:count] & self.table.options["splittable"][option]
            self.split_option, self.split = option[kept], split[kept]
        if len(sets):
            sets = sets[source[count:] - len(singles)]
            shares = np.repeat(weights[count:], sets.shape[1])
            self.weights += np.bincount(sets.ravel() + 1, shares, size + 1)[1:]
            self.weights[self.node.decided[self.node.decided >= 0]] = 1.0
            self.sets = sets[useful[count:]]


def _stacked(upper: Ints, lower: Ints) -> Ints:
    both = np.full((len(upper) + len(lower), max(upper.shape[1], lower.shape[1])), -1)
    both[: len(upper), : upper.shape[1]], both[len(upper) :, : lower.shape[1]] = upper, lower
    return both
