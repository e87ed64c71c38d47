"""Compiling: announced, off the clock, done once, and never stale."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.optim.clocks import use_clock
from vnoma_opt.core.budget import Budget
from vnoma_opt.core.clock import announce_compiling, clock, clock_stopped
from vnoma_opt.parallel.serve import start_clock
from vnoma_opt.parallel.worker import CallFailed, Worker

ROOT = Path(__file__).parents[2]
HEAD = "from vnoma_opt.optim.compiled import compiled\n"
CALLEE = HEAD + "from kernels.numbers import STEP\n@compiled\ndef inner(x): return x {} STEP\n"
CALLER = HEAD + "from kernels.callee import inner\n@compiled\ndef outer(x): return inner(x)\n"
RUN = """
from kernels.caller import outer
print(outer(10), len(outer._entry.stats.cache_misses))
"""


@pytest.fixture
def start(tmp_path):
    """Starts Python beside a package of two compiled functions."""
    (folder := tmp_path / "kernels").mkdir()
    sources = {"numbers": "STEP = 1", "callee": CALLEE.format("+"), "caller": CALLER}
    for name, text in sources.items():
        (folder / f"{name}.py").write_text(text)
    settings = {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": "", "NUMBA_DISABLE_JIT": "0"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return lambda code: subprocess.Popen(
        [sys.executable, "-Bc", code], cwd=tmp_path, env=os.environ | settings, **pipes
    )


def test_one_process_compiles_and_a_change_in_another_file_is_noticed(start, tmp_path):
    outputs = sorted(each.communicate() for each in [start(RUN), start(RUN)])
    assert [out for out, _ in outputs] == ["11 0\n", "11 1\n"]
    assert outputs[1][1].count("Compiling") == 1
    assert start(RUN).communicate() == ("11 0\n", "")
    (tmp_path / "kernels/numbers.py").write_text("STEP = 2")
    assert start(RUN).communicate()[0] == "12 1\n"
    (tmp_path / "kernels/callee.py").write_text(CALLEE.format("*"))
    assert start(RUN).communicate()[0] == "20 1\n"
    assert len(list(tmp_path.rglob("*.nbc"))) == 2


def test_a_small_job_and_the_example_file_need_no_numba(start):
    code = f"""
import sys, vnoma_opt
from kernels.caller import outer
from vnoma_opt.optim import compiled
compiled._interpreting.seconds_left = 1e9  # so that the machine's load cannot matter
compiled._Compiled._is_on_disk = False  # as in a new install
with compiled.small_job():
    print(outer(10), vnoma_opt.solve({str(ROOT / "instances/small.json")!r}, jobs=1).status)
print("numba" in sys.modules)
"""
    assert start(code).communicate() == ("11 optimal\nFalse\n", "")


def test_overlapping_stops_are_taken_off_once(monkeypatch):
    now = [time.monotonic()]
    monkeypatch.setattr("vnoma_opt.core.clock._stops.state", (0.0, None))
    use_clock(monkeypatch, lambda: now[0])
    budget = Budget.of(10)
    now[0] += 1
    with clock_stopped():
        now[0] += 100
        with clock_stopped():
            now[0] += 100
        assert budget.seconds_left == pytest.approx(9)
    now[0] += 2
    assert budget.seconds_left == pytest.approx(7)


def test_a_worker_that_compiles_is_not_killed_and_its_parent_waits_too(capsys):
    def compile_for_longer_than_the_limit():
        start_clock(3)
        with clock_stopped():
            announce_compiling()
            time.sleep(3.5)
        return "done"

    announce_compiling.cache_clear()
    stopped_s = time.monotonic() - clock()
    with Worker() as worker:
        assert worker.call(compile_for_longer_than_the_limit) == "done"
    assert time.monotonic() - clock() > stopped_s + 0.01
    assert capsys.readouterr().err.count("Compiling") == 1


def test_a_worker_that_hangs_after_compiling_is_killed():
    def hang():
        start_clock(0.1)
        with clock_stopped():
            pass
        time.sleep(600)

    with Worker() as worker, pytest.raises(CallFailed, match="overrunning"):
        worker.call(hang)
