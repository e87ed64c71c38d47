"""`edge-cloud` for the `graph` learner. The places are the servers."""

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints, safe_divide, sum_by
from vnoma_opt.core.graph import Graph, roundings
from vnoma_opt.edge_cloud.evaluate import evaluate
from vnoma_opt.edge_cloud.shares import easy_shares
from vnoma_opt.edge_cloud.types import Decision, Slot
from vnoma_opt.edge_cloud.workload import Workload, hz_per_watt

_TINY = 1e-30


def graph(slot: Slot) -> Graph | None:
    """A server costs the square of its load. The unit is a task's cost if wires were free."""
    if not slot.tasks:
        return None
    work = Workload.of(slot)
    usable, run_s, spare_s = work.usable, work.run_s, work.spare_s
    weight, speed = np.sqrt(slot.cycles)[:, None], hz_per_watt(slot)
    fair_share = safe_divide(speed, speed.sum())
    usage = safe_divide(safe_divide(weight, weight.sum()) * (fair_share > 0), fair_share)
    unit_j = safe_divide(weight.sum() ** 2, speed.sum()) / slot.tasks + _TINY
    wire = np.where(usable, work.wire_j, 0) / unit_j
    own = work.rsu == np.arange(work.servers)
    at_home = (usage * own).sum(axis=0)
    size = safe_divide(weight, weight.mean())
    features = [
        own,
        np.arange(work.servers) == slot.network.cloud,
        size - 1,
        wire,
        4 * safe_divide(wire, size),
        2 * usage,
        at_home - 1,
        at_home[work.rsu] - 1,
        np.log(fair_share * work.servers + _TINY),
        safe_divide(run_s, np.minimum(usage, 1) * spare_s + _TINY),
        work.air_s * sum_by(slot.rsu, 1.0, work.servers)[work.rsu] / spare_s,
    ]
    return Graph.of(features, usage, usable)


def places(slot: Slot, decision: Decision) -> Ints:
    return decision.server


def decode(slot: Slot, log_probability: Floats, candidates: int) -> Decision:
    """The best of the roundings, with shares that ignore deadlines."""
    if not slot.tasks:
        return Decision(slot.rsu, np.zeros(0), np.zeros(0))
    work = Workload.of(slot)
    servers = roundings(log_probability, np.sqrt(work.run_s), candidates)
    score = evaluate(slot, easy_shares(slot, servers, work))
    return easy_shares(slot, servers[np.lexsort((score.cost, ~score.feasible))[0]], work)
