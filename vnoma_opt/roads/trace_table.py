"""From a table's rows to a trace: which rows are vehicles, whose they are, and when."""

from pathlib import Path

import polars as pl
from msgspec import structs

from vnoma_opt.core.errors import InputError, located
from vnoma_opt.core.solver import Progress
from vnoma_opt.roads.cells import Block
from vnoma_opt.roads.columns import Columns
from vnoma_opt.roads.header import Headers
from vnoma_opt.roads.options import Options
from vnoma_opt.roads.sources import named, vehicle_names
from vnoma_opt.roads.table import blocks
from vnoma_opt.roads.times import TimeColumn
from vnoma_opt.roads.trace import Fixes, Trace
from vnoma_opt.roads.xml_traces import PEDESTRIAN

_POLYLINE_STEP_MS = 15_000


def read_trace(files: list[Path], options: Options, scratch: Path, progress: Progress) -> Trace:
    """Read each file once. The fixes last as long as the folder `scratch`."""
    reader = None
    for block in blocks(files, Headers(options, of_trace=True), progress):
        with located(f"{block.files[0]}: "):
            reader = reader or _Reader(block.columns, files, options, scratch)
            if block.columns.meaning != reader.trace.columns.meaning:
                raise InputError(f"has other columns or units than {files[0]}; give one kind")
        if len(block.cells):
            reader.read(block)
    with located(named(files)):
        if reader is None:
            raise InputError("is empty, or holds no vehicle")
        reader.finish()
    return reader.trace


class _Reader:
    def __init__(self, columns: Columns, files: list[Path], options: Options, scratch: Path):
        layout = columns.layout
        if layout.single_file and files[1:]:
            raise InputError(f"each {layout.title} file is another road; give --trace {files[0]}")
        if not columns.is_table and (options.columns or options.time_format or options.frame_rate):
            raise InputError("is no table; drop --columns, --time-format and --frame-rate")
        unsaid = {k: v for k, v in layout.defaults.items() if getattr(options, k) is None}
        self._times, options = TimeColumn(columns, options), structs.replace(options, **unsaid)
        self.trace = Trace(Fixes(scratch), columns, options, files, layout.note)
        self._names = vehicle_names(files, layout.vehicle_in_path)
        self._pedestrians: set[str] = set()
        self._has_lanes = False

    def read(self, block: Block) -> None:
        trace, rows = self.trace, len(block.cells)
        if block.columns.from_sumo:
            new = block.cells["time"].ne_missing(block.cells["time"].shift())
            trace.steps_ms.update(steps_ms := self._times.read(block.where(new)))
            block.cells = block.cells.with_columns(ms=steps_ms.gather(new.cum_sum() - 1))
            block = self._without_pedestrians(block.positioned())
        else:
            block = block.positioned()
            trace.left_out["rows with no position"] += rows - len(block.cells)
        if not len(cells := block.cells):
            return
        fixes = pl.DataFrame({axis: block.numbers(axis) for axis in "xy"})
        ms = pl.zeros(len(cells), pl.Int64, eager=True)
        if trace.timed:
            ms = cells["ms"] if "ms" in cells else self._times.read(block)
            ms += cells["point"] * _POLYLINE_STEP_MS if "point" in cells else 0
        if trace.timed and "end" in cells:
            fixes = fixes.with_columns(stay_ms=(self._times.read(block, "end") - ms).clip(0))
        trace.fixes.add(self._ids(block), fixes.with_columns(ms=ms))

    def _ids(self, block: Block) -> pl.Series:
        """With no column of ids, each file is a vehicle or, with no time either, each row."""
        if "id" in (cells := block.cells):
            block.refuse(cells["id"] == "", "id", "names no vehicle; fill it in")
            return cells["id"]
        if not self.trace.timed:
            return (self.trace.fixes.count + pl.int_range(len(cells), eager=True)).cast(pl.String)
        ids = pl.Series([self._names[file] for file in block.files]).gather(cells["file"])
        return ids + cells["track"] if "track" in cells else ids

    def _without_pedestrians(self, block: Block) -> Block:
        """They have a type of their own, or no lane. In a mesoscopic run, nothing has a lane."""
        walks = pl.col("type") == PEDESTRIAN if "type" in block.cells else pl.lit(False)
        if "lane" in block.cells and not self._has_lanes and (block.cells["lane"] != "").any():
            self._pedestrians.update(self.trace.fixes.ids)
            self._has_lanes, self.trace.fixes = True, Fixes(self.trace.fixes.scratch)
        if self._has_lanes:
            walks |= pl.col("lane") == ""
        walking = block.cells.with_columns(walks=walks)["walks"]
        self._pedestrians.update(block.cells["id"].filter(walking).unique())
        return block.where(~walking)

    def finish(self) -> None:
        trace, columns = self.trace, self.trace.columns
        trace.left_out["pedestrians"] = len(self._pedestrians)
        if not trace.fixes.count:
            only = ", only pedestrians" if self._pedestrians else ""
            raise InputError(f"holds no vehicle{only}")
        if not columns.from_sumo:
            self._times.require_one_day()
        elif columns.is_table and not self._has_lanes:
            if "person" in columns.name("x").lower() and "type" not in columns.index:
                raise InputError(
                    "holds pedestrians, and no lane or type to tell them from vehicles; "
                    "write it as XML, or with SUMO's --person-fcd-output"
                )
            trace.note = "with no lanes, any pedestrian of a custom type counts as a vehicle"
        once_each = 2 < len(trace.fixes.ids) == trace.fixes.count and len({*trace.span_ms}) > 1
        said = "id" in (trace.options.columns or {}) or columns.from_sumo or columns.layout.title
        if once_each and not said and "id" in columns.index and columns.name("id").lower() == "id":
            raise InputError(
                "no id repeats, so they may number the rows; give --columns id=null if each file "
                "is one vehicle's track, or --columns id=NAME for the column of the vehicles' ids"
            )
        if not trace.timed and len(trace.fixes.ids) < trace.fixes.count:
            raise InputError(
                f"the ids in {columns.name('id')!r} repeat, but no column is known to hold the "
                "time; give --columns time=NAME, or --columns id=null,time=null for a vehicle a row"
            )
