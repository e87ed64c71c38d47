"""An `edge-cloud` slot in shares of capacity, which scales well."""

from dataclasses import dataclass

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints, safe_divide, sum_by
from vnoma_opt.core.limits import TOLERANCE
from vnoma_opt.edge_cloud.evaluate import air_hz_seconds, wire
from vnoma_opt.edge_cloud.types import Slot
from vnoma_opt.optim.tolerances import ROUNDING


@dataclass(frozen=True)
class Workload:
    """N tasks on S servers, for the general model, the relaxation and the heuristics.

    An option that misses its deadline even with everything to itself has an infinite `wire_j`.
    """

    servers: int
    rsu: Ints  # (N, 1)
    tx_power_w: Floats  # (N, 1)
    air_s: Floats  # (N, 1) with all of the RSU's bandwidth
    server_power_w: Floats  # (S,)
    run_s: Floats  # (N, S) with all of the server's CPU
    wire_j: Floats
    spare_s: Floats  # the deadline less the wire time

    @classmethod
    def of(cls, slot: Slot, tolerance: float = TOLERANCE) -> "Workload":
        """Every task with every server as an option, and every limit widened by `tolerance`."""
        wider, servers = 1 + tolerance, np.arange(slot.network.servers)
        air_s = safe_divide(air_hz_seconds(slot), slot.rsu_bandwidth_hz[slot.rsu] * wider)[:, None]
        run_s = safe_divide(slot.cycles[:, None], slot.server_cpu_hz * wider)
        wire_s, wire_j = (values.T for values in wire(slot, servers[:, None]))
        spare_s = slot.deadline_s[:, None] * wider * ROUNDING - wire_s
        usable = air_s + run_s <= spare_s
        return cls(
            servers=len(servers),
            rsu=slot.rsu[:, None],
            tx_power_w=slot.tx_power_w[:, None],
            air_s=np.where(usable.any(axis=1, keepdims=True), air_s, 0.0),
            server_power_w=slot.network.server_power_w,
            run_s=np.where(usable, run_s, 0.0),
            wire_j=np.where(usable, wire_j, np.inf),
            spare_s=np.where(usable & (spare_s > 0), spare_s, slot.deadline_s[:, None]),
        )

    @property
    def usable(self) -> Bools:
        return np.isfinite(self.wire_j)


def hz_per_watt(slot: Slot) -> Floats:
    """At scale, loads follow this. A free server counts as a very cheap one, since wires cost."""
    power_w = slot.network.server_power_w
    return np.asarray(slot.server_cpu_hz / (np.maximum(power_w, 0.01 * power_w.max()) + 1e-100))


def typical_cost(work: Workload) -> float:
    """Without wires and deadlines, and with each task spread evenly over the servers."""
    run = np.sqrt(work.server_power_w * work.run_s).sum(axis=0) / work.servers
    air = sum_by(work.rsu[:, 0], np.sqrt(work.tx_power_w * work.air_s)[:, 0], work.servers)
    return float(run @ run + air @ air)


def hopeless_tasks(slot: Slot) -> list[int]:
    return np.flatnonzero(~Workload.of(slot).usable.any(axis=1)).tolist()


def most_cost(slot: Slot) -> float:
    """No feasible decision costs more: each task draws the highest power until its deadline."""
    network = slot.network
    power_w = max(*network.server_power_w, network.rsu_link_power_w, network.cloud_link_power_w)
    return float(np.maximum(slot.tx_power_w, power_w) @ slot.deadline_s)
