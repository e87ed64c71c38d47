"""Which column of a table holds what, going by its header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from vnoma_opt.core.errors import InputError, unknown
from vnoma_opt.roads.layouts import UNKNOWN, DataSet
from vnoma_opt.roads.options import ChosenColumns, Coordinates

GENERATED = "\x1f"
"""The separator in the rows that are made of XML and ns-2 files. XML cannot hold it."""
_LENGTHS: dict[Coordinates, str] = {
    "metres": "m metre meter 米",
    "feet": "ft foot 英尺",
    "kilometres": "km kilometre kilometer 公里 千米",
    "centimetres": "cm centimetre centimeter 厘米",
    "millimetres": "mm millimetre millimeter 毫米",
    "miles": "mi mile",
}
_TIME_UNITS = {
    "ns": "nsec nano nanosecond",
    "us": "µs μs usec micro microsecond 微秒",
    "ms": "msec milli millisec millisecond 毫秒",
    "s": "sec second 秒",
    "min": "minute 分钟",
    "h": "hr hour 小时",
    "days": "",
    "frames": "frame 帧",
}
_OTHER_UNITS = "deg degree dd wgs84 utc 度"
_UNITS: dict[str, str] = {
    spelling: unit
    for unit, words in (*_LENGTHS.items(), *_TIME_UNITS.items(), ("", _OTHER_UNITS))
    for word in words.split()
    for spelling in (word, word + "s" * (len(word) > 2))
} | {unit: unit for unit in (*_LENGTHS, *_TIME_UNITS)}
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?=时间|经度|纬度)|(?<=时间|经度|纬度)")
_SUMO_PREFIX = re.compile(r"^(timestep_)?(vehicle_|person_)?", re.IGNORECASE)


@dataclass(frozen=True)
class Role:
    names: str
    """Whole names, without case, punctuation or unit, the most telling first."""
    words: str = ""
    """Failing those, the one column whose name has one of these words."""


_AXIS = "{0} vehicle{0} pos{0} {0}pos position{0} {0}position {0}coord {0}coordinate coord{0}"
_AXIS += " local{0} {0}center {0}坐标"
_POSITION = {
    "lon": Role("longitude lon lng long 经度", "longitude lon lng 经度"),
    "lat": Role("latitude lat 纬度", "latitude lat 纬度"),
    "x": Role(_AXIS.format("x") + " easting 横坐标"),
    "y": Role(_AXIS.format("y") + " northing 纵坐标"),
    "latlon": Role("latlon latlng locationlatitudelontitude locationlatitudelongitude"),
    "polyline": Role("polyline"),
}
_WAYS = [("lon", "lat"), ("x", "y"), ("latlon",), ("polyline",)]


@dataclass(frozen=True)
class Columns:
    header: Sequence[str]
    index: dict[str, int]
    """By role. Longitude and latitude are under "x" and "y"."""
    coordinates: Coordinates | None = None
    """What the names say, if anything."""
    from_sumo: bool = False
    separator: str = ","
    lines_above: int = 0
    """Above the first row of data."""
    named: bool = True
    """Whether the file has a header row."""
    layout: DataSet = UNKNOWN

    def name(self, role: str) -> str:
        at = self.index.get(role, self.index.get("latlon", self.index.get("polyline", 0)))
        return self.header[at].strip()

    @property
    def is_table(self) -> bool:
        return self.separator != GENERATED

    @property
    def time_unit(self) -> str | None:
        name = self.name("time") if "time" in self.index else ""
        words, unit = _split(name)
        unit = unit or _UNITS.get(
            "frame" if re.search("(?i)frame|帧", name) else "".join(words), ""
        )
        return unit if unit in _TIME_UNITS else None

    @property
    def meaning(self) -> object:
        """What the files of one fleet must share."""
        return set(self.index), self.coordinates, self.time_unit, self.layout


def recognise(
    row: Sequence[str], roles: dict[str, Role], chosen: ChosenColumns, option: str
) -> Columns | None:
    """The columns under a header row, or None if the row does not name a position."""
    roles = _POSITION | roles
    for role in chosen.keys() - roles.keys():
        raise InputError(f"{option}: {unknown('role', role, roles)}")
    plain = {"".join(_split(cell)[0]) for cell in row}
    from_sumo = "timesteptime" in plain or plain >= {"time", "angle", "pos", "lane"}
    names = [_split(_bare(cell, row) if from_sumo else cell)[0] for cell in row]
    matches = {role: _matches(names, roles[role]) for role in roles}
    if "id" in matches:
        matches["id"] = [at for at in matches["id"] if at not in matches.get("frame", ())]
    matches |= {role: _chosen(row, column) for role, column in chosen.items()}
    ways = sorted(_WAYS, key=lambda way: chosen.keys().isdisjoint(way))
    # One cell that names both axes is a title, or a header that was split at the wrong separator.
    found = (w for w in ways if len({tuple(matches[role]) for role in w} - {()}) == len(w))
    if (way := next(found, None)) is None:
        return None
    for role, column in chosen.items():
        if column is not None and not matches[role]:
            raise InputError(f"{option}: {unknown('column', str(column), row)}")
    used = [*way, *(role for role in roles if role not in _POSITION and matches[role])]
    for role in (role for role in used if len(matches[role]) > 1):
        rivals = [row[at].strip() for at in matches[role]]
        raise InputError(
            f"the columns {' and '.join(map(repr, rivals))} could each be the {role}; "
            f"choose one, as in {option} {role}={matches[role][0] + 1}"
        )
    index = {{"lon": "x", "lat": "y"}.get(role, role): matches[role][0] for role in used}
    if way != ("x", "y"):
        return Columns(row, index, "degrees", from_sumo)
    said = _split(row[index["x"]])[1]
    return Columns(row, index, next((unit for unit in _LENGTHS if unit == said), None), from_sumo)


def _bare(cell: str, row: Sequence[str]) -> str:
    """SUMO names every column after its first row, so vehicles may stand under `person_x`."""
    cell = "_".join(cell.lower().split())
    if "person_" in cell and any("vehicle" in other.lower() for other in row):
        return ""  # xml2csv gives pedestrians columns of their own
    return _SUMO_PREFIX.sub("", cell)


def _split(name: str) -> tuple[list[str], str]:
    """A name's words, and its unit."""
    words = re.findall(r"[^\W_]+", _WORD_START.sub(" ", name).lower())
    return (words[:-1], _UNITS[words[-1]]) if words[1:] and words[-1] in _UNITS else (words, "")


def _matches(names: list[list[str]], role: Role) -> list[int]:
    for name in role.names.split():
        if found := [index for index, words in enumerate(names) if "".join(words) == name]:
            return found
    return [index for index, words in enumerate(names) if set(words) & set(role.words.split())]


def _chosen(row: Sequence[str], column: str | int | None) -> list[int]:
    if isinstance(column, str):
        return [n for n, cell in enumerate(row) if cell.strip().lower() == column.strip().lower()]
    return [column - 1] if column is not None and 1 <= column <= len(row) else []
