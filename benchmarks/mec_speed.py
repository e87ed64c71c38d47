"""Time `exact` on each family and size of `mec`, on one core, beside SCIP.

    python benchmarks/mec_speed.py FOLDER                  # run again to resume
    python benchmarks/mec_speed.py FOLDER --only exact --families sic split

FOLDER keeps `exact.jsonl` and `scip.jsonl`; delete one to measure that solver again. Times and
limits are CPU seconds, so other load matters little. SCIP solves the general model for up to 60 s.
If it does not finish, its ratio is a lower bound, and it is spared that seed's next larger size.
With the defaults, SCIP takes up to an hour. At 1,000 tasks, "proven" means to 0.1%.
"""

import argparse
import json
import os
import resource
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import NamedTuple

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads

from wide_ranges import assert_agree, proven, use_cpu_clocks

import vnoma_opt
from vnoma_opt.core.clock import clock
from vnoma_opt.mec import FAMILIES, family

SCIP_LIMIT_S, SLOW_SCIP_S, LEAST_RATIO, MOST_MB = 60.0, 5.0, 100, 2000
SPLITS_OR_CHANNELS = ("split", "cells", "game", "sic", "mixed")


class Size(NamedTuple):
    tasks: int
    servers: int
    limit_s: float
    target_s: float | None = None
    """The median proof is to take no longer."""
    target_gap: float | None = None
    """Every slot is to end with no larger gap."""
    gap: float = 1e-4
    most_seeds: int = 1000
    with_scip: bool = True


SIZES = (
    Size(30, 4, 10.0, target_s=0.1),
    Size(68, 20, 10.0, target_s=0.1),
    Size(200, 60, 20.0, target_s=2.0, most_seeds=5, with_scip=False),
    Size(1000, 100, 30.0, target_gap=1e-3, gap=1e-3, most_seeds=3, with_scip=False),
)
SMALLER_SIZES = (Size(8, 3, 10.0, target_s=1.0), Size(30, 4, 10.0, target_gap=5e-3, most_seeds=5))


def sizes(name):
    if name == "game":
        return [size._replace(servers=1) for size in SMALLER_SIZES]
    return SMALLER_SIZES if name in SPLITS_OR_CHANNELS else SIZES


def read(path):
    """The rows by family and tasks, and then by seed."""
    rows = defaultdict(dict)
    for row in map(json.loads, path.read_text().splitlines() if path.exists() else ()):
        rows[row["family"], row["tasks"]][row["seed"]] = row
    return rows


def measure(solver, name, size, seed):
    instance = vnoma_opt.generate("mec", seed=seed, **family(name, size.tasks, size.servers))
    limit_s = size.limit_s if solver == "exact" else SCIP_LIMIT_S
    started = clock()
    result = vnoma_opt.solve(
        instance, solver, gap=size.gap, time_limit=limit_s, reference=False, jobs=1
    )
    return {
        "family": name,
        "tasks": size.tasks,
        "seed": seed,
        "seconds": clock() - started,
        **{key: getattr(result, key) for key in ("status", "objective", "bound", "gap")},
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,  # of the process
    }


def run(solver, path, families, seeds):
    """One seed of every case at a time, so that a run that is cut short covers them all."""
    use_cpu_clocks(solver == "scip")
    rows = read(path)
    for name in families:  # imports, and loading compiled code, are start-up
        measure(solver, name, Size(12 if solver == "exact" else 2, 3, 0.5), 0)
    for index, seed in enumerate(seeds):
        for name in families:
            for size in sizes(name):
                if index >= size.most_seeds or (solver == "scip" and not size.with_scip):
                    break
                if not (row := rows[name, size.tasks].get(seed)):
                    row = measure(solver, name, size, seed)
                    with path.open("a") as kept:
                        print(json.dumps(row), file=kept)
                if solver == "scip" and not proven(row):
                    break


def against_scip(ours, theirs):
    """SCIP's cells, and whether `exact` is 100x faster wherever SCIP is slow."""
    if not theirs:
        return "not run | | |", True
    ratios = []
    for seed in theirs.keys() & ours.keys():
        row = theirs[seed]
        assert_agree(ours[seed], row)
        if row["seconds"] > SLOW_SCIP_S:
            ratios.append(row["seconds"] / ours[seed]["seconds"] if proven(ours[seed]) else 0)
    rows = theirs.values()
    cells = (
        f"{sum(map(proven, rows))} of {len(rows)} | {median(row['seconds'] for row in rows):.2g} s "
        f"| {largest_gap(rows):.2%} | {f'{min(ratios):,.0f}x' if ratios else ''}"
    )
    return cells, all(ratio >= LEAST_RATIO for ratio in ratios)


def largest_gap(rows):
    return max(0.0 if row["status"] == "infeasible" else row["gap"] for row in rows)


def print_table(folder, families):
    exact, scip = read(folder / "exact.jsonl"), read(folder / "scip.jsonl")
    print(
        "| family | tasks | servers | proven | median | slowest | largest gap | SCIP proven "
        "| SCIP median | SCIP's largest gap | least ratio | target |"
    )
    print("|---" + "|--:" * 10 + "|---|")
    cases = [(name, size) for name in families for size in sizes(name)]
    for name, size in cases:
        ours, theirs = exact[name, size.tasks], scip[name, size.tasks]
        if not ours:
            continue
        done = ours.values()
        seconds, gap = [row["seconds"] for row in done], largest_gap(done)
        scip_cells, far_ahead = against_scip(ours, theirs)
        met = {
            "time": not size.target_s or median(seconds) <= size.target_s,
            "gap": not size.target_gap or gap <= size.target_gap + 1e-9,
            "ratio": far_ahead or name in SPLITS_OR_CHANNELS,
            "memory": max(row["peak_mb"] for row in done) <= MOST_MB,
        }
        missed = ", ".join(target for target, holds in met.items() if not holds)
        verdict = f"missed: {missed}" if missed else "met"
        if size.with_scip and not theirs and name not in SPLITS_OR_CHANNELS:
            verdict += "; ratio not measured"
        print(
            f"| {name} | {size.tasks:,} | {size.servers} | {sum(map(proven, done))} of {len(done)} "
            f"| {median(seconds):.2g} s | {max(seconds):.2g} s | {gap:.3%} | {scip_cells} "
            f"| {verdict} |"
        )
    peak_mb = max((row["peak_mb"] for rows in exact.values() for row in rows.values()), default=0)
    print(f"\nThe process that ran `exact` peaked at {peak_mb:,.0f} MB.")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="where finished rows are kept")
    parser.add_argument("--only", choices=("exact", "scip", "table"))
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--seed", type=int, default=130_000, help="one that nothing was tuned on")
    parser.add_argument("--seeds", type=int, default=10, help="of each case")
    parser.add_argument("--scip-seeds", type=int, default=3, help="how many of them SCIP gets too")
    given = parser.parse_args()
    given.folder.mkdir(exist_ok=True)
    # SCIP comes last, so that none of the memory that `exact` reports is SCIP's.
    for solver, count in (("exact", given.seeds), ("scip", given.scip_seeds)):
        if given.only in (None, solver):
            seeds = range(given.seed, given.seed + count)
            run(solver, given.folder / f"{solver}.jsonl", given.families, seeds)
    print_table(given.folder, given.families)


if __name__ == "__main__":
    main()
