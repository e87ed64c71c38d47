"""From a study's `[solvers]` tables to what is run for each."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from vnoma_opt.core.errors import InputError, located
from vnoma_opt.core.fields import plain, validate
from vnoma_opt.run.catalogue import names_a_file, solver_named
from vnoma_opt.run.snapshot import Snapshot, read_bytes
from vnoma_opt.run.user_solver import UserSolver
from vnoma_opt.study.data import Case
from vnoma_opt.study.learning import DEFAULT_STEPS, is_learner
from vnoma_opt.study.methods import BuiltIn, MadeElsewhere, Method, Own
from vnoma_opt.study.records import SolverInfo
from vnoma_opt.study.study_file import (
    SolverEntry,
    StudyFile,
    as_list,
    checked,
    matching,
    path_in,
)

_WHOLE_SLOT = "the whole slot"
_OBSERVATIONS = {"paper": "the paper's state", "full": "the channels too"}


@dataclass(frozen=True)
class Entrant:
    info: SolverInfo
    methods: dict[str, BuiltIn | Own | Path]
    """For each problem that it solves. A path is a folder of solution files."""

    def method(self, case: Case, seed: int) -> Method:
        chosen = self.methods[case.instance.problem]
        if not isinstance(chosen, Path):
            return chosen
        stems = (f"{case.file_stem}.seed-{seed}", case.file_stem)
        for name in (stem + suffix for stem in stems for suffix in (".json", ".json.gz")):
            if (chosen / name).is_file():
                return MadeElsewhere(name, Snapshot.of(chosen / name))
        return MadeElsewhere(f"{case.file_stem}.json", None)


def entrant(label: str, study: StudyFile, problems: Collection[str], folder: Path) -> Entrant:
    entry = checked(study.solvers[label], SolverEntry)
    use = label if entry.use is None else entry.use
    limit = entry.time_limit_s or study.time_limit_s
    policy = None if entry.policy is None else path_in(folder, entry.policy)
    methods: dict[str, BuiltIn | Own | Path]
    if entry.solutions is not None:
        _refuse(entry, "solutions", "use", "train", "options", "train_steps", "policy", "depends")
        methods = dict.fromkeys(problems, path_in(folder, entry.solutions))
        name, options, learns = "solution files", {}, False
    elif callable(use) or names_a_file(use):
        own = _own(entry, use, limit, policy, folder)
        methods = dict.fromkeys(problems, own)
        name = own.solver.name + ("()" if callable(use) else ".py")
        options, learns = own.options, own.solver.trains
    else:
        _refuse(entry, "a built-in solver", "train", "depends")
        found = _built_in(entry, str(use), problems, limit, study.gap, policy)
        methods, (problem, first) = dict(found), next(iter(found.items()))
        name, options = first.name, msgspec.structs.asdict(first.options)
        if not (learns := is_learner(problem, name)):
            _refuse(entry, f"{name}, which does not learn", "policy")
    if policy or not learns:
        _refuse(entry, "a solver that is not trained here", "train_steps")
    observed = _OBSERVATIONS.get(str(options.get("observation")), _WHOLE_SLOT)
    is_built_in = isinstance(next(iter(methods.values())), BuiltIn)
    info = SolverInfo(
        label=label,
        use=name,
        options=", ".join(f"{key} = {_json(value)}" for key, value in options.items()),
        knows=entry.knows or (observed if is_built_in else _WHOLE_SLOT),
        repair=is_built_in and bool(options.get("repair")),
        time_limit_s=limit,
        learned=learns or policy is not None,
        train_steps=int(entry.train_steps or DEFAULT_STEPS) if learns and not policy else None,
        self_reported=entry.solutions is not None,
    )
    return Entrant(info, methods)


def _own(entry: SolverEntry, use: Any, limit: float, policy: Path | None, folder: Path) -> Own:
    if callable(use):
        _refuse(entry, "a function", "depends")
        if not (entry.train is None or callable(entry.train)):
            raise InputError("train: expected a function")
        solver = UserSolver.from_function(use, entry.train)
    else:
        _refuse(entry, "a file, which defines its own", "train")
        depends = [p for each in as_list(entry.depends) for p in matching(folder, each, "depends")]
        with located("use: "):
            solver = UserSolver.from_file(path_in(folder, use), depends)
    solver.require_use_for(entry.options, policy is not None or solver.trains)
    options = plain(entry.options)
    _json(options)
    with located("policy: "):
        return Own(solver, options, limit, Snapshot.of(policy) if policy else None)


def _built_in(
    entry: SolverEntry,
    name: str,
    problems: Collection[str],
    limit: float,
    gap: float,
    policy: Path | None,
) -> dict[str, BuiltIn]:
    with located("policy: "):
        weights = read_bytes(policy) if policy else None
    found, refusals = {}, []
    for problem in problems:
        try:
            solver = solver_named(problem, name)
        except InputError as error:
            refusals.append(error)
            continue
        with located("options: "):
            options = validate(entry.options, solver.options, f"{solver.name} option")
        found[problem] = BuiltIn(solver.name, options, limit, gap, weights)
    if not found:
        raise InputError(f"use: {refusals[0]}" if entry.use else str(refusals[0]))
    return found


def _refuse(entry: SolverEntry, what: str, *keys: str) -> None:
    for key in keys:
        if getattr(entry, key):
            raise InputError(f"{key}: does not go with {what}")


def _json(value: Any) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except TypeError as error:
        raise InputError(f"options: expected numbers, text, lists and tables: {error}") from None
