"""Which column of a table holds what, going by its header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from vnoma_opt.core.errors import InputError, unknown
from vnoma_opt.roads.options import ChosenColumns, Coordinates

_METRES = ("m", "metres", "meters")
_UNITS = {*_METRES, "deg", "degrees", "dd", "wgs84", "utc", "s", "sec", "seconds", "ms", "min", "h"}
_SUMO_PREFIX = re.compile(r"^(timestep_)?(vehicle_|person_)?", re.IGNORECASE)


@dataclass(frozen=True)
class Role:
    names: str
    """Whole names, without case, punctuation or unit, the most telling first."""
    words: str = ""
    """Failing those, the one column whose name has one of these words."""


def _axis(letter: str, compass: str) -> Role:
    forms = "{0} vehicle{0} pos{0} {0}pos position{0} {0}position {0}coord {0}coordinate coord{0}"
    return Role(f"{forms.format(letter)} {compass}")


POSITION = {
    "lon": Role("longitude lon lng long", "longitude lon lng"),
    "lat": Role("latitude lat", "latitude lat"),
    "x": _axis("x", "easting"),
    "y": _axis("y", "northing"),
}


@dataclass(frozen=True)
class Columns:
    header: Sequence[str]
    index: dict[str, int]
    """By role. The position is under "x" and "y", also where it is longitude and latitude."""
    coordinates: Coordinates | None
    """What the names say, if anything."""
    from_sumo: bool
    named: bool
    """Whether the file has a header row."""

    def name(self, role: str) -> str:
        return self.header[self.index[role]].strip()

    def unit(self, role: str) -> str | None:
        return _split(self.name(role))[1]


def recognise(
    row: Sequence[str], roles: dict[str, Role], chosen: ChosenColumns, option: str
) -> Columns | None:
    """The columns under a header row, or None if the row does not name a position."""
    roles = POSITION | roles
    for role in chosen.keys() - roles.keys():
        raise InputError(f"{option}: {unknown('role', role, roles)}")
    from_sumo = _is_sumo(row)
    names = [_split(_bare(cell, row) if from_sumo else cell)[0] for cell in row]
    matches = {role: _matches(names, roles[role]) for role in roles}
    for role, column in chosen.items():
        matches[role] = _chosen(row, column)
    pairs = [("lon", "lat"), ("x", "y")][:: -1 if chosen.keys() & {"x", "y"} else 1]
    pair = next((pair for pair in pairs if all(matches[role] for role in pair)), None)
    if pair is None:
        return None
    for role, column in chosen.items():
        if column is not None and not matches[role]:
            raise InputError(f"{option}: {unknown('column', str(column), row)}")
    used = [*pair, *(role for role in roles if role not in POSITION and matches[role])]
    for role in used:
        if len(matches[role]) > 1:
            rivals = " and ".join(repr(row[index].strip()) for index in matches[role])
            raise InputError(
                f"the columns {rivals} could each be the {role}; choose with {option} {role}=NAME"
            )
    index = {{"lon": "x", "lat": "y"}.get(role, role): matches[role][0] for role in used}
    if index["x"] == index["y"]:
        return None  # a title such as "lat/lon of the sites"
    coordinates: Coordinates | None = None
    if pair[0] == "lon":
        coordinates = "degrees"
    elif _split(row[index["x"]])[1] in _METRES:
        coordinates = "metres"
    if re.fullmatch(r"\s*[-+]?[\d.,]+\s*", row[index["x"]]):  # data, under columns chosen by number
        return Columns([str(n + 1) for n in range(len(row))], index, coordinates, False, False)
    return Columns(row, index, coordinates, from_sumo, True)


def _is_sumo(row: Sequence[str]) -> bool:
    names = {"".join(_split(cell)[0]) for cell in row}
    return "timesteptime" in names or names >= {"time", "angle", "pos", "lane"}


def _bare(cell: str, row: Sequence[str]) -> str:
    """SUMO names every column after its first row, so vehicles may stand under `person_x`."""
    cell = "_".join(cell.lower().split())
    if "person_" in cell and any("vehicle" in other.lower() for other in row):
        return ""  # xml2csv gives pedestrians columns of their own
    return _SUMO_PREFIX.sub("", cell)


def _split(name: str) -> tuple[list[str], str | None]:
    """A name's words, and its unit."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return (words[:-1], words[-1]) if len(words) > 1 and words[-1] in _UNITS else (words, None)


def _matches(names: list[list[str]], role: Role) -> list[int]:
    for name in role.names.split():
        if found := [index for index, words in enumerate(names) if "".join(words) == name]:
            return found
    return [index for index, words in enumerate(names) if set(words) & set(role.words.split())]


def _chosen(row: Sequence[str], column: str | int | None) -> list[int]:
    if isinstance(column, str):
        return [n for n, cell in enumerate(row) if cell.strip().lower() == column.strip().lower()]
    return [column - 1] if column is not None and 1 <= column <= len(row) else []
