"""What prices alone can tell of a table, with no search (docs/theory-mec.md, section 5)."""

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.core.budget import Budget
from vnoma_opt.mec.exact.blocks import no_blocks
from vnoma_opt.mec.exact.congestion import possible_alone
from vnoma_opt.mec.exact.incumbent import as_evaluated
from vnoma_opt.mec.exact.lagrangian import dual_value, price_options
from vnoma_opt.mec.exact.records import PROPORTIONAL, Table
from vnoma_opt.mec.exact.root import root_node, root_relaxation
from vnoma_opt.mec.exact.splits import price_splits
from vnoma_opt.optim.proof import Proof


def hopeless_tasks(stated: Table) -> list[int]:
    possible = possible_alone(as_evaluated(stated))
    tasks = np.arange(len(stated.first_option) - 1)
    return list(map(int, np.setdiff1d(tasks, stated.options["task"][possible])))


def price_bound(stated: Table, resource_prices: Floats, limit_prices: Floats) -> float:
    """From the prices of the first resources and of all limits, each for the whole of it."""
    table = as_evaluated(stated)
    if not (node := root_node(table)):
        return np.inf
    levels = np.zeros(len(table.rules))
    levels[: len(resource_prices)] = np.sqrt(resource_prices)
    levels *= table.rules <= PROPORTIONAL
    prices = np.concatenate(
        [levels, limit_prices * (node.per_unit > 0), np.zeros(len(node.decided))]
    )
    priced = price_options(table, node, no_blocks(table), prices)
    if table.options["splittable"].any():
        price_splits(table.options, node, prices, priced)
    return dual_value(table, prices, priced)


def relax(proof: Proof, stated: Table, budget: Budget) -> None:
    """Raise the bound to the best that `price_bound` gives."""
    if len(stated.first_option) > 1 and (root := root_relaxation(proof, as_evaluated(stated))):
        for _ in root.solve(0.0):
            proof.raise_bound(root.bound)
            if budget.spent:
                return
        proof.raise_bound(root.bound)


def best_splits(scratch: Proof, stated: Table, chosen: Ints) -> Floats:
    """The splits of these options at their own best prices. Only the proof's scale is used."""
    allowed = np.zeros(len(stated.options), bool)
    allowed[chosen] = True
    if not (len(chosen) and (root := root_relaxation(scratch, as_evaluated(stated), allowed))):
        return np.ones(len(chosen))
    for _ in root.solve(0.0):
        pass
    return np.where(stated.options["splittable"][chosen], root.mean_split[chosen], 1.0)
