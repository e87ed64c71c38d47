"""The tuned exact method for `noma`: ever tighter relaxations, until one's answer is feasible.

1. All caches pooled into one, and all CPUs into one. With many vehicles this LP is enough.
2. Real caches as patterns, CPUs still pooled. This closes the paper's settings.
3. Every station's own cache and CPU: the problem itself, branching first on who stays local.
"""

import heapq
from collections.abc import Callable
from dataclasses import replace
from itertools import count

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints, smallest
from vnoma_opt.core.budget import Budget
from vnoma_opt.core.highs import Program
from vnoma_opt.core.proof import Proof
from vnoma_opt.noma.caches import CachedTasks, CachePatterns
from vnoma_opt.noma.columns import Columns
from vnoma_opt.noma.cpu import with_cpu_by_need
from vnoma_opt.noma.heuristics import ha
from vnoma_opt.noma.instance import NONE, Slot
from vnoma_opt.noma.master import Master, Relaxed, local_cost
from vnoma_opt.noma.repair import repair
from vnoma_opt.noma.rounding import from_exact, from_patterns, offer_repaired, offer_rounded

_FIRST_LISTED = 150
_MOST_LISTED = 700_000
_WHOLE = 1e-6

Realise = Callable[[Columns], list[Ints]]
"""Offers the decision of some columns, and returns any subsets of them that cannot go together."""


def improve(proof: Proof, budget: Budget) -> None:
    slot: Slot = proof.slot
    if proof.decision is None:
        rng = np.random.default_rng(0)
        proof.offer(repair(slot, ha(slot, rng)))
    if proof.closed or budget.spent:
        return
    local = local_cost(slot)
    master = Master(CachedTasks(slot, pooled=True), proof.cutoff)
    relaxed = _relax(proof, master, local, budget)
    if relaxed is None or proof.closed:
        return
    offer_rounded(proof, master.columns[: len(relaxed.values)], relaxed.values)
    if proof.closed or budget.spent:
        return

    def realise(columns: Columns) -> list[Ints]:
        if patterns:
            offer_repaired(proof, from_patterns(slot, columns))
        else:
            offer_rounded(proof, columns, np.ones(len(columns)))
        return []

    if patterns := CachePatterns.if_few(slot):
        groups = master.columns[master.columns.subchannel != NONE]
        master = Master(patterns, proof.cutoff)
        master.add(groups)
        relaxed = _relax(proof, master, local, budget)
    if relaxed and not proof.closed:
        proof.raise_bound(_settle(proof, master, relaxed, local, 0.0, realise, budget.share(0.5)))
    if not (proof.closed or budget.spent):
        _branch_on_local(proof, local, budget)


def _relax(proof: Proof, master: Master, local: Floats, budget: Budget) -> Relaxed | None:
    relaxed = master.solve(local, proof.cutoff, _precision(proof), budget)
    if relaxed:
        proof.raise_bound(relaxed.bound)
    return relaxed


def _precision(proof: Proof) -> float:
    return min(proof.gap, 1e-3) / 20


