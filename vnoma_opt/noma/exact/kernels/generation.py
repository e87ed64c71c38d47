"""Column generation for one branch, and listing its columns (docs/theory.md, section 2.3)."""

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints
from vnoma_opt.noma.exact.kernels.caches import price_patterns
from vnoma_opt.noma.exact.kernels.groups import Request, price_groups
from vnoma_opt.noma.exact.kernels.simplex import Simplex, lagrangian, solve
from vnoma_opt.noma.exact.kernels.tables import (
    ABOVE_ONE,
    CACHED,
    CPU_ROW,
    FIRST_STATION_ROW,
    UPLOAD,
    Table,
    Tasks,
)
from vnoma_opt.optim.compiled import compiled


@compiled
def price(
    tasks: Tasks,
    table: Table,
    duals: Floats,
    is_open: Bools,
    patterns: bool,
    first: int,
    ask: Request,
) -> tuple[int, float, float, float]:
    """Append groups, and patterns too if asked: `ask.most` for each subchannel and each cache.

    `is_open` is (3, M). Returns the end of the new columns, the floor of all others, the correction
    to the Lagrangian bound, and the work done.
    """
    classes, first_row = len(tasks.gain), len(tasks.bits) + FIRST_STATION_ROW + len(tasks.cpu_hz)
    kinds = classes + len(tasks.cache_sizes) * patterns
    end, floor, correction, work = first, ask.below, 0.0, 0.0
    for kind in range(kinds):
        places, start = table.limit[first_row + kind], end
        left = (ask.work - work) / (kinds - kind)
        own = Request(ask.below, int(ask.most * places), ask.varied, ask.width, left)
        if kind < classes:
            end, least, more = price_groups(tasks, table, duals, is_open[UPLOAD], kind, end, own)
        else:
            end, least, more = price_patterns(
                tasks, table, duals, is_open[CACHED], kind - classes, end, own
            )
        floor, work = min(floor, least), work + more
        for column in range(start, end):
            least = min(least, table.reduced[column])
        correction -= places * min(least, 0.0)
    return end, floor, correction, work


@compiled
def admit(table: Table, lp: Simplex, is_open: Bools, patterns: bool, end: int) -> Ints:
    """Open the columns that a branch allows, close the others, and list the open ones."""
    vehicles, active, count = is_open.shape[1], np.empty(end, np.int64), 0
    for column in range(end):
        mode, size = table.mode[column], table.members[column]
        allowed = mode != CACHED or patterns == (column >= len(lp.basic) + vehicles)
        for member in range(size):
            allowed &= is_open[mode, table.row[column, member]]
        if size:
            lp.upper[column] = ABOVE_ONE * allowed
        active[count] = column
        count += allowed
    return active[:count]


@compiled
def generate(
    tasks: Tasks,
    table: Table,
    lp: Simplex,
    is_open: Bools,
    patterns: bool,
    first: int,
    ask: Request,
    cutoff: float,
    finds_duals: bool,
) -> tuple[int, float, float, bool]:
    """One round: solve the LP over the columns before `first`, and append better ones.

    Returns the end of the columns, the bound at the new duals, the LP's value, and whether the LP
    was solved. Without `finds_duals`, another solver has put its duals into `lp`.
    """
    vehicles = len(tasks.bits)
    active = admit(table, lp, is_open, patterns, first)
    solved = not finds_duals or solve(table, lp, active, 4 * cutoff, lp.work[0] + ask.work)
    lp.duals[vehicles + CPU_ROW] = min(lp.duals[vehicles + CPU_ROW], 0.0)
    always_listed = 0
    while always_listed < len(active) and active[always_listed] < len(lp.basic) + vehicles:
        always_listed += 1
    value = lagrangian(table, lp, active[:always_listed])
    end, _, correction, work = price(tasks, table, lp.duals, is_open, patterns, first, ask)
    lp.work[0] += work + 5 * first
    return end, value - correction, value, solved
