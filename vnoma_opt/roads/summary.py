"""What an import read and chose, in words."""

import numpy as np

from vnoma_opt.roads.importing import Roads, TraceFacts
from vnoma_opt.roads.times import written

_STATIONS_NAMED = 8


def summary(roads: Roads) -> list[tuple[str, str]]:
    """Rows of a heading and its text."""
    layout, trace, sites = roads.layout, roads.trace, roads.sites
    rows = _trace_rows(trace) if trace else []
    rows.append(("coordinates", str(roads.plane)))
    if trace and trace.window:
        window = trace.window
        pace = f"one every {window.every_ms / 1000:g} s from {written(window.start_ms)}"
        gap = f"no gap over {window.max_gap_ms / 1000:g} s is interpolated"
        rows.append(("slots", f"{window.slots:,}, {pace}; {gap}"))
    if traffic := layout.traffic:
        active = len(traffic.slot) / traffic.slots
        mean = f"{active:,.1f}" if active >= 1 else f"{active:.2g}"
        rows.append(
            ("vehicles", f"{len(traffic.vehicle_ids):,}, of which {mean} active on average")
        )
    stations = f"{len(layout.station_ids)}"
    if sites:
        rows.append(("sites", f"{sites.rows:,} read, {len(sites.ids):,} usable"))
        names = [str(name) for name in layout.station_ids if name is not None]
        more = ", ..." if len(names) > _STATIONS_NAMED else ""
        stations += " of the sites" + (
            f": {', '.join(names[:_STATIONS_NAMED])}{more}" if names else ""
        )
    else:
        stations += ", placed where the traffic is"
    rows.append(("stations", stations))
    if traffic:
        distance_m = layout.nearest_station(traffic.position_m)[1]
        spread = f"{np.mean(distance_m):,.0f} m on average, {distance_m.max():,.0f} m at most"
        rows.append(("nearest station", spread))
    left_out = (trace.left_out if trace else {}) | (sites.left_out if sites else {})
    rows += [("left out", f"{what}: {count:,}") for what, count in left_out.items() if count]
    return rows + [("note", note) for note in (trace.notes if trace else ())]


def _trace_rows(trace: TraceFacts) -> list[tuple[str, str]]:
    counts = {"steps": trace.steps, "vehicles": trace.vehicles, "positions": trace.positions}
    read = ", ".join(f"{n:,} {noun[: -1 if n == 1 else None]}" for noun, n in counts.items() if n)
    span = f", from {written(trace.first_ms)} to {written(trace.last_ms)}" if trace.window else ""
    return [("trace", trace.kind), ("read", read + span)]
