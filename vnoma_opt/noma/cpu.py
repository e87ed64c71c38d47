"""Sharing out the stations' CPU. It costs nothing, so each task gets what its deadline needs."""

from dataclasses import replace

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints, share_out, sum_by
from vnoma_opt.core.limits import TOLERANCE
from vnoma_opt.noma import physics
from vnoma_opt.noma.evaluate import transit_seconds
from vnoma_opt.noma.physics import least_cpu_hz
from vnoma_opt.noma.types import NONE, Decision, Slot
from vnoma_opt.optim.tolerances import ROUNDING, SHARE_MARGIN


def cpu_needs(slot: Slot, decision: Decision, tolerance: float = TOLERANCE) -> Floats:
    """The least CPU that meets each offloaded task's deadline, and 0 for a local task."""
    upload_s, hop_s = transit_seconds(slot, decision)
    need = least_cpu_hz(slot.cycles, slot.deadline_s, upload_s + hop_s, tolerance)
    return np.where(decision.executes_at == NONE, 0.0, need)


def with_cpu_by_need(slot: Slot, decision: Decision) -> Decision:
    """The decision with all CPU handed out: it then meets C12, and C1 if any split does."""
    cpu_hz = shared_by_need(slot, decision.executes_at, cpu_needs(slot, decision))
    return replace(decision, cpu_hz=cpu_hz)


def shared_by_need(slot: Slot, executes_at: Ints, need: Floats) -> Floats:
    capacity, need = slot.network.station_cpu_hz, np.where(np.isinf(need), 0.0, need)
    total = sum_by(executes_at, need, len(capacity))
    # Where the needs leave no room for rounding, use half of what is left of the tolerance.
    most = capacity * (1 + TOLERANCE)
    tight = (total > capacity * (1 - SHARE_MARGIN)) & (total <= most)
    return share_out(np.where(tight, (total + most) / 2, capacity), executes_at, need)


def overloaded(slot: Slot, decision: Decision) -> Bools:
    """The stations at which no split of the CPU meets every deadline, even allowing for rounding.

    That the evaluator refuses one split does not show this, so only this can justify a cut.
    """
    wider, capacity = (1 + TOLERANCE) * ROUNDING, slot.network.station_cpu_hz
    need = cpu_needs(slot, decision, wider - 1)
    return np.asarray(sum_by(decision.executes_at, need, len(capacity)) > capacity * wider)


_MOVERS_AT_ONCE = 128


def balanced(slot: Slot, decision: Decision) -> Decision:
    """Move or swap executors while that lessens the overload. The cost stays as it is.

    Each task must be cached, if at all, at its own station only.
    """
    tasks, capacity = np.flatnonzero(decision.executes_at != NONE), slot.network.station_cpu_hz
    upload_s, _ = transit_seconds(slot, decision)
    hops = decision.station[tasks, None] != np.arange(len(capacity))
    transit_s = upload_s[tasks, None] + np.where(hops, physics.hop_seconds(slot)[tasks, None], 0)
    need = physics.least_cpu_hz(slot.cycles[tasks, None], slot.deadline_s[tasks, None], transit_s)
    need, executor = np.minimum(need, 2 * capacity.sum() + 1), decision.executes_at[tasks]

    for _ in range(4 * len(tasks)):
        own = need[np.arange(len(tasks)), executor]
        over = sum_by(executor, own, len(capacity)) - capacity
        if over.max() <= 0:
            break
        # A task of any overloaded station trades places with another task, or with nothing.
        movers = np.flatnonzero(over[executor] > 0)[:_MOVERS_AT_ONCE]
        source = executor[movers, None]
        target = np.concatenate([executor, np.arange(len(capacity))])
        leaves = np.concatenate([own, np.zeros(len(capacity))])
        arrives = np.vstack([need, np.zeros((len(capacity),) * 2)])[:, executor[movers]].T
        at_source = over[source] - own[movers, None] + arrives
        at_target = over[target] - leaves + need[movers][:, target]
        change = at_source.clip(0) + at_target.clip(0) - over[source] - over[target].clip(0)
        change[source == target] = 0
        mover, partner = np.unravel_index(change.argmin(), change.shape)
        if change[mover, partner] >= -1e-9 * capacity.max():
            break
        if partner < len(tasks):
            executor[partner] = executor[movers[mover]]
        executor[movers[mover]] = target[partner]
    executes_at = decision.executes_at.copy()
    executes_at[tasks] = executor
    return replace(decision, executes_at=executes_at)
