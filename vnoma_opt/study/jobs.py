"""A study's units of work. Each runs wherever it is sent, and gives records to store."""

import math
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from msgspec import structs

from vnoma_opt.api.dependencies import Used
from vnoma_opt.api.dispatch import SolverConfig, with_grace
from vnoma_opt.api.explain import explain
from vnoma_opt.api.snapshot import digest
from vnoma_opt.api.train import train_seeds
from vnoma_opt.api.user_solver import UserCode, call_in_worker
from vnoma_opt.core.clock import clock
from vnoma_opt.core.errors import InputError, ProblemError
from vnoma_opt.core.instance import Instance
from vnoma_opt.learn.policy import Policy
from vnoma_opt.parallel.pool import Pool, logging_to
from vnoma_opt.parallel.serve import start_clock, tell
from vnoma_opt.parallel.worker import START_UP_S, CallFailed
from vnoma_opt.study.data import Instances
from vnoma_opt.study.logs import RUN_LOG_BYTES, TRAINING_LOG_BYTES, Log
from vnoma_opt.study.measures import failed, failure_of, record_of, this_machine
from vnoma_opt.study.records import Curve, Records, RunRecord, TrainingRecord, Why
from vnoma_opt.study.user_training import UserTraining

Trained = tuple[list[bytes], float, list[Curve]]
"""Each seed's policy, the seconds for all of them, and each seed's curve if there is one."""


class Job(Protocol):
    @property
    def watched(self) -> UserCode | None:
        """The user's solver, or else the user's problem, if the job runs one."""

    def execute(self, key: str, pool: Pool) -> Records: ...


@dataclass(frozen=True)
class RunJob:
    solver: SolverConfig
    instance: Instance[Any]
    seed: int
    policy_key: str | None = None
    """Where the store has the policy that the study trained for this run."""

    @property
    def watched(self) -> UserCode | None:
        return self.solver.code or (self.instance.code.as_solver if self.instance.code else None)

    def execute(self, key: str, pool: Pool) -> Records:
        used: Used = {}
        log = Log(RUN_LOG_BYTES)
        try:
            with logging_to(log.write) if self.watched else nullcontext():
                run = self.solver.run_in_worker(pool, self.instance, self.seed, used)
            record = record_of(self.instance, run)
        except CallFailed as error:
            record = failed(self.instance, failure_of(error))
        return {key: structs.replace(record, dependencies=list(used), log=log.text), **used}


@dataclass(frozen=True)
class ExplainJob:
    """Solves one slot again with each limit raised, or finds why it is infeasible."""

    instance: Instance[Any]
    slot: int
    time_limit: float

    @property
    def watched(self) -> UserCode | None:
        return self.instance.code.as_solver if self.instance.code else None

    def execute(self, key: str, pool: Pool) -> Records:
        used: Used = {}
        sent = self.instance.code and self.instance.code.placed
        work = partial(self._explain, replace(self.instance, code=sent) if sent else self.instance)
        try:
            why = call_in_worker(pool, None, sent, work, used)
            record = RunRecord(machine=this_machine(), outcomes=[], why=why)
        except CallFailed as error:
            record = failed(self.instance, failure_of(error))
        return {key: structs.replace(record, dependencies=list(used)), **used}

    def _explain(self, instance: Instance[Any], _: UserCode | None) -> Why:
        start_clock(START_UP_S + with_grace(self.time_limit))
        found = explain(instance, slot=self.slot, each=False, time_limit=self.time_limit, jobs=1)
        return Why(found.table(), found.sentences())


@dataclass(frozen=True)
class TrainJob:
    """The data and the budget of a training are the same for every kind of learner."""

    name: str
    solver: SolverConfig
    training: Instances
    validation: Instances
    seeds: tuple[int, ...]
    steps: int
    time_limit: float
    checkpoint: Path | None = None
    logs: Path | None = None
    """The folder in which a user's prints can be read while the training runs."""
    device: str = "cpu"

    @property
    def watched(self) -> UserCode | None:
        problem = self.training[0].code
        return self.solver.code or (problem.as_solver if problem else None)

    def execute(self, key: str, pool: Pool) -> Records:
        used: Used = {}
        code, problem = self.solver.code, self.training[0].code
        device = "" if code or self.device == "cpu" else f"; on the device {self.device}"
        record = partial(TrainingRecord, machine=this_machine() + device, seeds=list(self.seeds))
        log = Log(TRAINING_LOG_BYTES, self.logs and self.logs / f"{self.name}.running.log")
        try:
            with closing(log), logging_to(log.write) if self.watched else nullcontext():
                policies, seconds, curves = call_in_worker(pool, code, problem, self._train, used)
        except CallFailed as error:
            stopped = record(failure=failure_of(error), dependencies=list(used), log=log.text)
            return {key: stopped, **used}
        keys = [digest("policy", policy) for policy in policies]
        finished = record(
            seconds=seconds, policies=keys, curves=curves, dependencies=list(used), log=log.text
        )
        return {key: finished, **used, **dict(zip(keys, policies, strict=True))}

    def _train(self, code: UserCode | None) -> Trained:
        return self._train_own(code) if code else self._train_built_in()

    def _train_own(self, code: UserCode) -> Trained:
        (seed,) = self.seeds
        training = UserTraining(code, self.solver, self.validation, seed, self.steps)
        start_clock(self.time_limit)
        started = clock()
        policy, curve = training.run(self.training)
        return [policy], clock() - started, [curve] if curve else []

    def _train_built_in(self) -> Trained:
        start_clock(self.time_limit)
        if self.checkpoint:
            self.checkpoint.parent.mkdir(exist_ok=True)
        began = False

        def progress(activity: str, done: int, total: int) -> None:
            nonlocal began
            began = True
            tell("progress", (f"{self.solver.name}: {activity}", done, total))

        try:
            policies = train_seeds(
                self.solver.name,
                self.training,
                seeds=self.seeds,
                validation=self.validation,
                steps=self.steps,
                options=structs.asdict(self.solver.options),
                device=self.device,
                checkpoint=self.checkpoint,
                reference=False,  # a study solves the validation instances once, for all learners
                progress=progress,
            )
        except InputError as error:
            # Diverging is a result, and no reason to refuse the study.
            if began and not isinstance(error, ProblemError):
                raise RuntimeError(str(error)) from error.__cause__
            raise
        seconds = sum(policy.seconds for policy in policies)
        return [each.to_bytes() for each in policies], seconds, list(map(_curve, policies))


def _curve(policy: Policy) -> Curve:
    def column(name: str) -> list[float]:
        values = (getattr(point, name) for point in policy.curve)
        return [math.nan if value is None else value for value in values]

    steps = [point.step for point in policy.curve]
    return Curve(
        steps, column("validation_cost"), column("reward"), policy.collapsed, policy.kept_step
    )
