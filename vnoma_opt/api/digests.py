"""Recognising an instance: exactly, for stored runs, and by its numbers, for solution files."""

import hashlib
from collections.abc import Iterator
from dataclasses import is_dataclass
from typing import Any

import msgspec
import numpy as np

from vnoma_opt.api.instances import load
from vnoma_opt.core.batch import named_values
from vnoma_opt.core.fields import plain
from vnoma_opt.core.instance import Instance


def content_digest(instance: Instance[Any]) -> str:
    """A hash of all of an instance but its name and description. Saving does not change it."""
    instance = load(instance)
    digest = hashlib.sha256(instance.problem.encode())
    for slot in instance.slots:
        for name, value in _fields(slot):
            array = isinstance(value, np.ndarray)
            digest.update(msgspec.json.encode([name, value.shape if array else plain(value)]))
            digest.update(value.tobytes() if array else b"")
    return digest.hexdigest()


def checksums(instance: Instance[Any]) -> dict[str, float]:
    """One number for each numeric field, by which a solution file recognises its instance.

    Each is a weighted sum of the field's logarithms over all slots. Unlike a hash, it hardly moves
    when the instance is saved with fewer digits. Labels and positions change no cost, and are
    left out.
    """
    columns: dict[str, list[Any]] = {}
    for slot in instance.slots:
        for name, value in _fields(slot):
            if isinstance(value, np.ndarray | int | float) and not name.endswith("position_m"):
                columns.setdefault(name, []).append(value)
    sums = {}
    for name, parts in columns.items():
        values = np.concatenate(parts, axis=None, dtype=float).clip(max=1e100)  # for no deadline
        logarithms = np.arcsinh(values * 1e60)  # 0 stays 0
        weights = 1 + np.sqrt(np.arange(len(logarithms)) + 0.5) * 1e3 % 1  # so that order counts
        sums[name] = float((weights * logarithms).sum())
    return sums


def _fields(record: Any) -> Iterator[tuple[str, Any]]:
    """A slot's fields, with those of its network in the network's place."""
    for name, value in named_values(record).items():
        yield from _fields(value) if is_dataclass(value) else [(name, value)]
