"""Pricing the groups of one class of subchannels, depth first (docs/theory.md, section 2.4).

The search is over sets of vehicles: given the set, each member picks its station on its own.
"""

import math
from typing import NamedTuple

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints
from vnoma_opt.noma.exact.kernels.tables import (
    CPU_ROW,
    FIRST_STATION_ROW,
    OFFLOADED,
    UPLOAD,
    Table,
    Tasks,
    end_column,
    keep_best,
    need_hz,
    sorted_by,
)
from vnoma_opt.optim.compiled import borrowing, compiled


class Request(NamedTuple):
    """Which columns to append to the table. It needs room for twice `most`."""

    below: float
    most: int
    varied: bool
    """Only the best for each first member. The floor then holds only for the least of all."""
    width: int
    """How many next members are tried after the first."""
    work: float


@compiled
def price_groups(
    tasks: Tasks, table: Table, duals: Floats, is_open: Bools, kind: int, first: int, ask: Request
) -> tuple[int, float, float]:
    """Append groups from column `first` on. The CPU row's dual must not be positive.

    Returns the end of the new columns, a floor under all other groups, and the work done.
    """
    vehicles, stations, largest = len(tasks.bits), len(tasks.cpu_hz), tasks.largest
    place = vehicles + FIRST_STATION_ROW + stations + kind
    paid, alone, nearest = _lone_terms(tasks, duals, is_open, kind)
    # At each depth: the next members, each one's own term, and the reduced cost once it has joined.
    joiner = np.empty((largest, vehicles), np.int64)
    own, joined = np.empty((largest, vehicles)), np.empty((largest, vehicles))
    count, cursor = np.empty(largest, np.int64), np.empty(largest, np.int64)
    group, reduced = np.empty(largest, np.int64), np.empty(largest)
    terms, seconds = np.empty((largest, stations)), np.empty((largest, stations))
    count[0], cursor[0], reduced[0] = 0, 0, -duals[place]
    least_alone = np.empty(vehicles)
    for m in range(vehicles):
        least_alone[m] = alone[m, nearest[m]]
    for m in sorted_by(least_alone):
        term = least_alone[m]
        if term < np.inf:
            _insert(joiner[0], own[0], joined[0], count[0], m, term, reduced[0] + term)
            count[0] += 1

    depth, end, below, floor, work = 0, first, ask.below, ask.below, 20.0 * alone.size
    limit, has_one = below, False
    while depth >= 0:
        if depth == 0:
            limit, has_one = below, False
        at, rest, rest_but_one = cursor[depth], 0.0, 0.0
        for later in range(at + 1, min(at + largest - depth, count[depth])):
            rest += min(own[depth, later], 0.0)
            rest_but_one = rest if later < at + largest - depth - 1 else rest_but_one
        reach = reduced[depth] + own[depth, at] + rest if at < count[depth] else np.inf
        if reach >= limit or work > ask.work or (depth and at >= ask.width):
            floor, depth = min(floor, reach) if reach < limit else floor, depth - 1
            continue
        cursor[depth] += 1
        group[depth], whole = joiner[depth, at], joined[depth, at]
        if whole < limit:
            for member in range(depth + 1):
                for i in range(stations):
                    terms[member, i], seconds[member, i] = _term(
                        tasks, kind, group, depth + 1, group[member], i, paid, duals
                    )
            end, work = end - has_one, work + 100 + 40 * (depth + 1) * stations
            members = group[: depth + 1]
            end, limit = _append(
                tasks, table, members, terms, seconds, place, whole, first, end, limit, ask
            )
            below = min(below, limit)
            if ask.varied:
                limit, has_one = min(limit, whole), limit > whole and end != first + ask.most
        if depth + 1 == largest or whole + rest >= limit:
            continue
        deeper = depth + 1
        count[deeper], cursor[deeper], reduced[deeper] = 0, 0, whole
        for later in range(at + 1, count[depth]):
            if whole + own[depth, later] + rest_but_one >= limit:
                break
            if joined[depth, later] + own[depth, at] + rest_but_one >= limit:
                continue
            group[deeper], total, term = joiner[depth, later], reduced[0], 0.0
            for member in range(deeper + 1):
                m, term = group[member], np.inf
                for turn in range(stations):
                    i = nearest[m] if turn == 0 else turn - (turn <= nearest[m])
                    if alone[m, i] < term:
                        there, _ = _term(tasks, kind, group, deeper + 1, m, i, paid, duals)
                        term, work = min(term, there), work + 30
                total += term
            if total + rest_but_one < limit:
                size = count[deeper]
                _insert(joiner[deeper], own[deeper], joined[deeper], size, m, term, total)
                count[deeper] += 1
        depth = deeper
    if end - first > ask.most:
        below, end = min(below, keep_best(table, first, end, ask.most)), first + ask.most
    return end, min(floor, below), work


