"""The columns that a node has found, and the master over them (docs/theory-mec.md, section 6)."""

from typing import NamedTuple

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.core.budget import count_work
from vnoma_opt.mec.exact.columns import assemble, set_entries
from vnoma_opt.mec.exact.master import ENTRY, Master
from vnoma_opt.mec.exact.records import Blocks, Restriction, Table

_SETS_KEPT_FOR_A_BLOCK = 10


class Columns(NamedTuple):
    """Those that had to be searched for. The others follow from the node."""

    split_option: Ints
    split: Floats
    sets: Ints
    """Rows of options, padded with -1."""


NO_COLUMNS = Columns(np.zeros(0, np.int64), np.zeros(0), np.zeros((0, 1), np.int64))


class Pool:
    """After `weigh`: the master's `weights` by option and by set, and the options' splits."""

    def __init__(self, table: Table, blocks: Blocks, node: Restriction, columns: Columns) -> None:
        self.table, self.blocks, self.node, self.columns = table, blocks, node, columns
        self.task = task = table.options["task"]
        self.weights: Floats = np.zeros(len(task))
        self.mean_split = self.split_spread = self.weights
        self.set_weights = np.zeros(0)
        self.splittable = np.flatnonzero(node.allowed & table.options["splittable"])
        singles = node.allowed & (blocks.home < 0)
        singles[self.splittable] = False
        if len(blocks.members):
            is_open = node.allowed & (blocks.home >= 0) & (node.decided[task] < 0)
            self.open = np.append(is_open, False)
            """Whether a set may take each option. The last entry is for the padding."""
            blocked = np.flatnonzero(is_open)
            singles[blocked[np.diff(task[blocked], prepend=-1) > 0]] = True
        self.singles = np.flatnonzero(singles)

    def add_splits(self, splits: Floats) -> None:
        option, split, sets = self.columns
        option = np.concatenate([option, self.splittable])
        self.columns = Columns(option, np.concatenate([split, splits[self.splittable]]), sets)

    def add_sets(self, sets: Ints) -> None:
        width = max((sets >= 0).sum(axis=1).max(initial=1), 1)
        self.columns = self.columns._replace(sets=_stacked(self.columns.sets, sets[:, :width]))

    def master(self, prices: Floats, cutoff: float) -> Master:
        table, node, blocks, singles = self.table, self.node, self.blocks, self.singles
        splits = 1.0 - table.options["is_local"][singles]
        if len(self.splittable):
            option, split, _ = self.columns
            task = self.task[option]
            split = split.clip(node.least_split[task], node.most_split[task])
            kept = np.flatnonzero(node.allowed[option])
            kept = kept[np.unique((2 * option + split)[kept], return_index=True)[1]]
            order = np.argsort(singles := np.concatenate([singles, option[kept]]), kind="stable")
            singles, splits = singles[order], np.concatenate([splits, split[kept]])[order]
        sets, block_of, constants = NO_COLUMNS.sets, singles[:0], splits[:0]
        members = np.zeros(0, ENTRY)
        if len(blocks.members):
            block_of, sets = self._distinct_sets()
            enough = 10 * (cutoff + np.square(prices[: len(table.rules)]).sum())
            constants, members = set_entries(table, node, blocks, prices, block_of, sets, enough)
            count_work(100 + 0.3 * len(sets) + 0.25 * len(members))
        master, self._source = assemble(
            table, node, blocks, singles, splits, block_of, constants, members
        )
        count_work(40 + 0.1 * len(singles))
        master.constant[: master.first_column[1]] += table.held_cost
        self._offered = Columns(singles, splits, sets)
        return master

    def _distinct_sets(self) -> tuple[Ints, Ints]:
        """The pool's sets as this node allows them, each option alone, and each empty set."""
        home, count = np.append(self.blocks.home, -1), len(self.blocks.free_rows)
        sets = _stacked(np.flatnonzero(self.open)[:, None], self.columns.sets)
        sets = np.where(self.open[sets], sets, -1)
        block_of = home[sets.max(axis=1)]
        keys = np.append(np.sin(np.arange(1, len(home)) ** 1.5) * 2**40, 0).astype(np.int64)
        _, distinct = np.unique(keys[sets].sum(axis=1), return_index=True)
        distinct = distinct[block_of[distinct] >= 0]
        block_of = np.concatenate([np.arange(count), block_of[distinct]])
        order = np.argsort(block_of, kind="stable")
        return block_of[order], _stacked(np.full((count, 1), -1), sets[distinct])[order]

    def weigh(self, master: Master, weights: Floats, values: Floats, window: float) -> None:
        """Add up the last master's weights, and keep the columns within `window` of their best."""
        (singles, splits, sets), source = self._offered, self._source
        count, size = int(np.searchsorted(source, len(singles))), len(self.task)
        option, weight = singles[source[:count]], weights[:count]
        own = weight * (self.blocks.home[option] < 0)
        self.weights = np.bincount(option, own, size).astype(np.float64)
        if not (len(self.splittable) or len(sets)):
            return
        first = master.first_column
        least = np.repeat(np.minimum.reduceat(values, first[:-1]), np.diff(first))
        reduced, fewest = values - least, _SETS_KEPT_FOR_A_BLOCK * len(self.blocks.free_rows)
        if len(sets):
            window = max(window, np.sort(reduced[count:])[: fewest + 1][-1])
        useful = reduced <= window
        split, sets = splits[source[:count]], sets[source[count:] - len(singles)]
        kept = useful[:count] & self.table.options["splittable"][option]
        self.columns = Columns(option[kept], split[kept], sets[useful[count:]])
        self.set_weights = weights[count:][useful[count:]]
        if len(self.splittable):
            total = np.maximum(self.weights, 1e-100)
            self.mean_split = np.bincount(option, weight * split, size) / total
            spread = np.bincount(option, weight * np.abs(split - self.mean_split[option]), size)
            self.split_spread = spread / total
        if len(sets):
            shares = np.repeat(weights[count:], sets.shape[1])
            self.weights += np.bincount(sets.ravel() + 1, shares, size + 1)[1:]
            self.weights[self.node.decided[self.node.decided >= 0]] = 1.0


def _stacked(upper: Ints, lower: Ints) -> Ints:
    both = np.full((len(upper) + len(lower), max(upper.shape[1], lower.shape[1])), -1)
    both[: len(upper), : upper.shape[1]], both[len(upper) :, : lower.shape[1]] = upper, lower
    return both
