"""Lists of base stations, such as EUA's and OpenCelliD's."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from vnoma_opt.core.arrays import Bools, Floats
from vnoma_opt.core.errors import InputError, located
from vnoma_opt.core.limits import require_size
from vnoma_opt.roads import plane as planes
from vnoma_opt.roads.coverage import thinned
from vnoma_opt.roads.header import Headers
from vnoma_opt.roads.options import Options
from vnoma_opt.roads.plane import Plane, xy
from vnoma_opt.roads.sources import named
from vnoma_opt.roads.table import blocks

MAX_SITES = 1_000_000
_NEAR_TRAFFIC_M = 3000.0
_NEVER_STRAY_M = 50_000.0
_SAME_SITE_M = 5.0


@dataclass(frozen=True, eq=False)
class Sites:
    position_m: Floats
    ids: tuple[str | None, ...]
    plane: Plane
    rows: int
    left_out: dict[str, int]


def read_sites(files: list[Path], options: Options, near: tuple[Plane, Floats] | None) -> Sites:
    """The distinct sites within reach of the traffic, whose plane and positions `near` gives."""
    parts, counts, units = list[pl.DataFrame](), Counter[str](), set()
    for whole in blocks(files, Headers(options, of_trace=False)):
        if not whole.columns.is_table:
            raise InputError(f"{whole.files[0]}: is a trace; give it as --trace")
        block = whole.positioned()
        counts.update(rows=len(whole.cells), placed=len(block.cells))
        units.add(block.columns.coordinates)
        rows = pl.DataFrame({axis: block.numbers(axis) for axis in "xy"})
        rows = rows.with_columns(id=block.cells.get_column("id", default=pl.lit("")))
        if near and parts and near[0].coordinates == "degrees":  # the world's list is too large
            rows = rows.filter(near[0].holds(*xy(rows)) | near[0].holds(*xy(rows)[::-1]))
        parts.append(rows)
        require_size(f"{named(files)}rows in one region", sum(map(len, parts)), 20 * MAX_SITES)
    with located(named(files)):
        if not counts["placed"] or len(units) > 1:
            raise InputError("mixes units; give one list" if counts["placed"] else "holds no site")
        x, y = xy(rows := pl.concat(parts))
        if near:
            plane = _beside(near[0], x, y, units.pop(), options)
            reach_m = min(max(_NEAR_TRAFFIC_M, options.max_distance_m or 0), planes.REACH_M)
            kept = _near_traffic(plane, near[1], x, y, reach_m)
        else:
            unit = planes.coordinates_of(x, y, None, units.pop(), options.coordinates)
            (plane := Plane.around(unit, x, y)).require_few_strays(x, y)
            kept, reach_m = _without_strays(plane.from_middle_m(x, y))
        rows = rows.filter(kept).unique(["x", "y"], keep="first", maintain_order=True)
        require_size("usable rows", len(rows), MAX_SITES)
    position_m = plane.metres(*xy(rows)).round(2)
    distinct = _one_a_site(position_m)
    far = f"sites over {reach_m / 1000:g} km from the {'traffic' if near else 'middle'}"
    left_out = {
        far: counts["placed"] - int(kept.sum()),
        "further cells at the same site": int(kept.sum()) - len(distinct),
        "sites with no position": counts["rows"] - counts["placed"],
    }
    # A column of whole numbers that has a blank comes back from pandas as 12.0, 13.0, ...
    labels = tuple(rows["id"].gather(distinct).str.replace(r"^(\d+)\.0+$", "$1").replace("", None))
    return Sites(position_m[distinct], labels, plane, counts["rows"], left_out)


def _without_strays(away_m: Floats) -> tuple[Bools, float]:
    """A few sites far beyond the others are mistyped, but many are another town."""
    reach_m = round(max(10 * float(np.median(away_m)), _NEVER_STRAY_M), -3)
    many = np.sum(away_m > reach_m) > max(1, planes.MOST_STRAYS * len(away_m))
    if many or reach_m > planes.REACH_M:
        reach_m = planes.REACH_M
    return away_m <= reach_m, reach_m


def _near_traffic(plane: Plane, traffic_m: Floats, x: Floats, y: Floats, reach_m: float) -> Bools:
    traffic = KDTree(thinned(traffic_m, 200_000))

    def away_m(x: Floats, y: Floats) -> Floats:
        held, distance_m = plane.holds(x, y), plane.from_middle_m(x, y)
        distance_m[held] = traffic.query(plane.metres(x[held], y[held]))[0]
        return distance_m

    close = ((distance_m := away_m(x, y)) <= reach_m) & plane.holds(x, y)
    swapped = np.sum(away_m(y, x)[~close] <= reach_m) if plane.coordinates == "degrees" else 0
    if swapped > close.sum():
        raise InputError(
            f"{planes.SWAPPED}, here or in the trace: {swapped:,} of the sites are near the "
            "traffic if read the other way round; exchange the two columns' names"
        )
    if not close.any():
        raise InputError(
            f"the nearest site is {distance_m.min() / 1000:,.1f} km from the traffic, and must be "
            f"within {reach_m / 1000:g} km; drop --sites to place stations along the roads"
        )
    return close


def _beside(trace: Plane, x: Floats, y: Floats, said: str | None, options: Options) -> Plane:
    """The sites' plane. Columns named x and y are read as the trace is, if their values allow."""
    if said is None and not options.coordinates:
        if trace.coordinates not in ("metres", "degrees"):
            raise InputError(
                f"the trace is in {trace.coordinates}; give --coordinates {trace.coordinates} "
                "if the sites are too, or else name their columns x_m and y_m"
            )
        # In metres, sites are neither all a few steps apart nor given to less than a millimetre.
        fine = bool(((x != x.round(3)) | (y != y.round(3))).mean() > 0.5)
        said = "degrees" if fine and np.ptp([x, y], axis=1).max() < 5 else None
    if not planes.could_be_degrees(x, y) and said in (None, "degrees"):
        said = "metres" if trace.coordinates == "degrees" else trace.coordinates
    if ((unit := said or trace.coordinates) == "degrees") != (trace.coordinates == "degrees"):
        fix = "run SUMO with --fcd-output.geo, or give the sites as x and y in the trace's frame"
        fix = fix if unit == "degrees" else "give the sites as latitude and longitude"
        raise InputError(f"the sites are in {unit}, but the trace is in {trace.coordinates}; {fix}")
    return trace.in_unit(unit)


def _one_a_site(position_m: Floats) -> list[int]:
    """The first row of each mast: lists have one for each cell, at nearly the same position."""
    tree, seen, firsts = KDTree(position_m), np.zeros(len(position_m), bool), []
    for row, at in enumerate(position_m):
        if not seen[row]:
            firsts.append(row)
            seen[tree.query_ball_point(at, _SAME_SITE_M)] = True
    return firsts
