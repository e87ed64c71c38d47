"""From a trace, a list of sites or both to the places of an instance's stations and vehicles."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from vnoma_opt.core.errors import InputError, located
from vnoma_opt.core.generation import Layout, Traffic
from vnoma_opt.core.limits import MAX_STATIONS, require_size
from vnoma_opt.core.solver import Progress
from vnoma_opt.roads.coverage import best_cover, roadside_places, settled
from vnoma_opt.roads.options import Options, Paths
from vnoma_opt.roads.plane import Plane
from vnoma_opt.roads.sampling import sample
from vnoma_opt.roads.sites import Sites, read_sites
from vnoma_opt.roads.sources import data_files, named
from vnoma_opt.roads.trace import Trace
from vnoma_opt.roads.trace_table import read_trace
from vnoma_opt.roads.window import Window, survey


@dataclass(frozen=True, eq=False)
class Roads:
    layout: Layout
    plane: Plane
    trace: Trace | None
    window: Window | None
    sites: Sites | None


def read_roads(
    traces: Paths | None,
    lists: Paths | None,
    options: Options,
    usual_stations: int,
    progress: Progress,
) -> Roads:
    """`usual_stations` are placed if neither `options` nor a list of sites says how many."""
    count = int(options.stations or 0)
    require_size("stations", count, MAX_STATIONS)
    site_files = data_files(lists)[0] if lists is not None else []
    trace = traffic = window = near = sites = None
    if traces is not None:
        files, others = data_files(traces)
        files = [file for file in files if not any(map(file.samefile, site_files))] or files
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            trace = read_trace(files, options, Path(scratch), progress)
            with located(named(files)):
                plane, window = survey(trace)
                traffic = sample(trace, plane, window)
        trace.left_out.update({f"files such as {file.name}": len(others) for file in others[:1]})
        near = plane, traffic.position_m
    if site_files:
        sites = read_sites(site_files, options, near)
        plane = near[0] if near else sites.plane
    layout = place_stations(traffic, sites, count, usual_stations)
    if trace and traffic and options.max_distance_m:
        kept = _within_range(traffic, layout, options.max_distance_m)
        trace.left_out["positions past --max-distance"] = len(traffic.slot) - len(kept.slot)
        layout = replace(layout, traffic=kept)
    return Roads(layout, plane, trace, window, sites)


def place_stations(traffic: Traffic | None, sites: Sites | None, count: int, usual: int) -> Layout:
    """A `count` of 0 takes all the sites or, without any, places the `usual` number."""
    if sites:
        places, have = sites.position_m, "distinct sites" + " near the traffic" * bool(traffic)
        count = count or len(places)
    else:
        assert traffic
        places, have = roadside_places(traffic.position_m), "distinct places with traffic"
        count = count or min(usual, len(places))
    if count > (most := min(len(places), MAX_STATIONS)):
        limit = f", past the limit of {MAX_STATIONS}" * (len(places) > most)
        fix = f"give --stations {most} or fewer"
        raise InputError(f"there are {len(places):,} {have}{limit}; {fix}")
    demand_m = traffic.position_m if traffic else places
    chosen = best_cover(places, demand_m, count)
    if sites:
        return Layout(places[chosen], tuple(sites.ids[n] for n in chosen), traffic)
    return Layout(settled(places[chosen], demand_m), (None,) * count, traffic)


def _within_range(traffic: Traffic, layout: Layout, max_distance_m: float) -> Traffic:
    """Vehicles are absent where no station is near."""
    distance_m = layout.nearest_station(traffic.position_m)[1]
    if not (near := distance_m <= max_distance_m).any():
        fix = f"give --max-distance {np.ceil(distance_m.min()):.0f} or more"
        raise InputError(f"no vehicle comes within {max_distance_m:g} m of a station; {fix}")
    rows = {name: getattr(traffic, name)[near] for name in ("slot", "vehicle", "position_m")}
    return replace(traffic, **rows)
