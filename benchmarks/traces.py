"""Time and memory of `generate --trace` on a 1 GB trace, beside sumolib's two readers.

    pip install sumolib
    python benchmarks/traces.py [--megabytes 1000] [--folder DIR] [--only PATTERN]

Each case is a process of its own, start-up included. Time is its CPU time, and memory its peak
resident size. sumolib only reads the positions; `generate` also writes the instance.
"""

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ON_THE_ROAD = 1000
TRIP_STEPS = 500
ROUTES = 97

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
    each_step, time = ON_THE_ROAD // TRIP_STEPS, 0
    with path.open("w") as file:
        written = file.write(start)
        while written < megabytes * 10**6:
            before, after = name.replace("{time}", str(time)).split("{number}")
            rows = "".join(
                f"{before}{n}{after}{routes[n % ROUTES][time + TRIP_STEPS - 1 - n // each_step]}"
                for n in range(time * each_step, time * each_step + ON_THE_ROAD)
            )
            written += file.write(step.format(time=time, rows=rows))
            time += 1
        file.write(end)
    return time


def measure(arguments: list[str]) -> tuple[float, float]:
    """CPU seconds and peak megabytes of a Python process."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen([sys.executable, *arguments], stdout=quiet, stderr=quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {arguments}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 10**6


def cases(trace: Path, steps: int) -> dict[str, list[str]]:
    output = str(trace.with_name("instance.json"))
    generate = ["-m", "vnoma_opt", "generate", "noma", "--trace", str(trace), "-o", output]
    ours = {
        "generate, 30 vehicles": [*generate, "--vehicles", "30"],
        "generate, last 20 steps": [*generate, "--start", str(steps - 20)],
    }
    peers = {
        "sumolib parse, defaults": ["-c", SUMOLIB_PARSE.format(""), str(trace)],
        "sumolib parse, tuned": ["-c", SUMOLIB_PARSE.format(TUNED), str(trace)],
        "sumolib parse_fast": ["-c", SUMOLIB_PARSE_FAST, str(trace)],
    }
    return ours | peers if trace.suffix == ".xml" else ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--folder", help="where the traces are written for the time of the run")
    parser.add_argument("--only", default="", help="run the rows that match this pattern")
    given = parser.parse_args()
    print("| trace | reader | CPU s | peak MB |\n|---|---|---|---|")
    for suffix in FORMS:
        for megabytes in (given.megabytes // 10, given.megabytes):
            label = f"{megabytes} MB {suffix[1:].upper()}"
            with tempfile.TemporaryDirectory(dir=given.folder) as folder:
                trace = Path(folder, f"trace{suffix}")
                rows = [
                    name for name in cases(trace, 0) if re.search(given.only, f"{label} {name}")
                ]
                steps = write_trace(trace, megabytes) if rows else 0
                for name in rows:
                    seconds, peak_mb = measure(cases(trace, steps)[name])
                    print(f"| {label} | {name} | {seconds:.1f} | {peak_mb:.0f} |", flush=True)


if __name__ == "__main__":
    main()
