"""The command `generate`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any, get_args

import vnoma_opt
from vnoma_opt.api.instances import PROBLEMS, import_roads, problem_named
from vnoma_opt.cli import arguments
from vnoma_opt.cli.output import print_table, showing_progress
from vnoma_opt.core.files import require_writable
from vnoma_opt.core.instance import Instance
from vnoma_opt.reporting.text import counted
from vnoma_opt.roads.options import Coordinates
from vnoma_opt.roads.sources import data_files

# Each flag's setting, its value and its help.
_TRACE_FLAGS = {
    "--start": ("start", "TIME", "seconds, HH:MM:SS or a date (default: the first vehicle's)"),
    "--max-gap": ("max_gap_s", "S", "interpolate across no longer a gap between two fixes"),
    "--max-distance": ("max_distance_m", "M", "a vehicle further from every station is absent"),
    "--layout": ("layout", "NAME", "the data set, such as cologne, if the file does not show it"),
    "--frame-rate": ("frame_rate", "HZ", "frames a second, where the times count frames"),
    "--time-format": ("time_format", "FORMAT", "ns, us, ms, s, min, h, days or a strptime pattern"),
    "--columns": ("columns", "ROLE=COLUMN,...", "for id, time, date, lat, lon, x or y"),
}
_FILE_FLAGS = {
    "--trace": "SUMO, GPX or ns-2 files, or tables; a folder or a pattern is one fleet",
    "--sites": "a table of base stations",
}
_ROAD_KEYS = ("coordinates", "encoding", "site_columns")
_RESERVED = {"seed", "problem", "trace", "sites", "progress"}


def add_generate(parser: ArgumentParser) -> None:
    """Make an instance from a seed, or on real roads."""
    parser.set_defaults(run=_generate)
    parser.add_argument("problem", metavar="|".join([*PROBLEMS, "FILE.py"]))
    parser.add_argument("--vehicles", type=int, metavar="N", help="of a trace: the longest present")
    parser.add_argument("--slots", type=int, metavar="T")
    parser.add_argument("--stations", type=int, metavar="N", help="of --sites: the best placed")
    arguments.add_seed(parser)
    arguments.add_set(parser, "a generator setting; LOW..HIGH is a uniform range")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help=".json or .json.gz")
    roads = parser.add_argument_group("real roads")
    for flag, meaning in _FILE_FLAGS.items():
        roads.add_argument(flag, action="extend", nargs="+", metavar="FILE", help=meaning)
    roads.add_argument("--map", metavar="FILE", help="draw what was imported: .png, .svg or .pdf")
    seconds = arguments.quantity("slot_seconds")
    roads.add_argument(
        "--slot-seconds", type=seconds, metavar="S", help="default: the trace's step"
    )
    for flag, (key, value, meaning) in _TRACE_FLAGS.items():
        kind = arguments.quantity(key) if key.startswith(("max_", "frame_")) else str
        action = "append" if key == "columns" else "store"
        roads.add_argument(flag, action=action, dest=key, type=kind, metavar=value, help=meaning)
    roads.add_argument(
        "--site-columns",
        action="append",
        metavar="ROLE=COLUMN,...",
        help="for id, lat, lon, x or y",
    )
    roads.add_argument("--encoding", metavar="NAME", help="of tables, such as gbk (default: utf-8)")
    roads.add_argument(
        "--coordinates",
        type=lambda text: text.lower().replace("meters", "metres"),
        choices=get_args(Coordinates),
        help="the unit of x and y, where the file does not show it",
    )
    parser.epilog = " ".join(
        f"Settings of {name}: {', '.join(problem.settings.__struct_fields__)}."
        for name, problem in PROBLEMS.items()
    )


def _generate(given: Namespace) -> int:
    inputs = tuple(
        file for names in (given.trace, given.sites) if names for file in data_files(names)[0]
    )
    require_writable(given.output, (*inputs, given.problem))
    given.problem = problem_named(given.problem)
    for flag, (key, _, _) in _TRACE_FLAGS.items():
        if vars(given)[key] is not None and given.trace is None:
            raise vnoma_opt.InputError(f"{flag}: needs --trace")
    if inputs:
        instance = _import(given, inputs)
    elif given.map or any(vars(given)[key] for key in _ROAD_KEYS):
        raise vnoma_opt.InputError(
            "--map, --coordinates, --encoding and --site-columns need --trace or --sites"
        )
    else:
        instance = vnoma_opt.generate(given.problem, seed=given.seed, **_settings(given))
        vnoma_opt.save(instance, given.output)
    for key, value in _settings(given).items():
        if isinstance(value, list) and len(value) == 2 and given.problem.has_tasks:
            print(f"{key} is a range: drawn uniformly from {value[0]:g} to {value[1]:g}")
    print(f"wrote {given.output}: {instance.name}, {counted(len(instance.slots), 'slot')}")
    return 0


def _import(given: Namespace, inputs: tuple[Path, ...]) -> Instance[Any]:
    if given.map:
        from vnoma_opt.roads.map import require_map_name

        require_map_name(given.map)
        require_writable(given.map, (*inputs, given.output))
    files = {"trace": given.trace, "sites": given.sites}
    with showing_progress() as progress:
        imported = import_roads(
            given.problem, seed=given.seed, progress=progress, **files, **_settings(given)
        )
    vnoma_opt.save(imported.instance, given.output)
    print_table(imported.summary)
    if given.map:
        imported.draw_map(given.map)
        print(f"wrote {given.map}")
    return imported.instance


def _settings(given: Namespace) -> dict[str, Any]:
    keys = ["vehicles", "slots", "stations", "slot_seconds", *_ROAD_KEYS]
    keys += [key for key, _, _ in _TRACE_FLAGS.values()]
    flags = {key: value for key in keys if (value := vars(given)[key]) is not None}
    if "stations" in flags and given.problem.has_tasks:
        flags[given.problem.settings.station_count] = flags.pop("stations")
    for key in flags.keys() & {"columns", "site_columns"}:
        flags[key] = _columns(",".join(flags[key]))
    settings = arguments.settings(given.set, ranges=True)
    for key in settings.keys() & (_RESERVED | flags.keys()):
        why = "is an argument, not a setting" if key in _RESERVED else "is given twice"
        raise vnoma_opt.InputError(f"--set {key}: {why}")
    return flags | settings


def _columns(text: str) -> dict[str, str | int | None]:
    pairs = [[part.strip() for part in pair.split("=", 1)] for pair in text.split(",")]
    if any(len(pair) != 2 for pair in pairs):
        raise vnoma_opt.InputError(f"{text}: expected ROLE=COLUMN pairs, such as id=plate,lat=3")
    return {
        role.lower(): int(name) if name.isdecimal() else None if name == "null" else name
        for role, name in pairs
    }
