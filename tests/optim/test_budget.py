import math
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import highspy
import numpy as np
import pytest
from scipy import sparse

import vnoma_opt
from vnoma_opt.core.budget import UNLIMITED, Budget, stopping_on_interrupt, work_done
from vnoma_opt.edge_cloud import problem as edge_cloud
from vnoma_opt.edge_cloud import relaxation
from vnoma_opt.edge_cloud.problem import improve as improve_edge_cloud
from vnoma_opt.noma import problem as noma
from vnoma_opt.noma.exact.stages import improve as improve_noma
from vnoma_opt.optim.compiled import compiled, run_search
from vnoma_opt.optim.highs import Program

LARGE = {
    "noma": (noma, improve_noma, {"stations": 8, "cache_bits": 2e9, "station_cpu_hz": 1e10}),
    "edge-cloud": (edge_cloud, improve_edge_cloud, {"rsus": 40, "deadline_s": (4, 8)}),
}


@pytest.mark.parametrize("name", LARGE)
@pytest.mark.parametrize("work", [1_000, 100_000, 300_000, 600_000])
def test_little_work_is_done_after_the_budget_ends(name, work):
    problem, improve, settings = LARGE[name]
    proof = problem.start_proof(vnoma_opt.generate(name, vehicles=1000, **settings).slots[0], 0)
    before = work_done()
    improve(proof, UNLIMITED.at_most_work(work))
    assert work_done() - before < work + 150_000


def test_ctrl_c_stops_an_lp_between_its_pivots(monkeypatch):
    monkeypatch.setattr("vnoma_opt.optim.highs._PIVOT_WORTH_POLLING", 0)
    program = Program(np.ones(3), np.full(3, np.inf), cutoff=1.0)
    program.add_columns(np.ones(3), sparse.csc_array(np.eye(3)))
    answers = iter([False])  # the first check reads the time limit
    assert program.solve(Budget(math.inf, Mock(is_set=lambda: next(answers, True)))) is None
    assert program.solve(UNLIMITED)[0].tolist() == [1, 1, 1]


@compiled
def _endless_search(steps, seen):
    while steps[0] >= 0:
        steps[0] -= 1
        seen[seen[0] % 2] += steps[0] % 3
    return 0


def test_ctrl_c_stops_a_compiled_search_midway():
    steps = np.array([2**62])
    arguments, once_started = (steps, np.zeros(2, np.int64)), Mock(is_set=lambda: steps[0] < 2**62)
    assert run_search(_endless_search, arguments, steps, Budget(math.inf, once_started)) is None


def test_ctrl_c_stops_clarabel_between_its_iterations():
    proof = edge_cloud.start_proof(vnoma_opt.generate("edge-cloud").slots[0], 0)
    answers = iter([False] * 5)  # three checks come before the first iteration
    relaxation.relax(proof, Budget(math.inf, Mock(is_set=lambda: next(answers, True))))
    assert proof.bound == 0


def test_a_slot_too_large_for_clarabel_gets_the_same_bound(monkeypatch):
    instance = vnoma_opt.generate("edge-cloud", vehicles=200, deadline_s=(8, 10))
    conic = vnoma_opt.bound(instance).bound
    monkeypatch.setattr(relaxation, "_MOST_CONIC_PAIRS", 0)
    assert conic * (1 - 1e-4) <= vnoma_opt.bound(instance).bound <= conic * (1 + 1e-6)


@pytest.fixture
def handler():
    """Sets the SIGINT handler for one test."""
    before = signal.getsignal(signal.SIGINT)
    yield lambda new: signal.signal(signal.SIGINT, new)
    signal.signal(signal.SIGINT, before)


def test_the_first_ctrl_c_ends_the_budget_and_the_second_raises(handler):
    handler(signal.default_int_handler)
    with stopping_on_interrupt(budget := Budget.of(math.inf)):
        signal.raise_signal(signal.SIGINT)
        assert budget.spent
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)


def test_the_users_own_handler_is_called_and_kept(handler):
    handler(own := Mock())
    with stopping_on_interrupt(budget := Budget.of(math.inf)):
        signal.raise_signal(signal.SIGINT)
    assert (budget.spent, own.call_count, signal.getsignal(signal.SIGINT)) == (True, 1, own)


@pytest.mark.parametrize("owner", [None, signal.SIG_IGN, signal.SIG_DFL])
def test_sigint_that_python_does_not_handle_is_left_alone(owner, monkeypatch):
    """`getsignal` gives None for the handler of a host that embeds Python."""
    with monkeypatch.context() as patch:
        patch.setattr(signal, "getsignal", lambda _: owner)
        patch.setattr(signal, "signal", install := Mock())
        assert vnoma_opt.solve(vnoma_opt.generate("edge-cloud")).status == "optimal"
    install.assert_not_called()


def test_highs_works_between_the_users_own_runs_with_other_thread_counts():
    def own_run(threads):
        highs = highspy.Highs()
        highs.silent()
        highs.setOptionValue("threads", threads)
        highs.minimize(highs.addVariable(lb=1))
        return highs.getObjectiveValue()

    both_running = threading.Barrier(2)  # or one thread might take both turns

    def in_a_thread(_):
        instance = vnoma_opt.generate("noma", vehicles=3)
        both_running.wait()
        return own_run(2), vnoma_opt.solve(instance, "highs", reference=False).status, own_run(3)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(in_a_thread, range(2))) == [(1, "optimal", 1)] * 2
