"""CMA-ES over factors from 0 to 1 that stand for a decision, a slot at a time. Needs `cmaes`.

vnoma-opt solve instances/small.json --solver solvers/cma_es.py --set generations=100
"""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from cmaes import SepCMA

from vnoma_opt import Instance, edge_cloud, mec, noma

_VIOLATED_COST = 1e12


def solve(
    instance: Instance[Any], *, seed: int, time_limit: float, options: Mapping[str, Any]
) -> list[Any]:
    """Each slot gets `generations` of search, or its share of the time if that ends first."""
    ends_at, decisions = time.monotonic() + time_limit, []
    for index, slot in enumerate(instance.slots):
        now = time.monotonic()
        until = now + (ends_at - now) / (len(instance.slots) - index)
        decisions.append(search(slot, seed, int(options.get("generations", 40)), until))
    return decisions


def search(slot: Any, seed: int, generations: int, until: float) -> Any:
    if isinstance(slot, noma.Slot):
        size = noma.action_size(slot.network, "per-choice")
    else:
        size = (2 if isinstance(slot, mec.Slot) else 3) * slot.tasks
    best_cost, best = attempt(slot, np.full(size, 0.5))
    if not size:
        return best
    strategy = SepCMA(np.full(size, 0.5), sigma=0.3, seed=seed % 2**32)
    for _ in range(generations):
        generation = []
        for _ in range(strategy.population_size):
            if time.monotonic() > until:
                return best
            point = strategy.ask()
            cost, decision = attempt(slot, point.clip(0, 1))
            generation.append((point, cost))
            if cost < best_cost:
                best_cost, best = cost, decision
        strategy.tell(generation)
    return best


def attempt(slot: Any, action: Any) -> tuple[float, Any]:
    decision: Any
    if isinstance(slot, noma.Slot):
        # The slot is known whole, so the cache that the action asks for is the one in place.
        _, cache = noma.transform(slot, action, encoding="per-choice")
        raw, _ = noma.transform(slot, action, cache, encoding="per-choice")
        decision = noma.repair(slot, raw)
        score = noma.evaluate(slot, decision)
    elif isinstance(slot, mec.Slot):
        (factor, split), links = action.reshape(2, -1), np.diff(slot.first_link)
        choice = np.minimum(factor * (links + 1), links).astype(int) + mec.LOCAL
        # Repair also fills in the clocks, powers and shares.
        decision = mec.repair(slot, mec.Decision.of(choice, np.where(slot.splittable, split, 1)))
        score = mec.evaluate(slot, decision)
    else:
        decision = edge_cloud.transform(slot, action)
        score = edge_cloud.evaluate(slot, decision)
    late = sum(np.count_nonzero(excess) for excess in score.excess.values())
    return (_VIOLATED_COST * late if late else float(score.cost)), decision
