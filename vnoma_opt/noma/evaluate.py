"""The one evaluator of `noma`: every cost and violation, from the decision alone."""

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints, energy, safe_divide, sum_by
from vnoma_opt.core.score import Score, excess_over
from vnoma_opt.noma import physics
from vnoma_opt.noma.types import NONE, Decision, Slot

_PAIRS_AT_ONCE = 4_000_000


def evaluate(slot: Slot, decision: Decision) -> Score:
    """Compute a decision's energy and times, and how far it breaks each limit.

    Unlike `check`, this does not validate its arguments.

    Args:
        slot: The slot. It has either the decision's batch axes or none.
        decision: One decision, or many along leading batch axes.

    Returns:
        A score with `cost` in joules, `feasible`, `task_cost`, `task_seconds` and `excess`.
    """
    network = slot.network
    local = decision.executes_at == NONE
    on_air = decision.subchannel != NONE
    upload_s, hop_s = transit_seconds(slot, decision)
    offloaded_s = upload_s + hop_s + safe_divide(slot.cycles, decision.cpu_hz)
    seconds = np.where(local, physics.local_seconds(slot), offloaded_s)
    cost = np.where(local, physics.local_energy(slot), energy(network.tx_power_w, upload_s))

    at_station = sum_by(decision.station, on_air, network.stations)
    on_subchannel = sum_by(decision.subchannel, 1.0, network.subchannels)
    cpu_hz = sum_by(decision.executes_at, decision.cpu_hz, network.stations)
    excess = {
        "C1": excess_over(seconds, slot.deadline_s),
        "subchannel": (uploads(decision) != on_air).astype(float),
        "C4": excess_over(at_station, network.subchannels, 0),
        "C10": excess_over(cached_bits(slot, decision.cached_at), network.cache_bits, 0),
        "C11": excess_over(on_subchannel, network.max_per_subchannel, 0),
        "C12": excess_over(cpu_hz, network.station_cpu_hz),
    }
    return Score(cost, seconds, excess)


def cached_bits(slot: Slot, cached_at: Bools) -> Floats:
    """Added up in the vehicles' order, so that the exact search can round in the same way."""
    return np.asarray((cached_at * slot.data_bits[..., None]).cumsum(axis=-2)[..., -1, :])


def is_cached(decision: Decision, station: Ints) -> Bools:
    """Whether each task is held by the station given for it."""
    asked = station[..., None] == np.arange(decision.cached_at.shape[-1])
    return np.asarray((decision.cached_at & asked).any(axis=-1))


def uploads(decision: Decision) -> Bools:
    held = is_cached(decision, decision.station) | is_cached(decision, decision.executes_at)
    return np.asarray((decision.executes_at != NONE) & ~held)


def transit_seconds(slot: Slot, decision: Decision) -> tuple[Floats, Floats]:
    """Each task's upload and hop time. An upload without a subchannel never ends."""
    elsewhere = (decision.executes_at != NONE) & (decision.executes_at != decision.station)
    hops = elsewhere & ~is_cached(decision, decision.executes_at)
    signal_w, interference_w = _received_w(slot, decision)
    upload_s = physics.upload_seconds(slot.network, slot.data_bits, signal_w, interference_w)
    return np.where(uploads(decision), upload_s, 0), np.where(hops, physics.hop_seconds(slot), 0)


def _received_w(slot: Slot, decision: Decision) -> tuple[Floats, Floats]:
    """Each vehicle's own power at its station, and that of the weaker ones on its subchannel."""
    shape = decision.station.shape
    station = decision.station.reshape(-1, shape[-1])
    subchannel = decision.subchannel.reshape(-1, shape[-1])
    gain = slot.gain.reshape(-1, *slot.gain.shape[-3:])
    signal_w, interference_w = np.zeros((2, *station.shape))

    # Few vehicles are on the air, so only those are paired.
    most = int((subchannel != NONE).sum(axis=1).max())
    senders = np.argsort(subchannel == NONE, axis=1, kind="stable")[:, :most]
    row = np.arange(len(station))[:, None, None]
    gain_row = row % len(gain)
    other = senders[:, None, :]
    step = max(1, _PAIRS_AT_ONCE // max(senders.size, 1))
    for start in range(0, most, step):
        own = senders[:, start : start + step, None]
        i, k = station[row, own], subchannel[row, own]
        own_gain, other_gain = gain[gain_row, own, i, k], gain[gain_row, other, i, k]
        heard = physics.suffers_from(own_gain, own, other_gain, other)
        heard &= subchannel[row, other] == k
        power_w = slot.network.tx_power_w
        signal_w[row, own] = power_w[own] * own_gain * (k != NONE)
        interference_w[row, own] = (power_w[other] * other_gain * heard).sum(-1, keepdims=True)
    return signal_w.reshape(shape), interference_w.reshape(shape)
