"""A study's results: each stored run, judged against its instance's reference."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from vnoma_opt.api.result import as_stated, require_no_better_than_bounds
from vnoma_opt.api.verdict import Outcome, Status, Verdict, finite, judge
from vnoma_opt.core.errors import InputError
from vnoma_opt.core.score import relative_gap, within
from vnoma_opt.learn.policy import load_policy
from vnoma_opt.study import columns
from vnoma_opt.study.records import (
    CaseInfo,
    Curve,
    Manifest,
    PlannedRun,
    RunRecord,
    SolverRecord,
    TrainingRecord,
    trained_key,
)
from vnoma_opt.study.store import MANIFEST, Store

if TYPE_CHECKING:
    import pandas as pd

SEEN_IN_TRAINING = "scored on its training data"
ONE_ACTION = "collapsed to one action"


@dataclass(frozen=True, eq=False)
class Reference:
    """An instance, and what the exact solve and the CVXPY relaxation proved of it."""

    case: CaseInfo
    exact: RunRecord
    relaxation: RunRecord
    verdict: Verdict
    """The exact solve's, against the strongest bound."""
    cvxpy_bound: float | None
    baseline: RunRecord | None
    """Doing nothing, where the problem has that and it is feasible."""
    witnesses: list[list[Outcome]]
    """What each run is judged against. Without a proof, it has the best of all runs too."""
    explained: RunRecord | None

    @cached_property
    def baseline_cost(self) -> float | None:
        return judge(self.baseline.outcomes, [], 0.0).objective if self.baseline else None

    @property
    def proven(self) -> bool:
        return self.verdict.status in ("optimal", "infeasible")


@dataclass(frozen=True, kw_only=True, eq=False)
class Row:
    """One run, with the columns of results.csv. A value that is unknown or absent is None."""

    instance: str
    solver: str
    seed: int
    status: Status
    objective: float | None
    bound: float | None
    gap: float | None
    seconds: float | None
    point: dict[str, Any]
    """The value of each sweep axis."""
    problem: str
    best_known: float | None
    gap_to_best_known: float | None
    optimum_proven: bool
    cvxpy_bound: float | None
    cost_over_bound: float | None
    saving_share: float | None
    feasible_slot_share: float
    deadline_misses: int | None
    mean_delay_s: float | None
    reward: float | None
    repaired_slot_share: float | None
    knows: str
    online: bool
    train_steps: int | None
    train_seconds: float | None
    seconds_self_reported: bool
    flags: str
    message: str | None
    reference: Reference = field(repr=False)
    record: RunRecord = field(repr=False)
    training: TrainingRecord | None = field(repr=False)
    validation_bound: float | None = field(repr=False)
    """The cost of a slot, for the learning curve."""
    validation_proven: bool = field(repr=False)
    config: SolverRecord = field(repr=False)

    @property
    def curve(self) -> Curve | None:
        """Of the training that gave this run its policy."""
        if not (self.training and self.training.curves):
            return None
        return self.training.curves[self.training.seeds.index(self.seed)]

    @property
    def feasible(self) -> bool:
        return self.status in ("optimal", "feasible")

    @property
    def reported_gap(self) -> float | None:
        """To the best known, where a user's problem has no bound."""
        unbounded = self.gap is None and self.reference.case.own
        return self.gap_to_best_known if unbounded else self.gap


@dataclass(frozen=True)
class Results:
    """What `bench` and `report` return.

    Attributes:
        manifest: The study's plan.
        references: Each instance, with what was proven of it.
        rows: One `Row` for each run.
        missing: How many of the study's runs have not ended.
        warnings: What the reader of these results should know.
        jobs_done: How many runs, reference solves and trainings this call had to do.
        reused: How many of the rows `bench` took from stored runs.
    """

    manifest: Manifest = field(repr=False)
    references: list[Reference] = field(repr=False)
    rows: list[Row] = field(repr=False)
    missing: int
    warnings: tuple[str, ...] = ()
    jobs_done: int = 0
    reused: int = 0

    @property
    def failed(self) -> int:
        """How many runs have no feasible answer."""
        return sum(not row.feasible for row in self.rows)

    def to_pandas(self) -> "pd.DataFrame":
        """Put the runs in a table.

        Returns:
            One row for each run, with the columns of results.csv. Text is not escaped, and a
            number that does not exist is NaN.
        """
        return columns.frame(*columns.of_runs(self))

    def curves_to_pandas(self) -> "pd.DataFrame":
        """Put the learning curves in a table.

        Returns:
            One row for each point of each training's curve, with the columns of curves.csv.
        """
        return columns.frame(*columns.of_curves(self))


