"""The shortest useful solver: copy it, and change how a slot is decided.

vnoma-opt solve instances/small.json --solver solvers/template.py
"""

from typing import Any

import numpy as np

from vnoma_opt import Instance, Repair, edge_cloud, mec, noma


def solve(instance: Instance[Any], *, seed: int, time_limit: float) -> Repair:
    """One decision for each slot. The toolkit mends those that break a limit, and scores them."""
    rules: dict[str, Any] = {
        "noma": cache_the_largest,
        "edge-cloud": stay_on_own_rsu,
        "mec": offload_the_longest,
    }
    return Repair([rules[instance.problem](slot) for slot in instance.slots])


def cache_the_largest(slot: noma.Slot) -> noma.Decision:
    """A cached task costs its vehicle nothing. Those that fit no cache run locally."""
    decision, room = noma.Decision.all_local(slot), slot.network.cache_bits.copy()
    for task in np.argsort(-slot.data_bits):
        station = int(room.argmax())
        if 0 < slot.data_bits[task] <= room[station]:
            room[station] -= slot.data_bits[task]
            decision.station[task] = decision.executes_at[task] = station
            decision.cached_at[task, station] = True
    for station, cpu_hz in enumerate(slot.network.station_cpu_hz):
        tasks = decision.executes_at == station
        decision.cpu_hz[tasks] = cpu_hz / max(tasks.sum(), 1)
    return decision


def stay_on_own_rsu(slot: edge_cloud.Slot) -> edge_cloud.Decision:
    """Each RSU shares its CPU and bandwidth equally among its own tasks."""
    sharers = np.bincount(slot.rsu)[slot.rsu]
    return edge_cloud.Decision(
        server=slot.rsu,
        cpu_hz=slot.server_cpu_hz[slot.rsu] / sharers,
        bandwidth_hz=slot.rsu_bandwidth_hz[slot.rsu] / sharers,
    )


def offload_the_longest(slot: mec.Slot) -> mec.Decision:
    """Half the tasks take their first link. The toolkit fills in the clocks, powers and shares."""
    has_link = np.diff(slot.first_link) > 0
    is_long = slot.cycles.argsort().argsort() >= slot.tasks / 2
    off_network = np.where(slot.local, mec.LOCAL, mec.DROP)
    return mec.Decision.of(np.where(has_link & (is_long | ~slot.local), 0, off_network))
