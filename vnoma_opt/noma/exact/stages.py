"""The exact method for `noma`, from start to end (docs/theory.md, section 2.10)."""

from vnoma_opt.core.budget import Budget
from vnoma_opt.noma.exact.branch_and_price import BranchAndPrice, precision
from vnoma_opt.noma.exact.incumbent import Incumbent
from vnoma_opt.noma.exact.kernels.tree import STEP_WORK
from vnoma_opt.noma.exact.master import Branch, Master, allowed_ns
from vnoma_opt.noma.exact.tasks import is_small, tasks_of
from vnoma_opt.noma.types import Decision
from vnoma_opt.optim.compiled import small_job
from vnoma_opt.optim.proof import Proof

_TIME_FOR_PLAIN_PYTHON_S = 10
_WORTH_SPARSE_ROWS = 400
_FILLING_STEPS = (0, 100_000, 1_000_000, 10_000_000)


def improve(proof: Proof, budget: Budget) -> None:
    if proof.decision is None:
        proof.update_incumbent(Decision.all_local(proof.slot))
    if proof.closed or not budget.seconds_left:
        return
    with small_job(is_small(proof.slot) and budget.time_limit_s >= _TIME_FOR_PLAIN_PYTHON_S):
        incumbent = Incumbent(proof, master := Master(tasks_of(proof.slot, proof.most_cost)))
        is_large = master.rows > _WORTH_SPARSE_ROWS
        if greedy_first := proof.decision is None or is_large:
            incumbent.choose_greedily()
        if is_large and not (incumbent.closes or budget.spent):
            _round_sparse_root(incumbent, budget)
        if master.has_inverse and not incumbent.closes:
            BranchAndPrice(incumbent, budget).run()
        if not (incumbent.closes or greedy_first):  # the budget may have ended before any rounding
            incumbent.choose_greedily()
        incumbent.offer()


def _round_sparse_root(incumbent: Incumbent, budget: Budget) -> None:
    """A dense inverse is slow with many rows. There the root's LP nearly always closes the gap."""
    from vnoma_opt.noma.exact.sparse_lp import SparseLp
    from vnoma_opt.optim.highs import Program

    master, proof, cutoff = incumbent.master, incumbent.proof, incumbent.cutoff
    branch = Branch(master.counts, master.may_use_patterns)
    solver = SparseLp(master, branch.patterns, cutoff, Program)
    root = master.relax(branch, cutoff, precision(proof.gap), budget, solver)
    proof.raise_bound(root.bound)
    for steps in _FILLING_STEPS:
        if not (incumbent.closes or (steps and budget.spent)):
            allowed = int(min(steps, allowed_ns(budget) / STEP_WORK))
            incumbent.round(root.columns, root.values, root.duals, allowed)
