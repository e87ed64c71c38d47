"""The exact method: its stages in turn (docs/theory-mec.md, section 10)."""

from collections.abc import Iterator

import numpy as np

from vnoma_opt.core.budget import UNLIMITED, Budget
from vnoma_opt.mec.exact.beam_stage import beam_searches, suits_beam
from vnoma_opt.mec.exact.blocks import groupings
from vnoma_opt.mec.exact.branch_and_price import Node, Tree
from vnoma_opt.mec.exact.incumbent import Decide, Incumbent
from vnoma_opt.mec.exact.records import Table
from vnoma_opt.mec.exact.relaxation import Relaxation
from vnoma_opt.mec.exact.root import cheapest, root_relaxation, round_root
from vnoma_opt.optim.compiled import small_job
from vnoma_opt.optim.proof import Proof

_SMALL_JOB = 200
_HEAD_START = 5000.0


def solve(proof: Proof, stated: Table, decide: Decide, budget: Budget) -> None:
    """Work on the proof of a table's problem until it closes or the budget ends."""
    if not budget.seconds_left:
        return
    with small_job(is_small(stated)):
        for _ in _stages(Incumbent(proof, stated, decide), budget):
            if proof.closed or budget.spent:
                return


def _stages(incumbent: Incumbent, budget: Budget) -> Iterator[None]:
    proof, table = incumbent.proof, incumbent.table
    if len(table.first_option) == 1:
        proof.update_incumbent(incumbent.decide(np.zeros(0, np.int64), np.zeros(0), 1.0))
        return
    if not (root := root_relaxation(proof, table, incumbent=incumbent)):
        return
    yield
    for _ in root.solve(0.02):
        proof.raise_bound(root.bound)
        if root.bound == -np.inf or proof.closed:
            yield
    proof.raise_bound(root.bound)
    if root.bound < proof.cutoff:
        round_root(incumbent, root, budget)
    yield

    searches = [_tree(incumbent, root)]
    if suits_beam(root):
        searches.insert(0, beam_searches(incumbent, root, budget))
    yield from _in_turn(searches)


def _in_turn(searches: list[Iterator[float | None]]) -> Iterator[None]:
    """Run the search that has had the least work. One that yields a factor is charged it."""
    spent = {search: _HEAD_START * place for place, search in enumerate(searches)}
    meter = UNLIMITED.at_most_work(2**50)
    while spent:
        search, before = min(spent, key=spent.__getitem__), meter.work_left
        if (factor := next(search, 0.0)) == 0:
            del spent[search]
        else:
            spent[search] += (factor or 1.0) * (before - meter.work_left)
        yield


def _tree(incumbent: Incumbent, root: Relaxation) -> Iterator[None]:
    table, start, least = incumbent.table, root.start(), root.priced.least
    blocks = next(iter(groupings(table, root.node.allowed)), root.blocks)
    if len(blocks.members):
        # A task's price starts halfway between its two best options.
        start.prices = root.prices.copy()
        start.prices[root.first_task :] = least + np.minimum(cheapest(root)[1], least / 2) / 2
        start.prices[: root.first_task][blocks.owned] = 0.0
        blocks.levels[:] = root.prices[: len(table.rules)]
    splits = np.array([root.node.least_split, root.node.most_split])
    first = Node(incumbent.proof.bound, 0, root.node.allowed, splits, start)
    yield from Tree(incumbent, blocks, first).search()


def is_small(table: Table) -> bool:
    return len(table.options) <= _SMALL_JOB
