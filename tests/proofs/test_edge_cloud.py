"""`edge-cloud` on the exact method of `mec`, against every placement."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import vnoma_opt
from tests.cases import paper_edge_cloud
from tests.enumeration import WIDER, edge_cloud_placements
from tests.proofs.harness import (
    MEC_HARD_WAY,
    MEC_SEARCHES,
    ample,
    assert_proven,
    assert_valid,
    cut_short,
    improve,
    patched,
    start,
)
from tests.proofs.mec_cases import beam_at
from vnoma_opt.edge_cloud.evaluate import evaluate
from vnoma_opt.edge_cloud.relaxation import relax
from vnoma_opt.edge_cloud.shares import best_shares
from vnoma_opt.edge_cloud.table import table_of
from vnoma_opt.edge_cloud.workload import hopeless_tasks, most_cost
from vnoma_opt.mec.exact import bounds
from vnoma_opt.mec.exact.incumbent import as_evaluated

SEARCHES = ["beam", "tree on prices", "tree on blocks"]
SEEDS = range(12)
each_slot = pytest.mark.parametrize("seed", SEEDS)
SLSQP = 1e-8
"""The relative error allowed to the enumeration's shares."""


@cache
def drawn(seed, tasks):
    """Deadlines are loose, tight or too tight. Even seeds have tasks of equal cycles."""
    rng = np.random.default_rng(seed)
    return vnoma_opt.edge_cloud.from_arrays(
        rsu=rng.integers(2, size=tasks),
        gain=rng.choice([1e-10, 1e-9], tasks),
        data_bits=rng.uniform(1e6, 4e6, tasks),
        cycles=rng.uniform(2e8, 9e8, tasks) if seed % 2 else rng.choice([4e8, 8e8], tasks),
        deadline_s=rng.uniform(0.8, 1.5, tasks)
        * [1, 0.05, 0.032, 1, 0.05, 0.026][seed % 6]
        * tasks,
        tx_power_w=rng.uniform(0.2, 0.8, tasks),
        rsu_cpu_hz=rng.uniform(4e9, 12e9, 2),
        rsu_bandwidth_hz=rng.uniform(1e7, 2e7, 2),
        cloud_cpu_hz=2e10,
        rsu_power_w=rng.choice([5, 5, 2, 1, 0], 2),
        cloud_power_w=8,
        rsu_link_bps=1e8,
        cloud_link_bps=rng.choice([2e7, 1e8]),
    ).slots[0]


class Truth:
    """The cost of every feasible placement, with the limits widened as the evaluator does."""

    def __init__(self, slot):
        self.slot = slot
        limits = ("server_cpu_hz", "rsu_bandwidth_hz", "deadline_s")
        widened = replace(slot, **{name: getattr(slot, name) * WIDER for name in limits})
        found = sorted(edge_cloud_placements(widened), key=lambda each: each[1])
        self.placements = np.array([each[0] for each in found], dtype=int).reshape(-1, slot.tasks)
        self.costs = np.array([each[1] for each in found])
        self.optimum = self.costs.min(initial=math.inf)
        self.poor = self.costs[:4].max(initial=0) * 1.001 or math.inf
        """The cost of a poor incumbent."""


@cache
def truth(seed):
    return Truth(drawn(seed, 4))


def test_the_slots_are_varied():
    known = [truth(seed) for seed in SEEDS]
    assert 1 <= sum(math.isinf(each.optimum) for each in known) <= 3
    assert sum(0 < len(each.costs) < 40 for each in known) >= 4


@each_slot
def test_each_placement_gets_its_best_shares(seed):
    known = truth(seed)
    assert (known.costs <= most_cost(known.slot)).all()
    for placement, cost in list(zip(known.placements, known.costs, strict=True))[::7]:
        score = evaluate(known.slot, best_shares(known.slot, placement, stretch=True))
        assert score.cost == pytest.approx(cost, rel=1e-5)


@pytest.mark.parametrize(("short", "feasible"), [(0, True), (1.99e-6, True), (2.01e-6, False)])
@pytest.mark.parametrize("tasks", [1, 2])
def test_a_slot_is_infeasible_only_beyond_the_tolerance(tasks, short, feasible):
    """A task takes 0.25 s on the air and 0.5 s to run, and no other server is of use."""
    slot = paper_edge_cloud(
        rsu=[0] * tasks, deadline_s=0.75 * tasks * (1 - short), rsu_link_bps=0, cloud_link_bps=0
    ).slots[0]
    for method in (improve, relax):
        method(proof := start(slot, 1e-4), ample())
        assert math.isfinite(proof.bound) if feasible else proof.decision is None
    assert feasible or tasks > 1 or math.isinf(proof.bound)


