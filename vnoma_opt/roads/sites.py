"""Lists of base stations, such as EUA's and OpenCelliD's."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, compress
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.errors import InputError
from vnoma_opt.core.limits import require_size
from vnoma_opt.core.reading import reading
from vnoma_opt.roads.columns import Role
from vnoma_opt.roads.coverage import thinned
from vnoma_opt.roads.options import Coordinates, Options
from vnoma_opt.roads.plane import SWAPPED, Plane, coordinates_of, could_be_degrees, on_earth
from vnoma_opt.roads.table import Table

MAX_SITES = 1_000_000
_REACH_M = 3000.0
_ROLES = {"id": Role("siteid stationid rsuid bsid towerid id site station cell cellid name")}

_Rows = tuple[list[str], Floats, Floats]


@dataclass(frozen=True, eq=False)
class Sites:
    position_m: Floats
    ids: tuple[str | None, ...]
    plane: Plane
    rows: int
    left_out: Counter[str]


def read_sites(path: Path, options: Options, near: tuple[Plane, Floats] | None) -> Sites:
    """The distinct sites within reach of the traffic, whose plane and positions `near` gives."""
    with reading(path) as stream:
        table = Table(stream, _ROLES, options.site_columns, "--site-columns")
        blocks, named = _blocks(table), table.columns.coordinates
        if (first := next(blocks, None)) is None:
            raise InputError("holds no site")
        _, x, y = first
        if near:
            _require_same_coordinates(near[0], named, x, y, options)
            plane, traffic = near[0], KDTree(thinned(near[1], 200_000))
        else:
            coordinates = coordinates_of(x, y, None, named, options.coordinates)
            plane, traffic = Plane.around(coordinates, x, y), None
        reach_m = max(_REACH_M, options.max_distance_m or 0)

        sites: dict[tuple[int, int], tuple[str, Floats]] = {}
        rows, used, swapped, nearest_m = 0, 0, 0, np.inf
        for ids, x, y in chain([first], blocks):
            away_m = _away_m(plane, traffic, x, y)
            close = (away_m <= reach_m) & plane.holds(x, y)
            rows, used = rows + len(ids), used + int(close.sum())
            nearest_m = min(nearest_m, away_m.min())
            if plane.origin and traffic:
                mirrored = ~close & plane.holds(y, x)
                swapped += int((_away_m(plane, traffic, y[mirrored], x[mirrored]) <= reach_m).sum())
            position_m = plane.metres(x[close], y[close]).round(2)
            for name, at in zip(compress(ids, close), position_m, strict=True):
                sites.setdefault((round(at[0]), round(at[1])), (name, at))
            require_size("sites", len(sites), MAX_SITES)

    apart = f"the nearest site is {nearest_m / 1000:,.1f} km from the traffic"
    if swapped > used:
        found = f"{apart}, but " if np.isfinite(nearest_m) and not used else ""
        raise InputError(
            f"{SWAPPED}, here or in the trace: {found}"
            f"{swapped:,} of the sites are near the traffic if read the other way round"
        )
    if not used:
        fault = f"{apart}, and must be within {reach_m / 1000:g} km"
        raise InputError(fault if np.isfinite(nearest_m) else "its positions are not degrees")
    far = (
        f"sites over {reach_m / 1000:g} km from the traffic" if near else "sites far from the rest"
    )
    left_out = Counter({far: rows - used, "further cells at the same site": used - len(sites)})
    left_out["sites with no position"] = table.without_position
    names = (unicodedata.normalize("NFC", name.strip()) or None for name, _ in sites.values())
    position_m = np.array([at for _, at in sites.values()])
    return Sites(position_m, tuple(names), plane, rows + table.without_position, left_out)


def _blocks(table: Table) -> Iterator[_Rows]:
    for block in map(table.positioned, table):
        if block.rows:
            ids = block.cells("id") if "id" in table.columns.index else [""] * len(block.rows)
            yield ids, table.numbers.read(block, "x"), table.numbers.read(block, "y")


def _away_m(plane: Plane, traffic: KDTree | None, x: Floats, y: Floats) -> Floats:
    """Each site's distance from the traffic; infinity for what is no place on Earth."""
    held, away_m = plane.holds(x, y), np.full(len(x), np.inf)
    away_m[held] = traffic.query(plane.metres(x[held], y[held]))[0] if traffic else 0.0
    remote = ~held & (on_earth(x, y) | (plane.origin is None))
    away_m[remote] = plane.metres_from_origin(x[remote], y[remote])
    return away_m


def _require_same_coordinates(
    plane: Plane, named: Coordinates | None, x: Floats, y: Floats, options: Options
) -> None:
    """Columns named x and y are read as the trace is, unless their values say otherwise."""
    if named is None and not could_be_degrees(x, y):
        named = "metres"
    # Sites are never all within a few metres of each other, and seldom given to a tenth of a mm.
    fine = bool(((x != x.round(3)) | (y != y.round(3))).mean() > 0.5)
    if named is None and not options.coordinates and fine and np.ptp([x, y], axis=1).max() < 5:
        named = "degrees"
    if named and named != plane.coordinates:
        fix = (
            "run SUMO with --fcd-output.geo, or give the sites as x and y in the trace's metres"
            if named == "degrees"
            else "give the sites as latitude and longitude"
        )
        raise InputError(
            f"the sites are in {named}, but the trace is in {plane.coordinates}; {fix}"
        )
