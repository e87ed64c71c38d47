"""Names for instances, files and sweep values."""

import re
from collections.abc import Mapping
from typing import Any


class Distinct:
    """Numbers a name that has been seen before, in any letter case."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}

    def __call__(self, name: str) -> str:
        count = self._counts[name.lower()] = self._counts.get(name.lower(), 0) + 1
        return name if count == 1 else self(f"{name}-{count}")


def file_stem(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", name).strip(".-")[:120] or "unnamed"


def point_tag(values: Mapping[str, Any]) -> str:
    return "".join(f"-{axis}-{shown(value).replace('+', '')}" for axis, value in values.items())


def training_stem(solver: str, values: Mapping[str, Any], seed: int) -> str:
    return f"{file_stem(solver + point_tag(values))}-seed-{seed}"


def shown(value: Any) -> str:
    """A sweep value, in names and tables."""
    if isinstance(value, list):
        return "-".join(map(shown, value))
    is_short = type(value) in (int, float) and float(f"{value:g}") == value
    return f"{value:g}" if is_short else str(value)
