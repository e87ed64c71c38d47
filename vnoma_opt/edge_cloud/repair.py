"""Mending a violated `edge-cloud` decision. It can fail: no task may run on its vehicle."""

import numpy as np

from vnoma_opt.core.arrays import sum_by
from vnoma_opt.edge_cloud.evaluate import evaluate, wire
from vnoma_opt.edge_cloud.shares import best_shares, easy_shares
from vnoma_opt.edge_cloud.types import Decision, Slot
from vnoma_opt.edge_cloud.workload import Workload

_ROUNDS = 8


def repair(slot: Slot, decision: Decision) -> Decision:
    """Mend a violated decision: choose the shares again, and then move the late tasks.

    Args:
        slot: The slot that the decision is for.
        decision: Any decision. It is not changed.

    Returns:
        A mended copy. The decision itself is returned if it is feasible or cannot be mended.
    """
    if evaluate(slot, decision).feasible:
        return decision
    work = Workload.of(slot)
    usable, server = work.usable, decision.server.copy()
    if not usable.any(axis=1).all():
        return decision
    wire_s = np.where(usable, wire(slot, np.arange(work.servers)[:, None])[0].T, np.inf)
    cpu_hz = np.where(slot.server_cpu_hz > 0, slot.server_cpu_hz, 1.0)  # only 0 cycles can use 0 Hz
    weight = np.sqrt(slot.cycles)
    for _ in range(_ROUNDS):
        if mended := best_shares(slot, server):
            return mended
        overrun = evaluate(slot, easy_shares(slot, server, work)).task_seconds / slot.deadline_s
        late = np.argsort(-overrun)[: (overrun > 1).sum()]
        before, load = server.copy(), sum_by(server, weight, work.servers)
        for n in late:  # the latest first, each to where it would now finish soonest
            load[server[n]] -= weight[n]
            server[n] = (wire_s[n] + weight[n] * (load + weight[n]) / cpu_hz).argmin()
            load[server[n]] += weight[n]
        if (server == before).all():
            return decision
    return best_shares(slot, server) or decision
