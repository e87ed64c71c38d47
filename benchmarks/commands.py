"""Time every command and its Python call, on a usual and a large input, on one core.

    python benchmarks/commands.py [JOB...]

"command" is the whole process. "first" is the call in a process that has only imported
`vnoma_opt`, and "warm" is the same call again. Each is the median of three.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import vnoma_opt
from vnoma_opt.suite import list_suite

SEED, SLOTS, REPEATS = 41_000, 10, 3
VEHICLES = {"usual": 20, "large": 200}
TRAINING_STEPS = {"dqn": 2000, "graph": 200}
TRACE = Path(__file__).parent.parent / "instances" / "suite" / "roads" / "city.csv.gz"


def jobs(size):
    """Each job's command line and Python call, on the files that `prepare` writes."""
    noma, edge, vehicles = f"noma-{size}.json", f"edge-cloud-{size}.json", VEHICLES[size]
    solve = partial(vnoma_opt.solve, jobs=1)

    def generate(**settings):
        made = vnoma_opt.generate("noma", vehicles=vehicles, slots=SLOTS, **settings)
        vnoma_opt.save(made, "out.json")

    def train(solver):
        vnoma_opt.train(solver, noma, steps=TRAINING_STEPS[solver]).save("out.npz")

    drawn = f"generate noma --vehicles {vehicles} --slots {SLOTS} -o out.json"
    found = {
        "generate": (drawn, generate),
        "solve, noma": (f"solve {noma}", partial(solve, noma)),
        "solve, edge-cloud": (f"solve {edge}", partial(solve, edge)),
    }
    for solver in ("fast", "graph", "ha"):
        alone = f"solve {noma} --solver {solver} --no-reference"
        found[f"solve, {solver}"] = alone, partial(solve, noma, solver, reference=False)
    found |= {
        "check": (f"check {noma} ha-{noma}", partial(vnoma_opt.check, noma, f"ha-{noma}")),
        "bound, noma": (f"bound {noma}", partial(vnoma_opt.bound, noma)),
        "bound, edge-cloud": (f"bound {edge}", partial(vnoma_opt.bound, edge)),
        "export, edge-cloud": (
            f"export {edge} -o out.nl",
            partial(vnoma_opt.export, edge, "out.nl"),
        ),
    }
    for solver, steps in TRAINING_STEPS.items():
        command = f"train {solver} {noma} --steps {steps} -o out.npz"
        found[f"train, {solver}"] = command, partial(train, solver)
    found |= {
        "bench": (
            f"bench {noma} --solver ha --solver co --seeds 5 -o out",
            partial(vnoma_opt.bench, noma, "out", solvers=["ha", "co"], seeds=5),
        ),
        "report": (f"report study-{size}", partial(vnoma_opt.report, f"study-{size}")),
    }
    if size == "usual":  # these have no larger input here, or one that is refused
        found |= {
            "export, noma, a slot": (
                f"export {noma} --slot 0 -o out.mps",
                partial(vnoma_opt.export, noma, "out.mps", slot=0),
            ),
            "generate, on a trace": (f"{drawn} --trace {TRACE}", partial(generate, trace=TRACE)),
            "solvers": ("solvers", vnoma_opt.solvers),
            "suite": ("suite", list_suite),
        }
    return found


def prepare():
    for size, vehicles in VEHICLES.items():
        slower = {"deadline_s": (vehicles / 20, vehicles / 10)}
        for problem, settings in (("noma", {}), ("edge-cloud", slower)):
            made = vnoma_opt.generate(
                problem, seed=SEED, slots=SLOTS, vehicles=vehicles, **settings
            )
            vnoma_opt.save(made, f"{problem}-{size}.json")
        noma = f"noma-{size}.json"
        vnoma_opt.solve(noma, "ha", reference=False).save(f"ha-{noma}")
        vnoma_opt.bench(noma, f"study-{size}", solvers=["ha", "co"], seeds=5, draw=False)


def timed(call):
    shutil.rmtree("out", ignore_errors=True)
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def run(*arguments):
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True).stdout


def measure(name, size):
    if name not in jobs(size):
        return [""] * 3
    command = partial(run, "-m", "vnoma_opt", *jobs(size)[name][0].split())
    rounds = [
        (timed(command), *json.loads(run(__file__, "--child", size, name))) for _ in range(REPEATS)
    ]
    return [f"{median(each):.2g}" for each in zip(*rounds, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="JOB", default=list(jobs("usual")))
    parser.add_argument("--child", choices=VEHICLES, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.child:
        _, call = jobs(given.child)[given.names[0]]
        return print([timed(call), timed(call)])
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        prepare()
        print("| seconds | 20: command | first | warm | 200: command | first | warm |")
        print("|---" + "|--:" * 6 + "|")
        for name in given.names:
            cells = [cell for size in VEHICLES for cell in measure(name, size)]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
