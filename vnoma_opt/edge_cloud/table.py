"""An `edge-cloud` slot as a table of options for the exact method (docs/theory-mec.md, 1)."""

import numpy as np

from vnoma_opt.core.arrays import Ints
from vnoma_opt.edge_cloud.evaluate import air_hz_seconds, wire
from vnoma_opt.edge_cloud.types import Slot
from vnoma_opt.mec.exact.records import CLAIM, FREE, NEVER, OPTION, UNSHARED, Table
from vnoma_opt.mec.exact.table import seconds_for


def table_of(slot: Slot, server: Ints | None = None) -> Table:
    """Each task has every server, or only the one given. The RSUs are the bands."""
    network = slot.network
    servers = np.arange(network.servers)[:, None] if server is None else server[None]
    options = np.zeros((slot.tasks, len(servers)), OPTION)
    by_server = options.T
    wire_s, by_server["cost"] = wire(slot, servers)
    by_server["extra_s"] = np.minimum(wire_s, NEVER)
    by_server["air_s"] = seconds_for(air_hz_seconds(slot), slot.rsu_bandwidth_hz[slot.rsu])
    by_server["run_s"] = seconds_for(slot.cycles, slot.server_cpu_hz[servers])
    by_server["air_w"], by_server["run_w"] = slot.tx_power_w, network.server_power_w[servers]
    by_server["task"], by_server["deadline_s"] = np.arange(slot.tasks), slot.deadline_s
    by_server["server"], by_server["radio"] = servers, network.servers + slot.rsu
    rules = np.full(network.servers + network.rsus + 1, FREE)
    rules[-1] = UNSHARED
    first = len(servers) * np.arange(slot.tasks + 1)
    return Table(
        options.ravel(), first, rules, np.zeros((0, 0)), np.zeros(0, CLAIM), np.zeros(0), 0
    )
