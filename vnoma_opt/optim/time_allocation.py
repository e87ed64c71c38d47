"""Proving every slot of an instance within one time limit, on as many cores as pay off."""

import math
from collections.abc import Iterator

from vnoma_opt.core.budget import UNLIMITED
from vnoma_opt.core.clock import clock
from vnoma_opt.core.solver import Answer, Request
from vnoma_opt.optim.compiled import always_compile
from vnoma_opt.optim.proof import Improve, Proof

_WORTH_STARTING_WORKERS_S = 1.5
_SLOTS_TO_JUDGE_BY = 3
_QUICK_DECISIONS_GRACE_S = 0.2
_ANY_DECISION_GRACE_S = 2.0
_EVALUATING_A_SLOT_S = 2e-4
_ROUNDS = 3
_SLOTS_WORTH_COMPILING = 10


def prove_all(
    proofs: list[Proof], improve: Improve, request: Request, decisions_first: bool = True
) -> list[Answer]:
    """Close the proofs. With `decisions_first`, all slots get a decision before any a proof."""
    if len(proofs) > _SLOTS_WORTH_COMPILING:
        always_compile()
    if decisions_first:
        for proof in proofs:
            proof.gap = 1.0  # any feasible decision is within this of the bound 0
        _quick_decisions(proofs, improve, request)
        _close(proofs, improve, request, "finding decisions")
        for proof in proofs:
            proof.gap = request.gap
    if not any(math.isinf(proof.bound) for proof in proofs):
        _close(proofs, improve, request, "proving")
    return [Answer(proof.decision, proof.bound, evaluation=proof.evaluation) for proof in proofs]


def _quick_decisions(proofs: list[Proof], improve: Improve, request: Request) -> None:
    """When time runs short, the slots left take a decision that needs no computing.

    A slot that has none goes a little past the time limit rather than be left without a decision.
    """
    quick = last_resort = UNLIMITED
    for done, proof in enumerate(proofs):
        request.progress("finding decisions", done, len(proofs))
        if request.budget.seconds_left < (len(proofs) - done) * _EVALUATING_A_SLOT_S:
            quick = quick.at_most(_QUICK_DECISIONS_GRACE_S)
        if not request.budget.seconds_left:
            last_resort = last_resort.at_most(_ANY_DECISION_GRACE_S)
        if quick.spent:
            improve(proof, quick)
        if proof.decision is None and not last_resort.spent:
            improve(proof, last_resort.at_most_work(0))


def _close(proofs: list[Proof], improve: Improve, request: Request, activity: str) -> None:
    """Share the time among the open slots; those cut short then share what the others left."""
    waiting = [index for index, proof in enumerate(proofs) if not proof.closed]
    finished = len(proofs) - len(waiting)
    request.progress(activity, finished, len(proofs))
    for _ in range(_ROUNDS):
        cut_short = []
        for index, ran_out in _round(proofs, waiting, improve, request):
            if ran_out and not proofs[index].closed:
                cut_short.append(index)
            else:
                finished += 1
            request.progress(activity, finished, len(proofs))
        waiting = sorted(cut_short)


def _round(
    proofs: list[Proof], waiting: list[int], improve: Improve, request: Request
) -> Iterator[tuple[int, bool]]:
    """Work here until the slots turn out slow enough to be worth other processes."""
    budget, started, done = request.budget, clock(), 0
    while done < len(waiting) and not budget.spent:
        left, proof = len(waiting) - done, proofs[waiting[done]]
        may_hand_over = request.jobs > 1 and left > 1
        expected_s = (clock() - started) / max(done, 1) * left
        if may_hand_over and done >= _SLOTS_TO_JUDGE_BY and expected_s > _WORTH_STARTING_WORKERS_S:
            break
        share = budget.share(1 / left)
        trial = share.at_most(_WORTH_STARTING_WORKERS_S) if may_hand_over else share
        improve(proof, trial)
        if trial.spent and not (share.spent or proof.closed):
            break
        yield waiting[done], share.spent
        done += 1
    if done < len(waiting) and not budget.spent:
        from vnoma_opt.optim.proof_pool import improve_in_workers

        rest = {index: proofs[index] for index in waiting[done:]}
        for index, proof, ran_out in improve_in_workers(rest, improve, budget, request.jobs):
            proofs[index] = proof
            yield index, ran_out
