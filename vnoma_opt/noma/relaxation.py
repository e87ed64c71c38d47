"""The pooled and pattern master LPs of `noma`, solved by CVXPY (docs/theory.md, section 4)."""

import cvxpy as cp
import numpy as np
from scipy import sparse

from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.budget import Budget
from vnoma_opt.noma.exact.master import Branch, Master
from vnoma_opt.noma.exact.sparse_lp import SparseLp
from vnoma_opt.noma.exact.tasks import is_small, tasks_of
from vnoma_opt.optim.compiled import small_job
from vnoma_opt.optim.convex import solve_for_duals
from vnoma_opt.optim.proof import Proof

_PRECISION = 1e-5


def relax(proof: Proof, budget: Budget) -> None:
    """Raise the bound to the LP's, by its duals and a pricing of every column left out."""
    if budget.spent:
        return
    with small_job(is_small(proof.slot)):
        master = Master(tasks_of(proof.slot, proof.most_cost))
        for patterns in (False, True)[: 1 + master.patterns_are_small]:
            solver = SparseLp(master, patterns, proof.cutoff, _CvxpyProgram)
            branch = Branch(master.counts, patterns)
            proof.raise_bound(master.relax(branch, proof.cutoff, _PRECISION, budget, solver).bound)
            if proof.closed or budget.spent:
                return


class _CvxpyProgram:
    def __init__(self, row_lower: Floats, row_upper: Floats, cutoff: float) -> None:
        self.cost, self.blocks, self.unit = np.zeros(0), list[sparse.csc_array](), cutoff / 100
        self.sign = np.where(np.isfinite(row_lower), -1.0, 1.0)
        self.limit = np.where(np.isfinite(row_lower), -row_lower, row_upper)

    def add_columns(self, cost: Floats, matrix: sparse.csc_array) -> None:
        self.blocks.append(matrix)
        self.cost = np.concatenate([self.cost, cost])

    def solve(self, budget: Budget) -> tuple[Floats, Floats] | None:
        taken = cp.Variable(len(self.cost), nonneg=True)
        rows = sparse.diags_array(self.sign) @ sparse.hstack(self.blocks) @ taken <= self.limit
        # Capping what no optimum can afford keeps the interior-point method accurate.
        cost = np.minimum(self.cost / self.unit, 1e6)
        problem = cp.Problem(cp.Minimize(cost @ taken), [rows])
        if not solve_for_duals(problem, budget):
            return None
        duals = -self.sign * rows.dual_value * self.unit
        self.unit *= max(problem.value, 1e-2) / 10  # keep the optimum near 10
        return taken.value, duals
