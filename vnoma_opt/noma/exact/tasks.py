"""A slot as the compiled functions read it, and the most tasks that each mode can take."""

import math

import numpy as np

from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.limits import TOLERANCE
from vnoma_opt.noma import physics
from vnoma_opt.noma.exact.kernels.loads import too_many
from vnoma_opt.noma.exact.kernels.tables import Tasks
from vnoma_opt.noma.types import Slot
from vnoma_opt.optim.proof import well_above
from vnoma_opt.optim.tolerances import ROUNDING

_WIDER = (1 + TOLERANCE) * ROUNDING
_SMALL_JOB = 150


def is_small(slot: Slot) -> bool:
    """Whether plain Python is likely to prove the slot before compiled code could be loaded."""
    return slot.gain.size <= _SMALL_JOB and slot.network.vehicles <= 12


def tasks_of(slot: Slot, most_cost: float) -> Tasks:
    network, bits = slot.network, slot.data_bits.copy()
    gain, classes = np.array(slot.gain.transpose(2, 0, 1), order="C"), dict[bytes, int]()
    class_of = np.array([classes.setdefault(each.tobytes(), len(classes)) for each in gain])
    if len(classes) < len(gain):
        gain = gain[np.unique(class_of, return_index=True)[1]]
    cycles, deadline_s = slot.cycles.copy(), slot.deadline_s * _WIDER
    cpu_hz = network.station_cpu_hz * _WIDER
    cache_sizes = np.array(sorted(set(network.cache_bits.tolist()))) * ROUNDING
    local_j = np.where(physics.can_run_locally(slot), physics.local_energy(slot), np.inf)
    cached_hz, most_hz = cycles / deadline_s, float(cpu_hz.max())
    cached_hz[(cached_hz > most_hz) | (bits > cache_sizes[-1]) | (local_j == 0)] = np.inf
    uploads = network.stations * network.subchannels
    return Tasks(
        bits=bits,
        cycles=cycles,
        deadline_s=deadline_s,
        hop_s=physics.hop_seconds(slot),
        power_w=network.tx_power_w.copy(),
        local_j=local_j,
        worth=np.minimum(local_j, well_above(most_cost)),
        cached_hz=cached_hz,
        gain=gain,
        lone_s=physics.upload_seconds(network, bits[:, None], network.tx_power_w[:, None] * gain),
        nats_s=bits * (math.log(2) / physics.subchannel_hz(network)),
        noise_w=physics.noise_w(network),
        largest=int(min(network.max_per_subchannel, network.vehicles, uploads)),
        class_of=class_of,
        cpu_hz=cpu_hz,
        most_hz=most_hz,
        pooled_hz=float(cpu_hz.sum()) or 1.0,
        cache_bits=network.cache_bits.copy(),
        cache_sizes=cache_sizes,
    )


def most_tasks(sizes: Floats, capacities: Floats) -> int:
    """No more of these tasks fit the stations (docs/theory.md, section 2.2)."""
    sizes = np.sort(sizes)
    total, room = sizes.cumsum(), capacities * ROUNDING
    one_by_one, pooled = total.searchsorted(room, "right"), total.searchsorted(room.sum(), "right")
    most = int(min(one_by_one.sum(), pooled))
    while too_many(sizes[:most], capacities):
        most -= 1
    return most