def _settle(
    proof: Proof,
    master: Master,
    relaxed: Relaxed,
    local: Floats,
    paid: float,
    realise: Realise,
    budget: Budget,
    excluded: Bools | None = None,
) -> float:
    """Solve a relaxation in whole columns, over ever more of those of least reduced cost.

    Returns its bound, including `paid`: the cost of the `excluded` vehicles, which stay local.
    """
    bound, prices = relaxed.bound + paid, relaxed.prices
    if excluded is not None:
        prices = replace(prices, vehicle=np.where(excluded, -np.inf, prices.vehicle))
    used = np.flatnonzero(relaxed.values > _WHOLE)
    if (relaxed.values[used] > 1 - _WHOLE).all() and excluded is None:
        realise(master.columns[used])
    listed = _FIRST_LISTED
    while bound < proof.cutoff and not (proof.closed or budget.spent) and listed < _MOST_LISTED:
        cutoff = proof.cutoff
        slack = cutoff - paid - relaxed.bound
        listings = [kind.price(prices, slack, listed) for kind in (master.groups, master.caches)]
        best = [smallest(each.reduced, listed + 2 * master.vehicles) for each in listings]
        floor = min(*(each.floor for each in listings), *(left_out for _, left_out in best))
        stays = np.flatnonzero(local - relaxed.prices.vehicle < slack)
        parts = [each.columns[rows] for each, (rows, _) in zip(listings, best, strict=True)]
        if floor < slack:  # the LP's own columns keep a short list feasible
            parts.append(master.columns[used[used >= master.vehicles]])
        columns = Columns.join([Columns.of(stays[:, None], cost=local[stays]), *parts])
        inner = _solve_whole(proof, master, columns, cutoff - paid, realise, budget) + paid
        outer = cutoff if floor >= slack else relaxed.bound + paid + floor
        bound = max(bound, min(inner, outer))
        if inner <= outer and proof.cutoff == cutoff:
            break  # solved, but its answer is not a decision
        listed *= 4 if floor < slack else 1
    return bound


def _solve_whole(
    proof: Proof, master: Master, columns: Columns, cutoff: float, realise: Realise, budget: Budget
) -> float:
    columns = columns[columns.cost <= cutoff]
    upper = np.concatenate(master.rows.limits)
    lower = np.where(np.arange(len(upper)) < master.vehicles, 1, -np.inf)
    program = Program(lower, upper, cutoff)
    program.add_columns(columns.cost, master.rows.matrix(columns), upper=1)
    while True:
        chosen, bound = program.solve_binary(min(proof.gap, 1e-2) / 2, budget)
        if chosen is None or not (clashes := realise(columns[chosen])) or budget.spent:
            return bound
        for clash in clashes:
            program.forbid_together(chosen[clash])


def _branch_on_local(proof: Proof, local: Floats, budget: Budget) -> None:
    """Best-first search. A node is each vehicle's local cost: 0 if it must stay, ∞ if it cannot."""
    slot: Slot = proof.slot
    master = Master(CachedTasks(slot, pooled=False), proof.cutoff)

    def realise(columns: Columns) -> list[Ints]:
        decision = with_cpu_by_need(slot, from_exact(slot, columns))
        score = proof.offer(decision)
        if score.feasible:
            return []
        # HiGHS's tolerance lets a limit be passed by a hair.
        offer_repaired(proof, decision)
        overloaded = decision.executes_at[score.excess["C1"] > 0]
        clashes = [columns.cache == i for i in np.flatnonzero(score.excess["C10"])]
        clashes += [(columns.executor == j).any(axis=1) for j in np.unique(overloaded)]
        return [np.flatnonzero(clash) for clash in clashes]

    order, closed_bound = count(), np.inf
    nodes = [(proof.bound, next(order), local)]
    while nodes and not (proof.closed or budget.spent):
        bound, _, costs = heapq.heappop(nodes)
        stays = costs == 0
        paid = float(local[stays].sum())
        relaxed = master.solve(costs, proof.cutoff - paid, _precision(proof), budget)
        bound = max(bound, relaxed.bound + paid) if relaxed else bound
        if relaxed and bound < proof.cutoff:
            staying = relaxed.values[: master.vehicles]
            slack = proof.cutoff - paid - relaxed.bound
            undecided = ~stays & (costs - relaxed.prices.vehicle < slack) & np.isfinite(costs)
            doubt = np.where(undecided, np.minimum(staying, 1 - staying) + 1e-3 * staying, -1)
            if undecided.any():
                for cost in (0.0, np.inf):
                    child = np.where(np.arange(len(costs)) == doubt.argmax(), cost, costs)
                    heapq.heappush(nodes, (bound, next(order), child))
                bound = np.inf
            else:
                bound = max(
                    bound, _settle(proof, master, relaxed, costs, paid, realise, budget, stays)
                )
        closed_bound = min(closed_bound, bound)
        proof.raise_bound(min(closed_bound, nodes[0][0] if nodes else np.inf))
