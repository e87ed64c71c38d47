"""Checking slots that were made in memory, by the rules of the instance files.

A slot's or a network's field is declared as `Annotated[type, rule, *axes]`. The rule is the file's
type for one entry. An axis is a length, or the name of the slot's or network's count.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import cache
from itertools import chain
from typing import Any, TypeVar, get_args
from weakref import WeakSet

import msgspec
import numpy as np

from vnoma_opt.core import fields as f
from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.core.errors import InputError, located

SlotT = TypeVar("SlotT")


_VALID_NETWORKS: WeakSet[Any] = WeakSet()
"""By identity. Their arrays are read-only, so they stay valid."""


def checked_slots(
    slots: Sequence[Any], slot_type: type[SlotT], network_type: type | None = None
) -> list[SlotT]:
    """The slots, with lists and other dtypes converted. A slot that needs no change is kept."""
    checked: dict[str, Any] = {}
    networks: dict[str, Any] = {}
    seen: dict[int, Any] = {}
    for index, slot in enumerate(slots):
        path = f"slots[{index}]"
        _require_type(path, slot, slot_type)
        if network_type:
            _require_type(f"{path}.network", given := slot.network, network_type)
            if given not in _VALID_NETWORKS and id(given) not in seen:
                seen[id(given)] = networks[f"{path}.network"] = _converted(f"{path}.network", given)
            if (network := seen.get(id(given), given)) is not given:
                slot = replace(slot, network=network)
        checked[path] = _converted(path, slot)
    if network_type and networks:
        _require_values(networks, network_type)
        _VALID_NETWORKS.update(networks.values())
    _require_values(checked, slot_type)
    return list(checked.values())


def _require_type(path: str, record: object, expected: type) -> None:
    if not isinstance(record, expected):
        wanted, got = (f"{kind.__module__}.{kind.__name__}" for kind in (expected, type(record)))
        raise InputError(f"{path}: expected a {wanted}, got a {got}")


@cache
def _declared(record_type: type) -> list[tuple[str, Any, Any, tuple[str | int, ...]]]:
    """Each field's name, type, rule and axes."""
    parts = {field.name: get_args(field.type) for field in fields(record_type)}
    return [(name, each[0], each[1], each[2:]) for name, each in parts.items() if each]


def _converted(path: str, record: Any) -> Any:
    """The record with every field in its declared type, and of its declared shape."""
    declared, changes = _declared(record.__class__), {}
    try:
        for name, kind, rule, axes in declared:
            value = getattr(record, name)
            if (converted := _as_declared(name, value, kind, rule, axes)) is not value:
                changes[name] = converted
        record = replace(record, **changes) if changes else record
        _require_shapes(record, may_be_empty=not path.endswith(".network"))
    except InputError as error:
        raise InputError(f"{path}.{error}") from None
    return record


def _require_shapes(record: Any, may_be_empty: bool) -> None:
    network = getattr(record, "network", None)
    lengths: dict[str | int, int] = {}
    for name, _, _, axes in _declared(record.__class__):
        if not axes:
            continue
        for axis in axes:
            if isinstance(axis, str) and axis not in lengths:
                lengths[axis] = getattr(network, axis, None) or getattr(record, axis)
        value = getattr(record, name)
        shape = (len(value),) if isinstance(value, tuple) else value.shape
        if shape != (expected := tuple(map(lengths.get, axes, axes))):
            raise InputError(f"{name}: expected the shape {_named(axes)} = {expected}, got {shape}")
        if 0 in shape and not may_be_empty:
            raise InputError(f"{name}: is empty; a network needs {axes[0]}")


def _as_declared(name: str, value: Any, kind: Any, rule: Any, axes: tuple[str | int, ...]) -> Any:
    if not axes:
        number = _entry(name, value, rule)
        return value if type(value) is kind else kind(number)
    if kind is f.Labels:
        return value if type(value) is tuple else _entry(name, value, rule)
    dtype = np.int64 if kind is Ints else np.float64
    # A deep copy has writable arrays, which may have been edited and may be again.
    if type(value) is not np.ndarray or value.dtype != dtype or value.flags.writeable:
        array = f.numbers(name, value)
        if kind is Ints:
            _require_entries(name, array, rule, np.flatnonzero(array != array.round())[:1])
            _require_range(name, array, rule)
        value = array.astype(dtype)
    if value.ndim != len(axes):
        raise InputError(f"{name}: expected the shape {_named(axes)}, got {value.shape}")
    return value


def _named(axes: tuple[str | int, ...]) -> str:
    return f"({', '.join(map(str, axes))})"


def _require_values(records: Mapping[str, Any], record_type: type) -> None:
    """One pass over each field of all the records. Only a fault is then looked for one by one."""
    arrays, rules = _array_rules(record_type)
    summary = []
    for name, rule in arrays:
        columns = [getattr(record, name) for record in records.values()]
        if rule is f.Labels:
            summary.append(list(chain(*columns)))
        else:
            values = np.concatenate(columns, None) if columns[1:] else columns[0]
            values, extremes = _extremes(values, rule)
            summary.append([values.item(flat) for flat in extremes])
    try:
        msgspec.convert(summary, rules)
    except msgspec.ValidationError:
        for name, rule in arrays:
            require: Any = _entry if rule is f.Labels else _require_range
            for path, record in records.items():
                require(f"{path}.{name}", getattr(record, name), rule)


@cache
def _array_rules(record_type: type) -> tuple[list[tuple[str, Any]], Any]:
    """Each array's name and rule, and a type that checks some entries of them all in one call."""
    arrays = [(name, rule) for name, _, rule, axes in _declared(record_type) if axes]
    lists: Any = [(name, rule if rule is f.Labels else list[rule]) for name, rule in arrays]  # type: ignore[valid-type]
    return arrays, msgspec.defstruct("Entries", lists, array_like=True)


def _extremes(values: Floats, rule: Any) -> tuple[Floats, tuple[Any, ...]]:
    """A range holds for all entries if it does at these indices. NumPy counts NaN as both."""
    if not values.size:
        return values, ()
    lowest = values.argmin()
    if rule is f.Coordinate and math.isnan(values.item(lowest)):
        pairs = values.reshape(-1, 2)  # a position is unknown where x and y are both NaN
        values = np.where(np.isnan(pairs).all(axis=1, keepdims=True), 0.0, pairs)
        lowest = values.argmin()
    return values, (lowest, values.argmax())


def _require_range(path: str, values: Floats, rule: Any) -> None:
    values, extremes = _extremes(values, rule)
    _require_entries(path, values, rule, extremes)


def _require_entries(path: str, values: Floats, rule: Any, flat_indices: Iterable[Any]) -> None:
    for flat in flat_indices:
        index = ", ".join(map(str, np.unravel_index(flat, values.shape)))
        _entry(f"{path}[{index}]", values.flat[flat].item(), rule)


def _entry(path: str, value: Any, rule: Any) -> Any:
    with located(f"{path}: "):
        return f.validate(value, rule)
