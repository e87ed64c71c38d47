"""A study's instances: to test on, and others to train and to validate on."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any

from vnoma_opt.api.digests import content_digest
from vnoma_opt.api.instances import generate, load, names_a_file, problem_named
from vnoma_opt.api.learners import held_out
from vnoma_opt.api.snapshot import digest
from vnoma_opt.core.errors import InputError, located, unknown
from vnoma_opt.core.fields import validate, with_units
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.limits import require_size
from vnoma_opt.core.problem import Problem
from vnoma_opt.learn.policy import Data
from vnoma_opt.study.config import (
    SEEDS_APART,
    Files,
    Generated,
    as_list,
    checked,
    matching,
    path_in,
    table,
)
from vnoma_opt.study.names import Distinct, file_stem, point_tag

MAX_RUNS = 1_000_000
Instances = tuple[Instance[Any], ...]


def _key(instance: Instance[Any], content: str | None = None) -> str:
    """For stored runs, which depend on the text of a user's problem too."""
    content = content or content_digest(instance)
    return digest(content, instance.code.digest) if instance.code else content


@dataclass(frozen=True, eq=False)
class Point:
    """One value of each sweep axis. What learners get there is made only if one asks."""

    problem: str
    values: dict[str, Any]
    make_training: Callable[[], Instances]
    make_validation: Callable[[], Instances]

    @cached_property
    def training(self) -> Instances:
        return self.make_training()

    @cached_property
    def validation(self) -> Instances:
        return self.make_validation()

    @cached_property
    def digest(self) -> str:
        return digest(*(list(map(_key, x)) for x in (self.training, self.validation)))

    @cached_property
    def fingerprints(self) -> set[str]:
        return set(Data.of([*self.training, *self.validation]).fingerprints)


@dataclass(frozen=True, eq=False)
class Case:
    """A test instance."""

    name: str
    file_stem: str
    instance: Instance[Any]
    point: Point
    draw: int
    """Cases of one draw share their random streams, so intervals treat them as one."""

    @cached_property
    def digest(self) -> str:
        return content_digest(self.instance)

    @cached_property
    def key(self) -> str:
        return _key(self.instance, self.digest)

    @cached_property
    def fingerprints(self) -> set[str]:
        return set(Data.of([self.instance]).fingerprints)


def cases(instances: Mapping[str, Any], sweep: Mapping[str, Any], folder: Path) -> list[Case]:
    with located("instances: "):
        given = table(instances)
        if "files" in given and not sweep:
            return _from_files(checked(given, Files), folder)
        if not given.keys() & {"problem", "files"}:
            raise InputError("needs `problem`, to generate instances, or `files`")
    if "files" in given:
        raise InputError("sweep: varies generator settings, so it cannot go with instances.files")
    return _generated(given, sweep, folder)


def _problem(name: Any, folder: Path) -> Problem[Any, Any]:
    with located("problem: "):
        return problem_named(path_in(folder, name) if names_a_file(name) else name)


def _generated(given: dict[str, Any], sweep: Mapping[str, Any], folder: Path) -> list[Case]:
    own = Generated.__struct_fields__
    with located("instances: "):
        recipe = checked({key: given[key] for key in own if key in given}, Generated)
        problem = _problem(recipe.problem, folder)
        settings = {key: value for key, value in given.items() if key not in own}
        known = (*own, *problem.settings.__struct_fields__)
        for key in settings.keys() - set(known):
            raise InputError(unknown("key", key, known))
        validate(settings, problem.settings, "setting")
    with located("sweep: "):
        axes = {
            axis: [with_units({axis: each}, problem.settings)[axis] for each in as_list(values)]
            for axis, values in table(sweep).items()
        }
        size = int(recipe.count)
        for axis, steps in axes.items():
            for value in steps:
                validate({axis: value}, problem.settings, "setting")
            if not steps or any(steps.count(value) > 1 for value in steps):
                raise InputError(f"{axis}: expected one or more different values, got {steps}")
            size *= len(steps)
        require_size("test instances", size, MAX_RUNS)

    def draw(values: dict[str, Any], part: int, count: float) -> Instances:
        first = int(recipe.seed) + part * SEEDS_APART
        with located(f"instances{''.join(f', {axis} = {v}' for axis, v in values.items())}: "):
            seeds = range(first, first + int(count))
            return tuple(generate(problem, seed=seed, **settings | values) for seed in seeds)

    found = []
    for combination in product(*axes.values()):
        values = dict(zip(axes, combination, strict=True))
        training = partial(draw, values, 1, recipe.train_count)
        point = Point(
            problem.name, values, training, partial(draw, values, 2, recipe.validation_count)
        )
        for index, instance in enumerate(draw(values, 0, recipe.count)):
            name = f"{problem.name}{point_tag(values)}-seed-{int(recipe.seed) + index}"
            found.append((name, name, instance, point, index))
    return _with_distinct_names(found)


def _from_files(files: Files, folder: Path) -> list[Case]:
    named = None if files.problem is None else _problem(files.problem, folder)
    own: dict[str, tuple[str, Problem[Any, Any]]] = {}

    def one_version(instance: Instance[Any]) -> Instance[Any]:
        """A problem file is run again, since what it reads may have changed."""
        if named or not (code := instance.code):
            return instance
        if code.name not in own:
            own[code.name] = code.digest, code.current(again=True).problem
        if own[code.name][0] != code.digest:
            raise InputError(f"two different problem files are called {code.name}; rename one")
        return load(instance, own[code.name][1])

    tests, training, validation = (
        [(stem, one_version(x)) for stem, x in _load_all(getattr(files, key), folder, key, named)]
        for key in ("files", "train_files", "validation_files")
    )
    if not tests:
        raise InputError("files: names no instance")

    def of(problem: str, part: int) -> Instances:
        parts = [[x for _, x in each if x.problem == problem] for each in (training, validation)]
        return tuple((held_out(parts[0]) if parts[0] and not parts[1] else parts)[part])

    names = {instance.problem for _, instance in tests}
    points = {name: Point(name, {}, partial(of, name, 0), partial(of, name, 1)) for name in names}
    return _with_distinct_names(
        (instance.name or stem, stem, instance, points[instance.problem], index)
        for index, (stem, instance) in enumerate(tests)
    )


def _load_all(
    sources: Any, folder: Path, key: str, problem: Problem[Any, Any] | None
) -> Iterable[tuple[str, Instance[Any]]]:
    seen = set()
    for source in as_list(sources):
        if not isinstance(source, str | os.PathLike):
            with located(f"{key}: "):
                instance = load(source, problem)
            yield instance.name or instance.problem, instance
            continue
        for path in matching(folder, source, key):
            if path.resolve() not in seen:
                seen.add(path.resolve())
                maybe_in_suite = not (path.is_file() or path.suffix) and str(source) == path.name
                with located(f"{key}: "):
                    instance = load(source if maybe_in_suite else path, problem)
                yield re.sub(r"(?i)\.json(\.gz)?$", "", path.name), instance


def _with_distinct_names(found: Iterable[tuple[str, str, Instance[Any], Point, int]]) -> list[Case]:
    names, stems = Distinct(), Distinct()
    return [
        Case(names(name), stems(file_stem(stem)), instance, point, draw)
        for name, stem, instance, point, draw in found
    ]
