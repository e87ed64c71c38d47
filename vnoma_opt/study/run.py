"""Doing whatever of a plan is not yet stored, or was stored from files that have since changed."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from msgspec import structs

from vnoma_opt.api.dependencies import Dependencies
from vnoma_opt.api.instances import problem_of
from vnoma_opt.api.solve import Effort
from vnoma_opt.api.user_solver import UserCode
from vnoma_opt.core.errors import InputError
from vnoma_opt.core.files import PathLike
from vnoma_opt.core.solver import Progress, silent
from vnoma_opt.parallel.cluster import on_cluster
from vnoma_opt.parallel.pool import Scheduler, on_this_machine
from vnoma_opt.study.data import Point
from vnoma_opt.study.jobs import ExplainJob, Job, RunJob, TrainJob
from vnoma_opt.study.logs import LOGS
from vnoma_opt.study.plan import Plan
from vnoma_opt.study.records import RunRecord, TrainingRecord, trained_key
from vnoma_opt.study.results import Results, collect
from vnoma_opt.study.solution_files import require_same_instances
from vnoma_opt.study.store import MANIFEST, Store, reading, writing

OWN_FOLDER = ".vnoma-opt"
"""In a study's output: the checkpoints, and the list of the files that were written."""
_MOST_EXPLAINED = 12
_EXPLAINING_S = 10.0


def run_study(
    plan: Plan,
    folder: Path,
    *,
    jobs: int | None = None,
    address: str | None = None,
    device: str = "cpu",
    reuse: Iterable[PathLike] = (),
    retry_failed: bool = False,
    fresh: bool = False,
    explain: bool = True,
    progress: Progress = silent,
) -> Results:
    others = {Path(each).resolve(): Path(each) for each in reuse}
    others.pop(folder.resolve(), None)
    if address and jobs:
        raise InputError("--jobs does not go with --scheduler: the cluster's threads set the pace")
    if fresh and others:
        raise InputError("--fresh does not go with --reuse: it runs everything again")
    plan.require_solution_folders()
    processes = Effort.checked(jobs=jobs).processes
    checkpoints = {
        key: folder.resolve() / OWN_FOLDER / f"{key}.checkpoint" for key in plan.trainings
    }
    with ExitStack() as stack:
        donors = [stack.enter_context(reading(each)) for each in others.values()]
        scheduler = stack.enter_context(
            on_cluster(address) if address else on_this_machine(processes)
        )
        store = stack.enter_context(writing(folder))
        first_uses = require_same_instances(plan.solution_files, folder / "instances", store)
        if fresh:
            store.start_afresh()
            _remove(checkpoints.values())
        store.put({MANIFEST: plan.manifest} | first_uses)
        work = _Work(store, donors, scheduler, retry_failed, progress)
        # Trainings go first, because they are the longest jobs. A cluster shares no disk, so a
        # training that is cut short there starts again.
        trainings = {
            key: replace(
                job,
                checkpoint=None if address else checkpoints[key],
                logs=None if address else folder / LOGS,
                device=device,
            )
            for key, job in plan.trainings.items()
        }
        need_policy = {run.key for run in plan.runs if run.training}
        untrained = {key: job for key, job in plan.jobs.items() if key not in need_policy}
        work.complete("running", trainings | untrained)
        trained, keys = _runs_of_policies(plan, store)
        work.complete("scoring policies", trained)
        if explain:
            work.complete("explaining the optimum", _explanations(plan, store))
        _tie_trainings_to_their_runs(plan, keys, store)
        if warnings := work.edits_meanwhile():
            store.put({MANIFEST: structs.replace(plan.manifest, warnings=warnings)})
        store.finish()
        _remove(checkpoints.values())
        reused = sum(keys.get(run.key, run.key) not in work.done for run in plan.runs)
        return replace(collect(store), jobs_done=len(work.done), reused=reused)


def _runs_of_policies(plan: Plan, store: Store) -> tuple[dict[str, Job], dict[str, str]]:
    """The jobs that score trained policies, and for each planned run the key of its result."""
    trainings = {key: store.get(key, TrainingRecord) for key in plan.trainings}
    jobs: dict[str, Job] = {}
    keys = {}
    for run in plan.runs:
        if run.training and (training := trainings[run.training]):
            keys[run.key] = run.training if training.failure else trained_key(run, training)
            if not training.failure and isinstance(job := plan.jobs[run.key], RunJob):
                jobs[keys[run.key]] = replace(job, policy_key=training.policy(run.seed))
    return jobs, keys


