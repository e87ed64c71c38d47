"""What a user's `train` reports and prints."""

import pickle
import random
from statistics import fmean

import numpy as np
import pytest

import vnoma_opt
from tests.study.studies import INSTANCES, local_joules, study
from vnoma_opt import bench
from vnoma_opt.study.logs import Log

DATA = INSTANCES | {"train_count": 1, "validation_count": 1}


def solve(instance, *, seed, policy):
    """Caches the tasks that the policy lists, each at a station of its own."""
    print("solving with", policy)
    np.random.random()
    decisions = [vnoma_opt.noma.Decision.all_local(slot) for slot in instance.slots]
    for decision in decisions:
        for station, task in enumerate(policy):
            decision.station[task] = decision.executes_at[task] = station % 3
            decision.cached_at[task, station % 3], decision.cpu_hz[task] = True, 4e9
    return decisions


def train(instances, *, seed, steps, options, progress):
    weights, draws, costs = [], [], []
    for step, tasks in zip((0, 10, 20, 30), ([0, 1, 2], [0, 1], range(6), [0]), strict=True):
        weights[:] = tasks
        costs.append(progress(step, policy=weights, reward=-step))
        draws.append((random.random(), np.random.random()))
    print("draws", draws, "costs", [cost is None for cost in costs])
    progress(options.get("last_step", steps))
    return options.get("returns")


@pytest.fixture(scope="module")
def trained(first_study, tmp_path_factory):
    entry = {"use": solve, "train": train, "train_steps": 50}
    solvers = {
        "best": entry,
        "last": entry | {"options": {"returns": [5]}},
        "confused": entry | {"options": {"last_step": 5}},
    }
    folder, document = tmp_path_factory.mktemp("trained"), study(solvers, instances=DATA, seeds=1)
    return folder, bench(document, folder, jobs=1, draw=False, reuse=[first_study[0]])


def joules_without(cached, seed):
    settings = {key: INSTANCES[key] for key in ("vehicles", "slots", "cache_bits")}
    slots = local_joules(vnoma_opt.generate("noma", seed=seed, **settings))
    return [sum(each for task, each in enumerate(slot) if task not in cached) for slot in slots]


@pytest.mark.parametrize(("solver", "kept", "step"), [("best", [0, 1], 10), ("last", [5], 50)])
def test_the_evaluator_draws_the_curve_and_the_marked_weights_are_scored(
    trained, solver, kept, step
):
    folder, results = trained
    curve = results.curves_to_pandas().query("solver == @solver").set_index("step")
    assert list(curve.index[curve.scored]) == [step]
    for at, tasks in ((0, [0, 1, 2]), (30, [0]), (step, kept)):
        assert curve.validation_cost[at] == pytest.approx(fmean(joules_without(tasks, 2_000_000)))
    assert np.isnan(curve.validation_cost[20])
    assert curve.reward[30] == -30
    assert 0 < curve.bound[0] <= curve.validation_cost[0]
    row = next(row for row in results.rows if row.solver == solver)
    assert row.objective == pytest.approx(sum(joules_without(kept, 0)))
    assert pickle.loads((folder / "policies" / f"{solver}-seed-0.pkl").read_bytes()) == kept


def test_prints_reach_the_logs_and_validation_leaves_the_random_streams_alone(trained):
    python, numpy = random.Random(0), np.random.RandomState(0)
    draws = [(python.random(), numpy.random_sample()) for _ in range(4)]
    log = (trained[0] / "logs" / "best-seed-0.log").read_text()
    assert log.endswith(f"draws {draws} costs [False, False, True, False]\n")
    runs = (trained[0] / "logs" / "best-runs.log").read_text()
    assert runs.split("\n\n")[1] == "=== noma-seed-1, seed 0 ===\nsolving with [0, 1]"


def test_steps_that_go_back_are_refused_and_the_log_survives(trained):
    row = trained[1].rows[-1]
    assert (row.solver, row.status) == ("confused", "crashed")
    assert "step 5 comes after step 30" in row.message
    assert "draws" in (trained[0] / "logs" / "confused-seed-0.log").read_text()


def test_a_long_log_keeps_both_ends_and_can_be_read_while_it_grows(tmp_path):
    log = Log(8, tmp_path / "logs" / "live")
    for printed in (b"abc", b"defghi", b"jkl"):
        log.write(printed)
    assert log.text == "abcd\n[4 bytes are left out here]\nijkl"
    assert (tmp_path / "logs" / "live").read_bytes() == b"abcdefghijkl"
