"""From fixes at any times to each chosen vehicle's position in each slot."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from vnoma_opt.core.arrays import Floats, Ints, runs
from vnoma_opt.core.errors import InputError
from vnoma_opt.core.generation import Traffic
from vnoma_opt.core.limits import MAX_TASKS
from vnoma_opt.roads.plane import Plane
from vnoma_opt.roads.times import written
from vnoma_opt.roads.trace import Trace
from vnoma_opt.roads.window import Window

_SAME_PLACE_M = 100.0
_MOST_CONTRADICTIONS = 0.01
_ELSEWHERE = "rows that put a vehicle in a second place at one time"

_Tracks = dict[str, np.ndarray]


def sample(trace: Trace, plane: Plane, window: Window) -> Traffic:
    """Vehicles come longest present first, so a smaller fleet is the start of a larger one."""
    ids, vehicles = list(trace.fixes.ids), int(trace.options.vehicles or 0) or None
    presence = np.zeros(len(ids), np.int64)
    for tracks in _clean_tracks(trace, plane, window, trace.left_out):
        np.add.at(presence, tracks["vehicle"], _spans(tracks, window)[1])
    present = np.flatnonzero(presence).tolist()
    slots = f"the slots from {written(window.start_ms)} to {written(window.end_ms)}"
    if not present:
        raise InputError(f"no vehicle is present in {slots}; try --start {window.busy_start}")
    if vehicles and vehicles > len(present):
        raise InputError(f"{slots} hold only {len(present):,}; give --vehicles {len(present)}")
    fleet = sorted(present, key=lambda n: (-presence[n], ids[n] if trace.timed else n))[:vehicles]
    if (tasks := int(presence[fleet].sum())) > MAX_TASKS:
        raise InputError(f"{tasks:,} tasks are past the limit of {MAX_TASKS:,}; {fewer(window)}")
    trace.left_out["vehicles present in no slot"] = len(ids) - len(present)

    rank = np.full(len(ids), -1)
    rank[fleet] = np.arange(len(fleet))
    chosen = _clean_tracks(trace, plane, window, None, pl.col("vehicle").is_in(fleet))
    parts = [_interpolate(tracks, plane, window) for tracks in chosen]
    slot, vehicle, position_m = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.lexsort((rank[vehicle], slot))
    names = tuple(ids[n] for n in fleet)
    return Traffic(window.slots, names, slot[order], rank[vehicle[order]], position_m[order])


def fewer(window: Window) -> str:
    """Advice for an instance that is too large."""
    return f"choose fewer, as in --vehicles 20 --slots {min(window.slots, 100)}"


def _clean_tracks(
    trace: Trace, plane: Plane, window: Window, left_out: Counter[str] | None, *wanted: pl.Expr
) -> Iterator[_Tracks]:
    """The fixes that the window needs, without strays, and with one for a vehicle and time."""
    counts, fixes, worst = Counter[str](), 0, (0.0, 0, 0)
    for frame in trace.fixes.tracks(window.needs(trace), *wanted):
        tracks = {column.name: column.to_numpy() for column in frame}
        if not (held := plane.holds(tracks["x"], tracks["y"])).all():
            counts["positions over 600 km from the middle"] += int((~held).sum())
            tracks = {name: values[held] for name, values in tracks.items()}
        again = np.flatnonzero((np.diff(tracks["vehicle"]) == 0) & (np.diff(tracks["ms"]) == 0)) + 1
        if len(again):
            here, there = (plane.metres(tracks["x"][n], tracks["y"][n]) for n in (again, again - 1))
            apart_m = np.hypot(*(here - there).T)
            at = again[apart_m.argmax()]
            worst = max(worst, (apart_m.max(), int(tracks["vehicle"][at]), int(tracks["ms"][at])))
            counts["rows that repeat a vehicle and time"] += int(np.sum(apart_m <= _SAME_PLACE_M))
            counts[_ELSEWHERE] += int(np.sum(apart_m > _SAME_PLACE_M))
            tracks = {name: np.delete(values, again) for name, values in tracks.items()}
        fixes += len(frame)
        if len(tracks["ms"]):
            yield tracks
    if left_out is None:
        return
    left_out.update(counts)
    if counts[_ELSEWHERE] > _MOST_CONTRADICTIONS * fixes and not trace.columns.layout.noisy:
        raise InputError(
            f"vehicle {list(trace.fixes.ids)[worst[1]]!r} is in two places {worst[0]:,.0f} m apart "
            f"at {written(worst[2])}; if a spreadsheet rounded the times or the ids, export them "
            "again; give separate runs one at a time"
            + ", or --columns id=null for a vehicle a file"
            * trace.columns.is_table
        )


def _spans(tracks: _Tracks, window: Window) -> tuple[Ints, Ints, Ints]:
    """For each fix: its first slot, its count of slots, and the fix that it moves towards."""
    since_ms = tracks["ms"] - window.start_ms
    last = np.append(np.diff(tracks["vehicle"]) != 0, True)
    gap_ms = np.where(last, 2**60, np.diff(since_ms, append=0))
    joined = gap_ms <= window.max_gap_ms
    until_ms = since_ms + np.where(joined, gap_ms, np.minimum(tracks.get("stay_ms", 0) + 1, gap_ms))
    first, end = (
        np.clip(-(-ms // window.every_ms), 0, window.slots) for ms in (since_ms, until_ms)
    )
    return first, end - first, np.arange(len(first)) + joined


def _interpolate(tracks: _Tracks, plane: Plane, window: Window) -> tuple[Ints, Ints, Floats]:
    first, count, towards = _spans(tracks, window)
    before, slot = runs(first, count)
    after = towards[before]
    elapsed_ms = window.start_ms + slot * window.every_ms - tracks["ms"][before]
    share = elapsed_ms / np.maximum(tracks["ms"][after] - tracks["ms"][before], 1)
    from_m, to_m = (plane.metres(tracks["x"][n], tracks["y"][n]) for n in (before, after))
    return slot, tracks["vehicle"][before], (from_m + share[:, None] * (to_m - from_m)).round(2)