def collect(store: Store) -> Results:
    """The results of the study whose manifest the store shows, finished or not."""
    manifest = store.get(MANIFEST, Manifest)
    if not manifest:
        raise InputError("the study was stopped before it stored anything; run `bench` again")
    keys = {run.training for run in manifest.runs if run.training}
    trainings = {key: _training(store, key) for key in keys}
    floors = {
        key: _slot_bound(store, each, manifest.gap)
        for key, each in manifest.validation_solves.items()
    }
    records, by_case = [], defaultdict[int, dict[str, list[Outcome]]](dict)
    for run in manifest.runs:
        training = trainings.get(run.training or "")
        if record := _record(store, run, training, manifest.cases[run.case]):
            records.append((run, training, record))
            by_case[run.case][f"{manifest.solvers[run.solver].label} (seed {run.seed})"] = (
                record.outcomes
            )
    references = [
        _reference(store, case, manifest.gap, by_case[index])
        for index, case in enumerate(manifest.cases)
    ]
    rows = []
    for run, training, record in records:
        if reference := references[run.case]:
            solver = manifest.solvers[run.solver]
            floor = floors.get(run.training or "", (None, False))
            rows.append(_row(run, solver, reference, record, training, floor, manifest.gap))
    found = [each for each in references if each]
    return Results(manifest, found, rows, len(manifest.runs) - len(rows), tuple(manifest.warnings))


def _reference(
    store: Store, case: CaseInfo, gap: float, runs: dict[str, list[Outcome]]
) -> Reference | None:
    keys = (case.exact, case.relaxation, case.baseline or case.exact)
    exact, relaxation, baseline = (store.get(key, RunRecord) for key in keys)
    if not (exact and relaxation and baseline):
        return None
    can_idle = case.baseline and all(each.feasible for each in baseline.outcomes)
    witnesses = [exact.outcomes, relaxation.outcomes]
    if case.own:
        runs = runs | {"the reference solve": exact.outcomes, "the relaxation": relaxation.outcomes}
        require_no_better_than_bounds(case.name, case.objective, runs)
    if runs and (case.own or judge(exact.outcomes, witnesses[1:], gap).status != "optimal"):
        witnesses.append(list(map(_best_of, zip(*runs.values(), strict=True))))
    return Reference(
        case,
        exact,
        relaxation,
        verdict=as_stated(judge(exact.outcomes, witnesses[1:], gap), case.objective),
        cvxpy_bound=case.objective.of(judge(relaxation.outcomes, [], gap).bound),
        witnesses=witnesses,
        baseline=baseline if can_idle else None,
        explained=store.get(case.explained, RunRecord) if case.explained else None,
    )


def _best_of(slot: Sequence[Outcome]) -> Outcome:
    """The bound is shared too, or a solver that proves one would rank above an equal decision."""
    cost = min(
        (each.cost for each in slot if each.feasible and each.cost is not None), default=None
    )
    bound = max((each.bound for each in slot if each.bound is not None), default=None)
    return Outcome(cost, cost is not None, bound)


def _training(store: Store, key: str) -> TrainingRecord | None:
    """A curve that was stored before 0.4.0 gets its kept step from the policy."""
    record = store.get(key, TrainingRecord)
    if not (record and record.curves) or record.curves[0].kept_step is not None:
        return record
    policies = (store.get(each, bytes) for each in record.policies)
    curves = [
        replace(curve, kept_step=load_policy(policy).kept_step) if policy else curve
        for curve, policy in zip(record.curves, policies, strict=True)
    ]
    return replace(record, curves=curves)