def _explanations(plan: Plan, store: Store) -> dict[str, Job]:
    """For the first solved instance of each sweep point, and for the first infeasible instances."""
    limit = min(plan.study.reference_time_limit_s, _EXPLAINING_S)
    solved: dict[Point, tuple[str, Job]] = {}
    infeasible: list[tuple[str, Job]] = []
    for case, info in zip(plan.cases, plan.manifest.cases, strict=True):
        if info.explained and (exact := store.get(info.exact, RunRecord)):
            is_empty = not problem_of(case.instance).task_count(case.instance.slots[0])
            if math.inf in (bounds := [each.bound for each in exact.outcomes]):
                job = ExplainJob(case.instance, bounds.index(math.inf), limit)
                infeasible.append((info.explained, job))
            elif exact.outcomes[0].feasible and not is_empty:
                solved.setdefault(case.point, (info.explained, ExplainJob(case.instance, 0, limit)))
    return dict(list(solved.values())[:_MOST_EXPLAINED] + infeasible[:_MOST_EXPLAINED])


def _tie_trainings_to_their_runs(plan: Plan, keys: Mapping[str, str], store: Store) -> None:
    """A user's policy may name a file of weights, so a training depends on what its runs read."""
    runs = defaultdict(list)
    for run in plan.runs:
        if run.training and plan.trainings[run.training].solver.code:
            runs[run.training].append(keys[run.key])
    for key, results in runs.items():
        if (training := store.get(key, TrainingRecord)) and not training.failure:
            records = filter(None, (store.get(each, RunRecord) for each in results))
            used = set(training.dependencies).union(*(each.dependencies for each in records))
            store.put({key: structs.replace(training, dependencies=sorted(used))})


def _remove(checkpoints: Iterable[Path]) -> None:
    for path in checkpoints:
        with suppress(OSError):
            path.unlink()


@dataclass(frozen=True)
class _Work:
    store: Store
    donors: Sequence[Store]
    """Other studies' stores, from which finished work is copied."""
    scheduler: Scheduler
    retry_failed: bool
    progress: Progress
    done: dict[str, Job] = field(default_factory=dict)

    def complete(self, activity: str, jobs: Mapping[str, Job]) -> None:
        """Do those of the jobs that have no stored result that still holds."""
        missing, finished = dict(jobs), 0
        for source in (self.store, *self.donors):
            for key in self._reusable(source, missing):
                if source is not self.store:
                    self._copy(source, key, missing[key])
                del missing[key]
        waiting = (partial(self._with_policy(job).execute, key) for key, job in missing.items())
        for records in self.scheduler.results(waiting):
            if records:
                self.store.put(records)
                finished += 1
            note = None if records else self.scheduler.activity()
            self.progress(f"{activity} ({note})" if note else activity, finished, len(missing))
        self.done.update(missing)

    def edits_meanwhile(self) -> list[str]:
        own = {key: job for key, job in self.done.items() if job.watched}
        edits = {(own[key].watched, path) for key, path in self._changed(self.store, own).items()}
        return sorted(
            f"{code.name} read {path}, which changed during the study, so its runs may not all "
            "have read the same. Run `bench` again to repeat those that are out of date."
            for code, path in edits
            if code
        )

    def _reusable(self, source: Store, jobs: Mapping[str, Job]) -> list[str]:
        stored = {
            key: job
            for key, job in jobs.items()
            if (record := _record(source, key, job)) and not (self.retry_failed and record.failure)
        }
        changed = self._changed(source, stored)
        return [key for key in stored if key not in changed]

    def _changed(self, source: Store, jobs: Mapping[str, Job]) -> dict[str, str]:
        """For each stored result of a user's solver that is out of date, a file that changed."""
        uses: dict[UserCode, dict[str, list[str]]] = defaultdict(dict)
        for key, job in jobs.items():
            if job.watched and (record := _record(source, key, job)):
                uses[job.watched][key] = record.dependencies
        outdated: dict[str, str] = {}
        for code, results in uses.items():
            keys = {key for each in results.values() for key in each}
            used = {key: source.get(key, Dependencies) or {} for key in keys}
            paths: dict[str, str] = {}
            for found in self.scheduler.results([partial(code.changed_files, used)]):
                self.progress(self.scheduler.activity() or f"checking {code.name}'s files", 0, 1)
                paths |= found or {}
            outdated |= {run: paths[key] for run in results for key in results[run] if key in paths}
        return outdated

    def _copy(self, source: Store, key: str, job: Job) -> None:
        record = _record(source, key, job)
        assert record
        policies = record.policies if isinstance(record, TrainingRecord) else []
        beside = {each: source.get(each, object) for each in (*policies, *record.dependencies)}
        self.store.put({key: record} | beside)

    def _with_policy(self, job: Job) -> Job:
        """Policies are large, so each is read only when its job is about to run."""
        if not (isinstance(job, RunJob) and job.policy_key):
            return job
        return replace(
            job, solver=replace(job.solver, policy=self.store.get(job.policy_key, bytes))
        )


def _record(source: Store, key: str, job: Job) -> RunRecord | TrainingRecord | None:
    if isinstance(job, TrainJob):
        return source.get(key, TrainingRecord)
    return source.get(key, RunRecord)
