"""The CVXPY relaxation of `noma`: the LP with a column for each group on a subchannel."""

import cvxpy as cp
import numpy as np
from scipy import sparse

from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.budget import Budget
from vnoma_opt.core.convex import solve_for_duals
from vnoma_opt.core.highs import SparseColumns
from vnoma_opt.core.proof import Proof
from vnoma_opt.noma.caches import CachedTasks, CachePatterns
from vnoma_opt.noma.instance import NONE, Slot
from vnoma_opt.noma.master import Master, local_cost

_PRECISION = 1e-5


def relax(proof: Proof, budget: Budget) -> None:
    """Raise the bound to the LP's, by its duals and a pricing of every column left out."""
    slot: Slot = proof.slot
    local = local_cost(slot)
    pooled = Master(CachedTasks(slot, pooled=True), proof.cutoff, _CvxpyProgram)
    if relaxed := pooled.solve(local, proof.cutoff, _PRECISION, budget):
        proof.raise_bound(relaxed.bound)
    if not proof.closed and (patterns := CachePatterns.if_few(slot)):
        master = Master(patterns, proof.cutoff, _CvxpyProgram)
        master.add(pooled.columns[pooled.columns.subchannel != NONE])
        if relaxed := master.solve(local, proof.cutoff, _PRECISION, budget):
            proof.raise_bound(relaxed.bound)


class _CvxpyProgram:
    def __init__(self, row_lower: Floats, row_upper: Floats, cutoff: float) -> None:
        self.covering = np.isfinite(row_lower)
        self.limit = np.where(self.covering, -row_lower, row_upper)
        self.cost, self.blocks, self.unit = np.zeros(0), list[sparse.csc_array](), cutoff / 100

    def add_columns(self, cost: Floats, matrix: SparseColumns) -> None:
        shape = len(self.limit), len(cost)
        self.blocks.append(sparse.csc_array((matrix.value, matrix.row, matrix.start), shape=shape))
        self.cost = np.concatenate([self.cost, cost])

    def set_costs(self, cost: Floats) -> None:
        self.cost[: len(cost)] = cost

    def solve_linear(self, budget: Budget) -> tuple[Floats, Floats] | None:
        sign = np.where(self.covering, -1.0, 1.0)
        taken = cp.Variable(len(self.cost), nonneg=True)
        rows = sparse.diags_array(sign) @ sparse.hstack(self.blocks) @ taken <= self.limit
        problem = cp.Problem(cp.Minimize(self.cost / self.unit @ taken), [rows])
        if not solve_for_duals(problem, budget):
            return None
        duals = -sign * rows.dual_value * self.unit
        self.unit = max(problem.value, 1e-3) * self.unit / 10  # keep the optimum near 10
        return taken.value, duals
