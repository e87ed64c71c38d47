"""What `bench` itself costs.

    python benchmarks/harness.py overhead [--benchopt PATH]   a trivial run, beside benchopt's
    python benchmarks/harness.py workers [--study FILE]       one worker against two
    python benchmarks/harness.py growth                       1,000 to 10,000 runs

Every figure is of a whole command. Install benchopt in an environment of its own.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
VNOMA_OPT = (sys.executable, "-m", "vnoma_opt")
FEW, MANY, REPEATS = 50, 550, 3

TRIVIAL = """
from vnoma_opt import noma

def solve(instance, *, seed, time_limit):
    return [noma.Decision.all_local(slot) for slot in instance.slots]
"""

# The same task for benchopt, except that its objective is one sum and checks no constraint.
BENCHOPT_FILES = {
    "objective.py": """
from benchopt import BaseObjective

class Objective(BaseObjective):
    name = "energy"
    sampling_strategy = "run_once"

    def set_data(self, bits):
        self.bits = bits

    def get_objective(self):
        return {"bits": self.bits}

    def evaluate_result(self, local):
        return {"value": float(5e-8 * self.bits[local].sum())}

    def get_one_result(self):
        return {"local": self.bits > 0}
""",
    "datasets/slot.py": """
import numpy as np
from benchopt import BaseDataset

class Dataset(BaseDataset):
    name = "slot"

    def get_data(self):
        return {"bits": np.linspace(1.6e7, 4e7, 6)}
""",
    "solvers/local.py": """
from benchopt import BaseSolver

class Solver(BaseSolver):
    name = "local"

    def set_objective(self, bits):
        self.bits = bits

    def run(self, _):
        self.local = self.bits > 0

    def get_result(self):
        return {"local": self.local}
""",
}


class Cost(NamedTuple):
    seconds: float
    cpu_s: float
    """The workers' included."""
    peak_mb: float


def measure(*command: object) -> Cost:
    started = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([str(each) for each in command], stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(map(str, command))}")
    return Cost(
        time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )


def bench(study: Path, output: Path, *options: object) -> Cost:
    shutil.rmtree(output, ignore_errors=True)
    return measure(*VNOMA_OPT, "bench", study, "-o", output, *options)


def small_study(folder: Path, instances: int, solvers: str) -> Path:
    (folder / "trivial.py").write_text(TRIVIAL)
    settings = f"problem = 'noma'\nvehicles = 6\ncache_bits = 4e7\ncount = {instances}"
    (folder / "study.toml").write_text(f"[instances]\n{settings}\n{solvers}")
    return folder / "study.toml"


def overhead(folder: Path, benchopt: str | None) -> None:
    """The time that one more run takes, so that neither tool's start-up counts."""

    def ours(use: str, runs: int) -> Cost:
        study = small_study(folder, 1, f"[solvers.trivial]\nuse = '{use}'")
        return bench(study, folder / "out", "--seeds", runs, "--jobs", 1, "--no-report")

    def theirs(options: tuple[str, ...], runs: int) -> Cost:
        home = folder / "benchopt"
        shutil.rmtree(home, ignore_errors=True)
        for name, source in BENCHOPT_FILES.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(source)
        return measure(benchopt, "run", home, "-r", runs, "--no-plot", *options)

    cases: dict[str, Callable[[int], Cost]] = {
        "bench, a user's file": partial(ours, "trivial.py"),
        "bench, a built-in solver": partial(ours, "cle"),
    }
    if benchopt:
        cases["benchopt"] = partial(theirs, ())
        cases["benchopt --no-cache (cannot resume)"] = partial(theirs, ("--no-cache",))
    times: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(REPEATS):
        for name, run in cases.items():
            times[name].append((run(MANY).seconds - run(FEW).seconds) / (MANY - FEW) * 1e3)
    for name, each in times.items():
        print(f"{name:38}{median(each):6.2f} ms a run ({min(each):.2f} to {max(each):.2f})")


def workers(folder: Path, study: Path) -> None:
    one, two = (bench(study, folder / "out", "--jobs", jobs).seconds for jobs in (1, 2))
    print(f"{study.name}: {one:.1f} s with one worker, {two:.1f} s with two: {one / two:.2f}x")


def growth(folder: Path) -> None:
    print("  runs  bench CPU-s  bench MB  report CPU-s  report MB  store MB")
    for instances in (20, 100, 200):
        study = small_study(
            folder, instances, "[solvers.ha]\n[solvers.trivial]\nuse = 'trivial.py'"
        )
        ran = bench(study, folder / "out", "--seeds", 25, "--jobs", 1, "--no-report")
        drawn = measure(*VNOMA_OPT, "report", folder / "out")
        stored_mb = (folder / "out" / "runs.sqlite").stat().st_size / 2**20
        print(
            f"{50 * instances:6}{ran.cpu_s:13.1f}{ran.peak_mb:10.0f}"
            f"{drawn.cpu_s:14.1f}{drawn.peak_mb:11.0f}{stored_mb:10.1f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["overhead", "workers", "growth"])
    parser.add_argument("--benchopt", default=shutil.which("benchopt"), metavar="PATH")
    parser.add_argument("--study", type=Path, default=ROOT / "reports" / "edge-cloud-vehicles.toml")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if given.what == "overhead":
            overhead(Path(name), given.benchopt)
        elif given.what == "workers":
            workers(Path(name), given.study)
        else:
            growth(Path(name))


if __name__ == "__main__":
    main()
