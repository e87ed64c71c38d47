"""Depth-first branch and bound over listed columns, with real packings (docs/theory.md, 2.7)."""

from typing import NamedTuple

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.noma.exact.kernels.branching import (
    WHOLE,
    History,
    apply_split,
    fractional_split,
    kind_of,
)
from vnoma_opt.noma.exact.kernels.leaves import Packings, examine
from vnoma_opt.noma.exact.kernels.plans import round_lp
from vnoma_opt.noma.exact.kernels.simplex import Simplex, lagrangian, restore_basis, solve
from vnoma_opt.noma.exact.kernels.tables import (
    ABOVE_ONE,
    LOCAL,
    UPLOAD,
    Plan,
    Table,
    Tasks,
)
from vnoma_opt.optim.compiled import borrowing, compiled

STEP_WORK = 6.0
"""Of a step of a packing or a knapsack, in about nanoseconds."""
HEURISTIC_SHARE = 0.3
"""Of the work, the most that goes to rounding LP solutions."""
VEHICLE, ROW, TRIED, ACTIVE = range(4)
DEPTH, OPEN, NODES = range(3)
DISCARDED, UNDECIDED, HEURISTIC_WORK = range(3)


class Tree(NamedTuple):
    """A search that can be resumed. It has a level for each node on the path from the root."""

    active: Ints  # the columns; each level keeps a front part of its parent's
    split: Ints  # (D, 4) its vehicle and row, the children tried, and the columns kept
    value: Floats  # (D,) the split's LP value
    bound: Floats  # (D,)
    basis: Ints  # (D, R)
    counts: Floats  # (D, 2, 3) the limits of the count rows' slacks
    state: Ints  # (3,) the depth, the open columns and the nodes so far
    totals: Floats  # (3,) the floors of discarded and of undecided nodes, and the heuristic's work


class Effort(NamedTuple):
    ceiling: float
    """Nodes with this bound are discarded, whatever the incumbent costs."""
    keep: float
    """The cutoff, as a part of the incumbent's cost."""
    until_work: float
    packing_steps: int
    filling_steps: int


@compiled
def search(
    tasks: Tasks,
    table: Table,
    lp: Simplex,
    tree: Tree,
    history: History,
    packings: Packings,
    best: Plan,
    effort: Effort,
) -> None:
    """Go on until the depth is -1, the work is done, or the first node's bound meets the cutoff."""
    vehicles, state, totals = len(tasks.bits), tree.state, tree.totals
    while state[DEPTH] >= 0 and lp.work[0] < effort.until_work:
        depth, cutoff = state[DEPTH], min(effort.ceiling, best.cost[0] * effort.keep)
        if tree.split[depth, TRIED] == 2 or tree.bound[depth] >= cutoff:
            if tree.split[depth, TRIED] < 2:
                totals[DISCARDED] = min(totals[DISCARDED], tree.bound[depth])
            state[DEPTH] -= 1
            continue
        side = _enter_child(table, lp, tree, vehicles)
        active = tree.active[: state[OPEN]]
        solved = solve(table, lp, active, cutoff * (1 + 1e-7), np.inf)
        own_bound = lagrangian(table, lp, active)
        bound = max(own_bound, tree.bound[depth])
        _learn(tree, history, side, min(bound, cutoff) - tree.bound[depth])
        if bound >= cutoff or not solved or depth + 1 == len(tree.bound):
            totals[DISCARDED] = min(totals[DISCARDED], bound)
            continue
        _fix_by_reduced_cost(table, lp, tree, own_bound, cutoff)
        active = tree.active[: state[OPEN]]
        m, row, value = fractional_split(table, lp, history, cutoff - bound)
        whole_modes, whole_groups = _whole(table, lp, vehicles)
        if whole_modes:
            steps = effort.packing_steps
            m, row, value, floor, steps = examine(
                tasks, table, lp, active, packings, best, steps, whole_groups, m, row, value
            )
            lp.work[0] += STEP_WORK * steps
            if floor >= 0:
                totals[floor] = min(totals[floor], bound)
        worth_rounding = m >= 0 and (whole_groups or depth == 0)
        if worth_rounding and totals[HEURISTIC_WORK] <= HEURISTIC_SHARE * lp.work[0]:
            close, steps, seed = bound * (1 - effort.keep) / 2, effort.filling_steps, packings.seed
            steps = round_lp(tasks, table, lp.basic, lp.values, lp.duals, close, steps, seed, best)
            totals[HEURISTIC_WORK] += STEP_WORK * steps
            lp.work[0] += STEP_WORK * steps
        if m >= 0:
            _push(lp, tree, vehicles, m, row, value, bound)
        elif not whole_modes:  # the values are too near to whole for a split
            totals[DISCARDED] = min(totals[DISCARDED], bound)


