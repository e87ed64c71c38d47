"""The rules that every `mec` slot obeys, whether it was read or made in memory."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any
from weakref import WeakSet

import numpy as np

from vnoma_opt.core import fields as f
from vnoma_opt.core.arrays import Bools, Floats, Ints
from vnoma_opt.core.errors import InputError, located, shown
from vnoma_opt.mec.sizes import Sizes, require_sizes
from vnoma_opt.mec.types import BAND, CHANNEL, FIXED_RATE, NONE, OWN_BANDWIDTH, Slot

_NAMES = {
    "server": "server_cpu_hz server_power_w server_sharing server_position_m server_ids",
    "band": "band_hz band_sharing",
    "channel": "channel_hz channel_sic",
    "limit": "limit_capacity",
    "item": "item_limit item_size item_cost",
    "task": "cycles data_bits time_weight energy_weight deadline_s drop_cost splittable local "
    "local_cpu_hz energy_coeff scalable position_m task_ids",
    "link": "link_server tx_power_w extra_s extra_j radio rate_bps bandwidth_hz snr_per_w "
    "power_control band channel receiver snr_row",
    "use": "use_link use_limit use_amount",
    "need": "need_link need_item",
}
COLUMNS = {kind: names.split() for kind, names in _NAMES.items()}
"""The fields that have one row for each server, for each band, and so on."""
DTYPES: dict[Any, Any] = {Floats: np.float64, Ints: np.int64, Bools: np.bool_}
KINDS = {field.name: field.type for field in fields(Slot)}
_RULES = {
    "deadline_s": f.Positive,
    "gain": f.Gain,
    "scalable": f.IndexBase,
    "splittable": f.IndexBase,
}
_MAY_BE_INFINITE = ("deadline_s", "drop_cost", "max_per_server")

_VALID: WeakSet[Slot] = WeakSet()
"""By identity. Their arrays are read-only, so they stay valid."""


def check_slots(given: Sequence[Any]) -> tuple[Slot, ...]:
    """The slots, with lists and other dtypes converted. A slot that needs no change is kept."""
    slots = []
    for index, slot in enumerate(given):
        if not isinstance(slot, Slot):
            raise InputError(f"slots[{index}]: expected a vnoma_opt.mec.Slot, got {shown(slot)}")
        if slot not in _VALID:
            with located(f"slots[{index}]."):
                slot = _converted(slot)
                _require_shapes(slot)
                for name, kind in KINDS.items():
                    if kind is Floats:
                        require_amounts(name, getattr(slot, name))
                _require_structure(slot)
                slot = checked(slot)
        slots.append(slot)
    require_sizes([Sizes.of(slot) for slot in slots])
    return tuple(slots)


def checked(slot: Slot) -> Slot:
    """Apply the rules that join several fields, to a slot whose arrays are well formed."""
    _refuse(
        np.isinf(slot.deadline_s) & (slot.time_weight == 0),
        "tasks[{}]: has neither a deadline_s nor a time_weight above 0, so slower may always be "
        "cheaper and there may be no optimum; give it one of the two",
    )
    _refuse(slot.splittable & ~slot.local, "tasks[{}].splittable: needs the task's `local`")
    slot = _with_distinct_snr_rows(slot)
    _VALID.add(slot)
    return slot


def _refuse(wrong: Bools, message: str) -> None:
    if wrong.any():
        raise InputError(message.format(wrong.argmax()))


def _with_distinct_snr_rows(slot: Slot) -> Slot:
    """Each row once, in the order of first use, so that saving a slot changes no array."""
    if not len(slot.channel_snr_per_w):
        return slot
    first: dict[bytes, int] = {}
    same = np.array(
        [first.setdefault(row.tobytes(), n) for n, row in enumerate(slot.channel_snr_per_w)]
    )
    on = slot.snr_row >= 0
    kept, first_use, row = np.unique(same[slot.snr_row[on]], return_index=True, return_inverse=True)
    order = np.argsort(first_use)
    if np.array_equal(kept[order], np.arange(len(same))):
        return slot
    snr_row = slot.snr_row.copy()
    snr_row[on] = np.argsort(order)[row]
    return replace(slot, snr_row=snr_row, channel_snr_per_w=slot.channel_snr_per_w[kept[order]])


def _converted(slot: Slot) -> Slot:
    changes: dict[str, Any] = {}
    for name, kind in KINDS.items():
        value = getattr(slot, name)
        if kind is f.Labels:
            with located(f"{name}: "):
                labels = f.validate(value, f.Labels)
            if type(value) is not tuple:
                changes[name] = labels
        # A deep copy has writable arrays, which may have been edited and may be again.
        elif type(value) is not np.ndarray or value.dtype != DTYPES[kind] or value.flags.writeable:
            array = f.numbers(name, value)
            with np.errstate(invalid="ignore"):
                changes[name] = array.astype(DTYPES[kind])
            if kind is not Floats:
                wanted = "a whole number" if kind is Ints else "true or false"
                _refuse(changes[name] != array, f"{name}[{{}}]: expected {wanted}")
    return replace(slot, **changes) if changes else slot


def _require_shapes(slot: Slot) -> None:
    for kind, names in COLUMNS.items():
        rows = getattr(slot, names[0]).size
        for name in names:
            expected = (rows, 2) if name.endswith("position_m") else (rows,)
            _require_shape(slot, name, expected, f"a row for each {kind}")
    _require_shape(slot, "first_link", (slot.tasks + 1,), "one more than there are tasks")
    snr_shape = (*slot.channel_snr_per_w.shape[:1], slot.servers)
    _require_shape(slot, "channel_snr_per_w", snr_shape, "a column for each server")
    if not slot.servers:
        raise InputError("server_cpu_hz: is empty; a slot needs a server")


def _require_shape(slot: Slot, name: str, expected: tuple[int, ...], meaning: str) -> None:
    value = getattr(slot, name)
    if (shape := (len(value),) if isinstance(value, tuple) else value.shape) != expected:
        raise InputError(f"{name}: expected the shape {expected} ({meaning}), got {shape}")


def require_amounts(name: str, values: Floats) -> None:
    """Hold an array to the range that files allow for a field of this name."""
    if not values.size:
        return
    rule: Any = _RULES.get(name, f.Amount)
    if name in _MAY_BE_INFINITE:
        values = np.where(values == np.inf, 1.0, values)
    elif name.endswith("position_m"):  # unknown where x and y are both NaN
        rule, values = f.Coordinate, np.where(np.isnan(values).all(1, keepdims=True), 0, values)
    # A range holds for all entries if it does for the extremes. NumPy counts NaN as both.
    for flat in (values.argmin(), values.argmax()):
        try:
            f.validate(values.item(flat), rule)
        except InputError as error:
            index = [int(n) for n in np.unravel_index(flat, values.shape)] if values.ndim else ""
            raise InputError(f"{name}{index}: {error}") from None


def _require_structure(slot: Slot) -> None:
    """What a file cannot get wrong, or what its reader has checked in the file's own words."""
    first, radio = slot.first_link, slot.radio
    if first[0] or first[-1] != slot.links or (first[1:] < first[:-1]).any():
        raise InputError(f"first_link: must rise from 0 to the number of links, {slot.links}")
    limit_count = len(slot.limit_capacity)
    ranges = {
        "server_sharing": (0, NONE + 1),
        "band_sharing": (0, NONE),
        "item_limit": (0, limit_count),
        "link_server": (0, slot.servers),
        "radio": (0, CHANNEL + 1),
        "band": (-1, len(slot.band_hz)),
        "channel": (-1, len(slot.channel_hz)),
        "receiver": (0, slot.servers),
        "snr_row": (-1, len(slot.channel_snr_per_w)),
        "use_link": (0, slot.links),
        "use_limit": (0, limit_count),
        "need_link": (0, slot.links),
        "need_item": (0, len(slot.item_size)),
    }
    for name, (low, count) in ranges.items():
        if (values := getattr(slot, name)).size:
            _refuse(
                (values < low) | (values >= count), f"{name}[{{}}]: is not {low} to {count - 1}"
            )
    unfit = {
        "rate_bps": (slot.rate_bps > 0) & (radio != FIXED_RATE),
        "bandwidth_hz": (slot.bandwidth_hz > 0) & (radio != OWN_BANDWIDTH),
        "snr_per_w": (slot.snr_per_w > 0) & (radio != OWN_BANDWIDTH) & (radio != BAND),
        "power_control": slot.power_control & (radio != OWN_BANDWIDTH),
        "band": (slot.band >= 0) != (radio == BAND),
        "channel": (slot.channel >= 0) != (radio == CHANNEL),
        "snr_row": (slot.snr_row >= 0) != (radio == CHANNEL),
        "receiver": (slot.receiver != slot.link_server) & (radio != CHANNEL),
    }
    for name, wrong in unfit.items():
        _refuse(wrong, f"{name}[{{}}]: does not fit that link's `radio`")
    has_device = (slot.local_cpu_hz > 0) | (slot.energy_coeff > 0) | slot.scalable
    _refuse(
        has_device & ~slot.local,
        "local[{}]: is false, so local_cpu_hz and energy_coeff must be 0, and scalable false",
    )
    for name in ("use_link", "need_link"):
        links = getattr(slot, name)
        _refuse(links[1:] < links[:-1], f"{name}[{{}}]: is above the next; the order must rise")
    pairs = slot.need_link * len(slot.item_size) + slot.need_item
    if len(np.unique(pairs)) < len(pairs):
        raise InputError("need_item: a link needs the same item twice")
