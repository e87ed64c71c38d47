"""An `edge-cloud` slot as a `mec` slot with the same optimum."""

import numpy as np

from vnoma_opt.edge_cloud.evaluate import wire
from vnoma_opt.edge_cloud.types import Slot
from vnoma_opt.mec import types as mec
from vnoma_opt.mec.building import build_slot, lower_powers
from vnoma_opt.mec.sizes import Sizes


def sizes(slot: Slot, power_levels: int) -> Sizes:
    servers = slot.network.servers
    return Sizes(servers, slot.tasks, slot.tasks * servers * power_levels)


def to_mec(slot: Slot, power_levels: int) -> mec.Slot:
    """A link on the band of a task's own RSU, for each server and each power."""
    network = slot.network
    wire_s, wire_j = (values.T for values in wire(slot, np.arange(network.servers)[:, None]))
    task, server, level = np.nonzero(np.repeat(wire_s[..., None] < np.inf, power_levels, axis=2))
    return build_slot(
        task,
        server_cpu_hz=slot.server_cpu_hz,
        server_power_w=network.server_power_w,
        server_position_m=np.vstack([network.rsu_position_m, [np.nan, np.nan]]),
        server_ids=(*network.rsu_ids, "cloud"),
        band_hz=slot.rsu_bandwidth_hz,
        data_bits=slot.data_bits,
        cycles=slot.cycles,
        energy_weight=1.0,
        deadline_s=slot.deadline_s,
        position_m=slot.position_m,
        task_ids=slot.vehicle,
        link_server=server,
        tx_power_w=lower_powers(slot.tx_power_w[task], level, power_levels),
        extra_s=wire_s[task, server],
        extra_j=wire_j[task, server],
        radio=mec.BAND,
        band=slot.rsu[task],
        snr_per_w=slot.gain[task] / network.noise_w,
    )