def _slot_bound(store: Store, keys: list[str], gap: float) -> tuple[float | None, bool]:
    """The mean bound of the slots, and whether it is their optimum."""
    records = [store.get(key, RunRecord) for key in keys]
    slots = [each for record in records for each in (record.outcomes if record else [Outcome()])]
    verdict = judge(slots, [], gap)
    mean = None if verdict.bound is None else verdict.bound / len(slots)
    return mean, verdict.status == "optimal"


def _record(
    store: Store, run: PlannedRun, training: TrainingRecord | None, case: CaseInfo
) -> RunRecord | None:
    if not training:
        return None if run.training else store.get(run.key, RunRecord)
    if not training.failure:
        return store.get(trained_key(run, training), RunRecord)
    failure = replace(training.failure, message=f"in training: {training.failure.message}")
    return RunRecord(machine=training.machine, outcomes=[Outcome()] * case.slots, failure=failure)


def _row(
    run: PlannedRun,
    solver: SolverRecord,
    reference: Reference,
    record: RunRecord,
    training: TrainingRecord | None,
    validation: tuple[float | None, bool],
    gap: float,
) -> Row:
    case, measures, failure = reference.case, record.measures, record.failure
    verdict = judge(record.outcomes, reference.witnesses, gap)
    stated, of_tasks = case.objective.of, measures if case.base or not case.own else None
    bound, best, idle = verdict.bound, verdict.best_known, reference.baseline_cost
    cost = verdict.objective if verdict.status in ("optimal", "feasible") else None
    saving = None
    if idle is not None and bound is not None and not within(relative_gap(idle, bound), gap):
        saving = 0.0 if cost is None else (idle - cost) / (idle - bound)
    flags = {
        SEEN_IN_TRAINING: run.seen_in_training,
        ONE_ACTION: solver.collapsed
        or (
            training
            and training.curves
            and training.curves[training.seeds.index(run.seed)].collapsed
        )
        or (solver.learned and measures and measures.one_action and verdict.status != "optimal"),
    }
    broken = measures and ", ".join(f"{name} × {n}" for name, n in measures.violations.items())
    message = record.message or (f"breaks {broken}" if broken else None)
    if not (message or measures):
        message = "stopped before every slot had a feasible decision"
    seconds = training and training.seconds and training.seconds / len(training.seeds)
    raw_seen = solver.built_in or record.raw_decisions_seen
    return Row(
        instance=case.name,
        solver=solver.label,
        seed=run.seed,
        status=failure.status if failure else verdict.status,
        objective=stated(verdict.objective),
        bound=stated(bound),
        gap=verdict.gap,
        seconds=record.seconds,
        point=case.point,
        problem=case.problem,
        best_known=stated(best),
        gap_to_best_known=1.0 if cost is None else relative_gap(cost, best or 0.0),
        optimum_proven=reference.proven or verdict.status == "optimal",
        cvxpy_bound=reference.cvxpy_bound,
        cost_over_bound=cost / bound if cost is not None and bound else None,
        saving_share=saving,
        feasible_slot_share=sum(each.feasible for each in record.outcomes) / case.slots,
        deadline_misses=of_tasks.deadline_misses if of_tasks else None,
        mean_delay_s=finite(measures.mean_delay_s if measures else None),
        reward=finite(of_tasks.reward if of_tasks and raw_seen else None),
        repaired_slot_share=record.repaired_slots / case.slots if raw_seen else None,
        knows=solver.knows,
        online=solver.online,
        train_steps=max(training.curves[0].steps[-1], solver.train_steps or 0)
        if training and training.curves
        else solver.train_steps,
        train_seconds=seconds or None,
        seconds_self_reported=solver.self_reported,
        flags="; ".join(flag for flag, raised in flags.items() if raised),
        message=failure.message if failure else message,
        reference=reference,
        record=record,
        training=training,
        validation_bound=validation[0],
        validation_proven=validation[1],
        config=solver,
    )