@compiled
def _lone_terms(
    tasks: Tasks, duals: Floats, is_open: Bools, kind: int
) -> tuple[Floats, Floats, Ints]:
    """What each sender pays at each station for its rows; its whole term alone; its best one."""
    vehicles, stations = len(tasks.bits), len(tasks.cpu_hz)
    paid, alone = np.empty((vehicles, stations)), np.empty((vehicles, stations))
    nearest, per_hz = np.empty(vehicles, np.int64), -duals[vehicles + CPU_ROW] / tasks.pooled_hz
    for m in range(vehicles):
        nearest[m], earned = 0, duals[m] + duals[vehicles + UPLOAD] + duals[vehicles + OFFLOADED]
        for i in range(stations):
            paid[m, i], alone[m, i] = -earned - duals[vehicles + FIRST_STATION_ROW + i], np.inf
            upload_s = tasks.lone_s[kind, m, i]
            need = need_hz(tasks.cycles[m], tasks.deadline_s[m] - upload_s)
            if is_open[m] and need <= tasks.most_hz:
                alone[m, i] = paid[m, i] + tasks.power_w[m] * upload_s + per_hz * need
            if alone[m, i] < alone[m, nearest[m]]:
                nearest[m] = i
    return paid, alone, nearest


@borrowing
def _term(
    tasks: Tasks, kind: int, group: Ints, size: int, m: int, i: int, paid: Floats, duals: Floats
) -> tuple[float, float]:
    """What a member adds to its group's reduced cost at a station, and its upload time there."""
    gain, interference_w = tasks.gain[kind, m, i], 0.0
    for member in range(size):
        other = tasks.gain[kind, group[member], i]
        heard = (other < gain) | ((other == gain) & (group[member] > m))
        interference_w += tasks.power_w[group[member]] * other * heard
    upload_s = tasks.lone_s[kind, m, i]
    if interference_w > 0:
        sinr = tasks.power_w[m] * gain / (interference_w + tasks.noise_w)
        upload_s = tasks.nats_s[m] / np.float64(math.log1p(sinr))
    need = need_hz(tasks.cycles[m], tasks.deadline_s[m] - upload_s)
    cpu = duals[len(tasks.bits) + CPU_ROW] * need / tasks.pooled_hz if need < np.inf else 0.0
    term = paid[m, i] + tasks.power_w[m] * upload_s - cpu if need <= tasks.most_hz else np.inf
    return term, upload_s


@borrowing
def _insert(
    joiner: Ints, own: Floats, joined: Floats, at: int, m: int, term: float, total: float
) -> None:
    while at and own[at - 1] > term:
        joiner[at], own[at], joined[at] = joiner[at - 1], own[at - 1], joined[at - 1]
        at -= 1
    joiner[at], own[at], joined[at] = m, term, total


@compiled
def _append(
    tasks: Tasks,
    table: Table,
    group: Ints,
    terms: Floats,
    seconds: Floats,
    place: int,
    least: float,
    first: int,
    end: int,
    below: float,
    ask: Request,
) -> tuple[int, float]:
    """Append a column for each choice of stations that stays under `below`, which may fall."""
    size, vehicles, stations = len(group), len(tasks.bits), len(tasks.cpu_hz)
    station, best, reduced = np.empty(size, np.int64), np.empty(size), np.empty(size + 1)
    for member in range(size):
        best[member] = np.inf
        for i in range(stations):
            best[member] = min(best[member], terms[member, i])
    depth, station[0], reduced[0] = 0, -1, least
    while depth >= 0:
        station[depth] += 1
        if station[depth] == stations:
            depth -= 1
            continue
        excess = terms[depth, station[depth]] - best[depth]
        reduced[depth + 1] = reduced[depth] + excess
        if reduced[depth + 1] >= below or (ask.varied and excess > 0):
            continue
        if depth + 1 < size:
            depth += 1
            station[depth] = -1
            continue
        cost = cpu = 0.0
        for member in range(size):
            m, upload_s = group[member], seconds[member, station[member]]
            table.row[end, member], table.upload_s[end, member] = m, upload_s
            table.row[end, size + member] = vehicles + FIRST_STATION_ROW + station[member]
            cost += tasks.power_w[m] * upload_s
            cpu += need_hz(tasks.cycles[m], tasks.deadline_s[m] - upload_s) / tasks.pooled_hz
        table.mode[end], table.members[end] = UPLOAD, size
        table.cost[end], table.reduced[end] = cost, reduced[size]
        end_column(table, end, vehicles, 2 * size, place, cpu)
        end += 1
        if end - first == 2 * ask.most:
            below, end = min(below, keep_best(table, first, end, ask.most)), first + ask.most
        if ask.varied:
            break
    return end, below
