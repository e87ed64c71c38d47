"""Time `exact` against general solvers on ten-slot files, side by side on one core.

    python benchmarks/proof_speed.py results.jsonl      # about an hour; run again to resume

Every solver runs in a process of its own. A peer gets 60 s a slot, and a slot that it does not
finish counts as 60 s. `exact` is timed as a user runs it: the whole `vnoma-opt solve` process.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import vnoma_opt

SLOTS = 10
PEER_LIMIT_S = 60.0
SOLVERS = {
    "exact": ("exact", {}),
    "HiGHS, 0-1 model": ("highs", {}),
    "SCIP, 0-1 model": ("scip", {"form": "linear"}),
    "SCIP, MINLP": ("scip", {"form": "minlp"}),
}
LINEAR_PEERS = ["HiGHS, 0-1 model", "SCIP, 0-1 model"]
CASES = [
    ("edge-cloud", {"vehicles": 30}, ["SCIP, MINLP"]),
    ("noma", {"vehicles": 20}, LINEAR_PEERS),
    ("edge-cloud", {"vehicles": 50}, ["SCIP, MINLP"]),
    ("noma", {"vehicles": 50}, LINEAR_PEERS),
    ("noma", {"vehicles": 30}, []),
    ("noma", {"vehicles": 100}, []),
    ("edge-cloud", {"vehicles": 200, "deadline_s": (8, 10)}, []),
]


def solve_each_slot(path, label):
    """The child process: one JSON line with each slot's outcome."""
    instance, (solver, options) = vnoma_opt.load(path), SOLVERS[label]
    slots = []
    if solver == "exact":  # as in a loop over many slots; the whole process is timed apart
        vnoma_opt.solve(instance, jobs=1)
    for slot in instance.slots:
        result = vnoma_opt.solve(
            replace(instance, slots=(slot,)),
            solver,
            options=options,
            time_limit=PEER_LIMIT_S,
            reference=False,
        )
        keys = ("status", "objective", "bound", "seconds")
        slots.append({key: getattr(result, key) for key in keys})
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps({"slots": slots, "peak_mb": peak_mb, "cpu_s": time.process_time()}))


def timed(*arguments):
    started = time.perf_counter()
    output = subprocess.run([sys.executable, *arguments], check=True, capture_output=True).stdout
    return json.loads(output), time.perf_counter() - started


def measure(path, label):
    row, process_s = timed(__file__, path, "--child", label)
    overrun_s = sum(max(slot["seconds"] - PEER_LIMIT_S, 0) for slot in row["slots"])
    row["process_s"] = process_s - overrun_s
    if label == "exact":
        runs = [timed("-m", "vnoma_opt", "solve", path, "--json") for _ in range(5)]
        assert all(solution["status"] == "optimal" for solution, _ in runs)
        row["process_s"] = statistics.median(seconds for _, seconds in runs)
    return row


def print_table(rows):
    print("| case | solver | proven | median slot | worst slot | whole process | ratio | memory |")
    print("|---|---|---|---|---|---|---|---|")
    cases = [f"`{problem}` {settings['vehicles']}" for problem, settings, _ in CASES]
    rows.sort(key=lambda row: (cases.index(row["case"]), list(SOLVERS).index(row["solver"])))
    exact = {row["case"]: row for row in rows if row["solver"] == "exact"}
    for row in rows:
        ours = exact[row["case"]]
        for theirs, proven in zip(row["slots"], ours["slots"], strict=True):
            assert (theirs["bound"] or 0) <= proven["objective"] * (1 + 1e-5), "a bound is wrong"
            assert (theirs["objective"] or 1e99) >= proven["bound"], "a bound is wrong"
        seconds = [min(slot["seconds"], PEER_LIMIT_S) for slot in row["slots"]]
        proofs = sum(slot["status"] == "optimal" for slot in row["slots"])
        ratio = "" if row is ours else f"{row['process_s'] / ours['process_s']:,.0f}x"
        print(
            f"| {row['case']} | {row['solver']} | {proofs}/{len(seconds)} "
            f"| {statistics.median(seconds):.3g} s | {max(seconds):.3g} s "
            f"| {row['process_s']:.3g} s | {ratio} | {row['peak_mb']:.0f} MB |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="where finished rows are kept")
    parser.add_argument("--seed", type=int, default=44_000, help="one that nothing was tuned on")
    parser.add_argument("--quick", action="store_true", help="one peer, on the first two cases")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.child:
        return solve_each_slot(given.path, given.child)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    given.path.touch()
    rows = [json.loads(line) for line in given.path.read_text().splitlines()]
    with tempfile.TemporaryDirectory() as folder:
        for number, (problem, settings, peers) in enumerate(CASES):
            case, file = f"`{problem}` {settings['vehicles']}", f"{folder}/instance.json"
            instance = vnoma_opt.generate(problem, slots=SLOTS, seed=given.seed, **settings)
            vnoma_opt.save(instance, file)
            for label in ["exact", *(peers[: number < 2] if given.quick else peers)]:
                key = {"case": case, "solver": label, "seed": given.seed}
                if not any(key.items() <= row.items() for row in rows):
                    rows.append(key | measure(file, label))
                    with given.path.open("a") as kept:
                        print(json.dumps(rows[-1]), file=kept)
    print_table([row for row in rows if row["seed"] == given.seed])


if __name__ == "__main__":
    main()
