"""A run that has not been scored yet, its repair, and the reference solves that score it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from vnoma_opt.api.instances import problem_of
from vnoma_opt.core.budget import stopping_on_interrupt
from vnoma_opt.core.clock import clock
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.limits import DEFAULT_GAP
from vnoma_opt.core.solver import Answer, Request, Solver


@dataclass(frozen=True)
class Repair:
    """Return `Repair(decisions)` from your own solver to ask for the built-in repair.

    The toolkit then mends each violated decision, as it does for the built-in solvers, and reports
    how many slots needed that.

    Args:
        decisions: What the solver would otherwise return: one decision for each slot.
    """

    decisions: Any


@dataclass(frozen=True)
class Run:
    answers: Sequence[Answer]
    seconds: float
    before_repair: dict[int, Any] | None = field(default_factory=dict)
    """The raw decision of each repaired slot. None if the solver may have repaired by itself."""
    interrupted: bool = False

    def repaired(self, instance: Instance[Any]) -> "Run":
        """The same run with each violated decision mended, which counts towards its time."""
        if any(answer.decision is None for answer in self.answers):  # it has run out of time
            return self
        problem, started = problem_of(instance), clock()
        answers, raw = list(self.answers), {}
        for index, (slot, answer) in enumerate(zip(instance.slots, answers, strict=True)):
            if not problem.evaluate(slot, answer.decision).feasible:
                answers[index] = Answer(problem.repair(slot, answer.decision))
                raw[index] = answer.decision
        seconds = self.seconds + clock() - started
        return replace(self, answers=answers, seconds=seconds, before_repair=raw)


def reference_gap(gap: float) -> float:
    """Tighter than the gap asked for, so that an optimal decision is recognised as one."""
    return min(gap, DEFAULT_GAP) / 2


def reference_answers(instance: Instance[Any], request: Request) -> Sequence[Answer]:
    """The exact solve against which other decisions are scored."""
    request = replace(request, gap=reference_gap(request.gap))
    with stopping_on_interrupt(request.budget):
        return problem_of(instance).exact.run(instance, request)


def _relax(instance: Instance[Any], request: Request) -> list[Answer]:
    problem, answers = problem_of(instance), list[Answer]()
    if problem.relaxation:
        return list(problem.relaxation.run(instance, request))
    for done, slot in enumerate(instance.slots):
        if request.budget.spent:
            return answers + [Answer(bound=0.0)] * (len(instance.slots) - done)
        request.progress("relaxing", done, len(instance.slots))
        problem.relax(proof := problem.start_proof(slot, 0.0), request.budget)
        answers.append(Answer(bound=proof.bound))
    return answers


RELAXATION = Solver("the CVXPY relaxation", "bounds, and no decisions", _relax)
