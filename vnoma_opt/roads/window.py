"""A trace's span, step and coordinates, and the times at which slots sample it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from vnoma_opt.core.errors import InputError
from vnoma_opt.core.limits import MAX_SLOTS
from vnoma_opt.roads.plane import MOST_STRAYS, Plane, coordinates_of, xy
from vnoma_opt.roads.times import milliseconds, written
from vnoma_opt.roads.trace import Trace

_SAMPLE = 200_000
_GPS_GAP_STEPS = 5
_GPS_GAP_MS = (30_000, 600_000)


@dataclass(frozen=True)
class Window:
    start_ms: int
    every_ms: int
    slots: int
    max_gap_ms: int
    """A vehicle is absent between two fixes that are further apart."""
    busy_start: str
    """A `--start` at which there is traffic, for advice."""

    @property
    def end_ms(self) -> int:
        return self.start_ms + (self.slots - 1) * self.every_ms

    @property
    def fewer(self) -> str:
        """Advice for an instance that is too large."""
        return f"choose fewer, as in --vehicles 20 --slots {min(self.slots, 100)}"

    def needs(self, trace: Trace) -> pl.Expr:
        """Selects the fixes that can give a position in a slot."""
        since_ms, until_ms = self.start_ms - self.max_gap_ms, self.end_ms + self.max_gap_ms
        stay_ms = pl.col("stay_ms") if "end" in trace.columns.index else 0
        return (pl.col("ms") + stay_ms >= since_ms) & (pl.col("ms") <= until_ms)


def survey(trace: Trace) -> tuple[Plane, Window]:
    fixes = _sample(trace)
    x, y = xy(fixes)
    moves = fixes.select(pl.col("vehicle", "ms", "x", "y").diff())
    moves = moves.filter(pl.col("vehicle") == 0, pl.col("ms") > 0)
    speeds = (moves["x"] ** 2 + moves["y"] ** 2).sqrt() / moves["ms"] * 1000
    speed = speeds.filter(speeds > 0).quantile(0.75)  # a high one, since queueing traffic creeps
    coordinates = coordinates_of(x, y, speed, trace.columns.coordinates, trace.options.coordinates)
    plane = Plane.around(coordinates, x, y)
    intervals = moves["ms"] if len(moves) else np.diff(np.unique([*trace.steps_ms, *fixes["ms"]]))
    step_ms = int(np.quantile(intervals, 0.5, method="lower")) if len(intervals) else 1000
    window = _choose_window(trace, step_ms, fixes["ms"].sort()[len(fixes) // 2])
    # A trace such as GeoLife covers many regions, so only the slots need to lie in one.
    if plane.strays(x, y) and len(fixes := _sample(trace, window.needs(trace))):
        x, y = xy(fixes)
        plane = Plane.around(coordinates, x, y) if plane.strays(x, y) > MOST_STRAYS else plane
        plane.require_few_strays(x, y)
    return plane, window


def _sample(trace: Trace, wanted: pl.Expr | bool = True) -> pl.DataFrame:
    """Whole tracks, of vehicles that are chosen by their ids, so that row order does not matter."""
    sample = pl.DataFrame()
    for tracks in trace.fixes.tracks(wanted):
        if len(sample := pl.concat([sample, tracks])) >= _SAMPLE:
            break
    return sample


def _choose_window(trace: Trace, step_ms: int, busy_ms: int) -> Window:
    options, (first_ms, last_ms) = trace.options, trace.span_ms
    if not trace.timed and (options.start is not None or (options.slots or 1) > 1):
        raise InputError("has no time column, so it is one slot; drop --start and --slots")
    span = f"the trace runs from {written(first_ms)} to {written(last_ms)}"
    asked, busy_start = options.start, written(busy_ms, "")
    start_ms = min(trace.fixes.ends_ms) if asked is None else milliseconds(str(asked))
    if start_ms is None or not first_ms <= start_ms <= last_ms:
        cause = "expected seconds, HH:MM:SS or a date" if start_ms is None else span
        raise InputError(f"--start {asked}: {cause}; try --start {busy_start}")
    every_ms = round(options.slot_seconds * 1000) if options.slot_seconds else step_ms
    room = (last_ms - start_ms) // every_ms + 1
    slots = int(options.slots or room)
    pace = f"of {every_ms / 1000:g} s from {written(start_ms)}"
    if slots > MAX_SLOTS and (room > MAX_SLOTS or not options.slots):
        part = f"--start {busy_start} --slots {min((last_ms - busy_ms) // every_ms + 1, 20)}"
        limit = f"{slots:,} slots {pace} are past the limit of {MAX_SLOTS:,}"
        raise InputError(f"{limit} ({span}); choose a part of it, as in {part}")
    if slots > room:
        raise InputError(f"{span}, which holds only {room:,} slots {pace}; give --slots {room}")
    if options.max_gap_s:
        max_gap_ms = round(options.max_gap_s * 1000)
    elif trace.steps_ms:  # a simulation lists every vehicle, so one that a step lacks is not there
        max_gap_ms = step_ms * 3 // 2
    else:
        max_gap_ms = int(np.clip(_GPS_GAP_STEPS * step_ms, *_GPS_GAP_MS))
    return Window(start_ms, every_ms, slots, max_gap_ms, busy_start)
