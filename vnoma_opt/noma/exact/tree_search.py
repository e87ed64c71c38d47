"""Searching a branch over its columns of least reduced cost (docs/theory.md, section 2.7)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vnoma_opt.core.arrays import Ints
from vnoma_opt.core.budget import Budget
from vnoma_opt.noma.exact.hop_cut import Cut, set_cut
from vnoma_opt.noma.exact.incumbent import Incumbent
from vnoma_opt.noma.exact.kernels import tree as kernel
from vnoma_opt.noma.exact.kernels.branching import KINDS, History
from vnoma_opt.noma.exact.kernels.generation import admit
from vnoma_opt.noma.exact.kernels.groups import Request
from vnoma_opt.noma.exact.kernels.leaves import Packings
from vnoma_opt.noma.exact.kernels.tables import ABOVE_ONE
from vnoma_opt.noma.exact.master import Branch, Relaxed, allowed_ns

_POLL_NS = 2e7
_LONGEST_NODE_NS = 2e9


@dataclass
class Limits:
    listed: int
    """The most columns for each subchannel and each cache."""
    work_ns: float
    packing_steps: int
    ceiling: float = math.inf
    """What costs this much or more is left for a later search."""
    all_or_none: bool = False
    """Whether to leave out the listed columns that cost more than some unlisted one."""


class Floors(NamedTuple):
    """Each decision of the branch costs at least one of these, or at least the ceiling."""

    searched: float
    """Of the nodes that were discarded, solved or not reached."""
    undecided: float
    """Of those whose packing was neither found nor ruled out."""
    unlisted: float
    ended: bool


class TreeSearch:
    def __init__(self, incumbent: Incumbent) -> None:
        self.incumbent, self.master = incumbent, incumbent.master

    @cached_property
    def _history(self) -> History:
        splits = self.master.vehicles + 1, self.master.rows
        return History(np.zeros((*splits, 2, 2)), np.zeros((KINDS, 2, 2)), np.zeros(splits))

    def search(
        self,
        branch: Branch,
        relaxed: Relaxed,
        bound: float,
        limits: Limits,
        cut: Cut | None,
        budget: Budget,
    ) -> Floors:
        """`bound` is one that the branch is known to have. The master's basis is left as it was."""
        master, below = self.master, float(limits.ceiling - relaxed.bound)
        master.enter(branch)
        ask = Request(below, limits.listed, False, master.vehicles + 1, allowed_ns(budget))
        listed, floor = master.price(relaxed.duals, branch.patterns, ask)
        table, lp, first = master.table, master.lp, master.first_generated
        unlisted, ceiling = relaxed.bound + floor if floor < below else math.inf, limits.ceiling
        if limits.all_or_none:
            listed, ceiling = listed[table.reduced[listed] <= floor], min(ceiling, unlisted)
        active = np.concatenate([admit(table, lp, master.is_open, branch.patterns, first), listed])
        lp.upper[first:], lp.upper[listed] = 0, ABOVE_ONE
        inverse, basic, values = lp.inverse.copy(), lp.basic.copy(), None
        if cut:
            values, lp.pivots[0] = table.value[:first].copy(), 2**30  # so it is inverted afresh
            set_cut(master, active[active >= master.rows], cut)
        floors = self._depth_first(active, bound, float(ceiling), limits, budget)
        if values is not None:
            table.value[:first] = values
        lp.is_basic[lp.basic], lp.is_basic[basic] = False, True
        lp.inverse[:], lp.basic[:] = inverse, basic
        return floors._replace(unlisted=unlisted)

    def _depth_first(
        self, active: Ints, bound: float, ceiling: float, limits: Limits, budget: Budget
    ) -> Floors:
        master, incumbent = self.master, self.incumbent
        levels, (holder, chosen) = 4 * master.vehicles + 50, np.full((2, master.vehicles), -1)
        tree = kernel.Tree(
            active=active,
            split=np.zeros((levels, 4), np.int64),
            value=np.zeros(levels),
            bound=np.full(levels, bound, dtype=float),
            basis=np.empty((levels, master.rows), np.int64),
            counts=np.empty((levels, 2, 3)),
            state=np.array([0, len(active), 0]),
            totals=np.array([np.inf, np.inf, kernel.HEURISTIC_SHARE * master.work_ns]),
        )
        tree.split[0, kernel.TRIED] = 1  # the first level has one child, the root
        packings = Packings(holder, chosen, np.zeros(2, np.int64), incumbent.seed)
        given = master.tasks, master.table, master.lp, tree, self._history, packings, incumbent.plan
        until = master.work_ns + limits.work_ns * (1 + len(active) / 200)
        while tree.state[kernel.DEPTH] >= 0 and master.work_ns < until and not budget.spent:
            # A node can take several packings, and each can pass its steps severalfold.
            most_steps = allowed_ns(budget, _LONGEST_NODE_NS) / (8 * kernel.STEP_WORK)
            effort = kernel.Effort(
                ceiling=ceiling,
                keep=incumbent.keep,
                until_work=min(until, master.work_ns + allowed_ns(budget, _POLL_NS)),
                packing_steps=int(min(limits.packing_steps, most_steps)),
                filling_steps=int(min(5000 + limits.work_ns / 200, most_steps / 2)),
            )
            kernel.search(*given, effort)
            master.count_work()
        depth = tree.state[kernel.DEPTH] + 1
        not_reached = tree.bound[:depth][tree.split[:depth, kernel.TRIED] < 2]
        searched = not_reached.min(initial=tree.totals[kernel.DISCARDED])
        return Floors(float(searched), float(tree.totals[kernel.UNDECIDED]), math.inf, depth == 0)
