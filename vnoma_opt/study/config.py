"""The study file: its keys, and reading it."""

import json
import os
import tomllib
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta

from vnoma_opt.api.snapshot import read_bytes
from vnoma_opt.core import fields as f
from vnoma_opt.core.errors import InputError, located, shown, unknown
from vnoma_opt.core.files import matching_files
from vnoma_opt.core.limits import DEFAULT_GAP, DEFAULT_TIME_LIMIT_S

T = TypeVar("T")

SEEDS_APART = 1_000_000
"""Test, training and validation instances draw their seeds from ranges of this length."""

Seconds = Annotated[float, Meta(gt=0, le=1e8)]
Several = Annotated[float, Meta(ge=1, le=SEEDS_APART, multiple_of=1)]
Inches = Annotated[float, Meta(ge=1.5, le=20)]

SCORES = ("cost", "gap", "saving", "relative-cost", "delay", "reward", "relative-reward")
QUANTITIES = (*SCORES, "steps", "time", "validation")
"""What a figure's axis can show, beside the settings of a sweep."""


class Style(f.Record, frozen=True, kw_only=True):
    """`[report]`: how the page, the tables and the figures look."""

    labels: dict[str, str] = {}  # noqa: RUF012 - msgspec copies it
    order: list[str] = []  # noqa: RUF012
    scale: dict[str, Literal["linear", "log"]] = {}  # noqa: RUF012
    font: str | None = None
    font_size: Annotated[float, Meta(ge=4, le=40)] = 9.0
    width_in: Inches = 3.5
    height_in: Inches = 2.2

    def require_known(self, solvers: Collection[str], axes: Collection[str]) -> None:
        """Refuse a name that is not in the study, since it would silently have no effect."""
        known = {
            "labels": ("name", [*solvers, *axes, *QUANTITIES, "optimum"]),
            "order": ("solver", solvers),
            "scale": ("axis", [*axes, *QUANTITIES]),
        }
        for key, (kind, names) in known.items():
            for name in getattr(self, key):
                if name not in names:
                    raise InputError(f"{key}: {unknown(kind, name, names)}")
        for label, count in Counter(self.labels.get(each, each) for each in solvers).items():
            if count > 1:
                raise InputError(f"labels: {count} solvers would be called {label!r}")


class StudyFile(f.Record, frozen=True, kw_only=True):
    format: Annotated[float, Meta(ge=f.FORMAT, le=f.FORMAT)] = f.FORMAT
    title: str = "Optimality gaps"
    description: str = ""
    seeds: Several = 1
    gap: Annotated[float, Meta(ge=0, le=1)] = DEFAULT_GAP
    time_limit_s: Seconds = DEFAULT_TIME_LIMIT_S
    reference_time_limit_s: Seconds = 300.0
    train_steps: f.Count | None = None
    train_time_limit_s: Seconds = 86_400.0
    instances: dict[str, Any]
    sweep: dict[str, Any] = {}  # noqa: RUF012
    solvers: dict[str, Any]
    curves: dict[str, list[str]] = {}  # noqa: RUF012
    report: dict[str, Any] = {}  # noqa: RUF012


class Generated(f.Record, frozen=True):
    """`[instances]`, but for the generator's own settings."""

    problem: Any
    count: Several = 10
    train_count: Several = 100
    validation_count: Several = 3
    seed: f.Index = 0


class Files(f.Record, frozen=True):
    """`[instances]`, as paths, patterns or names in the suite. Python may give instances too."""

    files: Any
    train_files: Any = ()
    validation_files: Any = ()
    problem: Any = None


class SolverEntry(f.Record, frozen=True):
    use: Any = None
    train: Any = None
    """Only from Python, where `use` is a function."""
    options: dict[str, Any] = {}  # noqa: RUF012
    train_steps: f.Count | None = None
    policy: str | None = None
    solutions: str | None = None
    depends: str | list[str] = []  # noqa: RUF012
    time_limit_s: Seconds | None = None
    knows: str | None = None
    description: str = ""
    repair: bool = False


def read_toml(path: Path) -> dict[str, Any]:
    content = read_bytes(path)
    try:
        return tomllib.loads(content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 or UTF-16 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: is not valid TOML: {error}") from None


def table(value: Any) -> dict[str, Any]:
    """A table's entries, with its keys in lower case as in every other file."""
    if not isinstance(value, Mapping):
        raise InputError(f"expected a table, got {shown(value)}")
    entries: dict[str, Any] = {}
    for key, entry in value.items():
        if (name := str(key).strip().lower()) in entries:
            raise InputError(f"the key {name!r} is repeated")
        entries[name] = entry
    return entries


def checked(value: Any, shape: type[T]) -> T:
    return f.validate(table(value), shape)


def as_list(value: Any) -> list[Any]:
    value = f.plain(list(value) if isinstance(value, range) else value)
    return value if isinstance(value, list) else [value]


def path_in(folder: Path, name: str | os.PathLike[str]) -> Path:
    """A study written on Windows runs anywhere."""
    return folder / Path(os.fspath(name).replace("\\", "/")).expanduser()


def matching(folder: Path, pattern: Any, key: str) -> list[Path]:
    """The files that a path or a pattern names. A plain path is kept even if there is no file."""
    with located(f"{key}: "):
        if not isinstance(pattern, str | os.PathLike):
            raise InputError(f"expected a path, got {shown(pattern)}")
        return matching_files(os.fspath(pattern).replace("\\", "/"), folder)
