"""Incumbents from a node's fractional solution (docs/theory-mec.md, section 9)."""

from collections.abc import Iterator

import numpy as np

from vnoma_opt.core.arrays import Bools, Ints
from vnoma_opt.mec.exact.incumbent import Incumbent, SearchPart
from vnoma_opt.mec.exact.relaxation import Relaxation, restriction
from vnoma_opt.mec.exact.rounding import rounded

_FEW_ENOUGH_TO_SEARCH = 22


def round_node(incumbent: Incumbent, relaxed: Relaxation) -> Ints:
    """Each task takes the option with the most weight, among those that still fit."""
    table, weights, nothing = incumbent.table, relaxed.weights, np.zeros(len(relaxed.weights))
    order = np.argsort(-np.maximum.reduceat(weights, table.first_option[:-1]))
    value = np.where(relaxed.node.allowed, -weights, np.inf)
    priced = relaxed.priced._replace(value=value, air_load=nothing, run_load=nothing)
    chosen = rounded(table, priced, nothing, order)
    splits = incumbent.whole[chosen]
    if len(relaxed.splittable):
        splittable = table.options["splittable"][chosen] & (weights[chosen] > 0)
        splits = np.where(splittable, relaxed.mean_split[chosen], splits)
    incumbent.offer(chosen[None], splits[None])
    return chosen


def dive(incumbent: Incumbent, relaxed: Relaxation, search: SearchPart | None) -> Iterator[None]:
    """Fix the surest options a few at a time, and `search` among the last ones."""
    hurry = 0.25
    splits = np.array([relaxed.node.least_split, relaxed.node.most_split])
    while relaxed.node.decided.min() < 0:
        allowed = _fixed(relaxed, round_node(incumbent, relaxed), hurry)
        proof = incumbent.with_smaller_gap()
        if relaxed.bound >= proof.cutoff:
            return
        below = None
        if node := restriction(relaxed.table, allowed, splits):
            if search and (node.decided < 0).sum() <= _FEW_ENOUGH_TO_SEARCH:
                if (yield from search(node.allowed)):
                    return
                search = None
            below = Relaxation(relaxed.table, relaxed.blocks, node, relaxed.start(), proof)
            yield from below.solve(0.15)
        if below and below.bound < proof.cutoff:
            relaxed = below
        elif hurry:  # try once more from the step before, and fix less
            hurry = 0.0
        else:
            return
    round_node(incumbent, relaxed)


def _fixed(relaxed: Relaxation, chosen: Ints, hurry: float) -> Bools:
    """What is allowed once the surest sets are fixed, or else the surest options."""
    task, home, allowed = relaxed.task, relaxed.blocks.home, relaxed.node.allowed.copy()
    undecided = np.flatnonzero(relaxed.node.decided < 0)
    sets = relaxed.columns.sets[: len(relaxed.set_weights)]
    weights = relaxed.set_weights * (sets.max(axis=1) >= 0)
    if weights.max(initial=0.0) > 0:
        wanted = 1 + int(hurry * 0.3 * len(np.unique(home[allowed & relaxed.open[:-1]])))
        for row in np.argsort(-weights)[: len(undecided)]:
            members = sets[row][sets[row] >= 0]
            if wanted <= 0 and weights[row] < 0.9:
                break
            if weights[row] and allowed[members].all():
                allowed[relaxed.open[:-1] & (home == home[members[0]])] = False
                allowed[np.isin(task, task[members])] = False
                allowed[members], wanted = True, wanted - (weights[row] < 0.9)
                weights *= ~np.isin(sets, members).any(axis=1)
        return allowed
    weights = relaxed.weights[chosen[undecided]]
    sure = (weights > 0.97).sum()
    fixed = undecided[np.argsort(-weights)[: sure + 1 + int(hurry * (len(weights) - sure))]]
    allowed[np.isin(task, fixed)] = False
    allowed[chosen[fixed]] = True
    return allowed
