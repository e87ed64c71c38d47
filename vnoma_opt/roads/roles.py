"""The columns of a trace, and the refusals that keep an unknown column from being overlooked."""

import re
from dataclasses import replace

import polars as pl

from vnoma_opt.core.errors import InputError
from vnoma_opt.roads.columns import Columns, Role
from vnoma_opt.roads.header import cells_of, find_header
from vnoma_opt.roads.layouts import DataSet
from vnoma_opt.roads.options import Options

_IDS = (
    "vehicleid vehid taxiid cabid carid busid truckid deviceid userid driverid trackid "
    "vehicle veh taxi cab car bus vehiclenum id name "
    "车辆编号 车辆id 出租车编号 出租车id 车牌号 车牌号码 车牌 车号 司机id 用户id 设备号 编号"
)
_TIMES = "timestamp datetime time t ts timestep globaltime 时间戳 时间 时刻"
_ROLES = {
    "id": Role(_IDS, "id"),
    "date": Role("date day 日期"),
    "time": Role(_TIMES, "timestamp datetime time epoch 时间"),
    "frame": Role("frame frameid framenum framenumber frameno frameindex frames 帧 帧号"),
    "end": Role(""),
    "lane": Role("lane"),
    "type": Role("type"),
}
_A_TIME = r"\d:\d\d|^\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|^[12]\d{9}(\d{3}|\.\d*)?$"
_ROW_NUMBER = re.compile(
    r"(?i)^\W*(unnamed.*|index|idx|no|nr|num|number|row|user|ue|node|\w*id|序号|)\W*$"
)


def trace_columns(head: list[str], options: Options, layout: DataSet) -> Columns:
    """With a frame or a date as the time where there is no other, and no role that is unused."""
    chosen = options.columns or {}
    columns = find_header(head, _ROLES, chosen, "--columns", layout)
    index = dict(columns.index)
    instead = [role for role in ("frame", "date") if role in index and "time" not in chosen]
    if instead and ("time" not in index or (options.frame_rate and "frame" in index)):
        index["time"] = index.pop(instead[0])
    from_sumo = columns.from_sumo and {"time", "id"} <= index.keys()
    for role in ("frame",) if from_sumo else ("frame", "lane", "type"):
        index.pop(role, None)
    unused = {at for at, name in enumerate(columns.header) if name.strip()} - {*index.values()}
    if "time" not in {*index, *chosen}:
        _require_no_times(columns, sorted(unused), head)
    # Any other column may be an id that we do not know, and many vehicles would read as one.
    elif "time" in index and "id" not in {*index, *chosen} and unused and not columns.layout.header:
        raise InputError(
            "no column is known to hold the vehicle's id; give --columns id=NAME, "
            "or --columns id=null if each file is one vehicle's track"
        )
    return replace(columns, index=index, from_sumo=from_sumo)


def _require_no_times(columns: Columns, unused: list[int], head: list[str]) -> None:
    """A table with no time is one slot with a vehicle a row, which would misread any track."""
    rows = [cells_of(line, columns.separator) for line in head[columns.lines_above :]]
    suspects: list[int] = []
    for at in unused:
        cells = pl.Series([row[at].strip() for row in rows if at < len(row)], dtype=pl.String)
        steps = cells.str.replace(",", ".").cast(pl.Float64, strict=False).diff().drop_nulls()
        fewer, more = sorted([(steps > 0).sum(), (steps < 0).sum()])
        in_order = more >= max(2 * fewer, 1) and not _ROW_NUMBER.search(columns.header[at])
        if 2 * cells.str.contains(_A_TIME).sum() > len(cells):
            suspects.insert(0, at)
        elif in_order or (len(steps) and not columns.named):
            suspects.append(at)
    for at in suspects[:1]:
        name = columns.header[at].strip()
        raise InputError(
            f"column {name!r} may hold times; if so, give --columns time="
            f"{name if name.isidentifier() else at + 1}; "
            "for one slot with a vehicle a row, give --columns time=null"
        )
