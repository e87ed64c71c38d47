"""The `graph` learner: its shipped weights, its decoders on odd slots, and its training."""

import inspect
import time
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import vnoma_opt
from tests.learn.cases import quickly, small
from tests.strategies import edge_cloud_instances, noma_instances
from vnoma_opt import InputError
from vnoma_opt.api.instances import PROBLEMS
from vnoma_opt.api.learners import shipped_policy
from vnoma_opt.core.batch import arrays_of, rows_of
from vnoma_opt.core.budget import Budget
from vnoma_opt.core.graph import Graph
from vnoma_opt.learn import graph_network, imitation, learners
from vnoma_opt.learn.graph_network import log_probabilities
from vnoma_opt.noma.physics import can_run_locally

each_problem = pytest.mark.parametrize("problem", PROBLEMS)


@each_problem
@pytest.mark.parametrize("vehicles", [20, 30, 60])
def test_the_shipped_weights_are_near_the_optimum_and_far_from_untrained_ones(problem, vehicles):
    unseen = vnoma_opt.generate(problem, vehicles=vehicles, slots=6, seed=11)
    trained = vnoma_opt.solve(unseen, "graph", jobs=1)
    blank = vnoma_opt.train("graph", small(problem), steps=0, reference=False)
    untrained = vnoma_opt.solve(unseen, "graph", policy=blank, jobs=1)
    assert trained.gap < min(0.02, untrained.gap / 2)
    assert trained.message is None
    raw = vnoma_opt.solve(unseen, "graph", options={"candidates": 1}, reference=False)
    assert raw.objective > trained.objective


def test_past_the_time_limit_slots_are_decided_without_search(monkeypatch):
    monkeypatch.setattr(learners, "GRACE_S", np.inf)
    instance = small("noma", vehicles=20)
    hurried, unsearched = (
        vnoma_opt.solve(instance, "graph", reference=False, **given)
        for given in ({"time_limit": 1e-9}, {"options": {"candidates": 1}})
    )
    assert hurried.objective == unsearched.objective


def test_a_run_that_needs_more_than_half_its_time_gives_the_same_answer(monkeypatch):
    instance = small("noma", vehicles=20)
    unhurried = vnoma_opt.solve(instance, "graph", reference=False)
    monkeypatch.setattr(Budget, "share", lambda *_: Budget.of(0))
    assert vnoma_opt.solve(instance, "graph", reference=False).slot_costs == unhurried.slot_costs


@each_problem
def test_the_teacher_gives_the_same_labels_however_fast_the_clock_runs(problem, monkeypatch):
    instance = small(problem, vehicles=20)
    (usual,) = quickly("graph", instance, steps=6)
    monkeypatch.setattr(time, "monotonic", count(time.monotonic(), 1000).__next__)
    assert quickly("graph", instance, steps=6)[0].digest == usual.digest


def test_weights_trained_for_another_forward_pass_are_refused(monkeypatch):
    (own,) = quickly("graph", small("noma"), steps=0)
    source = inspect.getsource(graph_network)
    assert "mixed.clip(min=0)" in source
    exec(source.replace("mixed.clip(min=0)", "xp.tanh(mixed)"), edited := {})
    monkeypatch.setattr(graph_network, "run", edited["run"])
    for policy in (own, None):
        with pytest.raises(InputError, match="trained with another network"):
            vnoma_opt.solve(small("noma"), "graph", policy=policy)
    for name in ("log_probabilities", "signature"):
        monkeypatch.setattr(imitation, name, edited[name])
    (retrained,) = quickly("graph", small("noma"), steps=2)
    assert vnoma_opt.solve(small("noma"), "graph", policy=retrained, reference=False).feasible


@pytest.mark.parametrize("candidates", [1, 128])
def test_nobody_uploads_where_staying_is_free(candidates):
    free = small("noma", vehicles=20, energy_coeff=0)
    assert vnoma_opt.solve(free, "graph", options={"candidates": candidates}).objective == 0


def test_a_free_cloud_is_used():
    free = small("edge-cloud", vehicles=20, cloud_power_w=0)
    assert vnoma_opt.solve(free, "graph").gap < vnoma_opt.solve(free, "gora").gap / 2


def test_a_training_option_is_never_silently_ignored(tmp_path):
    (narrow,) = quickly("graph", small("noma"), steps=0)
    with pytest.raises(InputError, match="trained with channels=4"):
        vnoma_opt.solve(small("noma"), "graph", policy=narrow, options={"channels": 24})
    with pytest.raises(InputError, match=r"unless its table has train_steps.*channels=24"):
        vnoma_opt.bench(small("noma"), tmp_path, solvers={"graph": {"options": {"channels": 8}}})


