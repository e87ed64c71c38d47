"""A `noma` decision as it stands in a solution file, and as it is shown to a person."""

from functools import partial
from typing import Any

import numpy as np

from vnoma_opt.core import fields as f
from vnoma_opt.core.arrays import Ints
from vnoma_opt.core.errors import InputError
from vnoma_opt.core.problem import IDLE, ReportSpec
from vnoma_opt.noma.evaluate import uploads
from vnoma_opt.noma.types import NONE, Decision, Slot


class NomaDecision(f.Record, frozen=True):
    station: f.Index
    executes_at: f.Index | f.Missing
    cached_at: f.Index | list[f.Index] | None = None
    subchannel: f.Index | f.Missing = None
    cpu_hz: f.Amount | f.Missing = None


def read_decision(slot: Slot, entries: list[NomaDecision], base: int) -> Decision:
    station = partial(f.require_index, count=slot.network.stations, kind="station", base=base)
    subchannel = partial(station, count=slot.network.subchannels, kind="subchannel")
    decision = Decision.all_local(slot)
    for m, entry in enumerate(entries):
        at = f"tasks[{m}]"
        decision.station[m] = station(f"{at}.station", entry.station)
        if (j := f.present(entry.executes_at)) is not None:
            decision.executes_at[m] = station(f"{at}.executes_at", j)
            if (cpu_hz := f.present(entry.cpu_hz)) is None:
                raise InputError(f"{at}.cpu_hz: an offloaded task needs a number")
            decision.cpu_hz[m] = cpu_hz
        if (k := f.present(entry.subchannel)) is not None:
            decision.subchannel[m] = subchannel(f"{at}.subchannel", k)
        for cache in [] if entry.cached_at is None else f.listed(entry.cached_at):
            i = station(f"{at}.cached_at", cache)
            if decision.cached_at[m, i]:
                raise InputError(f"{at}.cached_at: station {i + base} is repeated")
            decision.cached_at[m, i] = True
    return decision


def write_decision(slot: Slot, decision: Decision) -> list[dict[str, Any]]:
    entries = f.entries(**vars(decision))
    for entry in entries:
        entry["cached_at"] = [i for i, held in enumerate(entry["cached_at"]) if held]
        entry.update({key: None for key in ("executes_at", "subchannel") if entry[key] == NONE})
    return entries


def placement(slot: Slot, decision: Decision) -> dict[str, list[int]]:
    uploading = uploads(decision)
    places = {"local": decision.executes_at == NONE}
    for j in range(slot.network.stations):
        places[f"station {j}, cached"] = (decision.executes_at == j) & ~uploading
        places[f"station {j}, uploaded"] = (decision.executes_at == j) & uploading
    busy = slot.data_bits > 0
    return {place: np.flatnonzero(tasks & busy).tolist() for place, tasks in places.items()}


def place(slot: Slot, decision: Decision) -> tuple[Ints, Ints]:
    cases = [slot.data_bits == 0, decision.executes_at == NONE, ~uploads(decision)]
    return np.select(cases, [IDLE, 0, 1], 2), decision.executes_at


REPORT_SPEC = ReportSpec(
    kinds=("local", "cached", "uploaded"),
    site="station",
    deadline="C1",
    baseline_does_nothing=True,
    place=place,
    positions=lambda slot: (slot.position_m, slot.network.station_position_m),
    kind_meanings=(
        "runs in its own vehicle",
        "runs at a station from cached data, with no upload",
        "is sent over a subchannel and runs at a station",
    ),
    constraints={
        "C1": "a task ends by its deadline",
        "subchannel": "a task has a subchannel exactly if it uploads",
        "C4": "a station takes at most one upload for each subchannel",
        "C10": "what a station caches fits its cache",
        "C11": "a subchannel has at most max_per_subchannel users",
        "C12": "a station gives out at most its CPU",
    },
)
