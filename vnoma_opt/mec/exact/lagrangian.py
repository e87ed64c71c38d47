"""The tasks' part of the bound at given prices (docs/theory-mec.md, section 5).

Prices are one vector: the resources' levels, the limits' prices, and then the tasks' prices.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from vnoma_opt.core.arrays import Floats
from vnoma_opt.mec.exact.congestion import row_of, terms_of
from vnoma_opt.mec.exact.records import Blocks, Restriction, Table
from vnoma_opt.mec.exact.subproblem import solve_option
from vnoma_opt.optim.compiled import compiled
from vnoma_opt.optim.tolerances import DUAL_MARGIN


class Priced(NamedTuple):
    """Each option at given prices."""

    value: Floats
    """Infinite if it is not allowed. An option of a block has its task's price."""
    charge: Floats
    """What it pays for limits and items that no block owns."""
    split: Floats
    air_load: Floats
    run_load: Floats
    least: Floats
    """Each task's least value."""


@compiled
def price_options(table: Table, node: Restriction, blocks: Blocks, prices: Floats) -> Priced:
    """A splittable option is taken at a split of 1, and `price_splits` must follow."""
    options, claims, resources = table.options, table.claims, len(table.rules)
    count, first_task = len(options), resources + len(table.room)
    value, least = np.full(count, inf), np.full(len(node.decided), inf)
    priced = Priced(value, np.zeros(count), np.ones(count), np.zeros(count), np.zeros(count), least)
    for index in range(count):
        if not node.allowed[index]:
            continue
        option = options[index]
        task = option["task"]
        for at in range(option["first_claim"], option["end_claim"]):
            claim = claims[at]
            if not blocks.owned[resources + claim["limit"]]:
                share = claim["amount"] * node.per_unit[claim["limit"]]
                paid = claim["cost"] + prices[resources + claim["limit"]] * share
                priced.charge[index] += paid * node.claim_share[at]
        if blocks.home[index] >= 0:
            value[index] = prices[first_task + task] * (node.decided[task] < 0)
        else:
            priced.split[index] = split = 1.0 - option["is_local"]
            levels = prices[option["radio"]], prices[option["server"]]
            terms = terms_of(row_of(node.delays, index), split, levels[0], levels[1])
            solved = solve_option(option, split, terms)
            value[index] = solved.value + priced.charge[index]
            priced.air_load[index], priced.run_load[index] = solved.air_load, solved.run_load
        if not option["splittable"]:
            least[task] = min(least[task], value[index])
    return priced


def dual_value(table: Table, prices: Floats, priced: Priced) -> float:
    """The tasks' least values, less the price of all capacity. The blocks add their own."""
    levels, limits = len(table.rules), len(table.room)
    paid = prices[:levels] @ prices[:levels] + prices[levels : levels + limits].sum()
    cancelling = paid + np.abs(prices[levels + limits :]).sum()
    return float(table.held_cost + priced.least.sum() - paid - DUAL_MARGIN * cancelling)
