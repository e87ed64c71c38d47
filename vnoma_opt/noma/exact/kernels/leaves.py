"""Nodes whose LP gives each vehicle one mode: do their tasks pack? (docs/theory.md, 2.8)."""

from typing import NamedTuple

import numpy as np

from vnoma_opt.core.arrays import Ints
from vnoma_opt.noma.exact.kernels.branching import group_split, open_modes
from vnoma_opt.noma.exact.kernels.loads import FITS, NO_FIT, UNKNOWN, new_load
from vnoma_opt.noma.exact.kernels.packing import pack
from vnoma_opt.noma.exact.kernels.plans import pack_with_caches, place, with_groups
from vnoma_opt.noma.exact.kernels.simplex import Simplex
from vnoma_opt.noma.exact.kernels.tables import (
    CACHED,
    FIRST_STATION_ROW,
    LOCAL,
    OFFLOADED,
    UPLOAD,
    Plan,
    Table,
    Tasks,
    need_hz,
)
from vnoma_opt.optim.compiled import compiled

_NO_FLOOR, _SOLVED, _UNDECIDED = range(-1, 2)
"""Which of the tree's floors a node's bound goes into."""
_OF_CACHES, _OF_PLAN = range(2)


class Packings(NamedTuple):
    """The last packings tried, since a child often has its parent's LP solution."""

    holder: Ints  # (M,) of the last set of cached tasks, and -1 for the others
    chosen: Ints  # (M,) as in `_choices`, of the last plan that did not fit
    verdict: Ints  # (2,) of those two; the second is FITS while there is no such plan
    seed: Ints  # (1,)


@compiled
def examine(
    tasks: Tasks,
    table: Table,
    lp: Simplex,
    active: Ints,
    last: Packings,
    best: Plan,
    steps: int,
    whole_groups: bool,
    m: int,
    row: int,
    value: float,
) -> tuple[int, int, float, int, int]:
    """Try the node's plan, and choose between the given fractional split and others.

    Returns the split (-1 if the node is finished), its value, the floor that the node's bound goes
    into (-1 for none), and the steps taken.
    """
    if not whole_groups and last.verdict[_OF_PLAN] == FITS:  # CPU has not been short so far
        return m, row, value, _NO_FLOOR if m >= 0 else _SOLVED, 0
    vehicles = len(tasks.bits)
    mode, chosen = _choices(table, lp, vehicles)
    modes = open_modes(table, active, vehicles)
    taken = _pack_caches(tasks, mode, last, steps) + 2 * len(active)
    if last.verdict[_OF_CACHES] != FITS:
        m = _undecided(tasks, mode, modes, 1 << CACHED, ~(1 << CACHED))
        floor = _UNDECIDED if m < 0 and last.verdict[_OF_CACHES] == UNKNOWN else _NO_FLOOR
        return m, vehicles + CACHED, 1.0, floor, taken

    if whole_groups:
        repeated = last.verdict[_OF_PLAN] != FITS
        for n in range(vehicles):
            repeated &= chosen[n] == last.chosen[n]
        if not repeated:
            plan = with_groups(tasks, table, lp.basic, lp.values)
            for n in range(vehicles):
                plan.station[n] = max(plan.station[n], last.holder[n])
            verdict, more = place(tasks, plan, steps, last.seed, best)
            taken += more
            if verdict == FITS:
                return -1, 0, 0.0, _SOLVED, taken
            last.verdict[_OF_PLAN] = verdict
            for n in range(vehicles):
                last.chosen[n] = chosen[n]

    offloaded = 1 << UPLOAD | 1 << CACHED
    n = _undecided(tasks, mode, modes, offloaded, 1 << LOCAL)
    if n >= 0:
        return n, vehicles + OFFLOADED, 1.0, _NO_FLOOR, taken
    verdict, more = _pack_least_needs(tasks, table, active, modes, steps, last.seed)
    taken += more
    if verdict == NO_FIT:
        return -1, 0, 0.0, _NO_FLOOR, taken
    if verdict == UNKNOWN:
        return -1, 0, 0.0, _UNDECIDED, taken
    for one in (UPLOAD, CACHED):
        n = _undecided(tasks, mode, modes, 1 << one, ~(1 << one))
        if n >= 0:
            return n, vehicles + one, 1.0, _NO_FLOOR, taken
    if not whole_groups:
        return m, row, value, _NO_FLOOR if m >= 0 else _SOLVED, taken
    if last.verdict[_OF_PLAN] == UNKNOWN:
        return -1, 0, 0.0, _UNDECIDED, taken
    m, row = group_split(table, active, chosen)
    return m, row, 1.0, _NO_FLOOR, taken


