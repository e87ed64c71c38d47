"""Grouping options into blocks by server or by radio (docs/theory-mec.md, section 5)."""

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints, rank_within, runs
from vnoma_opt.mec.exact.records import FREE, INTERFERING, PROPORTIONAL, UNSHARED, Blocks, Table

_MOST_TASKS_ON_A_SERVER = 60
_FEWEST_TASKS_TO_ORDER = 150


def no_blocks(table: Table) -> Blocks:
    none, shared = np.zeros(0, np.int64), len(table.rules) + len(table.room)
    first, no_row = np.zeros(1, np.int64), np.full(shared, -1)
    home, owned = np.full(len(table.options), -1), np.zeros(shared, bool)
    rest = table.claims, np.arange(len(table.first_option) - 1), np.zeros(0)
    return Blocks(home, first, none, owned, first, none, none, no_row, no_row, *rest)


def groupings(table: Table, allowed: Bools, weights: Floats) -> list[Blocks]:
    """The ways of grouping that own anything, the most promising first.

    Prices alone suit a free server on which the `weights` put many tasks, so it gets no block.
    """
    options = table.options
    usable = allowed & (options["choice"] >= 0) & ~options["splittable"]
    crowded = (
        np.bincount(options["server"], weights, len(table.rules)) > _MOST_TASKS_ON_A_SERVER
    ) & np.isin(table.rules, (FREE, UNSHARED))
    has_claims = options["end_claim"] > options["first_claim"]
    by_server = np.where(usable & (has_claims | ~crowded[options["server"]]), options["server"], -1)
    by_radio = np.where(usable & (options["radio_rule"] != UNSHARED), options["radio"], by_server)
    found = [_blocks(table, allowed, by_server)]
    if (by_radio != by_server).any():
        radio = _blocks(table, allowed, by_radio)
        if not (found[0].owned & ~radio.owned).any():
            found = [radio]
        elif _choice_matters_on_air(table, allowed):
            needed = (options["radio_rule"][usable] != FREE).any()
            found.insert(0 if needed or radio.owned.sum() >= found[0].owned.sum() else 1, radio)
    return [blocks for blocks in found if len(blocks.members)]


def _choice_matters_on_air(table: Table, allowed: Bools) -> bool:
    """It does not if each task has one free band, whatever it chooses: prices are exact there."""
    options = table.options[allowed]
    moves = (np.diff(options["task"]) == 0) & (np.diff(options["radio"]) != 0)
    return bool(moves.any() or (options["radio_rule"] >= INTERFERING).any())


def _blocks(table: Table, allowed: Bools, label: Ints) -> Blocks:
    options, resources = table.options, len(table.rules)
    index = np.flatnonzero(allowed)
    first_claim = options["first_claim"][index]
    claimant, claim = runs(first_claim, options["end_claim"][index] - first_claim)
    user = np.concatenate([index, index, index[claimant]])
    used = np.concatenate(
        [
            options["server"][index],
            options["radio"][index],
            resources + table.claims["limit"][claim],
        ]
    )
    shared = resources + len(table.room)
    least, most = np.full(shared, resources), np.full(shared, -1)
    np.minimum.at(least, used, label[user])
    np.maximum.at(most, used, label[user])
    rule = np.concatenate([table.rules, np.full(len(table.room), PROPORTIONAL)])
    owned = (least == most) & (most >= 0) & (rule != UNSHARED)

    labels = np.unique(most[owned])
    block_of = np.full(resources + 1, -1)
    block_of[labels] = np.arange(len(labels))
    home, edges = block_of[label], np.arange(len(labels) + 1)
    members = np.argsort(home, kind="stable")[(home < 0).sum() :]
    rows = np.flatnonzero(owned & (rule <= PROPORTIONAL))
    rows = rows[np.lexsort((rule[rows] != FREE, most[rows]))]  # stable, so limits stay last
    owner, row = block_of[most[rows]], np.full(shared, -1)
    row[rows] = rank_within(owner)
    claims = table.claims.copy()
    claims["cost"] *= owned[resources + claims["limit"]]
    return Blocks(
        home=home,
        first_member=np.searchsorted(home[members], edges),
        members=members,
        owned=owned,
        first_row=np.searchsorted(owner, edges),
        rows=rows,
        free_rows=np.bincount(owner[rule[rows] == FREE], minlength=len(labels)),
        row=row,
        free_row=np.where(rule == FREE, row, -1),
        claims=claims,
        order=_task_order(options["task"][members], home[members], len(table.first_option) - 1),
        levels=np.zeros(resources),
    )


def _task_order(task: Ints, block: Ints, tasks: int) -> Ints:
    """Tasks that share blocks come close together."""
    if tasks < _FEWEST_TASKS_TO_ORDER or not len(task):
        return np.arange(tasks)
    from scipy import sparse

    size = tasks + block.max() + 1
    edges = sparse.csr_array((np.ones(len(task)), (task, tasks + block)), shape=(size, size))
    order = sparse.csgraph.reverse_cuthill_mckee(edges).astype(np.int64)
    return np.asarray(order[order < tasks])
