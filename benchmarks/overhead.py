"""What `solve` costs above the solver's own time: python benchmarks/overhead.py

Each figure is a median of the time of a whole call, less its `Result.seconds`. Every call gets
slots that have not been checked before, as in a training loop.
"""

import argparse
from dataclasses import replace
from statistics import median
from time import perf_counter

import vnoma_opt


def overhead_us(problem: str, slots: tuple, at_once: int, wrapped: bool) -> float:
    """For each slot."""
    seconds = []
    for first in range(0, len(slots), at_once):
        given = tuple(map(replace, slots[first : first + at_once]))
        started = perf_counter()
        instance = vnoma_opt.Instance(problem, given) if wrapped or at_once > 1 else given[0]
        result = vnoma_opt.solve(instance, jobs=1)
        seconds.append((perf_counter() - started - result.seconds) / len(given))
    return median(seconds) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=["noma", "edge-cloud", "mec"])
    parser.add_argument("--vehicles", type=int, default=30)
    parser.add_argument("--slots", type=int, default=200)
    parser.add_argument("--wrapped", action="store_true", help="for releases before 0.4.0")
    given = parser.parse_args()
    print("| problem | one slot a call (µs) | 20 slots a call (µs a slot) |\n|---|---|---|")
    for problem in given.problems:
        slots = vnoma_opt.generate(problem, vehicles=given.vehicles, slots=given.slots).slots
        one, many = (overhead_us(problem, slots, count, given.wrapped) for count in (1, 20))
        print(f"| `{problem}` | {one:.0f} | {many:.0f} |")


if __name__ == "__main__":
    main()
