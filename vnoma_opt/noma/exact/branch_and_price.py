"""Branch and price for `noma` (docs/theory.md, section 2.6).

Branches are taken best first. Each generates columns. It is then split by a fractional count of
tasks, or searched over its columns of least reduced cost, with wider limits at each visit.
"""

import heapq
import math
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from vnoma_opt.core.budget import Budget
from vnoma_opt.noma.exact.hop_cut import Cut, strongest_cut
from vnoma_opt.noma.exact.incumbent import Incumbent
from vnoma_opt.noma.exact.kernels.tables import CACHE_ROW, CPU_ROW
from vnoma_opt.noma.exact.master import Branch, Relaxed
from vnoma_opt.noma.exact.tree_search import Floors, Limits, TreeSearch

_FIRST_LISTED, _MOST_LISTED = 20, 1_000_000
_FIRST_WORK_NS = 3e5
_FIRST_PACKING_STEPS = 20_000
_WORK_WORTH_A_CUT_NS = 1e6
_WORK_WORTH_A_DIVE_NS = 2e7
_WORK_WORTH_A_LOWER_CEILING_NS = 1e8
_PATTERNS_FROM_THE_START = 2
_DIVE_LOSSES = (0.3, 0.1, 0.5)


def precision(gap: float) -> float:
    """How near to the LP's value the bound of a column generation must be."""
    return min(gap, 1e-2) / 20


def _first_limits() -> Limits:
    return Limits(_FIRST_LISTED, _FIRST_WORK_NS, _FIRST_PACKING_STEPS)


@dataclass
class _Node:
    branch: Branch
    bound: float
    relaxed: Relaxed | None = None
    limits: Limits = field(default_factory=_first_limits)
    step: float = math.inf
    """From the bound to the ceiling of the next search."""
    cut: Cut | None = None
    sought_a_cut: bool = False


class BranchAndPrice:
    def __init__(self, incumbent: Incumbent, budget: Budget) -> None:
        self.incumbent, self.master, self.budget = incumbent, incumbent.master, budget
        self.proof, self.tree = incumbent.proof, TreeSearch(incumbent)

    def run(self) -> None:
        incumbent, master, proof = self.incumbent, self.master, self.proof
        patterns = master.may_use_patterns and master.most_in_a_cache <= _PATTERNS_FROM_THE_START
        root, order, dives = _Node(Branch(master.counts, patterns), proof.bound), count(), count()
        waiting, finished = [(root.bound, 0, root)], math.inf
        next_dive_ns = master.work_ns + _WORK_WORTH_A_DIVE_NS
        while waiting and not (proof.closed or self.budget.spent or incumbent.refused):
            node = heapq.heappop(waiting)[2]
            children = self._visit(node) if node.bound < incumbent.cutoff else []
            for child in children:
                heapq.heappush(waiting, (child.bound, -next(order), child))
            finished = finished if children else min(finished, node.bound)
            proof.raise_bound(
                min(finished, waiting[0][0] if waiting else math.inf, 2 * proof.cutoff)
            )
            if (before_ns := master.work_ns) > next_dive_ns and not incumbent.closes:
                self._dive(root, _DIVE_LOSSES[next(dives) % len(_DIVE_LOSSES)], before_ns / 20)
                next_dive_ns = max(1.5 * before_ns, 3 * master.work_ns - 2 * before_ns)
            if incumbent.closes:
                incumbent.offer()

    def _visit(self, node: _Node) -> list[_Node]:
        """Work on a node, and return those that cover it. With none, its bound is final."""
        if node.relaxed is None:
            node.relaxed = relaxed = self._relax(node.branch)
            node.bound = max(node.bound, relaxed.bound)
            return [node]
        relaxed, limits = node.relaxed, node.limits
        if relaxed.solved and (
            children := split_by_count(node.branch, self.master.totals(relaxed))
        ):
            return [_Node(child, node.bound) for child in children]
        if relaxed.solved and limits.work_ns > _WORK_WORTH_A_CUT_NS and not node.sought_a_cut:
            node.cut, node.sought_a_cut = strongest_cut(self.master, relaxed), True
        limits.ceiling = min(node.bound + node.step, self.incumbent.cutoff)
        floors = self.tree.search(node.branch, relaxed, node.bound, limits, node.cut, self.budget)
        node.bound = max(node.bound, min(*floors[:3], limits.ceiling))
        if node.bound >= self.incumbent.cutoff:
            return [node]
        if self.master.may_use_patterns and not node.branch.patterns:
            return [_Node(node.branch._replace(patterns=True), node.bound)]
        return [node] if self._widen(node, floors) else []

    def _relax(self, branch: Branch) -> Relaxed:
        incumbent = self.incumbent
        relaxed = self.master.relax(
            branch, incumbent.cutoff, precision(self.proof.gap), self.budget
        )
        if relaxed.bound < incumbent.cutoff:
            incumbent.round(relaxed.columns, relaxed.values, relaxed.duals)
        return relaxed

    def _widen(self, node: _Node, floors: Floors) -> bool:
        """Raise the limit that kept the node's bound down, and say whether there was one."""
        limits, cutoff = node.limits, self.incumbent.cutoff
        undecided = floors.undecided <= node.bound
        limits.packing_steps *= 4 if undecided else 1
        if not floors.ended:
            limits.work_ns *= 3
            tried = max(min(limits.ceiling, floors.unlisted) - node.bound, 1e-6 * cutoff)
            if node.step == math.inf:
                node.step = tried / 4
            elif limits.work_ns > _WORK_WORTH_A_LOWER_CEILING_NS:
                node.step = min(node.step, 0.7 * tried)
        elif floors.unlisted <= min(limits.ceiling, floors.searched):
            limits.listed, limits.all_or_none = 3 * limits.listed, True
        elif limits.ceiling <= min(floors.searched, cutoff) * (1 + 1e-12):
            node.step *= 1.5
        elif not undecided:
            return False
        return limits.listed * self.master.places <= _MOST_LISTED

    def _dive(self, root: _Node, loss: float, work_ns: float) -> None:
        """A primal heuristic: search with some CPU and cache kept free, so that packing is easy.

        That room is worth the part `loss` of the gap. No bound is taken from this search.
        """
        master, cutoff = self.master, self.incumbent.cutoff
        rows = [master.vehicles + CPU_ROW, master.vehicles + CACHE_ROW]
        if root.relaxed is None or (prices := -root.relaxed.duals[rows])[0] <= 0:
            return
        joules = loss * (cutoff - self.proof.bound) / 2
        master.lp.lower[rows] = joules / np.maximum(prices, 100 * joules) * (prices > 0)
        relaxed = self._relax(root.branch)
        if relaxed.bound < (cutoff := self.incumbent.cutoff):
            steps = int(_FIRST_PACKING_STEPS + work_ns / 30)
            limits = Limits(2 * _FIRST_LISTED, work_ns, steps, cutoff)
            self.tree.search(root.branch, relaxed, relaxed.bound, limits, None, self.budget)
        master.lp.lower[rows] = 0


def split_by_count(branch: Branch, totals: list[float]) -> list[Branch]:
    for mode, total in enumerate(totals):
        if abs(total - round(total)) > 1e-4:
            fewer, more = branch.counts.copy(), branch.counts.copy()
            fewer[1, mode], more[0, mode] = math.floor(total), math.ceil(total)
            return [branch._replace(counts=fewer), branch._replace(counts=more)]
    return []
