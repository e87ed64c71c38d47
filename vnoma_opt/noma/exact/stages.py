"""The exact method for `noma`, from start to end (docs/theory.md, section 2.10)."""

from vnoma_opt.core.budget import Budget
from vnoma_opt.noma.exact.branch_and_price import BranchAndPrice
from vnoma_opt.noma.exact.incumbent import Incumbent
from vnoma_opt.noma.exact.master import Master
from vnoma_opt.noma.exact.tasks import is_small, tasks_of
from vnoma_opt.noma.types import Decision
from vnoma_opt.optim.compiled import small_job
from vnoma_opt.optim.proof import Proof

_TIME_FOR_PLAIN_PYTHON_S = 10
_WORTH_SPARSE_ROWS = 400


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
            from vnoma_opt.noma.exact.large_fleets import round_root  # loads SciPy and HiGHS

            round_root(incumbent, budget)
        if master.has_inverse and not incumbent.closes:
            BranchAndPrice(incumbent, budget).run()
        if not (incumbent.closes or greedy_first):  # the budget may have ended before any rounding
            incumbent.choose_greedily()
        incumbent.offer()
