"""Running a solver on an instance, and checking decisions made elsewhere."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from msgspec import Meta

from vnoma_opt.core.budget import Budget, stopping_on_interrupt
from vnoma_opt.core.fields import Count, Record, require_seed, validate
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.limits import DEFAULT_GAP, DEFAULT_TIME_LIMIT_S
from vnoma_opt.core.solver import Answer, Progress, Request, Solver, silent
from vnoma_opt.run.catalogue import solver_named
from vnoma_opt.run.instances import PROBLEMS, InstanceLike, load
from vnoma_opt.run.result import Result, score
from vnoma_opt.run.solutions import load_decisions, read_decisions


class Effort(Record, frozen=True):
    """The arguments that every solve takes, checked."""

    gap: Annotated[float, Meta(ge=0, le=1)] = DEFAULT_GAP
    time_limit: Annotated[float, Meta(gt=0)] = DEFAULT_TIME_LIMIT_S
    jobs: Count | None = None

    @classmethod
    def checked(cls, **given: Any) -> "Effort":
        return validate(given, cls)

    def request(self, progress: Progress = silent) -> Request:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        jobs = int(self.jobs or cores or 1)
        return Request(Record(), 0, self.gap, Budget.of(self.time_limit), jobs, progress=progress)


@dataclass(frozen=True)
class Run:
    """What a solver gave, after repair where its options ask for it, and not yet scored."""

    answers: Sequence[Answer]
    seconds: float
    repaired_slots: int = 0


def solve(
    instance: InstanceLike,
    solver: str = "exact",
    *,
    policy: Any = None,
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    gap: float = DEFAULT_GAP,
    time_limit: float = DEFAULT_TIME_LIMIT_S,
    reference: bool = True,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Result:
    """Solve an instance, or the file that holds one, and score the answer.

    A solver other than `exact` is scored against the exact bound, which gets a `time_limit` of
    its own, unless `reference` is false. At the limit or on Ctrl-C, the best so far is returned.
    """
    effort = Effort.checked(gap=gap, time_limit=time_limit, jobs=jobs)
    instance = load(instance)
    chosen = solver_named(instance.problem, solver)
    checked = validate(dict(options or {}), chosen.options, f"{chosen.name} option")
    request = replace(
        effort.request(progress), options=checked, policy=policy, seed=require_seed(seed)
    )
    with stopping_on_interrupt(request.budget):
        run = run_solver(instance, chosen, request)
    interrupted = request.budget.interrupt.is_set()
    exact = None
    if reference and chosen.name != "exact" and not interrupted:
        exact = reference_answers(instance, effort.request(progress))
    result = score(instance, run.answers, gap, exact)
    return replace(
        result,
        solver=chosen.name,
        seed=request.seed,
        seconds=run.seconds,
        repaired_slots=run.repaired_slots,
        message=result.message or ("interrupted: this is the best so far" if interrupted else None),
    )


def check(
    instance: InstanceLike,
    solution: Any,
    *,
    gap: float = DEFAULT_GAP,
    time_limit: float = DEFAULT_TIME_LIMIT_S,
    reference: bool = True,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Result:
    """Score decisions as they are: a solution file, its content or `slots`, or a `Result`."""
    effort = Effort.checked(gap=gap, time_limit=time_limit, jobs=jobs)
    instance = load(instance)
    if isinstance(solution, str | os.PathLike):
        decisions = load_decisions(instance, solution)
    else:
        given = solution.to_document() if isinstance(solution, Result) else solution
        decisions = read_decisions(instance, given)
    exact = reference_answers(instance, effort.request(progress)) if reference else None
    return score(instance, [Answer(decision) for decision in decisions], gap, exact)


def run_solver(instance: Instance[Any], solver: Solver, request: Request) -> Run:
    """The one way in which any solver is run, timed and repaired."""
    problem, started = PROBLEMS[instance.problem], time.perf_counter()
    answers, repaired = list(solver.run(instance, request)), 0
    if getattr(request.options, "repair", False):
        for index, (slot, answer) in enumerate(zip(instance.slots, answers, strict=True)):
            if not problem.evaluate(slot, answer.decision).feasible:
                answers[index] = Answer(problem.repair(slot, answer.decision))
                repaired += 1
    return Run(answers, time.perf_counter() - started, repaired)


def reference_answers(instance: Instance[Any], request: Request) -> Sequence[Answer]:
    """The exact solve against which other decisions are scored."""
    # Tighter than the gap asked for, so that an optimal decision is recognised as one.
    request = replace(request, gap=min(request.gap, DEFAULT_GAP) / 2)
    with stopping_on_interrupt(request.budget):
        return solver_named(instance.problem, "exact").run(instance, request)
