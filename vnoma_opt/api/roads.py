"""An instance on real roads: the problem's generator draws the tasks, and files give the places."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import msgspec

from vnoma_opt.api.solve import solve
from vnoma_opt.core.errors import InputError
from vnoma_opt.core.fields import validate
from vnoma_opt.core.files import PathLike
from vnoma_opt.core.generation import Layout
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.limits import MAX_STATIONS
from vnoma_opt.core.problem import Problem
from vnoma_opt.core.solver import Progress
from vnoma_opt.roads.importing import Roads, place_stations, read_roads
from vnoma_opt.roads.options import SITE_OPTIONS, Options, Paths
from vnoma_opt.roads.summary import summary

_CHECK_S = 2.0
_Slots = tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class RoadImport:
    """What `import_roads` returns.

    Attributes:
        instance: The instance.
        roads: The traffic and the stations that were read.
    """

    instance: Instance[Any]
    roads: Roads
    _warnings: Callable[[], list[str]] = field(repr=False)

    @cached_property
    def summary(self) -> list[tuple[str, str]]:
        """What was read and chosen, and any warning, as rows of a heading and its text."""
        return summary(self.roads) + [("warning", text) for text in self._warnings()]

    def draw_map(self, path: PathLike) -> None:
        """Draw the traffic and the stations.

        Args:
            path: A `.png`, `.svg` or `.pdf` file.

        Raises:
            InputError: The name has another ending, or the file cannot be written.
        """
        from vnoma_opt.roads.map import draw_map

        draw_map(self.roads, path)


def on_roads(
    problem: Problem[Any, Any],
    trace: Paths | None,
    sites: Paths | None,
    seed: int,
    given: dict[str, Any],
    progress: Progress,
) -> RoadImport:
    options, drawn = _split(problem, given, trace is not None)
    settings: Any = validate(drawn, problem.settings, "setting")
    if sites is None and options.site_columns:
        raise InputError("site_columns: needs a list of sites")
    roads = read_roads(
        trace, sites, options, int(getattr(settings, settings.station_count)), progress
    )
    draw = partial(_draw, problem, settings, seed)
    try:
        slots = draw(roads.layout)
    except InputError as error:
        if roads.window and "past the limit" in str(error):
            raise InputError(f"{error}; {roads.window.fewer}") from None
        raise

    # No file is named, so that the same roads give the same instance from any format.
    recipe = "".join(f", {key}={value}" for key, value in drawn.items())
    places = "".join(
        f". {key.title()}: {text}"
        for key, text in summary(roads)
        if key in ("coordinates", "slots")
    )
    description = f"Generated on roads with seed={seed}{recipe}{places}"
    vehicles = len(traffic.vehicle_ids) if (traffic := roads.layout.traffic) else settings.vehicles
    instance = Instance(
        problem.name, slots, f"{problem.name}-{vehicles:.0f}-roads-seed-{seed}", description
    )
    return RoadImport(instance, roads, partial(_warnings, problem, slots, roads, draw))


def _draw(problem: Problem[Any, Any], settings: Any, seed: int, layout: Layout) -> _Slots:
    counts = {settings.station_count: len(layout.station_ids)}
    if traffic := layout.traffic:
        counts |= {"vehicles": len(traffic.vehicle_ids), "slots": traffic.slots}
    return problem.generate(msgspec.structs.replace(settings, **counts), seed, layout)


def _warnings(
    problem: Problem[Any, Any], slots: _Slots, roads: Roads, draw: Callable[[Layout], _Slots]
) -> list[str]:
    """If the instance is infeasible, say why, and find how many stations remove the cause."""
    if not (cause := _infeasibility(problem, slots)):
        return []
    fix = "try fewer --vehicles, a --max-distance or a longer deadline_s"
    count, most = len(roads.layout.station_ids), len(roads.sites.ids) if roads.sites else math.inf
    with suppress(InputError):  # there are no more places, or the instance grows too large
        while count < (count := int(min(2 * count, most, MAX_STATIONS))):
            layout = place_stations(roads.layout.traffic, roads.sites, count, count)
            if not _infeasibility(problem, draw(layout)):
                fix = f"give --stations {count}, or {fix}"
                break
    return [f"infeasible: {cause}; {fix}"]


def _infeasibility(problem: Problem[Any, Any], slots: _Slots) -> str | None:
    """Each task is checked alone, and the tasks of the busiest slot together."""
    if hopeless := sum(bool(problem.hopeless_tasks(slot)) for slot in slots):
        return f"in {hopeless:,} of {len(slots):,} slots, some task cannot meet its deadline"
    tasks = [problem.task_count(slot) for slot in slots]
    at = tasks.index(max(tasks))
    check = partial(solve, Instance(problem.name, slots[at : at + 1]), jobs=1, time_limit=_CHECK_S)
    if problem.baseline and check(problem.baseline, reference=False).status == "feasible":
        return None
    if check(gap=0.99).status != "infeasible":
        return None
    return f"the {tasks[at]:,} tasks of slot {at} need more bandwidth or CPU than the stations have"


def _split(
    problem: Problem[Any, Any], given: dict[str, Any], traced: bool
) -> tuple[Options, dict[str, Any]]:
    """The import's options, and the generator's settings."""
    drawn, count = dict(given), problem.settings.station_count
    if count != "stations" and count in drawn:
        if "stations" in drawn:
            raise InputError(f"{count}: is the same as stations; give one of them")
        drawn["stations"] = drawn.pop(count)
    ours = Options.__struct_fields__ if traced else SITE_OPTIONS
    options = validate({key: drawn.pop(key) for key in ours if key in drawn}, Options)
    for key in problem.settings.mobility if traced else ():
        if key in drawn:
            raise InputError(f"{key}: has no effect, since the trace gives the positions")
    return options, drawn
