"""Branch and bound on options and then splits, with new prices (docs/theory-mec.md, section 9)."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats
from vnoma_opt.core.budget import count_work
from vnoma_opt.mec.exact.branching import Subsets, split_halves
from vnoma_opt.mec.exact.diving import dive, round_node
from vnoma_opt.mec.exact.incumbent import Incumbent, SearchPart
from vnoma_opt.mec.exact.items import holding, item_weights, needs
from vnoma_opt.mec.exact.records import Blocks
from vnoma_opt.mec.exact.relaxation import Relaxation, Start, restriction

_DIVES = (0, 10, 30, 100, 300, 1000)
"""The numbers of the nodes at which a dive starts."""
_MOST_BYTES = 500_000_000


@dataclass(order=True)
class Node:
    bound: float
    serial: int
    allowed: Bools = field(compare=False)
    splits: Floats = field(compare=False)
    """Each task's least and most split, as two rows."""
    start: Start = field(compare=False)
    held: tuple[int, ...] = field(compare=False, default=())
    """Items that are paid for in advance."""
    branched: tuple[int, int, float] | None = field(compare=False, default=None)
    """The subset, whether it was taken, and how far that moved its weight."""


class Tree:
    def __init__(
        self, incumbent: Incumbent, blocks: Blocks, root: Node, search_part: SearchPart | None
    ) -> None:
        self.incumbent, self.blocks, self.search_part = incumbent, blocks, search_part
        self.proof, self.table = incumbent.proof, incumbent.table
        self.nodes, self.serials = [root], count(-1, -1)
        self.finished = np.inf
        """The least bound of what has been closed."""
        self.subsets = Subsets(self.table)
        self.solved, self.bound = 0, root.bound

    def search(self) -> Iterator[None]:
        """Best bound first, but follow one child for as long as it stays near the best."""
        node, node_bytes = None, 3000 + 400 * len(self.nodes[0].splits.T) + len(self.table.options)
        while (node or self.nodes) and len(self.nodes) * node_bytes < _MOST_BYTES:
            node = node or heapq.heappop(self.nodes)
            children: list[Node] = []
            for _ in self._solve(node, children):
                self._raise_bound(node.bound)
                yield
            self.solved += 1
            node = None
            if children:
                least = self.nodes[0].bound if self.nodes else np.inf
                if children[0].bound <= max(least, 0.7 * least + 0.3 * self.proof.cutoff):
                    node = children.pop(0)
            for child in children:
                heapq.heappush(self.nodes, child)
            self._raise_bound(node.bound if node else np.inf)
            yield

    def _raise_bound(self, current: float) -> None:
        waiting = self.nodes[0].bound if self.nodes else np.inf
        self.bound = min(self.finished, current, waiting)
        self.proof.raise_bound(self.bound)

    def _solve(self, node: Node, children: list[Node]) -> Iterator[None]:
        proof, before = self.proof, node.bound
        if node.bound < proof.cutoff:
            if not (paid := holding(self.table, self.blocks, node.held)):
                return
            table, blocks = paid
            if not (restricted := restriction(table, node.allowed, node.splits)):
                return
            decided = restricted.decided
            if decided.min() >= 0 and not self.table.options["splittable"][decided].any():
                node.bound = max(node.bound, self.incumbent.offer(decided[None])[0])
            else:
                relaxed = Relaxation(table, blocks, restricted, node.start, proof)
                for _ in relaxed.solve(0.15 if self.solved else 0.02):
                    node.bound = max(node.bound, relaxed.bound)
                    yield
                node.bound = max(node.bound, relaxed.bound)
                if node.branched:
                    rise = min(node.bound, proof.cutoff, 2 * before) - before
                    self.subsets.learn(*node.branched, rise)
                if node.bound < proof.cutoff:
                    round_node(self.incumbent, relaxed)
                if node.bound < proof.cutoff and self.solved in _DIVES:
                    yield from dive(self.incumbent, relaxed, self.search_part)
                if node.bound < proof.cutoff:
                    children += self._branch(node, relaxed)
        if not children:
            self.finished = min(self.finished, node.bound)

    def _branch(self, node: Node, relaxed: Relaxation) -> list[Node]:
        task, allowed = relaxed.task, relaxed.node.allowed
        with np.errstate(invalid="ignore"):
            option_bounds = relaxed.bound + relaxed.reduced_costs()
        too_dear = allowed & (option_bounds >= self.proof.cutoff)
        self.finished = min(self.finished, option_bounds[too_dear].min(initial=np.inf))
        node.allowed, node.start = allowed & ~too_dear, relaxed.start()

        def child(allowed: Bools, splits: Floats = node.splits) -> Node:
            return Node(node.bound, next(self.serials), allowed, splits, node.start, node.held)

        count_work(150 + 0.05 * self.subsets.size)
        items = item_weights(relaxed, node.allowed) if self.table.items else np.zeros(0)
        if chosen := self.subsets.choose(node.allowed, relaxed.weights, items):
            subset, weight = chosen
            if (item := subset - self.subsets.size) < 0:
                refused, taken = map(child, self.subsets.sides(node.allowed, subset))
            else:
                refused, taken = child(node.allowed.copy()), child(node.allowed)
                option, needed = needs(self.table, np.arange(len(task)))
                refused.allowed[option[needed == item]], taken.held = False, (*node.held, item)
            refused.branched, taken.branched = (subset, 0, weight), (subset, 1, 1 - weight)
            return [taken, refused] if weight > 0.3 else [refused, taken]
        if too_dear.any() or relaxed.node.decided.min() < 0:
            return [child(node.allowed)]
        return [child(node.allowed, half) for half in split_halves(relaxed, node.splits)]
