"""Solving an instance, bounding its optimum, and checking decisions made elsewhere."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Annotated, Any

from msgspec import Meta

from vnoma_opt.api.dispatch import SolverConfig, SolverLike
from vnoma_opt.api.instances import InstanceLike, ProblemLike, load, problem_of
from vnoma_opt.api.learners import policy_for
from vnoma_opt.api.result import Result, infeasibility, score
from vnoma_opt.api.runner import RELAXATION, Run, reference_answers
from vnoma_opt.api.solutions import load_answers, read_answers
from vnoma_opt.core.budget import Budget, stopping_on_interrupt
from vnoma_opt.core.clock import clock
from vnoma_opt.core.errors import InputError, located
from vnoma_opt.core.fields import Count, Record, require_seed, validate
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.limits import DEFAULT_GAP, DEFAULT_TIME_LIMIT_S
from vnoma_opt.core.solver import Answer, Progress, Request, silent
from vnoma_opt.learn.policy import Policy


class Effort(Record, frozen=True):
    """The arguments that every solve takes, checked."""

    gap: Annotated[float, Meta(ge=0, le=1)] = DEFAULT_GAP
    time_limit: Annotated[float, Meta(gt=0)] = DEFAULT_TIME_LIMIT_S
    jobs: Count | None = None

    @classmethod
    def checked(cls, **given: Any) -> "Effort":
        return validate(given, cls)

    @property
    def processes(self) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return int(self.jobs or cores or 1)

    def request(self, progress: Progress = silent) -> Request:
        budget = Budget.of(self.time_limit)
        return Request(Record(), 0, self.gap, budget, self.processes, progress=progress)


def solve(
    instance: InstanceLike,
    solver: SolverLike = "exact",
    *,
    problem: ProblemLike | None = None,
    policy: Any = None,
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    gap: float = DEFAULT_GAP,
    time_limit: float = DEFAULT_TIME_LIMIT_S,
    reference: bool = True,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Result:
    """Solve an instance, and score the answer with the evaluator.

    At the time limit or on Ctrl-C, a built-in solver returns the best that it has so far.

    Args:
        instance: An instance, its file, its name in the suite, a dictionary, or a slot.
        solver: A built-in solver's name, or your own solver as a `.py` file or a function.
        problem: Your own problem's `.py` file, unless the instance was made or loaded with it.
        policy: For a learner, a `Policy`, its file or its bytes. Your own solver gets it as it is.
        options: The solver's options, as `solvers` lists them.
        seed: The seed of the solver's random draws.
        gap: The relative gap at which an answer counts as optimal.
        time_limit: Seconds for the whole instance. The reference solve gets as many again.
        reference: Whether to solve the instance exactly too, which gives another solver its gap.
        jobs: How many processes may work on the slots. The default is one for each core.
        progress: Called with the activity, the parts that are done, and their total.

    Returns:
        The decisions with their cost, bound, gap and status. A solver of your own that crashes
        gives a result too.

    Raises:
        InputError: If an argument or a file is not valid.
    """
    effort = Effort.checked(gap=gap, time_limit=time_limit, jobs=jobs)
    instance, seed, note = load(instance, problem), require_seed(seed), None
    config = SolverConfig.of(
        solver, problem_of(instance), options or {}, effort.time_limit, gap, policy
    )
    if config.code:
        run = _run_own(config, instance, seed)
        if isinstance(run, Result):
            return run
    else:
        run = config.run_here(instance, seed, effort.processes, progress)
        reference = reference and config.name != "exact" and not run.interrupted
        if run.interrupted:
            note = "interrupted: this is the best so far"
        elif trained := policy_for(problem_of(instance), config.name, policy):
            note = _caveats(trained, instance, cut_short=run.seconds >= effort.time_limit)
    exact = _reference(instance, run.answers, effort.request(progress)) if reference else None
    return score(
        instance,
        run.answers,
        gap,
        exact,
        solver=config.name,
        seed=seed,
        seconds=run.seconds,
        repaired_slots=None if run.before_repair is None else len(run.before_repair),
        note=note,
    )


def _run_own(config: SolverConfig, instance: Instance[Any], seed: int) -> Run | Result:
    """One run of a user's solver in a worker of its own, or else the result of its failure."""
    from vnoma_opt.api.user_solver import pack
    from vnoma_opt.parallel.pool import Pool
    from vnoma_opt.parallel.worker import CallFailed

    packed = None if config.policy is None else pack(config.policy, "policy")
    with closing(Pool(echo=True)) as pool:
        try:
            return replace(config, policy=packed).run_in_worker(pool, instance, seed)
        except CallFailed as failure:
            blank = score(instance, [Answer()] * len(instance.slots), config.gap)
            blank = replace(blank, solver=config.name, seed=seed, status=failure.status)
            return replace(blank, message=failure.message, traceback=failure.traceback)


