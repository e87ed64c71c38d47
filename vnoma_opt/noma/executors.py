"""Moving tasks between stations' CPUs until every station can meet their deadlines."""

from dataclasses import replace

import numpy as np

from vnoma_opt.core.arrays import sum_by
from vnoma_opt.noma import physics
from vnoma_opt.noma.evaluate import transit_seconds
from vnoma_opt.noma.instance import NONE, Decision, Slot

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
