"""Chart `exact`'s time and memory from 10 to 10,000 vehicles, and print the table.

    python benchmarks/scale.py docs/scale.svg

Each size is three slots from three seeds, each solved by a process of its own on one core.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import vnoma_opt

SEEDS = range(42_000, 42_003)
SIZES = (10, 30, 100, 300, 1000, 3000, 10_000)
PROBLEMS = ("noma", "edge-cloud")


def city(problem, vehicles):
    """1,000 vehicles have 30 sites; smaller cities have fewer, and larger ones no more."""
    sites = min(max(round(0.03 * vehicles), 3), 30)
    if problem == "noma":
        return {"stations": sites, "subchannels": sites + 2, "cache_bits": 32e7}
    slower = max(vehicles / 1000, 1)  # or ten times the tasks could not be in time
    return {"rsus": sites, "cloud_cpu_hz": 1e12, "deadline_s": (8 * slower, 10 * slower)}


def solve(problem, vehicles, seed):
    instance = vnoma_opt.generate(problem, seed=seed, vehicles=vehicles, **city(problem, vehicles))
    result = vnoma_opt.solve(instance)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps([result.gap, result.seconds, peak_mb]))


def worst(problem, vehicles):
    """The largest gap, time and memory over the seeds."""
    commands = (
        [sys.executable, __file__, "--child", problem, f"{vehicles}", f"{s}"] for s in SEEDS
    )
    runs = [json.loads(subprocess.check_output(command)) for command in commands]
    return list(map(max, zip(*runs, strict=True)))


def draw(measured, path):
    from vnoma_opt.reporting import canvas, figure

    with figure.drawing():
        panels = figure.PaperFigure((7.5, 2.7), layout="constrained").subplots(1, 2)
        for column, axes, label in zip(
            (1, 2), panels, ("Solve (s)", "Peak memory (MB)"), strict=True
        ):
            for index, problem in enumerate(PROBLEMS):
                values = [measured[problem, size][column] for size in SIZES]
                axes.loglog(SIZES, values, label=problem, **canvas.look(index))
            axes.set(xlabel="Vehicles", ylabel=label)
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_formatter("{x:,g}")
        panels[1].set_ylim(10, 4000)
        panels[0].legend()
        path.write_text(figure.svg_and_pdf(panels[0].figure)[0], encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chart", type=Path, nargs="?", default=Path("scale.svg"))
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.child:
        return solve(given.child[0], *map(int, given.child[1:]))
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    measured = {}
    print("| vehicles | `noma`: gap | solve | memory | `edge-cloud`: gap | solve | memory |")
    print("|--:" * 7 + "|")
    for size in SIZES:
        measured |= {(problem, size): worst(problem, size) for problem in PROBLEMS}
        cells = ("{:.4%} | {:.2g} s | {:.0f} MB".format(*measured[p, size]) for p in PROBLEMS)
        print(f"| {size:,} | {' | '.join(cells)} |", flush=True)
    draw(measured, given.chart)


if __name__ == "__main__":
    main()
