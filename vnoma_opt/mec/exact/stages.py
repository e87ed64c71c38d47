"""The exact method: its stages in turn (docs/theory-mec.md, section 10)."""

from collections.abc import Iterator

import numpy as np

from vnoma_opt.core.budget import UNLIMITED, Budget
from vnoma_opt.mec.exact.beam_stage import beam_searches
from vnoma_opt.mec.exact.blocks import groupings
from vnoma_opt.mec.exact.branch_and_price import Node, Tree
from vnoma_opt.mec.exact.incumbent import Decide, Incumbent
from vnoma_opt.mec.exact.records import FREE, UNSHARED, Table
from vnoma_opt.mec.exact.relaxation import Relaxation
from vnoma_opt.mec.exact.root import root_relaxation, round_root
from vnoma_opt.optim.compiled import small_job
from vnoma_opt.optim.proof import Proof

_SMALL_JOB = 200
_HEAD_START = 5000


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

    options = table.options[root.node.allowed]
    rules = np.concatenate([options["server_rule"], options["radio_rule"]])
    is_quadratic = ((rules == FREE) | (rules == UNSHARED)).all() and not len(table.claims)
    searches = {}
    if is_quadratic and not len(root.splittable):
        searches[beam_searches(incumbent, root, budget)] = 1.0
    searches[_tree(incumbent, root, 0)] = 1.0
    spent = dict.fromkeys(searches, 0.0)
    for search in list(searches)[1:]:
        spent[search] = _HEAD_START
    meter = UNLIMITED.at_most_work(2**50)
    while spent:
        search, before = min(spent, key=spent.__getitem__), meter.work_left
        if next(search, True):
            del spent[search]
        else:
            spent[search] += (before - meter.work_left) / searches[search]
        yield


def _tree(incumbent: Incumbent, root: Relaxation, grouping: int) -> Iterator[None]:
    table, proof, priced = incumbent.table, incumbent.proof, root.priced
    splits = np.array([root.node.least_split, root.node.most_split])
    found = groupings(table, root.node.allowed)
    blocks, start = found[grouping] if grouping < len(found) else root.blocks, root.start()
    if len(blocks.members):
        # A task's price starts halfway between its two best options.
        first, value = table.first_option[:-1], priced.value.copy()
        value[
            np.flatnonzero(value == priced.least[root.task])[
                np.unique(root.task[value == priced.least[root.task]], return_index=True)[1]
            ]
        ] = np.inf
        second = np.minimum(np.minimum.reduceat(value, first), 1.5 * priced.least)
        start.prices = root.prices.copy()
        start.prices[root.first_task :] = (priced.least + second) / 2
        start.prices[: root.first_task][blocks.owned] = 0.0
    tree = Tree(incumbent, blocks, Node(proof.bound, 0, root.node.allowed, splits, start))
    yield from tree.search()


def is_small(table: Table) -> bool:
    return len(table.options) <= _SMALL_JOB
