"""The tuned exact method for `edge-cloud`: prices, then a widening search over placements."""

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.core.budget import Budget
from vnoma_opt.core.proof import Proof
from vnoma_opt.edge_cloud.instance import Slot
from vnoma_opt.edge_cloud.prices import best_prices, easy_prices, purchase, soft_choice
from vnoma_opt.edge_cloud.search import Candidates, Search
from vnoma_opt.edge_cloud.shares import best_shares, easy_shares
from vnoma_opt.edge_cloud.workload import Workload

_FIRST_WIDTH = 64
_MOST_STATE_CELLS = 40_000_000
_TASKS_AT_ONCE = 100_000


def improve(proof: Proof, budget: Budget) -> None:
    slot: Slot = proof.slot
    work = Workload.of(slot)
    if not work.usable[0].any(axis=1).all():
        proof.raise_bound(np.inf)
        return
    spread = _by_speed(slot, work)
    if proof.decision is None:
        _offer(proof, work, _round(work, spread))
    if proof.closed or budget.spent:
        return
    prices, choice = _price(proof, work, spread, budget)
    if not proof.closed:
        _offer(proof, work, _round(work, choice))

    width, merge = _FIRST_WIDTH, True
    widest = _MOST_STATE_CELLS // (slot.tasks + 8 * work.servers)
    while width <= widest and proof.bound < proof.cutoff and not (proof.closed or budget.spent):
        found = Search(work, prices, proof.cutoff).run(proof.cutoff, width, merge, budget)
        if found is None:
            return
        checked = _check(proof, work, found, budget)
        # A merged placement is bounded only by the model, which binding deadlines leave short.
        proof.raise_bound(min(found.floor, found.bounds.min(initial=np.inf) if merge else checked))
        if merge and found.bounds.min(initial=np.inf) < proof.cutoff:
            merge = False
        elif found.floor >= proof.cutoff:
            break
        width *= 4


def _by_speed(slot: Slot, work: Workload) -> Floats:
    """Weights that spread each task over its usable servers, as their costs at scale suggest."""
    power_w = slot.network.server_power_w
    appeal = slot.server_cpu_hz / (power_w + 0.01 * power_w.max() + 1e-100)
    weights = work.usable * (appeal / (appeal.max() or 1.0) + 1e-9)
    return np.asarray(weights / weights.sum(axis=2, keepdims=True))


def _price(proof: Proof, work: Workload, choice: Floats, budget: Budget) -> tuple[Floats, Floats]:
    """The continuous relaxation's prices and placement, by cooling each task's soft choice."""
    prices = easy_prices(work, choice)
    temperature = 0.1 * min(prices.sum() or np.inf, proof.cutoff) / len(work.rsu)
    for _ in range(12):
        prices, bounds = best_prices(work, prices, proof.cutoff, temperature, accuracy=1e-2)
        proof.raise_bound(bounds[0])
        value = purchase(work, prices).value
        choice, _ = soft_choice(value, temperature)
        loss = (choice * np.where(work.usable, value - value.min(axis=2, keepdims=True), 0)).sum()
        if proof.closed or budget.spent or loss <= np.clip(proof.gap, 1e-5, 1e-2) / 4 * proof.bound:
            break
        temperature /= 5
    return prices, choice


def _round(work: Workload, choice: Floats) -> Ints:
    """Give each undecided task, largest first, to the server furthest behind its share."""
    weights, load = choice[0], np.sqrt(work.run_s[0])
    server = weights.argmax(axis=1)
    undecided = np.flatnonzero(weights.max(axis=1) < 0.999)
    behind = np.zeros(work.servers)
    for n in undecided[np.argsort(-load[undecided].max(axis=1), kind="stable")]:
        behind += weights[n] * load[n]
        server[n] = np.where(weights[n] > 1e-3 * weights[n, server[n]], behind, -np.inf).argmax()
        behind[server[n]] -= load[n, server[n]]
    return server


def _offer(proof: Proof, work: Workload, server: Ints) -> None:
    score = proof.offer(easy_shares(proof.slot, server, work))
    if not score.feasible and (decision := best_shares(proof.slot, server)):
        proof.offer(decision)


def _check(proof: Proof, work: Workload, found: Candidates, budget: Budget) -> float:
    """Solve the candidates' shares, most promising first. Returns a bound on them all."""
    bounds, start, size = found.bounds.copy(), 0, 4
    while start < len(bounds) and bounds[start] < proof.cutoff and not budget.spent:
        batch = slice(start, start + size)
        placements = found.placements[batch].astype(np.int64)
        placed = work.placed(placements)
        _, solved = best_prices(placed, easy_prices(placed), proof.cutoff)
        bounds[batch] = np.maximum(bounds[batch], solved)
        for best in np.argsort(solved):
            if solved[best] >= proof.cutoff or budget.spent:
                break
            _offer(proof, work, placements[best])
            if proof.cost <= solved[best] * (1 + 1e-5):
                break
        start, size = start + size, min(4 * size, _TASKS_AT_ONCE // len(work.rsu) + 1)
    return float(bounds.min(initial=np.inf))
