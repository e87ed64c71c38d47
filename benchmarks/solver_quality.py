"""Measure the toolkit's own solvers on fresh seeds, on one core. Prints Markdown tables.

python benchmarks/solver_quality.py bound graph
"""

import argparse
import os
from itertools import product

import numpy as np

import vnoma_opt

SEED = 43_000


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


def graph():
    """The share of the saving is over all the slots together."""
    print_header("case", "weights", "search", "mean gap", "worst gap", "saving", "median time")
    for problem in ("noma", "edge-cloud"):
        blank = vnoma_opt.train("graph", slots(problem, 1), steps=0, reference=False)
        for vehicles in (20, 30, 60):
            cases = slots(problem, 200, vehicles=vehicles)
            bounds = np.array([vnoma_opt.solve(case).bound for case in cases])
            for policy, search in product((None, blank), (True, False)):
                given = {"policy": policy, "options": {} if search else {"candidates": 1}}
                results = [vnoma_opt.solve(c, "graph", reference=False, **given) for c in cases]
                assert all(result.feasible for result in results)
                costs = np.array([result.objective for result in results])
                gaps, saving = 1 - bounds / costs, ""
                if problem == "noma":
                    idle = sum(vnoma_opt.solve(c, "cle", reference=False).objective for c in cases)
                    saving = f"{(idle - costs.sum()) / (idle - bounds.sum()):.2%}"
                print_row(
                    f"`{problem}` {vehicles}",
                    "untrained" if policy else "shipped",
                    "yes" if search else "no",
                    f"{gaps.mean():.2%}",
                    f"{gaps.max():.1%}",
                    saving,
                    f"{1e3 * np.median([result.seconds for result in results]):.0f} ms",
                )


if __name__ == "__main__":
    tables = {table.__name__: table for table in (bound, graph)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=tables)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for name in parser.parse_args().tables:
        tables[name]()
