"""The limits of `noma`, as `explain` measures and raises them."""

from dataclasses import replace
from typing import Any

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints, sum_by
from vnoma_opt.core.limit_spec import Limit, LimitSpec
from vnoma_opt.noma import physics
from vnoma_opt.noma.cpu import cpu_needs
from vnoma_opt.noma.evaluate import cached_bits, evaluate
from vnoma_opt.noma.types import NONE, Decision, Slot


def _with_network(slot: Slot, **changes: Any) -> Slot:
    return replace(slot, network=replace(slot.network, **changes))


def _needed_hz(slot: Slot, decision: Decision) -> Floats:
    """CPU is free, so solvers hand out all of it. What the deadlines need says how scarce it is."""
    return sum_by(decision.executes_at, cpu_needs(slot, decision), slot.network.stations)


def _users(slot: Slot, decision: Decision) -> Floats:
    return sum_by(decision.subchannel, 1.0, slot.network.subchannels)


def _with_users(slot: Slot, most: Floats) -> Slot:
    return _with_network(slot, max_per_subchannel=int(min(most[0], slot.network.vehicles)))


def _only_tasks(slot: Slot, tasks: Ints) -> Slot:
    """The other vehicles are idle."""
    kept = np.isin(np.arange(slot.network.vehicles), tasks)
    return replace(slot, data_bits=slot.data_bits * kept)


_LIMITS = (
    Limit(
        name="cache",
        place="station",
        unit="bit",
        capacity=lambda slot: slot.network.cache_bits,
        used=lambda slot, decision: cached_bits(slot, decision.cached_at),
        with_capacity=lambda slot, bits: _with_network(slot, cache_bits=bits),
        demand=lambda slot: float(slot.data_bits.sum()),
    ),
    Limit(
        name="CPU",
        place="station",
        unit="Hz",
        capacity=lambda slot: slot.network.station_cpu_hz,
        used=_needed_hz,
        with_capacity=lambda slot, hz: _with_network(slot, station_cpu_hz=hz),
        demand=lambda slot: float((slot.cycles / slot.deadline_s).sum()),
    ),
    Limit(
        name="bandwidth",
        place=None,
        unit="Hz",
        capacity=lambda slot: np.array([slot.network.bandwidth_hz]),
        used=lambda slot, decision: (
            (_users(slot, decision) > 0).sum(keepdims=True) * physics.subchannel_hz(slot.network)
        ),
        with_capacity=lambda slot, hz: _with_network(slot, bandwidth_hz=float(hz[0])),
    ),
    Limit(
        name="users per subchannel",
        place=None,
        unit="",
        capacity=lambda slot: np.array([float(slot.network.max_per_subchannel)]),
        used=lambda slot, decision: _users(slot, decision).max(keepdims=True),
        with_capacity=_with_users,
        whole=True,
    ),
    Limit(
        name="uploads",
        place="station",
        unit="",
        capacity=lambda slot: np.full(slot.network.stations, float(slot.network.subchannels)),
        used=lambda slot, decision: sum_by(
            decision.station, decision.subchannel != NONE, slot.network.stations
        ),
        with_capacity=None,  # one more subchannel would need gains that the slot does not have
    ),
    Limit(
        name="deadline",
        place="task",
        unit="s",
        capacity=lambda slot: np.where(slot.data_bits > 0, slot.deadline_s, np.inf),
        used=lambda slot, decision: evaluate(slot, decision).task_seconds,
        with_capacity=lambda slot, seconds: replace(
            slot, deadline_s=np.where(np.isfinite(seconds), seconds, slot.deadline_s)
        ),
    ),
)
LIMIT_SPEC = LimitSpec(_LIMITS, _only_tasks)
