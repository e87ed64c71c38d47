"""From fixes at any times to each chosen vehicle's position in each slot."""

import numpy as np
import polars as pl

from vnoma_opt.core.arrays import Ints, runs
from vnoma_opt.core.errors import InputError
from vnoma_opt.core.generation import Traffic
from vnoma_opt.core.limits import MAX_TASKS
from vnoma_opt.roads.plane import Plane, xy
from vnoma_opt.roads.times import written
from vnoma_opt.roads.trace import Trace
from vnoma_opt.roads.window import Window

_SAME_PLACE_M = 100.0
_MOST_CONTRADICTIONS = 0.01
_ELSEWHERE = "rows that put a vehicle in a second place at one time"


def sample(trace: Trace, plane: Plane, window: Window) -> Traffic:
    fleet, legs = _fleet(trace, plane, window)
    leg, slot = runs(legs["first"].to_numpy(), legs["slots"].to_numpy())
    rank = pl.col("vehicle").replace_strict(fleet, np.arange(len(fleet)))
    tasks = legs[leg].with_columns(rank, slot=slot).sort("slot", "vehicle")
    slot, vehicle, ms, to_ms = (tasks[it].to_numpy() for it in ("slot", "vehicle", "ms", "to_ms"))
    share = (window.start_ms + slot * window.every_ms - ms) / np.maximum(to_ms - ms, 1)
    from_m, to_m = plane.metres(*xy(tasks)), plane.metres(*xy(tasks, "to_"))
    position_m = (from_m + share[:, None] * (to_m - from_m)).round(2)
    ids = list(trace.fixes.ids)
    return Traffic(window.slots, tuple(ids[n] for n in fleet), slot, vehicle, position_m)


def _fleet(trace: Trace, plane: Plane, window: Window) -> tuple[Ints, pl.DataFrame]:
    """The vehicles, longest present first, and their legs: the moves from one fix to the next."""
    ids, most = list(trace.fixes.ids), int(trace.options.vehicles or 0) or None
    by_id = pl.Series(ids).arg_sort().to_numpy() if trace.timed else np.arange(len(ids))
    presence, legs, fixes, clashes = np.zeros(len(ids), np.int64), pl.DataFrame(), 0, []
    for tracks in trace.fixes.tracks(window.needs(trace)):
        fixes += len(tracks)
        tracks, clash = _cleaned(tracks, trace, plane)
        clashes += clash.top_k(1, by="apart_m").select("apart_m", "vehicle", "ms").rows()
        first, slots, towards = _spans(tracks, window)
        presence += np.bincount(tracks["vehicle"], slots, len(ids)).astype(np.int64)
        fleet = by_id[np.argsort(-presence[by_id], stable=True)][:most]
        fleet = fleet[presence[fleet] > 0]  # the best so far: no other's legs need be kept
        if (count := presence[fleet].sum()) > MAX_TASKS:
            limit = f"{count:,} tasks are past the limit of {MAX_TASKS:,}"
            raise InputError(f"at least {limit}; {window.fewer}")
        at = np.flatnonzero(np.isin(tracks["vehicle"], fleet, kind="table") & (slots > 0))
        ends = tracks[towards[at]].select(to_ms="ms", to_x="x", to_y="y")
        more = tracks[at].with_columns(*ends, first=first[at], slots=slots[at])
        legs = pl.concat([legs, more]).filter(pl.col("vehicle").is_in(fleet))
    if trace.left_out[_ELSEWHERE] > _MOST_CONTRADICTIONS * fixes and not trace.columns.layout.noisy:
        apart_m, which, ms = max(clashes)
        or_else = ", or --columns id=null for a vehicle a file" * trace.columns.is_table
        raise InputError(
            f"vehicle {ids[which]!r} is in two places {apart_m:,.0f} m apart at {written(ms)}; "
            "if a spreadsheet rounded the times or the ids, export them again; "
            f"give separate runs one at a time{or_else}"
        )
    span = f"the slots from {written(window.start_ms)} to {written(window.end_ms)}"
    if not (present := int(np.count_nonzero(presence))):
        raise InputError(f"no vehicle is present in {span}; try --start {window.busy_start}")
    if most and most > present:
        raise InputError(f"{span} hold only {present:,}; give --vehicles {present}")
    trace.left_out["vehicles present in no slot"] = len(ids) - present
    return fleet, legs


def _cleaned(tracks: pl.DataFrame, trace: Trace, plane: Plane) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns the fixes that are kept, and those that repeat a vehicle and time."""
    held = plane.holds(*xy(tracks))
    tracks = tracks if held.all() else tracks.filter(held)
    again = ((tracks["vehicle"].diff() == 0) & (tracks["ms"].diff() == 0)).fill_null(False)
    here, before = tracks[again.arg_true()], tracks[again.arg_true() - 1]
    apart_m = np.hypot(*(plane.metres(*xy(here)) - plane.metres(*xy(before))).T)
    trace.left_out["positions over 600 km from the middle"] += int(np.sum(~held))
    trace.left_out["rows that repeat a vehicle and time"] += int(np.sum(apart_m <= _SAME_PLACE_M))
    trace.left_out[_ELSEWHERE] += int(np.sum(apart_m > _SAME_PLACE_M))
    return tracks.filter(~again), here.with_columns(apart_m=apart_m)


def _spans(tracks: pl.DataFrame, window: Window) -> tuple[Ints, Ints, Ints]:
    """For each fix: its first slot, its count of slots, and the fix that it moves towards."""
    since_ms = tracks["ms"].to_numpy() - window.start_ms
    last = np.diff(tracks["vehicle"], append=-1) != 0
    gap_ms = np.where(last, 2**60, np.diff(since_ms, append=0))
    joined = gap_ms <= window.max_gap_ms
    stay_ms = tracks["stay_ms"].to_numpy() if "stay_ms" in tracks else 0
    bounds_ms = since_ms, since_ms + np.where(joined, gap_ms, np.minimum(stay_ms + 1, gap_ms))
    first, end = (np.clip(-(-ms // window.every_ms), 0, window.slots) for ms in bounds_ms)
    return first, end - first, np.arange(len(first)) + joined