@pytest.mark.parametrize("tasks", [1, 2])
def test_tasks_that_fit_with_all_but_1e_13_of_the_tolerance_keep_their_option(tasks):
    deadline_s = 0.5 * tasks / WIDER**2 * (1 + 1e-13)
    no_wires = {"rsu_link_bps": 0, "cloud_link_bps": 0, "rsu_bandwidth_hz": 1e30}
    (slot,) = paper_edge_cloud(rsu=[0] * tasks, deadline_s=deadline_s, **no_wires).slots
    assert not hopeless_tasks(slot)
    assert improve(start(slot)).bound < math.inf


@pytest.mark.parametrize("link", ["rsu", "cloud"])
def test_a_slot_whose_cost_is_all_on_a_wire_is_not_called_infeasible(link):
    cpus = {"rsu_cpu_hz": [0, 2e9 * (link == "rsu")], "cloud_cpu_hz": 1e10 * (link == "cloud")}
    (slot,) = paper_edge_cloud(**cpus, **{f"{link}_link_power_w": 1e6}).slots
    relax(proof := start(slot), ample())
    assert 1e5 < proof.bound <= most_cost(slot)


@each_slot
@pytest.mark.parametrize("search", SEARCHES)
def test_each_search_is_valid_without_the_optimum_and_whenever_it_stops(seed, search):
    known = truth(seed)

    def run(budget):
        return improve(start(known.slot, 0.0, known.poor, True), budget)

    with patched("mec", MEC_HARD_WAY | MEC_SEARCHES[search]):
        ended, *stopped = cut_short(run, seed, points=2)
    assert_valid(max(proof.bound for proof in [ended, *stopped]), known.optimum * (1 + SLSQP))
    if search != "beam" or len(known.costs):
        assert ended.bound >= known.optimum * (1 - 1e-6)


def test_a_merged_placement_is_not_bounded_by_the_cost_of_the_one_that_was_kept():
    """Both ways to part the tasks have equal loads. The one with the cheaper wire is too late."""
    known = Truth(
        paper_edge_cloud(
            data_bits=[1e6, 2e6],
            deadline_s=[0.87, 9],
            rsu_bandwidth_hz=2e7,
            cloud_cpu_hz=0,
            rsu_link_bps=2.9e6,
            rsu_link_power_w=0.1,
        ).slots[0]
    )
    table = as_evaluated(table_of(known.slot))
    bound = beam_at(np.full(len(table.rules) + 2, 1e-6), start(known.slot, 0.0, known.poor), table)
    assert 0.999 * known.optimum <= bound <= known.optimum * (1 + SLSQP)


@each_slot
def test_the_stages_prove_the_optimum_and_are_valid_whenever_they_stop(seed):
    known = truth(seed)
    with patched("mec", MEC_HARD_WAY if seed % 2 else {}):
        ended, *stopped = cut_short(lambda budget: improve(start(known.slot, 1e-5), budget), seed)
    assert_proven(ended, known.optimum, SLSQP)
    assert_valid(max(proof.bound for proof in stopped), known.optimum * (1 + SLSQP))


@each_slot
def test_the_cvxpy_relaxation_is_a_bound_and_as_good_as_the_methods_own_prices(seed):
    known = truth(seed)
    relax(conic := start(known.slot), ample())
    bounds.relax(newton := start(known.slot), table_of(known.slot), ample())
    assert_valid(max(conic.bound, newton.bound), known.optimum * (1 + SLSQP))
    assert conic.bound >= 0.999 * newton.bound


@pytest.mark.parametrize("solver", ["exact", "highs", "scip"])
def test_a_barely_feasible_slot_is_proven_with_the_help_of_the_tolerance(solver):
    """Task 0 needs all but 0.3% of the server, so 1e-6 more is worth 7e-4 of task 1's energy."""
    servers = {"rsu_cpu_hz": [2e9, 0], "cloud_cpu_hz": 0}
    instance = paper_edge_cloud(rsu=[0, 0], data_bits=0, deadline_s=[0.5015, 1e6], **servers)
    assert vnoma_opt.solve(instance, solver, reference=False).status == "optimal"
