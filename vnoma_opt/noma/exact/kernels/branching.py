"""Choosing a split of the compiled tree, and applying it (docs/theory.md, section 2.7).

A split is a vehicle and a row: does the column that covers the vehicle use that row? The row can
be a mode's count, another vehicle, a station or a class of subchannels. Vehicle M stands for the
count in that row itself.
"""

from typing import NamedTuple

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.noma.exact.kernels.simplex import Simplex
from vnoma_opt.noma.exact.kernels.tables import (
    CPU_ROW,
    FIRST_STATION_ROW,
    LOCAL,
    UPLOAD,
    Table,
)
from vnoma_opt.optim.compiled import borrowing, compiled

WHOLE = 1e-7
"""An LP value this near to an integer counts as one."""
COUNT, PAIR, PLACE = range(3, 6)
"""The kinds of split, after the three on modes."""
KINDS = 6
_COUNTS_FIRST = 1e9


class History(NamedTuple):
    """Pseudocosts: the bound's total gain for each unit of change, and how often it was seen."""

    of_split: Floats  # (M + 1, R, 2 sides, 2)
    of_kind: Floats  # (KINDS, 2 sides, 2)
    shares: Floats  # (M + 1, R), zero between uses


@compiled
def kind_of(m: int, row: int, vehicles: int) -> int:
    if m == vehicles:
        return COUNT
    return PAIR if row < vehicles else row - vehicles if row < vehicles + CPU_ROW else PLACE


@borrowing
def fractional_split(
    table: Table, lp: Simplex, history: History, gap: float
) -> tuple[int, int, float]:
    """The split with the best product of expected gains, and its LP value; -1 if there is none."""
    vehicles, shares = len(history.shares) - 1, history.shares
    best_m, best_row, best_value, best = -1, -1, 0.0, 0.0
    for scoring in range(2):
        for at in range(len(lp.basic)):
            column = lp.basic[at]
            size, entries = table.members[column], table.entries[column]
            counts = vehicles <= column < vehicles + CPU_ROW
            if not counts and (table.mode[column] == LOCAL or lp.values[at] < WHOLE):
                continue
            for member in range(1 if counts else size):
                m = vehicles if counts else np.int64(table.row[column, member])
                for entry in range(entries):
                    row = np.int64(table.row[column, entry])
                    if not counts and not _is_split(table, column, member, entry, vehicles):
                        continue
                    if not scoring:
                        shares[m, row] += abs(lp.values[at])
                        continue
                    value, shares[m, row] = shares[m, row], 0.0
                    down, kind = value - np.floor(value), kind_of(m, row, vehicles)
                    if WHOLE < down < 1 - WHOLE:
                        score = _COUNTS_FIRST if kind == COUNT else 1.0
                        for side in range(2):
                            usual = (history.of_kind[kind, side, 0] + gap) / (
                                history.of_kind[kind, side, 1] + 1
                            )
                            total, seen = history.of_split[m, row, side]
                            gain = (total + 0.5 * usual) / (seen + 0.5) * abs(side - down)
                            score *= max(gain / gap, 1e-6)
                        if score > best:
                            best_m, best_row, best_value, best = m, row, value, score
    return best_m, best_row, best_value


@borrowing
def _is_split(table: Table, column: int, member: int, entry: int, vehicles: int) -> bool:
    size, row = table.members[column], table.row[column, entry]
    if entry < size:
        return bool(row > table.row[column, member])
    if table.mode[column] == UPLOAD and entry < 2 * size:
        return bool(entry == size + member)
    return not vehicles + CPU_ROW <= row < vehicles + FIRST_STATION_ROW


@borrowing
def uses(table: Table, column: int, m: int, row: int) -> int:
    """1 if the column covers vehicle `m` and uses the row for it, 0 if it only covers, else -1."""
    size, answer = table.members[column], -1
    for member in range(size):
        if table.row[column, member] == m:
            answer = 0
            for entry in range(table.entries[column]):
                a_station = table.mode[column] == UPLOAD and size <= entry < 2 * size
                if table.row[column, entry] == row and (entry == size + member or not a_station):
                    answer = 1
    return answer


@borrowing
def apply_split(
    table: Table, lp: Simplex, active: Ints, vehicles: int, m: int, row: int, side: int
) -> int:
    """Close the columns that contradict one side of a split, and count the others, now first."""
    kept = 0
    for at in range(len(active)):
        column = active[at]
        closed = uses(table, column, m, row) == 1 - side
        if side and row < vehicles:
            closed |= uses(table, column, row, m) == 0
        if closed:
            lp.upper[column] = 0.0
        else:
            active[at], active[kept] = active[kept], column
            kept += 1
    lp.work[0] += 10 * len(active)
    return kept


@compiled
def open_modes(table: Table, active: Ints, vehicles: int) -> Ints:
    """For each vehicle, a bit for each mode in which some column covers it."""
    modes = np.empty(vehicles, np.int64)
    for m in range(vehicles):
        modes[m] = 0
    for column in active:
        for member in range(table.members[column]):
            modes[table.row[column, member]] |= 1 << table.mode[column]
    return modes


@borrowing
def group_split(table: Table, active: Ints, chosen: Ints) -> tuple[int, int]:
    """A split between a sender's `chosen` group and another of its groups, by station if possible.

    Returns -1 if no sender has another group.
    """
    best_m = best_row = -1
    for column in active:
        size = table.members[column]
        for member in range(size * (table.mode[column] == UPLOAD)):
            m = np.int64(table.row[column, member])
            if chosen[m] < 0 or chosen[m] == column:
                continue
            station = np.int64(table.row[column, size + member])
            if not uses(table, chosen[m], m, station):
                return m, station
            for one, other in ((column, chosen[m]), (chosen[m], column)):
                for entry in range(table.members[one] + 1 if best_m < 0 else 0):
                    is_class = entry == table.members[one]
                    row = np.int64(table.row[one, 2 * entry if is_class else entry])
                    if not uses(table, other, m, row):
                        best_m, best_row = m, row
    return best_m, best_row
