"""Branching on whether an item is held (docs/theory-mec.md, section 9)."""

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints, runs
from vnoma_opt.mec.exact.pool import Pool
from vnoma_opt.mec.exact.records import Blocks, Table
from vnoma_opt.optim.tolerances import ROUNDING


def needs(table: Table, options: Ints) -> tuple[Ints, Ints]:
    """Pairs of a place in `options` and an item that the option there needs."""
    first = table.options["first_claim"][options]
    place, claim = runs(first, table.options["end_claim"][options] - first)
    item = table.claims["item"][claim]
    return place[item >= 0], item[item >= 0]


def holding(table: Table, blocks: Blocks, held: tuple[int, ...]) -> tuple[Table, Blocks] | None:
    """With these items paid for in advance, and free to all. None if they do not fit."""
    if not held:
        return table, blocks
    is_held = np.isin(table.claims["item"], held)
    items = table.claims[is_held][np.unique(table.claims["item"][is_held], return_index=True)[1]]
    taken = np.bincount(items["limit"], items["amount"], len(table.room))
    room = np.where(taken > 0, table.room * ROUNDING - taken, table.room)
    if room.min() < 0:
        return None
    claims, block_claims = table.claims.copy(), blocks.claims.copy()
    for each in (claims, block_claims):
        each["amount"][is_held], each["cost"][is_held], each["item"][is_held] = 0.0, 0.0, -1
    table = table._replace(claims=claims, room=room, held_cost=float(items["cost"].sum()))
    return table, blocks._replace(claims=block_claims)


def item_weights(pool: Pool, allowed: Bools) -> Floats:
    """How far the master holds each item: 0 if no allowed option needs it, or it is paid for."""
    table, options, weights = pool.table, np.flatnonzero(allowed), np.zeros(pool.table.items)
    place, item = needs(table, options)
    np.maximum.at(weights, item, np.maximum(pool.weights[options[place]], 1e-9))
    rows, columns = np.nonzero(pool.columns.sets[: len(pool.set_weights)] >= 0)
    place, item = needs(table, pool.columns.sets[rows, columns])
    row, item = np.divmod(np.unique(rows[place] * table.items + item), table.items)
    by_sets = np.bincount(item, pool.set_weights[row], table.items)
    return np.where(weights > 0, np.maximum(weights, by_sets), 0.0)
