"""A `mec` decision as it stands in a solution file, and as it is shown to a person."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from vnoma_opt.core import fields as f
from vnoma_opt.core.arrays import Ints
from vnoma_opt.core.errors import InputError, shown
from vnoma_opt.core.limits import TOLERANCE
from vnoma_opt.core.problem import NO_SITE, ReportSpec
from vnoma_opt.mec.evaluate import at, chosen_links, in_force
from vnoma_opt.mec.instance_file import Amount, one_of, optional, put
from vnoma_opt.mec.types import DROP, LOCAL, SHARING, Decision, Slot

_WORDS = {"local": LOCAL, "drop": DROP}
_VALUES = ("local_hz", "tx_power_w", "cpu_hz", "bandwidth_hz")


class MecDecision(f.Record, frozen=True):
    choice: Annotated[float, Meta(multiple_of=1)] | Annotated[str, one_of(_WORDS)]
    split: Amount = None
    local_hz: Amount = None
    tx_power_w: Amount = None
    cpu_hz: Amount = None
    bandwidth_hz: Amount = None


def read_decision(slot: Slot, entries: list[MecDecision], base: int) -> Decision:
    """The fixed values are written in, and the other values that were left out are NaN."""
    counts = np.diff(slot.first_link).tolist()
    choice = [_choice(n, entry.choice, counts[n], base) for n, entry in enumerate(entries)]
    columns = {name: optional(entries, name, np.nan) for name in ("split", *_VALUES)}
    decision = in_force(slot, Decision(np.array(choice, np.int64), **columns))
    for name, given in columns.items():
        fixed = getattr(decision, name)
        wrong = abs(given - fixed) > TOLERANCE * (1.0 if name == "split" else fixed)
        if name == "local_hz":  # an idle device may still state its clock
            own = abs(given - slot.local_cpu_hz) <= TOLERANCE * slot.local_cpu_hz
            wrong &= ~(slot.scalable | own)
        if wrong.any():
            n = int(wrong.argmax())
            raise InputError(
                f"tasks[{n}].{name}: is {given[n]:.9g}, but {_fixed_by(slot, decision, name, n)}, "
                f"so it must be {fixed[n]:.9g} or be left out"
            )
    return decision


def _choice(task: int, choice: float | str, links: int, base: int) -> int:
    path = f"tasks[{task}].choice"
    if isinstance(choice, str) and (word := choice.strip().lower()) in _WORDS:
        return _WORDS[word]
    if isinstance(choice, str) or choice < 0 or not links:
        link = " or the index of one of the task's links" if links else ", as the task has no link"
        raise InputError(f'{path}: expected "local", "drop"{link}, got {shown(choice)}')
    return f.require_index(path, choice, links, "link of this task", base)


def _fixed_by(slot: Slot, decision: Decision, name: str, task: int) -> str:
    """Why a decision has no say in a value."""
    link = chosen_links(slot, decision.choice)[task]
    if name == "local_hz":
        return "the device is not `scalable`"
    if link < 0:
        hint = " (the device's clock is `local_hz`)" if name == "cpu_hz" else ""
        return f"the task takes no link{hint}"
    if name == "split":
        return "that is more than all" if slot.splittable[task] else "the task is not `splittable`"
    if name == "tx_power_w":
        return "the link has no `power_control`"
    if name == "cpu_hz":
        return f'the server\'s sharing is "{SHARING[slot.server_sharing[slot.link_server[link]]]}"'
    if slot.band[link] < 0:
        return "the link is on no band"
    return f'the band\'s sharing is "{SHARING[slot.band_sharing[slot.band[link]]]}"'


def fill_in(slot: Slot, decision: Decision) -> tuple[Decision, tuple[str, ...]]:
    left_out = tuple(name for name in _VALUES if np.isnan(getattr(decision, name)).any())
    if not left_out:
        return decision, ()
    from vnoma_opt.mec.shares import complete

    return complete(slot, decision), left_out


def write_decision(slot: Slot, decision: Decision) -> list[dict[str, Any]]:
    """Every value but a NaN, and but a 0 that does not apply to the task's choice."""
    choice = np.asarray(decision.choice)
    words = {code: word for word, code in _WORDS.items()}
    entries = [{"choice": words.get(each, each)} for each in choice.tolist()]
    if len(entries) != slot.tasks:
        return entries  # a user's, which the reader refuses for its length
    link = chosen_links(slot, np.nan_to_num(choice).astype(np.int64))
    applies = {
        "split": link >= 0,
        "local_hz": (choice == LOCAL) | ((link >= 0) & (np.asarray(decision.split) < 1)),
        "tx_power_w": at(slot.radio, link) > 0,
        "cpu_hz": link >= 0,
        "bandwidth_hz": at(slot.band, link, -1) >= 0,
    }
    for name, where in applies.items():
        values = np.broadcast_to(np.asarray(getattr(decision, name), float), choice.shape)
        put(entries, name, values, (where | (values != 0)) & ~np.isnan(values))
    return entries


def placement(slot: Slot, decision: Decision) -> dict[str, list[int]]:
    server = at(slot.link_server, chosen_links(slot, decision.choice), -1)
    places = {"local": decision.choice == LOCAL}
    for index, label in enumerate(slot.server_ids):
        places[f"server {index}" + ("" if label is None else f" ({label})")] = server == index
    places["dropped"] = decision.choice == DROP
    return {place: np.flatnonzero(tasks).tolist() for place, tasks in places.items()}


def place(slot: Slot, decision: Decision) -> tuple[Ints, Ints]:
    link = chosen_links(slot, decision.choice)
    split = np.where(link >= 0, np.where(slot.splittable, decision.split, 1.0), 0.0)
    kind = np.select([decision.choice == DROP, split <= 0, split < 1], [3, 0, 2], 1)
    return kind, np.where(split > 0, at(slot.link_server, link), NO_SITE)


REPORT_SPEC = ReportSpec(
    kinds=("local", "offloaded", "split", "dropped"),
    kind_meanings=(
        "runs on its own device",
        "runs on a server",
        "runs partly on its device and partly on a server",
        "is not run, and pays its drop cost",
    ),
    site="server",
    deadline="deadline",
    constraints={
        "choice": "a task is run locally or dropped only if the instance allows that",
        "deadline": "a task ends by its deadline",
        "cpu": "the shares of a server add up to at most its CPU",
        "bandwidth": "the shares of a band add up to at most its width",
        "clock": "a device runs at no more than its highest clock",
        "power": "a task sends at no more than its link's highest power",
        "limit": "the chosen links, and the items that they need, fit into each limit",
    },
    baseline_does_nothing=False,
    place=place,
    positions=lambda slot: (slot.position_m, slot.server_position_m),
)