@compiled
def _choices(table: Table, lp: Simplex, vehicles: int) -> tuple[Ints, Ints]:
    """Each vehicle's mode in the LP, and its group's column, or -1 - mode if it has none."""
    mode, chosen = np.empty(vehicles, np.int64), np.empty(vehicles, np.int64)
    largest = np.empty(vehicles)
    for m in range(vehicles):
        mode[m], chosen[m], largest[m] = LOCAL, -1, 0.0
    for at in range(len(lp.basic)):
        column = lp.basic[at]
        for m in table.row[column, : table.members[column]]:
            if lp.values[at] > largest[m]:
                mode[m], largest[m] = table.mode[column], lp.values[at]
                chosen[m] = column if mode[m] == UPLOAD else -1 - mode[m]
    return mode, chosen


@compiled
def _undecided(tasks: Tasks, mode: Ints, modes: Ints, has: int, may_have: int) -> int:
    """The largest task whose mode is in one set of bits, and that could have one of another."""
    best = -1
    for m in range(len(mode)):
        if 1 << mode[m] & has and modes[m] & may_have:
            best = m if best < 0 or tasks.bits[m] > tasks.bits[best] else best
    return best


@compiled
def _pack_caches(tasks: Tasks, mode: Ints, last: Packings, steps: int) -> int:
    """Pack the cached tasks, CPU aside, unless they are the last set. Returns the steps taken."""
    repeated = True
    for m in range(len(mode)):
        repeated &= (mode[m] == CACHED) == (last.holder[m] >= 0)
    if repeated:
        return 0
    load = new_load(tasks.cpu_hz, tasks.cache_bits, len(mode))
    for m in range(len(mode)):
        load.bits[m] = tasks.bits[m] if mode[m] == CACHED else 0.0
    last.verdict[_OF_CACHES], taken = pack(load, steps, last.seed)
    for m in range(len(mode)):
        found = load.holder[m] if last.verdict[_OF_CACHES] == FITS else 0
        last.holder[m] = found if mode[m] == CACHED else -1
    return taken


@compiled
def _pack_least_needs(
    tasks: Tasks, table: Table, active: Ints, modes: Ints, steps: int, seed: Ints
) -> tuple[int, int]:
    """Pack the tasks that cannot be local, each as quick at each executor as any column allows."""
    vehicles, stations = len(modes), len(tasks.cpu_hz)
    load = new_load(tasks.cpu_hz, tasks.cache_bits, vehicles)
    transit_s, bits = np.empty((vehicles, stations)), np.empty(vehicles)
    for m in range(vehicles):
        bits[m] = tasks.bits[m] if modes[m] == 1 << CACHED else 0.0
        for j in range(stations):
            transit_s[m, j] = 0.0 if modes[m] >> CACHED & 1 else np.inf
    for column in active:
        size = table.members[column]
        for member in range(size * (table.mode[column] == UPLOAD)):
            m, upload_s = table.row[column, member], table.upload_s[column, member]
            for j in range(stations):
                stays = table.row[column, size + member] == vehicles + FIRST_STATION_ROW + j
                hop_s = 0.0 if stays else tasks.hop_s[m]
                transit_s[m, j] = min(transit_s[m, j], upload_s + hop_s)
    for m in range(vehicles):
        for j in range(0 if modes[m] >> LOCAL & 1 else stations):
            load.need[m, j] = need_hz(tasks.cycles[m], tasks.deadline_s[m] - transit_s[m, j])
    return pack_with_caches(tasks, load, bits, steps, seed)
