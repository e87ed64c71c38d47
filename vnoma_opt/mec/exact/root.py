"""The root: prices with no blocks, and the decisions that they suggest (docs/theory-mec.md, 10)."""

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints
from vnoma_opt.core.budget import Budget, count_work
from vnoma_opt.mec.exact.blocks import no_blocks
from vnoma_opt.mec.exact.incumbent import Incumbent
from vnoma_opt.mec.exact.lagrangian import price_options
from vnoma_opt.mec.exact.records import Restriction, Table
from vnoma_opt.mec.exact.relaxation import Relaxation, Start, restriction
from vnoma_opt.mec.exact.rounding import exchange, rounded
from vnoma_opt.optim.proof import Proof


def root_node(table: Table, allowed: Bools | None = None) -> Restriction | None:
    tasks = len(table.first_option) - 1
    allowed = np.ones(len(table.options), bool) if allowed is None else allowed
    return restriction(table, allowed, np.array([np.zeros(tasks), np.ones(tasks)]))


def root_relaxation(
    proof: Proof, table: Table, allowed: Bools | None = None, incumbent: Incumbent | None = None
) -> Relaxation | None:
    """With no blocks, and not yet solved. None if some task has no option.

    It starts from a greedy decision, which is offered if the proof has none.
    """
    if not (node := root_node(table, allowed)):
        proof.raise_bound(np.inf)
        return None
    blocks = no_blocks(table)
    prices = np.zeros(len(table.rules) + len(table.room) + len(node.decided))
    priced, nothing = price_options(table, node, blocks, prices), np.zeros(len(table.options))
    order = np.argsort(-np.maximum.reduceat(priced.run_load, table.first_option[:-1]))
    chosen = rounded(table, priced, nothing, order)
    count_work(60 + 0.05 * len(nothing))
    if incumbent and proof.decision is None:
        incumbent.offer(chosen[None])
    if incumbent and proof.decision is None:  # each task stays or is dropped, where it can be
        value = priced.value + 2 * proof.cutoff * (table.options["choice"] >= 0)
        incumbent.offer(rounded(table, priced._replace(value=value), nothing, order)[None])
    options = table.options[chosen]
    np.add.at(prices, options["server"], priced.run_load[chosen])
    np.add.at(prices, options["radio"], priced.air_load[chosen])
    cost = prices @ prices + priced.value[chosen].sum()
    smoothing = 0.05 * (cost if 0 < cost < np.inf else 1e-9 * proof.cutoff)
    return Relaxation(table, blocks, node, Start(prices, smoothing), proof)


def cheapest(root: Relaxation) -> tuple[Ints, Floats]:
    """Each task's cheapest option at the prices, and how much dearer its next one is."""
    reduced = root.reduced_costs()
    best = np.flatnonzero(reduced == 0)
    best = best[np.searchsorted(best, first := root.table.first_option[:-1])]
    reduced[best] = np.inf
    return best, np.minimum.reduceat(reduced, first)


def round_root(incumbent: Incumbent, root: Relaxation, budget: Budget) -> None:
    table, priced, weights = incumbent.table, root.priced, root.weights
    first = table.first_option[:-1]
    order = np.lexsort(
        (-np.maximum.reduceat(priced.run_load, first), np.maximum.reduceat(weights, first) < 0.9)
    )
    chosen = rounded(table, priced, weights, order)
    polish(incumbent, root, chosen, budget)


def polish(incumbent: Incumbent, root: Relaxation, chosen: Ints, budget: Budget) -> None:
    better = chosen.copy()
    for _ in range(20):
        count_work(10 + 0.03 * len(root.task) + 0.05 * len(chosen) * min(len(chosen), 60))
        if not exchange(incumbent.table, root.priced, root.prices, better) or budget.spent:
            break
    both = np.array([chosen, better])
    incumbent.offer(both, root.priced.split[both])
