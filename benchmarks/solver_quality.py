"""Measure the toolkit's own solvers on fresh seeds, on one core. Prints Markdown tables.

python benchmarks/solver_quality.py usual bound hard fast scale
"""

import argparse
import json
import os
import resource
import subprocess
import sys

import numpy as np

import vnoma_opt

SEED = 9002
SCARCE = {"cache_bits": 64e6, "backhaul_bps": 1e8, "cycles_per_bit": (30, 50), "deadline_s": (2, 3)}
HARD = [
    ("noma", "1.25 GHz", SCARCE | {"vehicles": 8, "station_cpu_hz": 1.25e9}),
    ("noma", "1.8 GHz", SCARCE | {"vehicles": 12, "station_cpu_hz": 1.8e9}),
    ("noma", "2.5 GHz", SCARCE | {"vehicles": 20, "station_cpu_hz": 2.5e9}),
    ("edge-cloud", "0.14-0.32 s", {"vehicles": 10, "deadline_s": (0.14, 0.32)}),
    ("edge-cloud", "0.27-0.6 s", {"vehicles": 20, "deadline_s": (0.27, 0.6)}),
]


def slots(problem, count, **settings):
    """One-slot instances, each from its own seed."""
    return [vnoma_opt.generate(problem, seed=SEED + n, **settings) for n in range(count)]


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))


def bound():
    print_header("case", "bound / optimum", "worst slot", "median time")
    for problem in ("noma", "edge-cloud"):
        for vehicles in (12, 20, 30, 50):
            cases = slots(problem, 10, vehicles=vehicles)
            optima = np.array([vnoma_opt.solve(case).objective for case in cases])
            found = [vnoma_opt.bound(case) for case in cases]
            bounds = np.array([each.bound for each in found])
            shares = f"{bounds.sum() / optima.sum():.2%}", f"{(bounds / optima).min():.2%}"
            seconds = np.median([each.seconds for each in found])
            print_row(f"`{problem}` {vehicles}", *shares, f"{seconds:.2g} s")


def print_proofs(problem, label, count, settings):
    results = [vnoma_opt.solve(case) for case in slots(problem, count, **settings)]
    infeasible = sum(result.status == "infeasible" for result in results)
    proven = infeasible + sum(result.status == "optimal" for result in results)
    seconds = [result.seconds for result in results]
    times = f"{np.median(seconds):.2g} s", f"{max(seconds):.2g} s"
    print_row(f"`{problem}` {settings['vehicles']}{label}", f"{proven}/{count}", infeasible, *times)


def usual():
    print_header("case", "proven", "of them infeasible", "median", "worst")
    for problem, sizes in (("noma", (12, 20, 30, 50, 100)), ("edge-cloud", (10, 30, 50))):
        for vehicles in sizes:
            print_proofs(problem, "", 100, {"vehicles": vehicles})
    print_proofs("edge-cloud", ", 8-10 s", 100, {"vehicles": 200, "deadline_s": (8, 10)})


def hard():
    print_header("case", "proven", "of them infeasible", "median", "worst")
    vnoma_opt.solve(slots("noma", 1, **HARD[1][2])[0])  # compile, or load what is compiled
    for problem, label, settings in HARD:
        print_proofs(problem, f", {label}", 10, settings)


def fast():
    print_header("case", "mean gap", "worst gap", "median time", "worst time")
    for problem in ("noma", "edge-cloud"):
        for vehicles in (12, 20, 30, 50):
            cases = slots(problem, 30, vehicles=vehicles)
            results = [vnoma_opt.solve(case, "fast") for case in [cases[0], *cases]][1:]
            gaps, ms = np.array([(result.gap, 1e3 * result.seconds) for result in results]).T
            figures = f"{gaps.mean():.2%}", f"{gaps.max():.2%}", f"{np.median(ms):.0f} ms"
            print_row(f"`{problem}` {vehicles}", *figures, f"{ms.max():.0f} ms")


def city(problem, vehicles):
    """1,000 vehicles have 30 sites; smaller cities have fewer, and larger ones no more."""
    sites = min(max(round(0.03 * vehicles), 3), 30)
    if problem == "noma":
        return {"stations": sites, "subchannels": sites + 2, "cache_bits": 32e7}
    slower = max(vehicles / 1000, 1)  # or ten times the tasks could not be in time
    return {"rsus": sites, "cloud_cpu_hz": 1e12, "deadline_s": (8 * slower, 10 * slower)}


def scale():
    print_header("case", "status", "gap", "solve", "peak memory")
    for problem in ("noma", "edge-cloud"):
        for vehicles in (10, 100, 1000, 10_000):
            command = [sys.executable, __file__, "--child", problem, str(vehicles)]
            cells = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
            print_row(f"`{problem}` {vehicles:,}", *cells)


def solve_city(problem, vehicles):
    result = vnoma_opt.solve(slots(problem, 1, vehicles=vehicles, **city(problem, vehicles))[0])
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    cells = result.status, f"{result.gap:.4%}", f"{result.seconds:.2g} s", f"{peak_mb:.0f} MB"
    print(json.dumps(cells))


if __name__ == "__main__":
    tables = {table.__name__: table for table in (usual, bound, hard, fast, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="|".join(tables))
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    if given.child:
        solve_city(given.child[0], int(given.child[1]))
    # `scale` goes first, since a child's peak memory starts at its parent's.
    for name in sorted(given.tables, key=lambda name: name != "scale"):
        tables[name]()
