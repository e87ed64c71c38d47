"""The root's LP by HiGHS, for fleets on which a dense inverse is slow. It nearly always closes."""

import numpy as np

from vnoma_opt.core.arrays import Ints
from vnoma_opt.core.budget import Budget
from vnoma_opt.noma.exact.branch_and_price import precision
from vnoma_opt.noma.exact.incumbent import Incumbent
from vnoma_opt.noma.exact.kernels.groups import Request
from vnoma_opt.noma.exact.kernels.tables import UPLOAD
from vnoma_opt.noma.exact.kernels.tree import STEP_WORK
from vnoma_opt.noma.exact.master import Branch, Master, Relaxed, allowed_ns
from vnoma_opt.noma.exact.sparse_lp import SparseLp
from vnoma_opt.optim.highs import Program

_FILLING_STEPS = (0, 100_000, 1_000_000, 10_000_000)
_SPARE_GROUPS = 30


def round_root(incumbent: Incumbent, budget: Budget) -> None:
    master, proof, cutoff = incumbent.master, incumbent.proof, incumbent.cutoff
    branch = Branch(master.counts, master.patterns_are_small)
    solver = SparseLp(master, branch.patterns, cutoff, Program)
    root = master.relax(branch, cutoff, precision(proof.gap), budget, solver)
    proof.raise_bound(root.bound)
    groups = _whole_groups(master, root, budget)
    for steps in _FILLING_STEPS:
        if not (incumbent.closes or (steps and budget.spent)):
            allowed = int(min(steps, allowed_ns(budget) / STEP_WORK))
            incumbent.round(groups, np.ones(len(groups)), root.duals, allowed)


def _whole_groups(master: Master, root: Relaxed, budget: Budget) -> Ints:
    """The LP's groups that fit together, and then the cheapest others for the free subchannels."""
    order = np.argsort(-root.values, kind="stable")[: np.count_nonzero(root.values > 1e-6)]
    columns, duals, room = root.columns[order], root.duals.copy(), master.table.limit.copy()
    taken: list[int] = []
    end = master.end
    while True:
        table, before = master.table, len(taken)
        for column in columns[table.mode[columns] == UPLOAD]:
            rows = table.row[column, : 2 * table.members[column] + 1]
            if ((used := np.bincount(rows, minlength=master.rows)) <= room).all():
                room -= used
                taken.append(column)
        if len(taken) == before:
            master.end = end
            return np.array(taken, dtype=np.int64)
        # Or the cheapest groups would all be of vehicles and on subchannels that are taken.
        worth = float(np.median(master.tasks.worth))
        duals[(room < 1) & (room < table.limit)] = -10 * worth
        ask = Request(worth, _SPARE_GROUPS, True, 8, allowed_ns(budget))
        spare, _ = master.price(duals, False, ask)
        master.end += len(spare)  # so that the next pricing does not overwrite them
        columns = spare[np.argsort(master.table.reduced[spare])]
