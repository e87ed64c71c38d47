"""The limits of `edge-cloud`, as `explain` measures and raises them."""

from dataclasses import replace

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints, sum_by
from vnoma_opt.core.limit_spec import Limit, LimitSpec
from vnoma_opt.edge_cloud.evaluate import evaluate
from vnoma_opt.edge_cloud.types import Decision, Slot

_OF_A_TASK = ("rsu", "gain", "tx_power_w", "data_bits", "cycles", "deadline_s", "position_m")


def _cpu_limit(name: str, place: str | None, servers: slice) -> Limit:
    def used(slot: Slot, decision: Decision) -> Floats:
        return sum_by(decision.server, decision.cpu_hz, slot.network.servers)[servers]

    def with_capacity(slot: Slot, hz: Floats) -> Slot:
        server_cpu_hz = slot.server_cpu_hz.copy()
        server_cpu_hz[servers] = hz
        return replace(slot, server_cpu_hz=server_cpu_hz)

    return Limit(
        name=name,
        place=place,
        unit="Hz",
        capacity=lambda slot: slot.server_cpu_hz[servers],
        used=used,
        with_capacity=with_capacity,
        demand=lambda slot: float((slot.cycles / slot.deadline_s).sum()),
    )


def _only_tasks(slot: Slot, tasks: Ints) -> Slot:
    columns = {name: getattr(slot, name)[tasks] for name in _OF_A_TASK}
    return replace(slot, vehicle=tuple(slot.vehicle[task] for task in tasks), **columns)


_LIMITS = (
    _cpu_limit("CPU", "RSU", np.s_[:-1]),
    _cpu_limit("cloud CPU", None, np.s_[-1:]),
    Limit(
        name="bandwidth",
        place="RSU",
        unit="Hz",
        capacity=lambda slot: slot.rsu_bandwidth_hz,
        used=lambda slot, decision: sum_by(slot.rsu, decision.bandwidth_hz, slot.network.rsus),
        with_capacity=lambda slot, hz: replace(slot, rsu_bandwidth_hz=hz),
        demand=lambda slot: float((slot.data_bits / slot.deadline_s).sum()),  # at 1 bit/s a hertz
    ),
    Limit(
        name="deadline",
        place="task",
        unit="s",
        capacity=lambda slot: slot.deadline_s,
        used=lambda slot, decision: evaluate(slot, decision).task_seconds,
        with_capacity=lambda slot, seconds: replace(slot, deadline_s=seconds),
    ),
)
LIMIT_SPEC = LimitSpec(_LIMITS, _only_tasks)
