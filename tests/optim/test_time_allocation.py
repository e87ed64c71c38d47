import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import vnoma_opt
from tests.cases import EXPECTED, instance_path
from tests.optim.clocks import jumping, use_clock
from vnoma_opt.core.budget import work_done
from vnoma_opt.optim import time_allocation

# Raises SIGINT as soon as the solver reports that it is at work on the proofs.
INTERRUPTED = """
import os, signal, sys, threading, vnoma_opt
from dataclasses import replace
path, solver, jobs = sys.argv[1:]
hard = vnoma_opt.load(path)
timer = threading.Timer(3, os.kill, (os.getpid(), signal.SIGINT))
def progress(activity, done, total):
    if activity == "proving" and not timer.ident:
        timer.start()
slots = hard.slots * int(jobs)
result = vnoma_opt.solve(
    replace(hard, slots=slots), solver, gap=0, time_limit=1e6, jobs=int(jobs), progress=progress
)
print(result.status, result.bound / len(slots), result.message)
"""


def endless():
    """Identical vehicles tie everywhere, and the proof stays open. A decision of 32.67 J exists."""
    gain = np.full((40, 3, 4), 1e-11)
    return vnoma_opt.noma.from_arrays(gain=gain, data_bits=2e7, cache_bits=0, max_per_subchannel=4)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
@pytest.mark.parametrize(("solver", "jobs"), [("exact", 1), ("exact", 2), ("highs", 1)])
def test_ctrl_c_returns_the_best_so_far_with_a_valid_bound(tmp_path, solver, jobs):
    script = tmp_path / "unguarded.py"  # workers must not run the caller's script again
    script.write_text(INTERRUPTED)
    path, known_cost = instance_path("noma-20-tight"), EXPECTED["noma-20-tight"]["upper"]
    if solver == "exact":
        path, known_cost = tmp_path / "endless.json", 32.67
        vnoma_opt.save(endless(), path)
    command = [sys.executable, script, path, solver, str(jobs)]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=200, check=True)
    assert ended.stdout.count("\n") == 1, ended.stdout
    status, bound, _ = ended.stdout.split(maxsplit=2)
    assert status == "feasible" or (solver, status) == ("highs", "no_solution")
    assert float(bound) <= known_cost
    assert "Traceback" not in ended.stderr


@pytest.mark.parametrize("problem", ["noma", "edge-cloud"])
def test_every_slot_gets_a_decision_however_short_the_limit(problem, monkeypatch):
    use_clock(monkeypatch, jumping(1e-3))
    result = vnoma_opt.solve(vnoma_opt.generate(problem, slots=5), time_limit=1e-9)
    assert result.status == "feasible"
    assert len(result.decisions) == 5


def test_slots_that_the_limit_leaves_no_time_for_run_locally(monkeypatch):
    instance = vnoma_opt.generate("noma", slots=40)
    local = vnoma_opt.solve(instance, "cle", reference=False)
    use_clock(monkeypatch, jumping(0.1))
    result = vnoma_opt.solve(instance, time_limit=40, jobs=1)
    assert result.status == "feasible"
    assert result.slot_costs[0] < local.slot_costs[0]
    assert result.slot_costs[-5:] == local.slot_costs[-5:]


def test_a_hard_slot_does_not_starve_the_easy_ones_after_it(monkeypatch):
    use_clock(monkeypatch, work_done)  # a unit of work takes a second
    hard, easy = endless(), vnoma_opt.load(instance_path("noma-20"))
    result = vnoma_opt.solve(replace(hard, slots=hard.slots + easy.slots), time_limit=2e6, jobs=1)
    assert result.slot_costs[1] == pytest.approx(EXPECTED["noma-20"]["upper"], rel=1e-4)


def test_workers_give_what_one_process_gives(monkeypatch):
    instance = vnoma_opt.generate("noma", slots=8)
    alone, seen = vnoma_opt.solve(instance, jobs=1), []
    monkeypatch.setattr(time_allocation, "_WORTH_STARTING_WORKERS_S", 0)
    shared = vnoma_opt.solve(instance, jobs=2, progress=lambda *step: seen.append(step))
    assert (shared.status, shared.slot_costs) == ("optimal", alone.slot_costs)
    assert seen[-1] == ("proving", 8, 8)
