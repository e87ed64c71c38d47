"""`edge-cloud` for the `graph` learner. The places are the servers."""

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints, safe_divide, sum_by
from vnoma_opt.core.graph import Graph
from vnoma_opt.edge_cloud.evaluate import evaluate
from vnoma_opt.edge_cloud.shares import easy_shares
from vnoma_opt.edge_cloud.types import Decision, Slot
from vnoma_opt.edge_cloud.workload import Workload, hz_per_watt

_TINY = 1e-30
_MOST_CELLS = 4_000_000


def graph(slot: Slot) -> Graph | None:
    """A server costs the square of its load. The unit is a task's cost if wires were free."""
    if not slot.tasks:
        return None
    work = Workload.of(slot)
    usable, run_s, spare_s = work.usable[0], work.run_s[0], work.spare_s[0]
    weight, speed = np.sqrt(slot.cycles)[:, None], hz_per_watt(slot)
    fair_share = safe_divide(speed, speed.sum())
    usage = safe_divide(safe_divide(weight, weight.sum()) * (fair_share > 0), fair_share)
    unit_j = safe_divide(weight.sum() ** 2, speed.sum()) / slot.tasks + _TINY
    wire = np.where(usable, work.wire_j[0], 0) / unit_j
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
    """Round the probabilities so that the loads follow them; other candidates shake them first."""
    if not slot.tasks:
        return Decision(slot.rsu, np.zeros(0), np.zeros(0))
    work = Workload.of(slot)
    candidates = min(candidates, _MOST_CELLS // log_probability.size + 1)
    shaken = np.random.default_rng(0).gumbel(size=(candidates, *log_probability.shape))
    scores = log_probability + shaken * np.linspace(0, 2, candidates)[:, None, None]
    servers = _rounded(work, _softmax(scores))
    score = evaluate(slot, easy_shares(slot, servers, work))
    return easy_shares(slot, servers[np.lexsort((score.cost, ~score.feasible))[0]], work)


def _softmax(scores: Floats) -> Floats:
    weights = np.exp(np.maximum(scores - scores.max(axis=2, keepdims=True), -200))
    return np.asarray(weights / weights.sum(axis=2, keepdims=True))


def _rounded(work: Workload, choice: Floats) -> Ints:
    """(B, N): give each undecided task, largest first, to the server furthest behind its share."""
    load, batch = np.sqrt(work.run_s[0]), np.arange(len(choice))
    server = choice.argmax(axis=2)
    undecided = np.flatnonzero((choice.max(axis=2) < 0.999).any(axis=0))
    behind = np.zeros((len(choice), work.servers))
    for n in undecided[np.argsort(-load[undecided].max(axis=1), kind="stable")]:
        behind += choice[:, n] * load[n]
        likely = choice[:, n] > 1e-3 * choice[:, n].max(axis=1, keepdims=True)
        server[:, n] = np.where(likely, behind, -np.inf).argmax(axis=1)
        behind[batch, server[:, n]] -= load[n, server[:, n]]
    return np.asarray(server)
