"""From columns to decisions: executors and caches for given groups, and rounding an LP solution."""

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.noma.exact.kernels.caches import fill_caches
from vnoma_opt.noma.exact.kernels.loads import FITS, NO_FIT, Load, new_load, overfull
from vnoma_opt.noma.exact.kernels.packing import pack
from vnoma_opt.noma.exact.kernels.tables import (
    CPU_ROW,
    FIRST_STATION_ROW,
    UPLOAD,
    Plan,
    Table,
    Tasks,
    need_hz,
    sorted_by,
    uniform,
)
from vnoma_opt.optim.compiled import borrowing, compiled

_QUICK_STEPS = 2000


@compiled
def with_groups(tasks: Tasks, table: Table, columns: Ints, values: Floats) -> Plan:
    """Take the groups of highest value that fit together. Their executors are left open."""
    vehicles, stations, subchannels = len(tasks.bits), len(tasks.cpu_hz), len(tasks.class_of)
    station, subchannel = np.empty(vehicles, np.int64), np.empty(vehicles, np.int64)
    plan = Plan(station, np.empty(vehicles, np.int64), subchannel, np.empty(vehicles), np.empty(1))
    for m in range(vehicles):
        station[m] = subchannel[m] = -1
        plan.upload_s[m] = 0.0
    first_row = vehicles + FIRST_STATION_ROW
    room, class_row = np.empty(stations, np.int64), np.empty(subchannels, np.int64)
    for i in range(stations):
        room[i] = subchannels
    for k in range(subchannels):
        class_row[k] = first_row + stations + tasks.class_of[k]
    for at in sorted_by(values)[::-1]:
        column, k = columns[at], 0
        size, row = table.members[column], table.row[column]
        if table.mode[column] != UPLOAD or values[at] < 1e-6:
            continue
        while k < subchannels and class_row[k] != row[2 * size]:
            k += 1
        for member in range(size * (k < subchannels)):
            m, i = row[member], int(row[size + member]) - first_row
            if station[m] < 0 and room[i]:  # a member that is left out only helps the others
                station[m], subchannel[m], class_row[k] = i, k, -1
                plan.upload_s[m] = table.upload_s[column, member]
                room[i] -= 1
    return plan


@compiled
def pack_with_caches(
    tasks: Tasks, load: Load, bits: Floats, steps: int, seed: Ints
) -> tuple[int, int]:
    """Pack a load whose tasks with `bits` must be cached too. The CPUs alone are tried first."""
    verdict, taken = pack(load, steps, seed)
    cached = False
    for m in range(len(bits)):
        if bits[m]:
            load.bits[m], cached = bits[m], True
            load.hop_need[m] = need_hz(tasks.cycles[m], tasks.deadline_s[m] - tasks.hop_s[m])
    if verdict != FITS or not cached:
        return verdict, taken
    verdict, more = pack(load, steps, seed)
    return verdict, taken + more


@compiled
def place(tasks: Tasks, plan: Plan, steps: int, seed: Ints, best: Plan) -> tuple[int, int]:
    """Find executors for a plan, and other caches if need be. If it fits, it is offered as `best`.

    Returns the verdict and the steps taken.
    """
    vehicles, stations = len(tasks.bits), len(tasks.cpu_hz)
    load, bits = new_load(tasks.cpu_hz, tasks.cache_bits, vehicles), np.empty(vehicles)
    for m in range(vehicles):
        bits[m] = tasks.bits[m] if plan.station[m] >= 0 and plan.subchannel[m] < 0 else 0.0
        load.executor[m] = plan.station[m]
        for j in range(stations * (plan.station[m] >= 0)):
            transit_s = plan.upload_s[m] + (0.0 if j == plan.station[m] else tasks.hop_s[m])
            load.need[m, j] = need_hz(tasks.cycles[m], tasks.deadline_s[m] - transit_s)
    held, in_time, taken = True, True, vehicles * stations // 4
    for j in range(stations):
        hz = 0.0
        for m in range(vehicles):
            hz += load.need[m, j] if plan.station[m] == j else 0.0
        held &= not overfull(bits, plan.station, j, tasks.cache_bits[j])
        in_time &= hz <= tasks.cpu_hz[j]
    verdict = FITS if held and in_time else NO_FIT
    if held and not in_time:
        verdict, more = pack(load, _QUICK_STEPS, seed)
        taken += more
    if verdict != FITS:  # let the cached tasks start anywhere
        for m in range(vehicles):
            for j in range(stations * (bits[m] > 0)):
                load.need[m, j] = tasks.cached_hz[m]
        verdict, more = pack_with_caches(tasks, load, bits, steps, seed)
        taken += more
    cost = _cost(tasks, plan)
    if verdict == FITS and cost < best.cost[0]:
        best.cost[0] = cost
        for m in range(vehicles):
            best.station[m] = load.holder[m] if load.bits[m] else plan.station[m]
            best.executor[m] = load.executor[m] if plan.station[m] >= 0 else -1
            best.subchannel[m], best.upload_s[m] = plan.subchannel[m], plan.upload_s[m]
    return verdict, taken


@borrowing
def _cost(tasks: Tasks, plan: Plan) -> float:
    cost = 0.0
    for m in range(len(tasks.bits)):
        cost += tasks.local_j[m] if plan.station[m] < 0 else tasks.power_w[m] * plan.upload_s[m]
    return cost


@compiled
def round_lp(
    tasks: Tasks,
    table: Table,
    columns: Ints,
    values: Floats,
    duals: Floats,
    close_enough: float,
    steps: int,
    seed: Ints,
    best: Plan,
) -> int:
    """A primal heuristic: take the best groups, fill the caches, and drop tasks until all fit.

    Returns the steps taken.
    """
    vehicles, plan = len(tasks.bits), with_groups(tasks, table, columns, values)
    worth, holder, keys = np.empty(vehicles), np.empty(vehicles, np.int64), np.empty(vehicles)
    per_hz, lightest_first = -duals[vehicles + CPU_ROW] / tasks.pooled_hz, uniform(seed) < 0.3
    for m in range(vehicles):
        worth[m] = 0.0
        if plan.station[m] < 0 and tasks.cached_hz[m] < np.inf:
            worth[m] = max(tasks.worth[m] - per_hz * tasks.cached_hz[m], 1e-3 * tasks.worth[m])
            worth[m] *= 1 - 1e-7 * tasks.cached_hz[m] / tasks.most_hz * lightest_first
    taken, spare_hz = fill_caches(tasks, worth, close_enough, steps, seed, holder), tasks.pooled_hz
    need = np.empty(vehicles)
    for m in range(vehicles):
        plan.station[m], need[m], keys[m] = max(plan.station[m], holder[m]), 0.0, np.inf
        if plan.station[m] >= 0:
            need[m] = need_hz(tasks.cycles[m], tasks.deadline_s[m] - plan.upload_s[m])
            keys[m] = (tasks.worth[m] - tasks.power_w[m] * plan.upload_s[m]) / need[m]
            spare_hz -= need[m]
    dropped = next_try = 0
    for m in sorted_by(keys):
        if spare_hz >= 0 and dropped >= next_try:
            if _cost(tasks, plan) >= best.cost[0]:
                break
            verdict, more = place(tasks, plan, max(2 * steps - taken, _QUICK_STEPS), seed, best)
            taken, next_try = taken + more, dropped + 1 + dropped // 2
            if verdict == FITS:
                break
        plan.station[m], plan.subchannel[m], plan.upload_s[m] = -1, -1, 0.0
        spare_hz, dropped = spare_hz + need[m], dropped + (spare_hz >= 0)
    return taken
