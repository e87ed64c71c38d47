"""Any solver, built in or a user's, and the one way in which `solve` and `bench` run it."""

import math
import pickle
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vnoma_opt.api.catalogue import solver_named
from vnoma_opt.api.instances import names_a_file, problem_of
from vnoma_opt.api.learners import policy_for, require_own_options
from vnoma_opt.api.result import evaluate
from vnoma_opt.api.runner import RELAXATION, Run
from vnoma_opt.api.snapshot import Snapshot, digest
from vnoma_opt.core.budget import Budget, stopping_on_interrupt
from vnoma_opt.core.clock import clock
from vnoma_opt.core.errors import InputError, located
from vnoma_opt.core.fields import validate
from vnoma_opt.core.files import PathLike
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.problem import Problem
from vnoma_opt.core.solver import Progress, Request, silent
from vnoma_opt.learn.learners import LEARNERS
from vnoma_opt.optim.compiled import always_compile

if TYPE_CHECKING:  # the modules for workers load only when one is needed
    from vnoma_opt.api.dependencies import Used
    from vnoma_opt.api.user_solver import UserCode
    from vnoma_opt.parallel.pool import Pool

SolverLike = PathLike | Callable[..., Any]
"""A built-in solver's name, a `.py` file or a function."""

_WARM_UP_S = 0.2
_OWN_PROBLEM_GRACE_S = 60.0
"""For the checks of an answer, and so that a problem file that hangs is named as the cause."""
_warm: set[tuple[str, str]] = set()


def with_grace(time_limit: float) -> float:
    """When a run in a worker is killed: 3 s and a tenth past its limit."""
    return 1.1 * time_limit + 3.0


@dataclass(frozen=True)
class SolverConfig:
    """A solver with everything that can change its result. It is plain data, so it can travel."""

    name: str
    options: Any
    """A built-in solver's checked record, or the dictionary for a user's."""
    time_limit: float
    gap: float
    policy: Any = None
    """What `load_policy` takes. For a user's solver, a pickled object or a file's snapshot."""
    code: "UserCode | None" = None
    repair: bool = False

    @classmethod
    def of(
        cls,
        solver: SolverLike,
        problem: Problem[Any, Any],
        options: Mapping[str, Any],
        time_limit: float,
        gap: float,
        policy: Any = None,
        *,
        trains: bool = False,
        train: Callable[..., Any] | None = None,
        depends: Iterable[Path] = (),
    ) -> "SolverConfig":
        """Refuses options and policies that the solver has no use for.

        With `trains`, a study will train the solver if it can learn. A function's `train` comes
        beside it, and a file's `depends` travel with it.
        """
        if callable(solver) or names_a_file(solver):
            from vnoma_opt.api.user_solver import UserCode

            code = (
                UserCode.from_function(solver, train)
                if callable(solver)
                else UserCode.from_file(solver, depends)
            )
            code.require_use_for(options, policy is not None or (trains and code.trains))
            return cls(code.name, dict(options), time_limit, gap, policy, code)
        chosen = solver_named(problem, str(solver))
        if policy is not None and chosen.name not in LEARNERS:
            raise InputError(f"policy: {chosen.name} does not learn; name the policy's own solver")
        checked = chosen.options()
        if options:
            with located("options: "):
                checked = validate(dict(options), chosen.options, f"{chosen.name} option")
        if not trains and (trained := policy_for(problem, chosen.name, policy)):
            require_own_options(trained, checked, options)
        return cls(
            chosen.name, checked, time_limit, gap, policy, None, getattr(checked, "repair", False)
        )

    @cached_property
    def digest(self) -> str:
        policy = self.policy.digest if isinstance(self.policy, Snapshot) else self.policy
        source = self.code.digest if self.code else self.name
        return digest(source, self.options, self.time_limit, self.gap, policy, self.repair)

    def run_here(
        self, instance: Instance[Any], seed: int, jobs: int = 1, progress: Progress = silent
    ) -> Run:
        """Run a built-in solver in this process."""
        is_bound = self.name == RELAXATION.name
        solver = RELAXATION if is_bound else solver_named(problem_of(instance), self.name)
        budget = Budget.of(self.time_limit)
        request = Request(self.options, seed, self.gap, budget, jobs, self.policy, progress)
        with stopping_on_interrupt(budget):
            started = clock()
            run = Run(solver.run(instance, request), clock() - started)
        run = run.repaired(instance) if self.repair else run  # Ctrl-C aborts this
        return replace(run, interrupted=True) if budget.interrupt.is_set() else run

    def run_in_worker(
        self, pool: "Pool", instance: Instance[Any], seed: int, used: "Used | None" = None
    ) -> Run:
        """Raises `CallFailed` if the solver crashes or overruns its limit.

        The files and modules that a user's solver used are added to `used`.
        """
        from vnoma_opt.api.user_solver import call_in_worker

        in_study, sent = used is not None, instance.code and instance.code.placed
        instance = replace(instance, code=sent) if sent else instance
        with ExitStack() as stack:
            policy = self.policy
            if isinstance(policy, Snapshot):
                policy = pickle.dumps(str(stack.enter_context(policy.on_disk()).main))
            config = replace(self, code=None, policy=policy)
            work = partial(config._run_in_worker, instance, seed, in_study)
            return call_in_worker(pool, self.code, sent, work, used)

    def _run_in_worker(
        self, instance: Instance[Any], seed: int, in_study: bool, code: "UserCode | None"
    ) -> Run:
        from vnoma_opt.api.user_solver import run_user_solver
        from vnoma_opt.parallel.serve import start_clock

        always_compile()  # so that a study never times uncompiled code
        run = (
            run_user_solver(code, self, instance, seed)
            if code
            else self._run_built_in(instance, seed)
        )
        if instance.code and in_study:
            start_clock(math.inf)  # each call into a problem file has a limit of its own
            evaluate(instance, run.answers)  # so that the files which it reads count as used
            if code or self.name != "exact":
                problem_of(instance).compare(
                    instance.slots, [each.decision for each in run.answers]
                )
        return run

    def try_on(self, instance: Instance[Any]) -> None:
        """A short run of a built-in solver on the first slot."""
        first = replace(instance, slots=instance.slots[:1])
        replace(self, time_limit=_WARM_UP_S).run_here(first, 0)

    def _run_built_in(self, instance: Instance[Any], seed: int) -> Run:
        from vnoma_opt.parallel.serve import start_clock

        # A worker's first run would be timed with the imports in it, so a short one goes before.
        if (instance.problem, self.name) not in _warm:
            _warm.add((instance.problem, self.name))
            with suppress(Exception):  # the run itself will say what is wrong
                self.try_on(instance)
        problem_of(instance)  # a problem file's imports are not the solver's time either
        start_clock(with_grace(self.time_limit) + (_OWN_PROBLEM_GRACE_S if instance.code else 0))
        return self.run_here(instance, seed)