def test_an_optimal_policy_is_not_called_collapsed(tmp_path):
    alone = small("noma", vehicles=1)
    (row,) = vnoma_opt.bench(alone, tmp_path, solvers=["graph"], jobs=1, draw=False).rows
    assert (row.status, row.flags) == ("optimal", "")


def test_idle_vehicles_change_nothing():
    (slot,) = vnoma_opt.generate("noma", vehicles=60, seed=3).slots
    slot = replace(slot, data_bits=slot.data_bits * (np.arange(60) < 25))
    keys = ("gain", "data_bits", "cycles_per_bit", "deadline_s")
    (fewer,) = vnoma_opt.generate("noma", vehicles=25, seed=3).slots
    fewer = replace(fewer, **{key: getattr(slot, key)[:25] for key in keys})
    graph = PROBLEMS["noma"].graph_view.graph
    assert graph(slot).features == pytest.approx(graph(fewer).features, abs=1e-5)


@each_problem
def test_numpy_and_torch_agree_and_the_order_of_tasks_does_not_matter(problem):
    policy = shipped_policy(PROBLEMS[problem], "graph")
    weights, rounds = policy.weights, policy.options["rounds"]
    graph = PROBLEMS[problem].graph_view.graph(small(problem, vehicles=9).slots[0])
    chances = np.exp(log_probabilities(weights, graph, rounds))
    assert chances.sum(axis=1) == pytest.approx(1, abs=1e-5)
    tensors = {name: torch.tensor(matrix) for name, matrix in weights.items()}
    batch = Graph(*(torch.tensor(each)[None] for each in arrays_of(graph).values()))
    by_torch = log_probabilities(tensors, batch, rounds, torch)[0].exp().numpy()
    assert by_torch == pytest.approx(chances, abs=1e-4)
    order = np.random.default_rng(0).permutation(9)
    shuffled = np.exp(log_probabilities(weights, rows_of(graph, order), rounds))
    assert shuffled == pytest.approx(chances[order], abs=1e-4)


@given(noma_instances(6) | edge_cloud_instances(), st.sampled_from([1, 2, 128]))
def test_odd_slots_get_a_well_formed_decision(instance, candidates):
    result = vnoma_opt.solve(instance, "graph", options={"candidates": candidates}, reference=False)
    assert vnoma_opt.check(instance, result, reference=False).status == result.status
    if instance.problem == "noma" and can_run_locally(instance.slots[0]).all():
        assert result.feasible


@each_problem
def test_it_learns_from_mixed_sizes_and_serves_another(problem):
    sites = {"noma": "stations", "edge-cloud": "rsus", "mec": "servers"}[problem]
    seen = [
        small(problem, n, vehicles=14 + 4 * n, slots=12, **{sites: 3 + n % 2}) for n in range(4)
    ]
    unseen = small(problem, 9, vehicles=40, **{sites: 5})
    gaps = [
        vnoma_opt.solve(unseen, "graph", policy=policy, jobs=1).gap
        for steps in (0, 400)
        for policy in quickly("graph", seen, {"channels": 12, "rounds": 2}, steps=steps)
    ]
    assert gaps[1] < gaps[0] / 2


def test_slots_without_tasks_or_solutions_teach_nothing():
    hopeless = small("edge-cloud", deadline_s=1e-6)
    (blank,), (taught,) = (quickly("graph", hopeless, steps=steps) for steps in (0, 5))
    assert taught.digest == blank.digest
    with pytest.raises(InputError, match="no task to learn from"):
        quickly("graph", small("noma", data_bits=0))


def test_weights_of_the_other_problem_or_of_another_shape_are_refused():
    policy = shipped_policy(PROBLEMS["noma"], "graph")
    with pytest.raises(InputError, match="policy for noma, but the instance is edge-cloud"):
        vnoma_opt.solve(small("edge-cloud"), "graph", policy=policy)
    narrow = vnoma_opt.load_policy(policy.to_bytes())
    narrow.weights["embed"] = narrow.weights["embed"][:, 1:]
    with pytest.raises(InputError, match="embed does not fit"):
        vnoma_opt.solve(small("noma"), "graph", policy=narrow)


def test_a_study_takes_the_shipped_weights_unless_given_steps_of_its_own(tmp_path):
    study = {
        "train_steps": 9,
        "instances": {"problem": "edge-cloud", "vehicles": 8, "count": 1, "train_count": 2},
        "solvers": {"graph": {}, "taught": {"use": "graph", "train_steps": 4}},
    }
    shipped, taught = vnoma_opt.bench(study, tmp_path, jobs=1).rows
    assert (shipped.train_steps, taught.train_steps) == (None, 4)
    alone = vnoma_opt.solve(vnoma_opt.generate("edge-cloud", vehicles=8), "graph")
    assert shipped.objective == alone.objective
