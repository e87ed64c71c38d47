"""What a trace's fixes say about it as a whole: its span, its step and its coordinates."""

from dataclasses import dataclass

import numpy as np

from vnoma_opt.core.arrays import rank_within
from vnoma_opt.roads.options import Coordinates
from vnoma_opt.roads.plane import Plane, coordinates_of
from vnoma_opt.roads.trace import Trace

_SAMPLE = 100_000


@dataclass(frozen=True)
class Survey:
    first_ms: int
    """Of the first fix."""
    last_ms: int
    step_ms: int
    """The median time between two fixes of one vehicle."""
    plane: Plane


@np.errstate(over="ignore", invalid="ignore")  # absurd coordinates, which the plane then refuses
def survey(trace: Trace, coordinates: Coordinates | None) -> Survey:
    """The medians come from every so-manyth fix of each vehicle, so row order does not matter."""
    stride = 1 + trace.fixes.count // _SAMPLE
    ends, sampled, following = [], [], []
    for tracks in trace.fixes.tracks():
        ends += [int(tracks["ms"].min()), int(tracks["ms"].max())]
        at = np.flatnonzero(rank_within(tracks["vehicle"]) % stride == 0)
        sampled.append(tracks[at])
        following.append(tracks[np.minimum(at + 1, len(tracks) - 1)])
    fix, after = np.concatenate(sampled), np.concatenate(following)
    paired = (fix["vehicle"] == after["vehicle"]) & (after["ms"] > fix["ms"])
    interval_ms = (after["ms"] - fix["ms"])[paired]
    moved = np.hypot(after["x"] - fix["x"], after["y"] - fix["y"])[paired]
    speeds = (moved / interval_ms * 1000)[moved > 0]
    # A high quantile, since queueing traffic creeps.
    speed = float(np.quantile(speeds, 0.75)) if len(speeds) else None
    coordinates = coordinates_of(fix["x"], fix["y"], speed, trace.coordinates, coordinates)
    if not len(interval_ms):
        interval_ms = np.diff(np.unique([*trace.steps_ms, *fix["ms"]]))
    step_ms = int(np.quantile(interval_ms, 0.5, method="lower")) if len(interval_ms) else 1000
    plane = Plane.around(coordinates, fix["x"], fix["y"])
    return Survey(min(ends), max([*ends, *trace.steps_ms]), step_ms, plane)
