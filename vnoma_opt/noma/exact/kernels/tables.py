"""The arrays that the compiled functions share: a slot, the master's columns, and an incumbent.

The master's rows are, in order: one for each of the M vehicles, the six named below, one for each
of the I stations, one for each class of equal subchannels, and one for each size of cache.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.optim.compiled import borrowing, compiled

LOCAL, UPLOAD, CACHED = range(3)
OFFLOADED = LOCAL
"""Row M + OFFLOADED counts the tasks that are not local, and the next two those of their modes."""
CPU_ROW, CACHE_ROW, CUT_ROW, FIRST_STATION_ROW = range(3, 7)
OTHER_ENTRIES = 5
"""Of a column, beside those of its members."""
ABOVE_ONE = 1.001
"""A column's upper limit. The dual simplex method needs one, and this one never binds."""


class Tasks(NamedTuple):
    """A slot. Deadlines and CPUs include the tolerance and the margin for rounding."""

    bits: Floats  # (M,)
    cycles: Floats
    deadline_s: Floats
    hop_s: Floats
    power_w: Floats
    local_j: Floats  # infinite if the task cannot run locally
    worth: Floats  # the joules that offloading saves; more than any cost if the task must leave
    cached_hz: Floats  # the need without upload or hop; infinite if the task cannot be cached
    gain: Floats  # (classes, M, I)
    lone_s: Floats  # (classes, M, I) the upload time when nobody interferes
    nats_s: Floats  # (M,) the upload time at one nat per second and hertz
    noise_w: float
    largest: int  # the most senders in a group
    class_of: Ints  # (K,)
    cpu_hz: Floats  # (I,)
    most_hz: float  # of one station
    pooled_hz: float  # of all
    cache_bits: Floats  # (I,) as stated
    cache_sizes: Floats  # the distinct ones, with the margin for rounding


class Table(NamedTuple):
    """The columns. The first are the rows' slacks, and a vehicle's slack is its local column.

    Any other lists its vehicles, then a group's stations in the same order, then its subchannel
    class or cache row, the CPU row, its mode's count, the count of offloaded tasks and the cut.
    """

    limit: Floats  # (R,) the right-hand side
    row: NDArray[np.uint16]  # (N, W)
    value: Floats  # (N, W)
    entries: Ints  # (N,)
    members: Ints
    mode: Ints
    cost: Floats
    reduced: Floats
    upload_s: Floats  # (N, largest)


class Plan(NamedTuple):
    """A decision without its CPU shares."""

    station: Ints  # (M,) where the task is uploaded to or cached
    executor: Ints  # -1 if local
    subchannel: Ints  # -1 unless uploaded
    upload_s: Floats
    cost: Floats  # (1,)


@compiled
def need_hz(cycles: float, left_s: float) -> float:
    return cycles / left_s if left_s > 0 else np.inf


@borrowing
def end_column(table: Table, column: int, vehicles: int, at: int, place: int, cpu: float) -> None:
    """Fill in the entries after the first `at` rows, given the column's mode and members."""
    for entry in range(at + 1):
        table.value[column, entry] = 1.0
    table.row[column, at] = place
    table.row[column, at + 1], table.value[column, at + 1] = vehicles + CPU_ROW, cpu
    table.row[column, at + 2] = vehicles + table.mode[column]
    table.row[column, at + 3] = vehicles + OFFLOADED
    table.value[column, at + 2] = table.value[column, at + 3] = table.members[column]
    table.row[column, at + 4], table.value[column, at + 4] = vehicles + CUT_ROW, 0.0
    table.entries[column] = at + OTHER_ENTRIES


@compiled
def keep_best(table: Table, first: int, end: int, most: int) -> float:
    """Move the `most` columns of least reduced cost to the front, and return the next least."""
    order = sorted_by(table.reduced[first:end])
    left_out, spare = table.reduced[first + order[most]], most
    for kept in order[:most]:
        if kept >= most:
            while order[spare] >= most:
                spare += 1
            source, target, spare = first + kept, first + order[spare], spare + 1
            for entry in range(table.entries[source]):
                table.row[target, entry] = table.row[source, entry]
                table.value[target, entry] = table.value[source, entry]
            for place in range(table.upload_s.shape[1]):
                table.upload_s[target, place] = table.upload_s[source, place]
            table.entries[target] = table.entries[source]
            table.members[target] = table.members[source]
            table.cost[target], table.reduced[target] = table.cost[source], table.reduced[source]
    return float(left_out)


@compiled
def sorted_by(keys: Floats) -> Ints:
    """Shell's sort. NumPy's takes seconds to compile, and breaks ties differently if it is not."""
    order, gap = np.empty(len(keys), np.int64), len(keys)
    for at in range(len(keys)):
        order[at] = at
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        for end in range(gap, len(keys)):
            moved, at = order[end], end
            while at >= gap and keys[order[at - gap]] > keys[moved]:
                order[at] = order[at - gap]
                at -= gap
            order[at] = moved
    return order


@compiled
def uniform(seed: Ints) -> float:
    """Lehmer's generator, whose state is the caller's, so that every run is the same."""
    seed[0] = seed[0] * 48271 % 2147483647
    return float(seed[0] / 2147483647)
