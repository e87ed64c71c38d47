"""The exact method: its stages in turn (docs/theory-mec.md, section 10)."""

from collections.abc import Generator, Iterator
from functools import partial

import numpy as np

from vnoma_opt.core.arrays import Bools
from vnoma_opt.core.budget import UNLIMITED, Budget
from vnoma_opt.mec.exact.beam_stage import beam_searches, suits_beam
from vnoma_opt.mec.exact.blocks import groupings
from vnoma_opt.mec.exact.branch_and_price import Node, Tree
from vnoma_opt.mec.exact.incumbent import Decide, Incumbent, Part, SearchPart, as_evaluated
from vnoma_opt.mec.exact.neighbourhoods import neighbourhoods
from vnoma_opt.mec.exact.records import Table
from vnoma_opt.mec.exact.relaxation import Relaxation
from vnoma_opt.mec.exact.root import cheapest, root_relaxation, round_root
from vnoma_opt.optim.compiled import small_job
from vnoma_opt.optim.proof import Proof

_SMALL_JOB = 200
_HEAD_START = 5000.0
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
    for _ in root.solve(0.02):
        proof.raise_bound(root.bound)
        if root.bound == -np.inf or proof.closed:
            yield
    proof.raise_bound(root.bound)
    if root.bound < proof.cutoff:
        round_root(incumbent, root, budget)
    yield

    search_part = None if isinstance(incumbent, Part) else partial(_search_part, incumbent, budget)
    searches: list[Iterator[float | None]] = [_tree(incumbent, root, search_part)]
    if suits_beam(root):
        searches.insert(0, beam_searches(incumbent, root, budget))
    helping = [neighbourhoods(incumbent, root, search_part)] if search_part else []
    yield from _in_turn(searches, helping)


def _search_part(whole: Incumbent, budget: Budget, allowed: Bools) -> Generator[None, None, bool]:
    part, work = Part(whole, allowed), 0.0
    stages, meter = _stages(part, budget), UNLIMITED.at_most_work(2**50)
    while work < _PART_WORK + 20 * len(part.table.first_option):
        before = meter.work_left  # other searches run while this one waits
        if next(stages, True) or part.proof.closed:
            return True
        work += before - meter.work_left
        yield
    return False


def _in_turn(
    proving: list[Iterator[float | None]], helping: list[Iterator[float]]
) -> Iterator[None]:
    """Run the search that has had the least work. One that yields a factor is charged it."""
    spent: dict[Iterator[float | None], float] = dict.fromkeys(helping, _HELP_AFTER)
    spent |= {search: _HEAD_START * place for place, search in enumerate(proving)}
    meter = UNLIMITED.at_most_work(2**50)
    while any(search in spent for search in proving):
        search, before = min(spent, key=spent.__getitem__), meter.work_left
        if (factor := next(search, 0.0)) == 0:
            del spent[search]
        else:
            spent[search] += (factor or 1.0) * (before - meter.work_left)
        yield


def _tree(incumbent: Incumbent, root: Relaxation, search_part: SearchPart | None) -> Iterator[None]:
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
    yield from Tree(incumbent, blocks, first, search_part).search()


def is_small(table: Table) -> bool:
    return len(table.options) <= _SMALL_JOB
