"""From fractional choices to placements, and from placements to checked decisions."""

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.core.budget import Budget
from vnoma_opt.core.proof import Proof
from vnoma_opt.edge_cloud.prices import best_prices, easy_prices
from vnoma_opt.edge_cloud.shares import best_shares, easy_shares
from vnoma_opt.edge_cloud.workload import Workload

_TASKS_AT_ONCE = 50_000


def rounded(work: Workload, choice: Floats) -> Ints:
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


def offer(proof: Proof, work: Workload, server: Ints) -> None:
    score = proof.offer(easy_shares(proof.slot, server, work))
    could_win = not score.feasible and not proof.cost <= score.cost < np.inf  # deadlines only add
    if could_win and (decision := best_shares(proof.slot, server)):
        proof.offer(decision)


def check(proof: Proof, work: Workload, placements: Ints, bounds: Floats, budget: Budget) -> Floats:
    """Solve the placements' shares in order, while their `bounds` allow. Returns better bounds."""
    bounds, start, size = bounds.copy(), 0, 64
    while start < len(bounds) and bounds[start] < proof.cutoff and not budget.spent:
        batch = slice(start, start + size)
        servers = placements[batch].astype(np.int64)
        placed = work.placed(servers)
        _, solved = best_prices(placed, easy_prices(placed), proof.cutoff)
        bounds[batch] = np.maximum(bounds[batch], solved)
        for best in np.argsort(solved):
            if solved[best] >= proof.cutoff or budget.spent:
                break
            offer(proof, work, servers[best])
            # At the edge of feasibility, the tolerance alone can be worth more than the gap.
            if solved[best] < proof.cutoff and (
                shares := best_shares(proof.slot, servers[best], True)
            ):
                proof.offer(shares)
        start, size = start + size, min(4 * size, _TASKS_AT_ONCE // len(work.rsu) + 1)
    return bounds
