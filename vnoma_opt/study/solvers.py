"""From a study's `[solvers]` tables to what is run for each."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from msgspec import json, structs

from vnoma_opt.api.catalogue import solvers_of
from vnoma_opt.api.dispatch import SolverConfig
from vnoma_opt.api.instances import names_a_file
from vnoma_opt.api.learners import CHOSEN_WHEN_SOLVING, observes, shipped_policy
from vnoma_opt.api.snapshot import Snapshot
from vnoma_opt.core.errors import InputError, located
from vnoma_opt.core.fields import plain
from vnoma_opt.core.problem import Problem
from vnoma_opt.learn.learners import LEARNERS
from vnoma_opt.learn.policy import Policy, load_policy
from vnoma_opt.study.config import SolverEntry, StudyFile, as_list, checked, matching, path_in
from vnoma_opt.study.records import SOLUTION_FILES, SolverRecord

_OWN_TRAIN_STEPS = 50_000
Problems = Mapping[str, Problem[Any, Any]]


@dataclass(frozen=True)
class StudySolver:
    """One line of the report."""

    info: SolverRecord
    configs: Mapping[str, SolverConfig | Path]
    """For each problem that it solves. A path is a folder of solution files."""
    policies: Mapping[str, Policy] = field(default_factory=dict)
    """For each problem, a built-in learner's that was trained before."""


def study_solver(label: str, study: StudyFile, problems: Problems, folder: Path) -> StudySolver:
    entry = checked(study.solvers[label], SolverEntry)
    use = label if entry.use is None else entry.use
    limit = entry.time_limit_s or study.time_limit_s
    policy = None if entry.policy is None else path_in(folder, entry.policy)
    episodes = all(problem.objective.hindsight for problem in problems.values())
    whole = "the whole episode" if episodes else "the whole slot"
    info = SolverRecord(
        label=label, use="", knows=whole, time_limit_s=limit, repair=entry.repair or None
    )
    info = structs.replace(info, description=entry.description)
    if entry.solutions is not None:
        _refuse(entry, "solutions", "use", "train", "options", "policy", "depends")
        info = structs.replace(info, use=SOLUTION_FILES, self_reported=True)
        found = StudySolver(info, dict.fromkeys(problems, path_in(folder, entry.solutions)))
    elif callable(use) or names_a_file(use):
        found = _own(info, entry, use, problems, policy, folder)
    else:
        found = _built_in(info, entry, str(use), problems, policy, study.gap)
    if policy or found.policies or not found.info.learned:
        _refuse(entry, "a solver that is not trained here", "train_steps")
        steps = None
    else:
        learner = LEARNERS.get(found.info.use)
        usual = learner.default_steps if learner else _OWN_TRAIN_STEPS
        steps = int(entry.train_steps or study.train_steps or usual)
    online = found.info.online or (episodes and found.info.use in LEARNERS)
    knows = f"one {'step' if episodes else 'slot'} at a time" if online else found.info.knows
    info = structs.replace(found.info, train_steps=steps, online=online, knows=entry.knows or knows)
    return replace(found, info=structs.replace(info, declared=bool(entry.knows)))


def _own(
    info: SolverRecord,
    entry: SolverEntry,
    use: Any,
    problems: Problems,
    policy: Path | None,
    folder: Path,
) -> StudySolver:
    if callable(use):
        _refuse(entry, "a function", "depends")
        if not (entry.train is None or callable(entry.train)):
            raise InputError("train: expected a function")
    else:
        _refuse(entry, "a file, which defines its own", "train")
        use = path_in(folder, use)
    depends = [
        path for each in as_list(entry.depends) for path in matching(folder, each, "depends")
    ]
    with located("policy: "):
        weights = Snapshot.of(policy) if policy else None
    options = plain(entry.options)
    config = SolverConfig.of(
        use,
        next(iter(problems.values())),
        options,
        info.time_limit_s,
        0.0,
        weights,
        trains=True,
        train=entry.train,
        depends=depends,
    )
    name = config.name + ("()" if callable(use) else ".py")
    learned = bool(policy or (config.code and config.code.trains))
    info = structs.replace(info, use=name, options=_listed(options), learned=learned)
    info = structs.replace(info, online=bool(config.code and config.code.online))
    return StudySolver(info, dict.fromkeys(problems, replace(config, repair=entry.repair)))


def _built_in(
    info: SolverRecord,
    entry: SolverEntry,
    name: str,
    problems: Problems,
    policy_file: Path | None,
    gap: float,
) -> StudySolver:
    _refuse(entry, "a built-in solver", "train", "depends")
    _refuse(entry, "a built-in solver, which takes it among its options", "repair")
    if not (learner := LEARNERS.get(name.lower())):
        _refuse(entry, f"{name}, which does not learn", "policy")
    with located("policy: "):
        given = load_policy(policy_file) if policy_file else None
    solved = [problem for problem in problems if name.lower() in solvers_of(problems[problem])]
    configs, policies = {}, dict[str, Policy]()
    for problem in solved or problems:
        policy = given or (
            None if entry.train_steps else shipped_policy(problems[problem], name.lower())
        )
        hint = "comes trained, unless its table has train_steps; " if policy and not given else ""
        with located(hint if solved else "use: " if entry.use else ""):
            config = SolverConfig.of(
                name,
                problems[problem],
                entry.options,
                info.time_limit_s,
                gap,
                policy,
                trains=not policy,
            )
        configs[problem] = replace(config, policy=policy and policy.to_bytes())
        policies |= {problem: policy} if policy else {}

    problem, first = next(iter(configs.items()))
    used = structs.asdict(first.options)
    info = structs.replace(info, use=first.name, repair=used.get("repair"), learned=bool(learner))
    if policy := policies.get(problem):
        chosen = {name: used[name] for name in CHOSEN_WHEN_SOLVING if name in used}
        used = policy.options | chosen | {"trained steps": policy.steps}
        info = structs.replace(info, knows=policy.observes, collapsed=policy.collapsed)
    elif learner:
        info = structs.replace(info, knows=observes(problems[problem], learner.name, first.options))
    return StudySolver(structs.replace(info, options=_listed(used)), configs, policies)


def _refuse(entry: SolverEntry, what: str, *keys: str) -> None:
    for key in keys:
        if getattr(entry, key):
            raise InputError(f"{key}: does not go with {what}")


def _listed(options: Mapping[str, Any]) -> str:
    try:
        return ", ".join(f"{key} = {json.encode(each).decode()}" for key, each in options.items())
    except TypeError as error:
        raise InputError(f"options: expected numbers, text, lists and tables: {error}") from None
