"""The exact method: its stages in turn (docs/theory-mec.md, section 10)."""

from collections.abc import Generator, Iterator
from functools import partial

import numpy as np

from vnoma_opt.core.arrays import Bools
from vnoma_opt.core.budget import Budget, count_work, work_done
from vnoma_opt.mec.exact.beam_stage import beam_searches, suits_beam
from vnoma_opt.mec.exact.blocks import groupings
from vnoma_opt.mec.exact.branch_and_price import Node, Tree
from vnoma_opt.mec.exact.counts import by_count
from vnoma_opt.mec.exact.incumbent import Decide, Incumbent, Part, SearchPart, Side, as_evaluated
from vnoma_opt.mec.exact.neighbourhoods import neighbourhoods
from vnoma_opt.mec.exact.records import Blocks, Table
from vnoma_opt.mec.exact.relaxation import Relaxation
from vnoma_opt.mec.exact.root import cheapest, root_relaxation, round_root
from vnoma_opt.optim.compiled import small_job
from vnoma_opt.optim.proof import Proof

_SMALL_JOB = 200
_MOST_TASKS_FOR_BLOCKS = 2000
"""Their master has a dense matrix with a row for each task."""
_TREE_AFTER = 5000.0
_SECOND_TREE_AFTER = 150_000.0
_HELP_AFTER = 40_000.0
_PART_WORK = 15_000


def solve(proof: Proof, stated: Table, decide: Decide, budget: Budget) -> None:
    """Work on the proof of a table's problem until it closes or the budget ends."""
    if not budget.seconds_left:
        return
    with small_job(is_small(stated)):
        for _ in _stages(Incumbent(proof, as_evaluated(stated), decide), budget):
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
    for tightness in (0.02, 0.1):  # a better incumbent can call for finer prices
        for _ in root.solve(tightness):
            proof.raise_bound(root.bound)
            yield
        proof.raise_bound(root.bound)
        round_root(incumbent, root, budget)
        yield
        if root.smoothing < 0.7 * (proof.cutoff - root.bound):
            break

    search_part = None if isinstance(incumbent, Part) else partial(_search_part, incumbent, budget)
    searches: list[Iterator[float]] = [_trees(incumbent, root, search_part)]
    if suits_beam(incumbent, root):
        searches.insert(0, beam_searches(incumbent, root, budget))
    helping = []
    if search_part and not isinstance(incumbent, Side):
        helping.append(neighbourhoods(incumbent, root, search_part))
    if search_part and suits_beam(incumbent, root):
        helping.append(by_count(incumbent, root, partial(_stages, budget=budget)))
    tree_after = _TREE_AFTER + 0.01 * len(root.task) * len(root.priced.least)
    for _ in _in_turn(searches, helping, tree_after):
        yield


def _search_part(whole: Incumbent, budget: Budget, allowed: Bools) -> Generator[None, None, bool]:
    part, work = Part(whole, allowed), 0.0
    stages = _stages(part, budget)
    while work < _PART_WORK + 60 * len(part.table.first_option):
        before = work_done()  # other searches run while this one waits
        if next(stages, True) or part.proof.closed:
            return True
        work += work_done() - before
        yield
    return False


def _in_turn(
    proving: list[Iterator[float]], helping: list[Iterator[float]], head_start: float
) -> Iterator[float]:
    """Run the search that has had the least work, which counts times the factor that it yields."""
    spent = dict.fromkeys(helping, _HELP_AFTER + head_start)
    spent |= {search: head_start * place for place, search in enumerate(proving)}
    while any(search in spent for search in proving):
        search, before = min(spent, key=spent.__getitem__), work_done()
        if factor := next(search, 0.0):
            spent[search] += factor * (work_done() - before)
        else:
            del spent[search]
        yield 1.0


def _trees(
    incumbent: Incumbent, root: Relaxation, search_part: SearchPart | None
) -> Iterator[float]:
    """One for each grouping into blocks."""
    found = []
    if len(root.priced.least) <= _MOST_TASKS_FOR_BLOCKS:
        found = groupings(incumbent.table, root.node.allowed, root.weights)
    count_work(200 + 0.3 * len(root.task))
    trees = [_tree(incumbent, root, blocks, search_part) for blocks in found or [root.blocks]]
    yield from _in_turn(trees, [], _SECOND_TREE_AFTER)


def _tree(
    incumbent: Incumbent, root: Relaxation, blocks: Blocks, search_part: SearchPart | None
) -> Iterator[float]:
    """It gets less of the time while its bound is behind."""
    proof, start, least = incumbent.proof, root.start(), root.priced.least
    if len(blocks.members):
        # A task's price starts halfway between its two best options.
        start.prices = root.prices.copy()
        start.prices[root.first_task :] = least + np.minimum(cheapest(root)[1], least / 2) / 2
        start.prices[: root.first_task][blocks.owned] = 0.0
        blocks.levels[:] = root.prices[: len(blocks.levels)]
    splits = np.array([root.node.least_split, root.node.most_split])
    tree = Tree(
        incumbent, blocks, Node(root.bound, 0, root.node.allowed, splits, start), search_part
    )
    for _ in tree.search():
        yield 6.0 if tree.solved > 3 and tree.bound < proof.bound else 1.0


def is_small(table: Table) -> bool:
    return len(table.options) <= _SMALL_JOB
