"""An `edge-cloud` decision as it stands in a solution file, and as it is shown to a person."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from vnoma_opt.core import fields as f
from vnoma_opt.core.arrays import Ints
from vnoma_opt.core.problem import NO_SITE, ReportSpec
from vnoma_opt.edge_cloud.types import Decision, Slot


class EdgeCloudDecision(f.Record, frozen=True):
    server: f.Index | Annotated[str, Meta(pattern="^(cloud|Cloud|CLOUD)$")]
    cpu_hz: f.Amount
    bandwidth_hz: f.Amount


def read_decision(slot: Slot, entries: list[EdgeCloudDecision], base: int) -> Decision:
    server = [
        slot.network.cloud
        if isinstance(entry.server, str)
        else f.require_index(
            f"tasks[{n}].server", entry.server, slot.network.rsus, 'RSU, nor "cloud"', base
        )
        for n, entry in enumerate(entries)
    ]
    return Decision(
        server=np.array(server, dtype=np.int64),
        cpu_hz=f.column(entries, "cpu_hz"),
        bandwidth_hz=f.column(entries, "bandwidth_hz"),
    )


def write_decision(slot: Slot, decision: Decision) -> list[dict[str, Any]]:
    return [
        entry | {"server": server_name(slot, entry["server"])}
        for entry in f.entries(**vars(decision))
    ]


def server_name(slot: Slot, server: int) -> int | str:
    return "cloud" if server == slot.network.cloud else server


def placement(slot: Slot, decision: Decision) -> dict[str, list[int]]:
    places = {}
    for rsu in range(slot.network.rsus):
        places[f"RSU {rsu}, own"] = (decision.server == rsu) & (slot.rsu == rsu)
        places[f"RSU {rsu}, relayed"] = (decision.server == rsu) & (slot.rsu != rsu)
    places["cloud"] = decision.server == slot.network.cloud
    return {place: np.flatnonzero(tasks).tolist() for place, tasks in places.items()}


def place(slot: Slot, decision: Decision) -> tuple[Ints, Ints]:
    in_cloud = decision.server == slot.network.cloud
    kind = np.select([in_cloud, decision.server == slot.rsu], [2, 0], 1)
    return kind, np.where(in_cloud, NO_SITE, decision.server)


REPORT_SPEC = ReportSpec(
    kinds=("own RSU", "other RSU", "cloud"),
    site="RSU",
    deadline="E1",
    baseline_does_nothing=False,
    place=place,
    positions=lambda slot: (slot.position_m, slot.network.rsu_position_m),
    kind_meanings=(
        "runs at the RSU that received it",
        "is passed on to another RSU",
        "is passed on to the cloud",
    ),
    constraints={
        "E1": "a task ends by its deadline",
        "E2": "a server gives out at most its CPU",
        "E3": "an RSU gives out at most its bandwidth",
    },
)