@borrowing
def _push(
    lp: Simplex, tree: Tree, vehicles: int, m: int, row: int, value: float, bound: float
) -> None:
    tree.state[DEPTH] += 1
    depth = tree.state[DEPTH]
    tree.split[depth, VEHICLE], tree.split[depth, ROW] = m, row
    tree.split[depth, TRIED], tree.split[depth, ACTIVE] = 0, tree.state[OPEN]
    tree.value[depth], tree.bound[depth] = value, bound
    for at in range(len(lp.basic)):
        tree.basis[depth, at] = lp.basic[at]
    for mode in range(3):
        tree.counts[depth, 0, mode] = lp.lower[vehicles + mode]
        tree.counts[depth, 1, mode] = lp.upper[vehicles + mode]


@borrowing
def _enter_child(table: Table, lp: Simplex, tree: Tree, vehicles: int) -> int:
    """Set up the LP of the deepest level's next child, the nearer side first. Returns the side."""
    depth = tree.state[DEPTH]
    m, row, tried, count = tree.split[depth]
    value = tree.value[depth]
    tree.split[depth, TRIED], tree.state[NODES] = tried + 1, tree.state[NODES] + 1
    if depth == 0:
        return 0
    side = int((value - _whole_part(m, value, vehicles) >= 0.5) != (tried == 1))
    if tried:
        for column in tree.active[tree.state[OPEN] : count]:
            lp.upper[column] = ABOVE_ONE
        for mode in range(3):
            lp.lower[vehicles + mode], lp.upper[vehicles + mode] = tree.counts[depth, :, mode]
        restore_basis(table, lp, tree.basis[depth])
    if m < vehicles:
        count = apply_split(table, lp, tree.active[:count], vehicles, m, row, side)
    elif side:  # a count row's slack is minus the count
        lp.upper[row] = -np.floor(value) - 1
    else:
        lp.lower[row] = -np.floor(value)
    tree.state[OPEN] = count
    return side


@compiled
def _whole_part(m: int, value: float, vehicles: int) -> float:
    return float(np.floor(value)) if m == vehicles else 0.0


@borrowing
def _learn(tree: Tree, history: History, side: int, gain: float) -> None:
    depth, vehicles = tree.state[DEPTH], len(history.shares) - 1
    m, row, value = tree.split[depth, VEHICLE], tree.split[depth, ROW], tree.value[depth]
    if depth and WHOLE < value - np.floor(value) < 1 - WHOLE:
        rate = gain / max(abs(side - value + np.floor(value)), 0.05)
        for record in history.of_split[m, row], history.of_kind[kind_of(m, row, vehicles)]:
            record[side, 0] += rate
            record[side, 1] += 1


@borrowing
def _fix_by_reduced_cost(
    table: Table, lp: Simplex, tree: Tree, bound: float, cutoff: float
) -> None:
    active, kept, floor = tree.active, 0, tree.totals[DISCARDED]
    for at in range(tree.state[OPEN]):
        column = active[at]
        if table.members[column] and bound + table.reduced[column] >= cutoff:
            lp.upper[column], floor = 0.0, min(floor, bound + table.reduced[column])
        else:
            active[at], active[kept] = active[kept], column
            kept += 1
    tree.state[OPEN], tree.totals[DISCARDED] = kept, floor


@compiled
def _whole(table: Table, lp: Simplex, vehicles: int) -> tuple[bool, bool]:
    """Whether the LP gives each vehicle one mode, and whether it takes whole groups only."""
    sent, modes, groups = np.empty(vehicles), True, True
    for m in range(vehicles):
        sent[m] = 0.0
    for at in range(len(lp.basic)):
        column, value = lp.basic[at], lp.values[at]
        if table.members[column] and table.mode[column] == LOCAL:
            modes &= not WHOLE < value < 1 - WHOLE
        elif table.mode[column] == UPLOAD:
            groups &= not WHOLE < value < 1 - WHOLE
            for member in range(table.members[column]):
                sent[table.row[column, member]] += value
    for m in range(vehicles):
        modes &= not WHOLE < sent[m] < 1 - WHOLE
    return modes, groups
