"""What the files of the usual data sets do not say about themselves."""

import re
from dataclasses import dataclass, field
from typing import Any

from vnoma_opt.core.errors import InputError, unknown


@dataclass(frozen=True)
class DataSet:
    title: str = ""
    first_line: str = "(?!)"
    """A regular expression that the first line matches, in any letter case."""
    header: str = ""
    """The names of the first columns, for a file that has none."""
    named: tuple[str, ...] = ("(?!)",)
    """For a file with a header: regular expressions that each match one of its names."""
    preamble_lines: int = 0
    columns: dict[str, Any] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)
    """For the options that the user does not give."""
    vehicle_in_path: str = "(?!)"
    """A regular expression whose group is the id of a file's one vehicle."""
    distinctive: bool = True
    """If False, other tables have such a first line too, so the layout is only suggested."""
    single_file: bool = False
    """Each file is another road, whose ids and times start again."""
    noisy: bool = True
    """As published, it may have a vehicle in two places at one time."""
    thousands_commas: bool = False
    note: str = ""


UNKNOWN = DataSet(noisy=False)
_DATE = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
LAYOUTS = {
    "t-drive": DataSet("T-Drive", rf"\d+,{_DATE},11\d\.\d+,[34]\d\.\d+$", "id time lon lat"),
    "shanghai-taxi": DataSet(
        "Shanghai taxis", rf"\d+,{_DATE},12\d\.\d+,3\d\.\d+(, *\d+){{3}}$", "id time lon lat"
    ),
    "rome": DataSet("Rome taxis", rf"\d+;{_DATE}.*;POINT\(4\d\.", "id time lat_lon"),
    "cabspotting": DataSet(
        "Cabspotting",
        r"3\d\.\d+ -12\d\.\d+ [01] \d{10}$",
        "lat lon occupied time",
        vehicle_in_path=r"/new_([^/.]+)[^/]*$",
    ),
    "didi": DataSet(
        "DiDi GAIA",
        r"\w{32},\w{32},\d{10},1\d\d\.\d+,\d\d\.\d+$",
        "driver_id order time lon lat",
        note="positions stay in GCJ-02, so sites in WGS 84 would be hundreds of metres off",
    ),
    "geolife": DataSet(
        "GeoLife",
        "Geolife trajectory",
        "lat lon zero altitude days date time",
        preamble_lines=6,
        vehicle_in_path=r"([^/]+)/Trajectory/[^/]+$",
    ),
    "porto": DataSet("Porto taxis", named=("taxi.?id", "timestamp", "polyline")),
    "shanghai-telecom": DataSet(
        "Shanghai Telecom",
        named=("start time", "end time", "location.*|latitude", "user id"),
        columns={"time": "start time", "end": "end time"},
        defaults={"max_gap_s": 0.001},
        note="a user is at the station of a session, from its start to its end",
    ),
    "ngsim": DataSet(
        "NGSIM",
        r"(\d+[ ,]+){3}1\d{12}([ ,]+\S+){14}",
        "Vehicle_ID Frame_ID Total_Frames Global_Time Local_X Local_Y Global_X Global_Y",
        named=("vehicle.?id", "global.?time|frame.?id", "(local|global).?x"),
        defaults={"coordinates": "feet", "frame_rate": 10},
        thousands_commas=True,
    ),
    "highd": DataSet(
        "highD",
        named=("frame", "id", "x", "y", "width", "height", "x.?velocity"),
        defaults={"coordinates": "metres", "frame_rate": 25},
        single_file=True,
    ),
    "cologne": DataSet(
        "Cologne",
        r"\d+ \S+( -?[\d.]+){3}$",
        "time id x y speed",
        defaults={"coordinates": "metres", "max_gap_s": 1.5},
        distinctive=False,
        noisy=False,
    ),
    "ns2": DataSet(
        "ns-2 mobility",
        defaults={"slot_seconds": 1, "max_gap_s": 1e9},
        noisy=False,
        note="as in ns-2, each node is present from time 0 to the end, also while it waits",
    ),
    "gpx": DataSet("GPX"),
    "opencellid": DataSet(
        "OpenCelliD", r"(GSM|UMTS|CDMA|LTE|NR),", "radio mcc net area cell unit lon lat"
    ),
}


def layout_named(name: str) -> DataSet:
    """Letter case and hyphens do not matter."""
    for known, layout in LAYOUTS.items():
        if known.replace("-", "") == re.sub(r"[-_ ]", "", name.lower()):
            return layout
    raise InputError(f"--layout: {unknown('layout', name, LAYOUTS)}")


def layout_of_header(row: list[str]) -> DataSet:
    for layout in LAYOUTS.values():
        if all(any(re.fullmatch(f"(?i) *({n}) *", cell) for cell in row) for n in layout.named):
            return layout
    return UNKNOWN


def layouts_like(lines: list[str]) -> dict[str, DataSet]:
    return {
        name: layout
        for name, layout in LAYOUTS.items()
        if any(re.match(layout.first_line, line.strip(), re.IGNORECASE) for line in lines)
    }
