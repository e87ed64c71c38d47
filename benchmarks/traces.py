"""Time and memory of `generate --trace` on 1 GB traces and on a fleet of 10,000 files.

    python benchmarks/traces.py [--baseline CHECKOUT] [--megabytes 1000] [--only PATTERN]

`--baseline` is the source of another release, which then runs each case too. The XML is also read
by sumolib, if it is installed. Each case is a process of its own, start-up included. Its
CPU time is that of all its threads, and its memory is the peak resident size.
"""

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

ON_THE_ROAD = 1000
TRIP_STEPS = 500
ROUTES = 97
MORNING = ("--vehicles", "30", "--start", "2008-02-03T08:00:00", "--slots", "20")

Cases = Iterator[tuple[str, list[str]]]
"""Each case's name, and its arguments to Python."""

SUMOLIB_PARSE = """
import sys, sumolib
for step in sumolib.xml.parse(sys.argv[1], "timestep", {}):
    for vehicle in step.vehicle or ():
        step.time, vehicle.id, float(vehicle.x), float(vehicle.y)
"""
# The quickest way to call it: one record type for all elements, and only the attributes needed.
TUNED = 'element_attrs={"timestep": ["time"], "vehicle": ["id", "x", "y"]}, heterogeneous=False'
SUMOLIB_PARSE_FAST = """
import sys, sumolib
for vehicle in sumolib.xml.parse_fast(sys.argv[1], "vehicle", ["id", "x", "y"]):
    vehicle.id, float(vehicle.x), float(vehicle.y)
"""

# SUMO's layout of a file's start, a step, a vehicle's id, its other attributes, and the file's end.
FORMS = {
    ".xml": (
        '<?xml version="1.0" encoding="UTF-8"?>\n\n<fcd-export>\n',
        '    <timestep time="{time}.00">\n{rows}    </timestep>\n',
        '        <vehicle id="veh{number}"',
        ' x="{x:.2f}" y="{y:.2f}" angle="{angle:.2f}" type="DEFAULT_VEHTYPE" speed="{speed:.2f}"'
        ' pos="{pos:.2f}" lane="{lane}_0" slope="0.00"/>\n',
        "</fcd-export>\n",
    ),
    ".csv": (
        "timestep_time;vehicle_id;vehicle_x;vehicle_y;vehicle_angle;vehicle_type;vehicle_speed;"
        "vehicle_pos;vehicle_lane;vehicle_edge;vehicle_slope\n",
        "{rows}",
        "{time}.00;veh{number}",
        ";{x:.2f};{y:.2f};{angle:.2f};DEFAULT_VEHTYPE;{speed:.2f};{pos:.2f};{lane}_0;;0.00\n",
        "",
    ),
}


def attributes(route: int, step: int) -> dict[str, float]:
    """Each route is a ring road of its own radius."""
    radius, speed = 200 + 13 * route, 8 + route % 7
    turn = route + speed * step / radius
    return {
        "x": 1500 + radius * math.cos(turn),
        "y": 1500 + radius * math.sin(turn),
        "angle": math.degrees(-turn) % 360,
        "speed": speed,
        "pos": speed * step % 400,
        "lane": 240042000 + 9 * route + speed * step // 400,
    }


def write_trace(path: Path, megabytes: int) -> int:
    """Steady traffic, in which two vehicles enter and two leave each second. Returns the steps."""
    start, step, name, rest, end = FORMS[path.suffix]
    routes = [[rest.format(**attributes(r, t)) for t in range(TRIP_STEPS)] for r in range(ROUTES)]
    each_step, now = ON_THE_ROAD // TRIP_STEPS, 0
    with path.open("w") as file:
        written = file.write(start)
        while written < megabytes * 10**6:
            before, after = name.replace("{time}", str(now)).split("{number}")
            rows = "".join(
                f"{before}{n}{after}{routes[n % ROUTES][now + TRIP_STEPS - 1 - n // each_step]}"
                for n in range(now * each_step, now * each_step + ON_THE_ROAD)
            )
            written += file.write(step.format(time=now, rows=rows))
            now += 1
        file.write(end)
    return now


