"""A `noma` slot as a `mec` slot with the same optimum."""

import numpy as np

from vnoma_opt.mec import types as mec
from vnoma_opt.mec.building import Limits, build_slot, lower_powers
from vnoma_opt.mec.sizes import Sizes
from vnoma_opt.noma import physics
from vnoma_opt.noma.types import Slot


def sizes(slot: Slot, power_levels: int) -> Sizes:
    vehicles, stations, subchannels = slot.gain.shape
    uploads = vehicles * stations**2 * subchannels * power_levels
    return Sizes(stations, vehicles, uploads + vehicles * stations**2, uploads, vehicles)


def to_mec(slot: Slot, power_levels: int) -> mec.Slot:
    """A link for each station that runs a task, each that gets its data, and each way there.

    The first way is that station's cache. The others are each subchannel at each power.
    """
    network, (vehicles, stations, subchannels) = slot.network, slot.gain.shape
    grid = np.indices((vehicles, stations, stations, 1 + subchannels * power_levels)).reshape(4, -1)
    hop_s = np.where(grid[1] == grid[2], 0.0, physics.hop_seconds(slot)[grid[0]])
    (task, server, source, way), hop_s = grid[:, hop_s < np.inf], hop_s[hop_s < np.inf]
    sends, (channel, level) = way > 0, np.divmod(way - 1, power_levels)

    limits = Limits()
    limits.add_used(network.cache_bits, ~sends, source, slot.data_bits[task])  # C10
    limits.add_used(np.full(stations, subchannels), sends, source)  # C4
    limits.add_used(np.full(subchannels, network.max_per_subchannel), sends, channel)  # C11
    snr_per_w = slot.gain.transpose(0, 2, 1) / physics.noise_w(network)
    return build_slot(
        task,
        server_cpu_hz=network.station_cpu_hz,
        server_position_m=network.station_position_m,
        server_ids=network.station_ids,
        channel_hz=np.full(subchannels, physics.subchannel_hz(network)),
        channel_sic=True,
        data_bits=slot.data_bits,
        cycles=slot.cycles,
        energy_weight=1.0,
        deadline_s=slot.deadline_s,
        local=True,
        local_cpu_hz=network.vehicle_cpu_hz,
        energy_coeff=network.energy_coeff,
        position_m=slot.position_m,
        task_ids=network.vehicle_ids,
        link_server=server,
        tx_power_w=sends * lower_powers(network.tx_power_w[task], level, power_levels),
        extra_s=hop_s,
        radio=np.where(sends, mec.CHANNEL, mec.NO_RADIO),
        channel=np.where(sends, channel, -1),
        receiver=np.where(sends, source, server),
        snr_row=np.where(sends, task * subchannels + channel, -1),
        channel_snr_per_w=snr_per_w.reshape(-1, stations),
        **limits.columns(),
    )
