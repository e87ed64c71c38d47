"""One slot's decision on a map."""

from itertools import cycle
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.core.problem import NO_SITE, ReportSpec

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = ("white", "#5b9bc9", "#f3cf8e", "#d55e00", "#009e73", "#cc79a7", "#666666")
_MARKERS = "os^DvX"


class DrawnMap(NamedTuple):
    legend: list[tuple[Any, str]]
    tasks: Floats
    sites: Floats
    """Where they were drawn."""


def draw_map(
    axes: "Axes", spec: ReportSpec, tasks: Floats, sites: Floats, kind: Ints, site: Ints
) -> DrawnMap:
    """Mark each task by its kind, and join it to the site that runs it.

    Sites without a position, such as a cloud, stand above the rest. If a task has none, or no site
    has one, the tasks and the sites stand on two rings.
    """
    from matplotlib.collections import LineCollection

    apart = ~np.isfinite(sites).all(axis=1)
    if np.isfinite(tasks[kind >= 0]).all() and not apart.all():
        sites = sites.copy()
        sites[apart] = _row_above(np.r_[tasks[kind >= 0], sites[~apart]], int(apart.sum()))
        axes.set(xlabel="x (m)", ylabel="y (m)")
    else:
        tasks, sites = _ring(len(tasks), 1.0), _ring(len(sites), 0.4)
        apart = np.zeros(len(sites), bool)
        axes.set_axis_off()
    joined = (site != NO_SITE) & (kind >= 0)
    segments = list(np.stack([tasks[joined], sites[site[joined]]], axis=1))
    axes.add_collection(LineCollection(segments, colors="#888888", linewidths=0.6))
    legend = []
    looks = zip(spec.kinds, cycle(_COLOURS), cycle(_MARKERS))
    for index, (label, colour, marker) in enumerate(looks):
        style: dict[str, Any] = {"markerfacecolor": colour, "markeredgecolor": "#222222", "ms": 6}
        legend.append((axes.plot(*tasks[kind == index].T, marker, **style)[0], label))
    legend.append((axes.plot(*sites[~apart].T, "kP", markersize=9)[0], spec.site))
    if apart.any():
        (marks,) = axes.plot(*sites[apart].T, "kP", markersize=9, markerfacecolor="white")
        legend.append((marks, f"remote {spec.site}"))
    axes.set_aspect("equal", adjustable="datalim")
    return DrawnMap(legend, tasks, sites)


def _row_above(points: Floats, count: int) -> Floats:
    (left, _), (right, top) = points.min(axis=0), points.max(axis=0)
    height = top + (0.15 * np.ptp(points, axis=0).max() or 1.0)
    return np.column_stack([np.linspace(left, right, count + 2)[1:-1], np.full(count, height)])


def _ring(count: int, radius: float) -> Floats:
    angle = 2 * np.pi * np.arange(count) / count
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
