"""From the ways in which a study can be asked for to its plan."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from vnoma_opt.api.instances import is_one_instance, names_a_file
from vnoma_opt.api.user_solver import name_of
from vnoma_opt.core.errors import InputError, located
from vnoma_opt.study.config import read_toml, table
from vnoma_opt.study.names import Distinct
from vnoma_opt.study.plan import Plan, plan


def plan_of(
    study: Any,
    solvers: Iterable[Any] | Mapping[str, Any],
    seeds: int | None,
    time_limit: float | None,
    problem: Any = None,
) -> Plan:
    given = [study] if is_one_instance(study) else list(study)
    files = [str(each) for each in given if _is_path(each) and str(each).lower().endswith(".toml")]
    folder, prefix = Path(), ""
    document: Mapping[str, Any]
    if files and len(given) > 1:
        raise InputError(f"{files[0]}: give one study file, or else instances")
    if files:
        document, folder, prefix = read_toml(Path(files[0])), Path(files[0]).parent, f"{files[0]}: "
    elif isinstance(study, Mapping) and "slots" not in study:
        document = study
    elif not solvers:
        raise InputError("name a solver to run on the instances, such as --solver exact")
    else:
        document = {"instances": {"files": given}}
    with located(prefix):
        document = table(document)
        overrides = {"seeds": seeds, "time_limit_s": time_limit}
        document |= {key: value for key, value in overrides.items() if value is not None}
        if problem is not None:
            chosen = Path(problem).absolute() if names_a_file(problem) else problem
            document["instances"] = table(document.get("instances", {})) | {"problem": chosen}
        if solvers and isinstance(own := document.get("solvers", {}), Mapping):
            document["solvers"] = {**own, **_entries(solvers, own)}
        return plan(document, folder)


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _entries(solvers: Any, taken: Iterable[str]) -> dict[str, Any]:
    if isinstance(solvers, Mapping):
        return {label: _entry(solver) for label, solver in solvers.items()}
    distinct = Distinct()
    for label in taken:
        distinct(label)
    one = _is_path(solvers) or callable(solvers)
    each_once = dict.fromkeys([solvers] if one else solvers)
    return {distinct(_label(solver)): _entry(solver) for solver in each_once}


def _label(solver: Any) -> str:
    if callable(solver):
        return name_of(solver)
    return Path(solver).stem if names_a_file(solver) else str(solver)


def _entry(solver: Any) -> Mapping[str, Any]:
    """A path given beside a study file is relative to the current folder, not to that file."""
    if isinstance(solver, Mapping):
        return solver
    return {"use": Path(solver).absolute() if names_a_file(solver) else solver}
