"""A map of the traffic and the chosen stations, on which to see that an import is right."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from vnoma_opt.core.errors import InputError
from vnoma_opt.core.files import PathLike, replacing
from vnoma_opt.reporting.figure import Fonts, drawing
from vnoma_opt.roads.coverage import thinned
from vnoma_opt.roads.importing import Roads

_FORMATS = (".png", ".svg", ".pdf")
_POINTS = 50_000
_LABELLED = 30
_LABEL_LENGTH = 20


def require_map_name(path: PathLike) -> None:
    if Path(path).suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: a map's name ends in {', '.join(_FORMATS)}")


def draw_map(roads: Roads, path: PathLike) -> None:
    require_map_name(path)
    fonts = Fonts.for_text("".join(map(str, roads.layout.station_ids)), "DejaVu Sans", 10)
    with replacing(path) as draft, drawing(fonts):
        map_figure(roads).savefig(draft, dpi=130)


def map_figure(roads: Roads) -> Figure:
    layout = roads.layout
    figure = Figure(figsize=(8, 7), layout="constrained")
    axes = figure.subplots()
    if layout.traffic:
        points = thinned(layout.traffic.position_m, _POINTS)
        dots = axes.scatter(
            points[:, 0],
            points[:, 1],
            c=layout.nearest_station(points)[1],
            s=float(np.clip(20_000 / len(points), 3, 30)),
            vmin=0,
            linewidths=0,
            rasterized=True,
            label="vehicle positions",
        )
        figure.colorbar(dots, label="distance to the nearest station (m)", shrink=0.7)
    if roads.sites and len(roads.sites.ids) > len(layout.station_ids):
        others = thinned(roads.sites.position_m, _POINTS)
        # Distant sites must not shrink the traffic to a dot.
        axes.plot(*others.T, "^", color="0.55", mfc="none", ms=5, label="sites not chosen")
        if layout.traffic:
            axes.ignore_existing_data_limits = True
            axes.update_datalim(points)
    stations = layout.station_position_m
    axes.plot(*stations.T, "^", color="#d1341f", mec="white", ms=11, label="stations")
    for index, name in enumerate(layout.station_ids if len(stations) <= _LABELLED else ()):
        shown = "".join(filter(str.isprintable, str(name)))[:_LABEL_LENGTH]
        axes.annotate(
            str(index) if name is None else f"{index}: {shown}",
            stations[index],
            xytext=(7, 5),
            textcoords="offset points",
            bbox={"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none", "alpha": 0.8},
            parse_math=False,
        )
    east, north = ("east", "north") if roads.plane.coordinates == "degrees" else ("x", "y")
    axes.set(xlabel=f"{east} (m)", ylabel=f"{north} (m)")
    axes.set_title(f"Coordinates: {roads.plane}", fontsize="medium")
    axes.set_aspect("equal", adjustable="datalim")
    axes.grid(alpha=0.25)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
