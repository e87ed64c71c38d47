"""A checked study, and every run and training that it consists of, each under its key."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

import vnoma_opt
from vnoma_opt.api.dispatch import SolverConfig
from vnoma_opt.api.instances import names_a_file, problem_of
from vnoma_opt.api.learners import require_alike
from vnoma_opt.api.runner import RELAXATION, reference_gap
from vnoma_opt.api.snapshot import digest
from vnoma_opt.core.errors import InputError, located, unknown
from vnoma_opt.core.fields import require_known_format
from vnoma_opt.core.files import source_digest
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.limits import require_size
from vnoma_opt.core.units import written_unit
from vnoma_opt.study import data
from vnoma_opt.study.config import StudyFile, Style, as_list, checked, table
from vnoma_opt.study.jobs import Job, RunJob, TrainJob
from vnoma_opt.study.names import shown, training_stem
from vnoma_opt.study.records import CaseInfo, Manifest, PlannedRun
from vnoma_opt.study.solution_files import SolutionFile
from vnoma_opt.study.solvers import StudySolver, study_solver


@dataclass
class Plan:
    study: StudyFile
    cases: list[data.Case]
    solvers: list[StudySolver]
    style: Style
    runs: list[PlannedRun] = field(default_factory=list)
    jobs: dict[str, Job] = field(default_factory=dict)
    """By key, so that what several rows share is run once."""
    trainings: dict[str, TrainJob] = field(default_factory=dict)
    solution_files: list[tuple[data.Case, SolutionFile]] = field(default_factory=list)
    validation_solves: dict[str, list[str]] = field(default_factory=dict)
    manifest: Manifest = field(init=False)

    def __post_init__(self) -> None:
        cases = [self._add_case(case) for case in self.cases]
        for index, each in enumerate(self.solvers):
            with located(f"solvers.{each.info.label}: "):
                self._add_runs(index, each)
        self.manifest = Manifest(
            title=self.study.title,
            description=self.study.description,
            seeds=int(self.study.seeds),
            gap=self.study.gap,
            reference_time_limit_s=self.study.reference_time_limit_s,
            data=self._describe_data(),
            curves=self.study.curves,
            cases=cases,
            solvers=[each.info for each in self.solvers],
            runs=self.runs,
            validation_solves=self.validation_solves,
            style=self.style,
        )

    def require_solution_folders(self) -> None:
        """Not needed for a dry run, which comes before the outside tool's work."""
        for each in self.solvers:
            for path in each.configs.values():
                if isinstance(path, Path) and not path.is_dir():
                    raise InputError(f"solvers.{each.info.label}: solutions: {path} is no folder")

    def _add_job(self, job: Job, *identity: object) -> str:
        key = digest(vnoma_opt.__version__, source_digest(), *identity)
        self.jobs.setdefault(key, job)
        return key

    def _add_run(
        self, config: SolverConfig, case: data.Case, seed: int = 0, training: str | None = None
    ) -> str:
        job = RunJob(config, case.instance, seed)
        return self._add_job(job, config.digest, case.key, seed, training)

    def _add_reference(self, name: str, case: data.Case) -> str:
        limit, gap = self.study.reference_time_limit_s, reference_gap(self.study.gap)
        return self._add_run(SolverConfig.of(name, problem_of(case.instance), {}, limit, gap), case)

    @cached_property
    def _written_units(self) -> dict[str, str]:
        return {axis: written_unit(as_list(x)) for axis, x in table(self.study.sweep).items()}

    def _add_case(self, case: data.Case) -> CaseInfo:
        problem = problem_of(case.instance)
        report_spec = problem.report_spec
        tasks, sites = report_spec.positions(case.instance.slots[0])
        baseline = problem.baseline if report_spec.baseline_does_nothing else None
        relaxation = SolverConfig(RELAXATION.name, None, self.study.reference_time_limit_s, 0.0)
        exact = self._add_reference("exact", case)
        return CaseInfo(
            name=case.name,
            problem=problem.name,
            point=case.point.values,
            draw=case.draw,
            slots=len(case.instance.slots),
            exact=exact,
            relaxation=self._add_run(relaxation, case),
            baseline=baseline and self._add_reference(baseline, case),
            task_position_m=tasks.tolist() if problem.has_tasks else [],
            site_position_m=sites.tolist(),
            objective=problem.objective,
            own=bool(problem.code),
            base=problem.base,
            explained=digest(exact, "explained") if problem.limit_spec else None,
            units=self._written_units,
        )

    def _add_runs(self, solver: int, each: StudySolver) -> None:
        for index, case in enumerate(self.cases):
            if not (config := each.configs.get(case.instance.problem)):
                continue
            steps, seen = each.info.train_steps, False
            if steps:
                seen = not case.fingerprints.isdisjoint(case.point.fingerprints)
            elif (policy := each.policies.get(case.instance.problem)) and not isinstance(
                config, Path
            ):
                seen = policy.seen_slots(case.instance) > 0
                config.try_on(case.instance)  # refuses a policy for another size
            for seed in range(int(self.study.seeds)):
                training = None
                if isinstance(config, Path):
                    file = SolutionFile.find(config, case, seed, bool(each.info.repair))
                    self.solution_files += [(case, file)] if file.content else []
                    # No worker sees what a problem file reads here, so this is never reused.
                    once = [uuid4().hex] if case.instance.code else []
                    key = self._add_job(file, file.digest, case.key, seed, *once)
                else:
                    if steps:
                        label = each.info.label
                        training = self._add_training(label, config, case.point, seed, steps)
                    key = self._add_run(config, case, seed, training)
                self.runs.append(PlannedRun(index, solver, seed, key, training, seen))

    def _add_training(
        self, label: str, config: SolverConfig, point: data.Point, seed: int, steps: int
    ) -> str:
        """A built-in learner trains all its seeds in one batch."""
        if not point.training:
            raise InputError(
                f"needs a `policy`, or {point.problem} instances.train_files to learn from"
            )
        seeds = (seed,) if config.code else tuple(range(int(self.study.seeds)))
        source = config.code.digest if config.code else config.name
        if config.code and config.code.may_validate:  # then the settings of `solve` count too
            source = config.digest
        key = digest(
            vnoma_opt.__version__,
            source_digest(),
            "train",
            source,
            config.options,
            point.digest,
            seeds,
            steps,
        )
        if key not in self.trainings:
            name, limit = training_stem(label, point.values, seed), self.study.train_time_limit_s
            self.trainings[key] = TrainJob(
                name, config, point.training, point.validation, seeds, steps, limit
            )
            if not config.code:
                require_alike(
                    [*point.training, *point.validation, *self._tests_at[point]], config.name
                )
            if not config.code or config.code.may_validate:
                held = (data.Case("", "", each, point, 0) for each in point.validation)
                self.validation_solves[key] = [self._add_reference("exact", each) for each in held]
        return key

    @cached_property
    def _tests_at(self) -> dict[data.Point, list[Instance[Any]]]:
        tests = defaultdict(list)
        for case in self.cases:
            tests[case.point].append(case.instance)
        return tests

    def _describe_data(self) -> str:
        given = table(self.study.instances)
        if "files" in given:
            return ""
        if names_a_file(given["problem"]):  # without its folder, since reports get published
            given["problem"] = Path(given["problem"]).name
        return ", ".join(f"{key} = {shown(value)}" for key, value in given.items())


def plan(document: Mapping[str, Any], folder: Path) -> Plan:
    """Everything that can be wrong with a study is refused here, before anything runs."""
    require_known_format(table(document))
    study = checked(document, StudyFile)
    if not study.solvers:
        raise InputError("solvers: names no solver; add a table such as [solvers.exact]")
    for title, labels in study.curves.items():
        for label in set(labels) - study.solvers.keys():
            raise InputError(f"curves.{title}: {unknown('solver', label, study.solvers)}")
    cases = data.cases(study.instances, study.sweep, folder)
    require_size("runs", len(cases) * len(study.solvers) * int(study.seeds), data.MAX_RUNS)
    problems = {case.instance.problem: problem_of(case.instance) for case in cases}
    solvers = []
    for label in study.solvers:
        with located(f"solvers.{label}: "):
            solvers.append(study_solver(label, study, problems, folder))
    with located("report: "):
        style = checked(study.report, Style)
        style.require_known(study.solvers, cases[0].point.values)
    return Plan(study, cases, solvers, style)