def check(
    instance: InstanceLike,
    solution: Any,
    *,
    problem: ProblemLike | None = None,
    any_instance: bool = False,
    gap: float = DEFAULT_GAP,
    time_limit: float = DEFAULT_TIME_LIMIT_S,
    reference: bool = True,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Result:
    """Score decisions that were made anywhere, exactly as they are.

    Args:
        instance: An instance, its file, its name in the suite, a dictionary, or a slot.
        solution: A solution file, its content, its `slots`, a list of decisions, or a `Result`.
        problem: As for `solve`.
        any_instance: Whether to score decisions that were made for another instance.
        gap: The relative gap at which the decisions count as optimal.
        time_limit: Seconds for the reference solve.
        reference: Whether to solve the instance exactly, which gives the decisions their gap.
        jobs: How many processes the reference solve may use. The default is one for each core.
        progress: Called with the activity, the parts that are done, and their total.

    Returns:
        The decisions' cost, each limit that they break, and their gap.

    Raises:
        InputError: If the decisions are malformed, or are known to belong to another instance.
    """
    effort = Effort.checked(gap=gap, time_limit=time_limit, jobs=jobs)
    instance = load(instance, problem)
    if isinstance(solution, str | os.PathLike):
        answers = load_answers(instance, solution, any_instance=any_instance)
    else:
        given = solution.to_document() if isinstance(solution, Result) else solution
        answers = read_answers(instance, given, any_instance=any_instance)
    exact = _reference(instance, answers, effort.request(progress)) if reference else None
    return score(instance, answers, gap, exact)


def _reference(
    instance: Instance[Any], answers: Sequence[Answer], request: Request
) -> Sequence[Answer]:
    exact = reference_answers(instance, request)
    if not request.budget.interrupt.is_set():
        problem_of(instance).compare(instance.slots, [answer.decision for answer in answers])
    return exact


class _Decisions(Record, frozen=True):
    decisions: Count


def compare(
    instance: InstanceLike,
    *,
    problem: ProblemLike | None = None,
    decisions: int = 40,
    seed: int = 0,
    time_limit: float = DEFAULT_TIME_LIMIT_S,
    progress: Progress = silent,
) -> int:
    """Test your own problem's `model` against its evaluator.

    Each slot's optimum is compared, then feasible decisions further and further from it, and then
    random ones. A variant is compared on the optima of its model.

    Args:
        instance: An instance, or the path of its file.
        problem: As for `solve`.
        decisions: How many to compare in each slot.
        seed: The seed of the random decisions.
        time_limit: Seconds for all slots.
        progress: Called with the activity, the parts that are done, and their total.

    Returns:
        The number of decisions on which the two were seen to agree.

    Raises:
        InputError: The two disagree, and the message shows both values. Or there is no `model`.
    """
    instance, seed, agreed = load(instance, problem), require_seed(seed), 0
    count = int(validate({"decisions": decisions}, _Decisions).decisions)
    budget = Effort.checked(time_limit=time_limit).request().budget
    if not (compare_slot := problem_of(instance).compare_widely):
        raise InputError(f"{instance.problem} is built in; name your own problem with --problem")
    for index, slot in enumerate(instance.slots):
        progress("comparing", index, len(instance.slots))
        with located(f"slot {index}: "):
            share = budget.share(1 / (len(instance.slots) - index))
            agreed += compare_slot(slot, count, seed + index, share)
    return agreed


def _caveats(policy: Policy, instance: Instance[Any], cut_short: bool) -> str | None:
    caveats = ["the policy has collapsed to one action"] if policy.collapsed else []
    if cut_short:
        caveats.append("the run went past its time limit, which ends any search")
    if seen := policy.seen_slots(instance):
        caveats.append(f"the policy was trained or picked on {seen} of these slots")
    return "; ".join(caveats) or None


@dataclass(frozen=True)
class Bound:
    """A certified bound on the optimum: from below, unless the problem maximises.

    Attributes:
        problem: The name of the problem.
        instance: The name of the instance.
        bound: In the objective's unit. It is infinite if it proves the instance infeasible.
        slot_bounds: The bound of each slot.
        seconds: The time that the relaxation took.
        message: Why the instance is infeasible or the bound is weak, if it is.
    """

    problem: str
    instance: str | None
    bound: float
    slot_bounds: tuple[float, ...]
    seconds: float
    message: str | None

    @property
    def infeasible(self) -> bool:
        return math.isinf(self.bound)


def bound(
    instance: InstanceLike,
    *,
    problem: ProblemLike | None = None,
    time_limit: float = DEFAULT_TIME_LIMIT_S,
    progress: Progress = silent,
) -> Bound:
    """Bound the optimum from below with the CVXPY relaxation.

    Your own problem's bound comes from its `bound` or, without that, from `exact`.

    Args:
        instance: An instance, its file, its name in the suite, a dictionary, or a slot.
        problem: As for `solve`.
        time_limit: Seconds for all slots. A slot that is cut short keeps a weaker, valid bound.
        progress: Called with the activity, the parts that are done, and their total.

    Returns:
        The bound of the instance and of each slot.

    Raises:
        InputError: If an argument or a file is not valid.
    """
    effort, instance = Effort.checked(time_limit=time_limit), load(instance, problem)
    request, started = effort.request(progress), clock()
    with stopping_on_interrupt(request.budget):
        answers: Sequence[Answer] = RELAXATION.run(instance, request)
        if any(answer.bound is None for answer in answers):
            answers = problem_of(instance).exact.run(instance, request)
    costs = [answer.bound for answer in answers if answer.bound is not None]
    if len(costs) < len(answers):
        why = (
            "the time limit came first"
            if request.budget.spent
            else "it needs a `model` or a `bound`"
        )
        raise InputError(f"the problem {instance.problem} has no bound: {why}")
    bounds = tuple(problem_of(instance).objective.sign * each + 0.0 for each in costs)
    message = infeasibility(instance, costs)
    if request.budget.spent and not message:
        message = "stopped early: the bound is valid, but weaker than the relaxation's"
    seconds = clock() - started
    return Bound(instance.problem, instance.name, sum(bounds), bounds, seconds, message)
