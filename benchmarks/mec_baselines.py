"""Measure the baselines and `graph` on `mec`, on fresh seeds and one core. Prints Markdown tables.

python benchmarks/mec_baselines.py gaps times
"""

import argparse
import time

from solver_quality import SEED, print_header, print_row

import vnoma_opt
from vnoma_opt import mec

SLOTS = 5
BASELINES = (
    "all-local",
    "all-offloaded",
    "random",
    "greedy",
    "best-response",
    "coordinate-descent",
)


def solvers():
    """Each column's title, solver and further arguments."""
    blank = vnoma_opt.train("graph", vnoma_opt.generate("mec"), steps=0, reference=False)
    return [
        *((f"`{name}`", name, {}) for name in BASELINES),
        ("`graph`", "graph", {}),
        ("without search", "graph", {"options": {"candidates": 1}}),
        ("untrained", "graph", {"policy": blank}),
    ]


def gaps():
    columns = solvers()
    print_header("family", "`exact`", *(title for title, *_ in columns))
    for name in mec.FAMILIES:
        instance = vnoma_opt.generate("mec", seed=SEED, slots=SLOTS, **mec.family(name, 30))
        best = vnoma_opt.solve(instance, time_limit=4 * SLOTS, jobs=1)
        costs = [
            vnoma_opt.solve(instance, solver, reference=False, **given).objective
            for _, solver, given in columns
        ]
        print_row(f"`{name}`", *(f"{1 - best.bound / c:.2%}" for c in [best.objective, *costs]))


def times():
    columns = solvers()[:-1]
    print_header("tasks, servers", *(title for title, *_ in columns))
    for row, size in enumerate([(30, 4), (30, 4), (200, 60), (1000, 100)]):
        instance, cells = vnoma_opt.generate("mec", seed=SEED, **mec.family("deadlines", *size)), []
        for _, solver, given in columns:
            started = time.process_time()
            vnoma_opt.solve(instance, solver, reference=False, **given)
            cells.append(f"{(time.process_time() - started) * 1e3:,.0f} ms")
        if row:  # the first only loads the compiled code
            print_row("{:,}, {}".format(*size), *cells)


if __name__ == "__main__":
    tables = {"gaps": gaps, "times": times}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=tables)
    for table in parser.parse_args().tables:
        tables[table]()
