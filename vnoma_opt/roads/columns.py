"""Which column of a table holds what, going by one row of names."""

import csv
import re
from dataclasses import dataclass

from vnoma_opt.core.errors import InputError, unknown
from vnoma_opt.roads.layouts import UNKNOWN, DataSet
from vnoma_opt.roads.options import ChosenColumns
from vnoma_opt.roads.roles import POSITION, UNIT_M, UNIT_MS, fitting, unit_named, words_and_unit

GENERATED = "\x1f"
"""The separator in the rows that are made of XML and ns-2 files. XML cannot hold it."""
_WAYS = [("lon", "lat"), ("x", "y"), ("latlon",), ("polyline",)]


@dataclass
class Columns:
    header: list[str]
    index: dict[str, int]
    """By role, the position first. Longitude and latitude are under "x" and "y"."""
    coordinates: str | None = None
    """What the names say, if anything."""
    from_sumo: bool = False
    layout: DataSet = UNKNOWN
    separator: str = GENERATED
    lines_above: int = 0
    """Above the first row of data."""
    named: bool = False
    """Whether the file has a header row."""

    @classmethod
    def generated(cls, roles: str, coordinates: str | None, layout: DataSet) -> "Columns":
        index = {role: at for at, role in enumerate(roles.split())}
        return cls(list(index), index, coordinates, "type" in index, layout)

    def name(self, role: str) -> str:
        return self.header[self.index.get(role, next(iter(self.index.values())))].strip()

    @property
    def is_table(self) -> bool:
        return self.separator != GENERATED

    @property
    def time_unit(self) -> str | None:
        words, unit = words_and_unit(name := self.name("time") if "time" in self.index else "")
        unit = unit or unit_named("frame" if re.search("(?i)frame|帧", name) else "".join(words))
        return unit if unit in (*UNIT_MS, "frames") else None

    @property
    def meaning(self) -> object:
        """What the files of one fleet must share."""
        return set(self.index), self.coordinates, self.time_unit, self.layout


def cells_of(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def recognise(
    row: list[str], roles: dict[str, str], chosen: ChosenColumns, option: str
) -> Columns | None:
    """The columns under a header row, or None if the row does not name a position."""
    plain = {"".join(words_and_unit(cell)[0]) for cell in row}
    from_sumo = "timesteptime" in plain or plain >= {"time", "angle", "pos", "lane"}
    names = [words_and_unit(_bare(cell, row) if from_sumo else cell)[0] for cell in row]
    matches = {role: fitting(names, roles[role]) for role in roles}
    matches["id"] = [at for at in matches["id"] if at not in matches.get("frame", ())]
    for role, column in chosen.items():
        given = column.strip().lower() if isinstance(column, str) else column
        matches[role] = [n for n, cell in enumerate(row) if given in (n + 1, cell.strip().lower())]
    ways = sorted(_WAYS, key=lambda way: chosen.keys().isdisjoint(way))
    # One cell that names both axes is a title, or a header that was split at the wrong separator.
    found = (w for w in ways if len({tuple(matches[role]) for role in w} - {()}) == len(w))
    if (way := next(found, None)) is None:
        return None
    for role, column in chosen.items():
        if column is not None and not matches[role]:
            raise InputError(f"{option}: {unknown('column', str(column), row)}")
    used = [*way, *(role for role in roles if role not in POSITION and matches[role])]
    for role in (role for role in used if len(matches[role]) > 1):
        rivals = " and ".join(repr(row[at].strip()) for at in matches[role])
        fix = f"choose one, as in {option} {role}={matches[role][0] + 1}"
        raise InputError(f"the columns {rivals} could each be the {role}; {fix}")
    index = {{"lon": "x", "lat": "y"}.get(role, role): matches[role][0] for role in used}
    if way != ("x", "y"):
        return Columns(row, index, "degrees", from_sumo)
    unit = words_and_unit(row[index["x"]])[1]
    return Columns(row, index, unit if unit in UNIT_M else None, from_sumo)


def _bare(cell: str, row: list[str]) -> str:
    """SUMO names every column after its first row, so vehicles may stand under `person_x`."""
    cell = "_".join(cell.lower().split())
    if "person_" in cell and any("vehicle" in other.lower() for other in row):
        return ""  # xml2csv gives pedestrians columns of their own
    return re.sub(r"^(timestep_)?(vehicle_|person_)?", "", cell)
