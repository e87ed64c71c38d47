"""Splitting each station's CPU by need. CPU costs nothing, so this is never worse than another."""

from dataclasses import replace

import numpy as np

from vnoma_opt.core.arrays import Floats, share_out, sum_by
from vnoma_opt.core.limits import TOLERANCE
from vnoma_opt.noma.evaluate import transit_seconds
from vnoma_opt.noma.instance import NONE, Decision, Slot
from vnoma_opt.noma.physics import least_cpu_hz


def cpu_needs(slot: Slot, decision: Decision, tolerance: float = TOLERANCE) -> Floats:
    """The least CPU that meets each offloaded task's deadline, and 0 for a local task."""
    upload_s, hop_s = transit_seconds(slot, decision)
    need = least_cpu_hz(slot.cycles, slot.deadline_s, upload_s + hop_s, tolerance)
    return np.where(decision.executes_at == NONE, 0.0, need)


def with_cpu_by_need(slot: Slot, decision: Decision) -> Decision:
    """The decision with all CPU handed out: it then meets C12, and C1 if any split does."""
    capacity = slot.network.station_cpu_hz
    need = cpu_needs(slot, decision)
    need = np.where(np.isinf(need), 0.0, need)
    total = sum_by(decision.executes_at, need, len(capacity))
    # Where the needs fit only thanks to the tolerance, use half of what is left of it.
    most = capacity * (1 + TOLERANCE)
    handed_out = np.where((total > capacity) & (total <= most), (total + most) / 2, capacity)
    return replace(decision, cpu_hz=share_out(handed_out, decision.executes_at, need))
