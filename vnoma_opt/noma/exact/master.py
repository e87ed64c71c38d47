"""The master problem of `noma`, and column generation (docs/theory.md, sections 2.2 and 2.3)."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.core.budget import Budget, count_work
from vnoma_opt.noma.exact.kernels.generation import generate, price
from vnoma_opt.noma.exact.kernels.groups import Request
from vnoma_opt.noma.exact.kernels.simplex import Simplex
from vnoma_opt.noma.exact.kernels.tables import (
    ABOVE_ONE,
    CACHE_ROW,
    CACHED,
    CPU_ROW,
    CUT_ROW,
    FIRST_STATION_ROW,
    OFFLOADED,
    OTHER_ENTRIES,
    UPLOAD,
    Table,
    Tasks,
)
from vnoma_opt.noma.exact.tasks import most_tasks
from vnoma_opt.optim.tolerances import ROUNDING

_ADDED_A_ROUND = 4
_FIRST_WIDTH = 2
_MOST_ROUNDS = 1000
_LARGEST_PATTERN = 4
_LONGEST_CALL_NS = 1e9
_MOST_DENSE_ROWS = 2000

Arrays = TypeVar("Arrays", Table, Simplex)
OtherSolver = Callable[[Budget], tuple[Ints, Floats, Floats] | None]
"""Solves the LP over the master's columns: returns them, their values and the rows' duals."""


class Branch(NamedTuple):
    counts: Floats  # (2, 3) the least and the most offloaded, uploaded and cached tasks
    patterns: bool
    """Whether a cached column is all that one cache holds, and not one task in a pooled cache."""


class Relaxed(NamedTuple):
    """The best bound of a column generation with its duals, and the last LP solution."""

    bound: float
    duals: Floats
    columns: Ints
    values: Floats
    solved: bool


class Master:
    """Its first columns are the rows' slacks and the single cached tasks. Generated ones follow."""

    def __init__(self, tasks: Tasks) -> None:
        self.tasks, self.vehicles = tasks, len(tasks.bits)
        stations, subchannels = len(tasks.cpu_hz), len(tasks.class_of)
        cacheable = tasks.cached_hz < np.inf
        self.is_open = np.array([tasks.local_j < np.inf, tasks.local_j > 0, cacheable])
        bits = tasks.bits[cacheable]
        held = np.sort(bits).cumsum().searchsorted(tasks.cache_sizes * ROUNDING, "right")
        self.most_in_a_cache = int(held[-1])
        self.patterns_are_small = self.most_in_a_cache <= _LARGEST_PATTERN
        # The pooled row hides the room that a small cache wastes, whatever the others hold.
        self.may_use_patterns = self.patterns_are_small or bool(
            held[tasks.cache_sizes > 0].min(initial=self.most_in_a_cache) <= _LARGEST_PATTERN
            and self.most_in_a_cache <= 2 * _LARGEST_PATTERN
        )
        left_s = tasks.deadline_s - np.where(cacheable, 0, tasks.lone_s.min(axis=(0, 2)))
        leaves = self.is_open[UPLOAD] & (left_s > 0)
        offloaded = most_tasks(tasks.cycles[leaves] / left_s[leaves], tasks.cpu_hz)
        most = offloaded, self.vehicles, most_tasks(bits, tasks.cache_bits)
        self.counts = np.array([(0, 0, 0), most], dtype=float)

        caches = tasks.cache_bits.tolist()
        limit = [1] * self.vehicles + [0, 0, 0, 1, 1, 1] + [subchannels] * stations
        limit += [*np.bincount(tasks.class_of), *map(caches.count, sorted(set(caches)))]
        self.rows, self.places = len(limit), subchannels + stations
        self.end = self.first_generated = self.rows + self.vehicles
        self.has_inverse = self.rows <= _MOST_DENSE_ROWS
        self.table = self._first_table(np.array(limit, dtype=float))
        self.lp = self._slack_basis()
        self._counted_ns = 0.0

    def _first_table(self, limit: Floats) -> Table:
        tasks, vehicles, rows = self.tasks, self.vehicles, self.rows
        room = self.end + 10 * _ADDED_A_ROUND * self.places
        width = OTHER_ENTRIES + max(2 * tasks.largest, self.most_in_a_cache * self.may_use_patterns)
        row, value = np.zeros((room, width), np.uint16), np.zeros((room, width))
        entries, members, mode = np.zeros((3, room), np.int64)
        cost, reduced = np.zeros((2, room))
        row[:rows, 0], value[:rows, 0], entries[:rows] = np.arange(rows), 1, 1
        members[:vehicles], cost[:vehicles] = 1, tasks.worth
        single, cacheable = slice(rows, self.end), self.is_open[CACHED]
        row[single, 0], value[single, :5] = row[:vehicles, 0], 1
        row[single, 1:6] = [
            vehicles + at for at in (CACHE_ROW, CPU_ROW, CACHED, OFFLOADED, CUT_ROW)
        ]
        value[single, 1] = tasks.bits * cacheable / (tasks.cache_bits.sum() * ROUNDING or 1)
        value[single, 2] = np.where(cacheable, tasks.cached_hz, 0) / tasks.pooled_hz
        entries[single], members[single], mode[single] = 6, 1, CACHED
        upload_s = np.zeros((room, tasks.largest))
        return Table(limit, row, value, entries, members, mode, cost, reduced, upload_s)

    def _slack_basis(self) -> Simplex:
        rows, room = self.rows, len(self.table.cost)
        lower, upper, slope = np.zeros((3, room))
        upper[:rows] = self.table.limit * ABOVE_ONE
        return Simplex(
            inverse=np.eye(rows * self.has_inverse),
            basic=np.arange(rows),
            values=np.zeros(rows),
            duals=np.zeros(rows),
            lower=lower,
            upper=upper,
            is_basic=np.arange(room) < rows,
            at_upper=np.zeros(room, bool),
            slope=slope,
            blocking=np.zeros(room, np.int64),
            scratch=np.zeros((3, rows)),
            pivots=np.zeros(1, np.int64),
            work=np.zeros(1),
        )

    @property
    def work_ns(self) -> float:
        """The work done so far, estimated from the sizes of its steps."""
        return float(self.lp.work[0])

    def count_work(self, more_ns: float = 0.0) -> None:
        self.lp.work[0] += more_ns
        count_work(50 + (self.work_ns - self._counted_ns) / 1000)
        self._counted_ns = self.work_ns

    def enter(self, branch: Branch) -> None:
        counted = slice(self.vehicles, self.vehicles + CPU_ROW)
        self.lp.upper[counted], self.lp.lower[counted] = -branch.counts

    def relax(
        self,
        branch: Branch,
        cutoff: float,
        precision: float,
        budget: Budget,
        other_solver: OtherSolver | None = None,
    ) -> Relaxed:
        """Generate columns until the bound reaches the cutoff, or is that near the LP's value."""
        self.enter(branch)
        bound, duals, width, solved = -np.inf, np.zeros(self.rows), _FIRST_WIDTH, False
        found = None
        for _ in range(_MOST_ROUNDS):
            self._make_room(_ADDED_A_ROUND)
            if other_solver:
                if not (latest := other_solver(budget)):
                    break
                found = latest
                self.lp.duals[:] = found[2]
            ask = Request(-1e-11 * cutoff, _ADDED_A_ROUND, True, width, allowed_ns(budget))
            given = self.tasks, self.table, self.lp, self.is_open, branch.patterns, self.end
            end, own_bound, value, solved = generate(*given, ask, cutoff, not other_solver)
            self.count_work()
            added, self.end = end - self.end, end
            if own_bound > bound:
                bound, duals = own_bound, self.lp.duals.copy()
            if bound >= cutoff or budget.spent or (solved and bound >= value * (1 - precision)):
                break
            if not added:
                if width > self.vehicles:
                    break
                width = self.vehicles + 1
        columns, values = found[:2] if found else (self.lp.basic.copy(), self.lp.values.copy())
        return Relaxed(bound, duals, columns, values, solved)

    def price(self, duals: Floats, patterns: bool, ask: Request) -> tuple[Ints, float]:
        """Columns that last until the next pricing, and a floor under all other reduced costs."""
        self._make_room(ask.most)
        given = self.tasks, self.table, duals, self.is_open, patterns, self.end
        end, floor, _, work_ns = price(*given, ask)
        self.count_work(work_ns)
        return np.arange(self.end, end), floor

    def totals(self, relaxed: Relaxed) -> list[float]:
        """How many tasks an LP solution offloads, uploads and caches."""
        tasks = relaxed.values * self.table.members[relaxed.columns]
        _, sent, cached = np.bincount(self.table.mode[relaxed.columns], tasks, 3).tolist()
        return [sent + cached, sent, cached]

    def members(self, columns: Ints) -> tuple[Ints, Ints]:
        """Each column's vehicles, and the stations that they upload to, both padded with -1."""
        sizes, row = self.table.members[columns, None], self.table.row[columns].astype(np.int64)
        place = np.arange(sizes.max(initial=1))
        sends = (place < sizes) & (self.table.mode[columns, None] == UPLOAD)
        station = np.take_along_axis(row, (sizes + place) * sends, axis=1)
        station = np.where(sends, station - self.vehicles - FIRST_STATION_ROW, -1)
        return np.where(place < sizes, row[:, : len(place)], -1), station

    def _make_room(self, most_a_place: int) -> None:
        room = len(self.table.cost)
        if (missing := self.end + 2 * most_a_place * self.places - room) > 0:
            more = max(missing, room)
            self.table = _grown(self.table, more, Table._fields[1:])
            by_column = "lower", "upper", "is_basic", "at_upper", "slope", "blocking"
            self.lp = _grown(self.lp, more, by_column)


def allowed_ns(budget: Budget, most: float = _LONGEST_CALL_NS) -> float:
    """The work that one compiled call may take. It sees neither the clock nor Ctrl-C."""
    return float(min(most, 1e3 * budget.work_left, 1e9 * budget.seconds_left))


def _grown(arrays: Arrays, more: int, names: tuple[str, ...]) -> Arrays:
    grown: dict[str, Any] = {name: _padded(getattr(arrays, name), more) for name in names}
    return arrays._replace(**grown)


def _padded(old: Floats, more: int) -> Floats:
    new = np.zeros((len(old) + more, *old.shape[1:]), old.dtype)
    new[: len(old)] = old
    return new