def taxi_rows(taxi: int) -> str:
    """A day's fixes in T-Drive's layout, one a minute."""
    return "".join(f"{taxi},{fix}\n" for fix in taxi_route(taxi % ROUTES))


@cache
def taxi_route(route: int) -> list[str]:
    places = (attributes(route, minute) for minute in range(24 * 60))
    return [
        f"2008-02-03 {minute // 60:02}:{minute % 60:02}:{route % 60:02},"
        f"{116.3 + at['x'] / 85_000:.5f},{39.9 + at['y'] / 111_000:.5f}"
        for minute, at in enumerate(places)
    ]


def sumo_cases(suffix: str, megabytes: int, folder: Path) -> Cases:
    trace = folder / f"trace{suffix}"
    steps = write_trace(trace, megabytes)
    yield "the last 20 steps", generate(trace, "--start", str(steps - 20))
    yield "30 vehicles, every step", generate(trace, "--vehicles", "30")
    if suffix == ".xml" and find_spec("sumolib"):
        yield "sumolib parse, tuned", ["-c", SUMOLIB_PARSE.format(TUNED), str(trace)]
        yield "sumolib parse_fast", ["-c", SUMOLIB_PARSE_FAST, str(trace)]


def gps_cases(taxis: int, folder: Path) -> Cases:
    with (trace := folder / "taxis.csv").open("w") as file:
        file.write("taxi_id,time,longitude,latitude\n")
        file.writelines(map(taxi_rows, range(taxis)))
    yield "30 taxis, 20 slots", generate(trace, *MORNING)


def fleet_cases(taxis: int, folder: Path) -> Cases:
    for taxi in range(taxis):
        (folder / f"{taxi}.txt").write_text(taxi_rows(taxi))
    yield "30 taxis, 20 slots", generate(folder, *MORNING)


def generate(trace: Path, *flags: str) -> list[str]:
    output = str((trace if trace.is_dir() else trace.parent) / "instance.json")
    return ["-m", "vnoma_opt", "generate", "noma", "--trace", str(trace), "-o", output, *flags]


def measure(arguments: list[str], source: Path) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes of a process that imports from `source`."""
    quiet, path = subprocess.DEVNULL, os.environ | {"PYTHONPATH": str(source)}
    command, began = [sys.executable, *arguments], time.perf_counter()
    with subprocess.Popen(command, stdout=quiet, stderr=quiet, cwd=source, env=path) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {arguments}")
    wall = time.perf_counter() - began
    return wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 10**6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--baseline", type=Path, help="the source of another release")
    parser.add_argument("--folder", help="where the traces are written for the time of the run")
    parser.add_argument("--only", default="", help="run the traces whose names match this pattern")
    given = parser.parse_args()
    size = given.megabytes
    traces = {
        "SUMO CSV": partial(sumo_cases, ".csv", size),
        "SUMO XML": partial(sumo_cases, ".xml", size),
        "GPS CSV with dates": partial(gps_cases, size * 10**6 // len(taxi_rows(10_000))),
        f"{size:,} taxi files": partial(fleet_cases, size),
        f"{10 * size:,} taxi files": partial(fleet_cases, 10 * size),
    }
    usage, cells = "wall s | CPU s | peak MB", " {:.1f} | {:.1f} | {:.0f} |".format
    print(f"| trace | MB | case | {usage} | baseline: {usage} | times as fast, by CPU |")
    print("|---|--:|---|" + "--:|" * 7)
    for label in filter(re.compile(given.only).search, traces):
        with tempfile.TemporaryDirectory(dir=given.folder) as name:
            for case, arguments in traces[label](folder := Path(name).absolute()):
                (folder / "instance.json").unlink(missing_ok=True)
                megabytes = sum(file.stat().st_size for file in folder.iterdir()) / 10**6
                now = measure(arguments, Path(__file__).resolve().parents[1])
                row = f"| {label} | {megabytes:,.0f} | {case} |{cells(*now)}"
                if given.baseline and "files" not in label and "sumolib" not in case:
                    before = measure(arguments, given.baseline.resolve())
                    row += f"{cells(*before)} {before[1] / now[1]:.1f} |"
                print(row, flush=True)


if __name__ == "__main__":
    main()
