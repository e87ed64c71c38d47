"""The suite, listed."""

from dataclasses import dataclass
from pathlib import Path

from vnoma_opt.core.published import instance_file, suite_folder
from vnoma_opt.suite.recipes import Recipe, recipes
from vnoma_opt.suite.shelf import Best, Shelf


@dataclass(frozen=True)
class Entry:
    name: str
    recipe: Recipe
    best: Best
    instance_file: Path
    solution_file: Path


def list_suite(*patterns: str) -> list[Entry]:
    """The published instances with these names, in which * stands for anything; by default, all."""
    shelf = Shelf(suite_folder())
    best = shelf.best()
    return [
        Entry(
            name, recipe, best[name], instance_file(shelf.folder, name), shelf.solution_file(name)
        )
        for recipe in recipes(patterns)
        if (name := recipe.name) in best
    ]
