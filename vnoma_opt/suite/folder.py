"""A folder that holds the suite: `NAME.json.gz`, `solutions/NAME.json.gz` and `best.json`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from vnoma_opt.api.instances import PROBLEMS, instance_file, load, save, suite_folder
from vnoma_opt.api.result import Result
from vnoma_opt.api.solutions import load_decisions
from vnoma_opt.core.errors import located
from vnoma_opt.core.fields import Record, validate
from vnoma_opt.core.files import read_json, replacing, to_json
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.solver import Answer
from vnoma_opt.suite.recipes import Recipe, recipes


class Best(Record, frozen=True):
    """What is known of one instance. The optimum is from `bound` to `objective`."""

    slots: int
    tasks: int
    """In the largest slot."""
    status: str
    objective: float
    bound: float
    gap: float
    slot_bounds: tuple[float, ...]


@dataclass(frozen=True)
class SuiteFolder:
    folder: Path

    def best(self) -> dict[str, Best]:
        path = self.folder / "best.json"
        with located(f"{path}: "):
            return validate(read_json(path), dict[str, Best]) if path.exists() else {}

    def solution_file(self, name: str) -> Path:
        return instance_file(self.folder / "solutions", name)

    def instance(self, name: str) -> Instance[Any]:
        return load(instance_file(self.folder, name))

    def answers(self, name: str, instance: Instance[Any]) -> list[Answer]:
        decisions = load_decisions(instance, self.solution_file(name))
        return list(map(Answer, decisions, self.best()[name].slot_bounds))

    def put(self, name: str, result: Result) -> None:
        """The `best.json` entry is out while the files change, so a crash leaves no mismatch."""
        instance, others = result.instance, self.best()
        others.pop(name, None)
        self.solution_file(name).parent.mkdir(parents=True, exist_ok=True)
        self._write_best(others)
        save(instance, instance_file(self.folder, name))
        result.save(self.solution_file(name))
        tasks = max(map(PROBLEMS[instance.problem].task_count, instance.slots))
        figures = {key: getattr(result, key) for key in Best.__struct_fields__[2:]}
        self._write_best(others | {name: Best(len(instance.slots), tasks, **figures)})

    def _write_best(self, best: dict[str, Best]) -> None:
        with replacing(self.folder / "best.json") as draft:
            draft.write_bytes(msgspec.json.format(to_json(dict(sorted(best.items())))) + b"\n")


@dataclass(frozen=True)
class Entry:
    """A published instance.

    Attributes:
        name: The name that `load` and every command take.
        recipe: How it is generated.
        best: Its size, and its best known cost and bound.
        instance_file: Its file.
        solution_file: The file of its best known solution.
    """

    name: str
    recipe: Recipe
    best: Best
    instance_file: Path
    solution_file: Path


def list_suite(*patterns: str) -> list[Entry]:
    """List published instances.

    Args:
        *patterns: Names, in which `*` stands for anything. Without any, all are listed.

    Returns:
        Each instance's name, recipe, best known figures and files.

    Raises:
        InputError: A pattern matches no instance.
    """
    suite = SuiteFolder(suite_folder())
    best = suite.best()
    return [
        Entry(
            name, recipe, best[name], instance_file(suite.folder, name), suite.solution_file(name)
        )
        for recipe in recipes(patterns)
        if (name := recipe.name) in best
    ]
