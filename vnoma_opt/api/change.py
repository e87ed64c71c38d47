"""A copy of an instance with some of its numbers changed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from vnoma_opt.api.instances import InstanceLike, ProblemLike, load
from vnoma_opt.core.batch import named_values
from vnoma_opt.core.errors import InputError, shown, unknown
from vnoma_opt.core.fields import numbers
from vnoma_opt.core.instance import Instance


def change(
    instance: InstanceLike, /, *, problem: ProblemLike | None = None, **fields: Any
) -> Instance[Any]:
    """Copy an instance, with new values for some fields in all its slots.

    Args:
        instance: An instance as for `solve`. It stays as it is.
        problem: As for `solve`.
        **fields: For a field of the problem's `Slot` or `Network`, one value for all its entries,
            an array, a dictionary from indices to values, or a function of the old values. A value
            may carry a unit, as in `cache_bits="20MB"`.

    Returns:
        The changed instance, checked as a file would be.

    Raises:
        InputError: There is no such field, or a value does not fit or is out of range.
    """
    given = load(instance, problem)
    records = (given.slots[0], getattr(given.slots[0], "network", {}))
    known = [name for record in records for name in _numeric_fields(record)]
    for name in fields.keys() - set(known):
        raise InputError(unknown("field", name, known))
    networks: dict[Any, Any] = {}
    slots = []
    for slot in given.slots:
        changes = _new_values(slot, fields)
        if network := getattr(slot, "network", None):
            if network not in networks:
                networks[network] = replace(network, **_new_values(network, fields))
            changes["network"] = networks[network]
        slots.append(slot | changes if isinstance(slot, dict) else replace(slot, **changes))
    note = f"Changed: {', '.join(fields)}"
    return load(
        replace(
            given,
            slots=tuple(slots),
            name=given.name and f"{given.name.removesuffix('-changed')}-changed",
            description=f"{given.description}. {note}" if given.description else note,
        )
    )


def _numeric_fields(record: Any) -> dict[str, Any]:
    values = named_values(record).items()
    return {name: value for name, value in values if isinstance(value, np.ndarray | int | float)}


def _new_values(record: Any, fields: Mapping[str, Any]) -> dict[str, Any]:
    old = _numeric_fields(record)
    return {name: _new_value(name, old[name], new) for name, new in fields.items() if name in old}


def _new_value(name: str, old: Any, new: Any) -> Any:
    values = np.array(old, float)
    if callable(new):
        new = new(np.array(old) if values.ndim else old)  # a copy, which it may write to
    for index, value in new.items() if isinstance(new, Mapping) else [(..., new)]:
        try:
            shape = values[index].shape
        except IndexError:
            raise InputError(
                f"{name}: {shown(index)} is no index of its shape {values.shape}"
            ) from None
        if (given := numbers(name, value, *shape)).shape != shape:
            raise InputError(f"{name}: expected one number, got the shape {given.shape}")
        values[index] = given
    with np.errstate(invalid="ignore"):
        as_before = values.astype(np.asarray(old).dtype)  # counts and indices stay whole numbers
    kept = as_before if np.array_equal(as_before, values) else values
    return kept if kept.ndim else kept.item()
