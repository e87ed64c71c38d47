"""What an import read, chose and left out."""

from vnoma_opt.roads.importing import Roads
from vnoma_opt.roads.times import written
from vnoma_opt.roads.trace import Trace

_STATIONS_NAMED = 8


def summary(roads: Roads) -> list[tuple[str, str]]:
    """Rows of a heading and its text."""
    layout, trace, window, sites = roads.layout, roads.trace, roads.window, roads.sites
    rows = {"trace": _kind(trace), "read": _counts(trace)} if trace else {}
    rows["coordinates"] = str(roads.plane)
    if trace and window and trace.timed:
        pace = f"one every {window.every_ms / 1000:g} s from {written(window.start_ms)}"
        rows["slots"] = f"{window.slots:,}, {pace}"
        if 1 < window.max_gap_ms < 1e12:  # at either end, there is no gap to speak of
            rows["slots"] += f"; no gap over {window.max_gap_ms / 1000:g} s is interpolated"
    if traffic := layout.traffic:
        active = len(traffic.slot) / traffic.slots
        mean = f"{active:,.1f}" if active >= 1 else f"{active:.2g}"
        rows["vehicles"] = f"{len(traffic.vehicle_ids):,}, of which {mean} active on average"
    origin = ", placed where the traffic is"
    if sites:
        rows["sites"] = f"{sites.rows:,} read, {len(sites.ids):,} usable"
        names = [str(name) for name in layout.station_ids if name is not None]
        names[_STATIONS_NAMED:] = ["..."] if names[_STATIONS_NAMED:] else []
        origin = f" of the sites: {', '.join(names)}".removesuffix(": ")
    rows["stations"] = f"{len(layout.station_ids)}{origin}"
    if traffic:
        away = layout.nearest_station(traffic.position_m)[1]
        rows["nearest station"] = f"{away.mean():,.0f} m on average, {away.max():,.0f} m at most"
    left_out = dict(trace.left_out if trace else {}) | (sites.left_out if sites else {})
    counted = [("left out", f"{what}: {count:,}") for what, count in left_out.items() if count]
    return [*rows.items(), *counted, *([("note", trace.note)] if trace and trace.note else [])]


def _kind(trace: Trace) -> str:
    columns = trace.columns
    if columns.layout.title or columns.from_sumo:
        return columns.layout.title or "SUMO floating-car CSV"
    roles = sorted(columns.index, key=lambda role: role not in ("id", "date", "time"))
    kind = "GPS table" if trace.timed else "table of positions with no time"
    return f"{kind} (columns {', '.join(map(columns.name, roles))})"


def _counts(trace: Trace) -> str:
    counts = {"step": len(trace.steps_ms), "vehicle": len(trace.fixes.ids)}
    counts |= {"position": trace.fixes.count}
    parts = [f"{len(trace.files):,} files"] if trace.files[1:] else []
    parts += [f"{n:,} {noun}{'s' if n > 1 else ''}" for noun, n in counts.items() if n]
    span = ", from {} to {}".format(*map(written, trace.span_ms))
    return ", ".join(parts) + (span if trace.timed else "")
