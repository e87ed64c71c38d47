"""exact = the general models = enumeration, and relaxation ≤ optimum ≤ every feasible heuristic."""

import math

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import vnoma_opt
from tests.cases import paper_noma
from tests.enumeration import edge_cloud_optimum, noma_optimum
from tests.proofs.harness import (
    MEC_SEARCHES,
    NO_HEURISTICS,
    SMALLEST_CAPS,
    assert_proven,
    improve,
    patched,
    raw_bounds,  # noqa: F401
    start,
)
from tests.strategies import edge_cloud_instances, noma_instances

PROBLEMS = {
    "noma": (noma_instances, noma_optimum, ["cle", "co", "ha"]),
    "edge-cloud": (edge_cloud_instances, edge_cloud_optimum, ["rora", "gora"]),
}
each_problem = pytest.mark.parametrize("problem", PROBLEMS)
EXAMPLES = settings().max_examples
pytestmark = pytest.mark.usefixtures("raw_bounds")


def draw_with_optimum(data, problem, size=4):
    instances, optimum, _ = PROBLEMS[problem]
    instance = data.draw(instances(size))
    return instance, optimum(instance.slots[0])


def assert_proves(result, optimum):
    if math.isinf(optimum):
        assert result.status == "infeasible"
        return
    assert result.status == "optimal"
    assert result.objective == pytest.approx(optimum, rel=1.1e-4, abs=0)
    assert result.bound <= optimum * (1 + 1e-8)


def assert_exact_proves(instance, optimum):
    slot = instance.slots[0]
    assert_proven(improve(start(slot, 1e-4)), optimum(slot), slack=1e-8)


@each_problem
@settings(max_examples=3 * EXAMPLES)
@given(data=st.data())
def test_exact_equals_enumeration(problem, data):
    instance, optimum = draw_with_optimum(data, problem, size=5)
    assert_proves(vnoma_opt.solve(instance), optimum)


@given(
    instance=edge_cloud_instances(5), search=st.sampled_from(["tree on prices", "tree on blocks"])
)
def test_the_edge_cloud_tree_alone_equals_enumeration(instance, search):
    """Tiny slots close before `exact` reaches its tree, so switch the stages before it off."""
    with patched("mec", MEC_SEARCHES[search]):
        assert_exact_proves(instance, edge_cloud_optimum)


@settings(max_examples=3 * EXAMPLES)
@given(instance=noma_instances(5), largest=st.sampled_from([-1, 99]))
@example(instance=paper_noma(data_bits=[0.1, 0.2, 0.2], cache_bits=[0.3, 0]), largest=-1)
@example(instance=paper_noma(data_bits=[0.1, 0.2, 0.2], cache_bits=[0.3, 0]), largest=99)
def test_noma_with_the_shortest_lists_equals_enumeration(instance, largest):
    """Every limit that only large slots reach must widen by itself, and keep the bound valid."""
    patterns = {"master._LARGEST_PATTERN": largest}
    with patched("noma", SMALLEST_CAPS["noma"] | NO_HEURISTICS["noma"] | patterns):
        assert_exact_proves(instance, noma_optimum)


@given(instance=edge_cloud_instances(5))
def test_edge_cloud_with_the_narrowest_search_equals_enumeration(instance):
    with patched("mec", SMALLEST_CAPS["mec"] | NO_HEURISTICS["mec"]):
        assert_exact_proves(instance, edge_cloud_optimum)


@each_problem
@given(data=st.data())
def test_the_general_model_on_highs_equals_enumeration(problem, data):
    instance, optimum = draw_with_optimum(data, problem)
    assert_proves(vnoma_opt.solve(instance, "highs", reference=False), optimum)


@each_problem
@settings(max_examples=EXAMPLES // 2)
@given(data=st.data())
def test_the_minlp_on_scip_equals_enumeration(problem, data):
    instance, optimum = draw_with_optimum(data, problem, size=3)
    assert_proves(vnoma_opt.solve(instance, "scip", reference=False), optimum)


@each_problem
@given(data=st.data())
def test_the_optimum_lies_between_the_relaxation_and_the_heuristics(problem, data):
    instance, optimum = draw_with_optimum(data, problem)
    assert vnoma_opt.bound(instance).bound <= optimum * (1 + 1e-8)
    for name in PROBLEMS[problem][2]:
        result = vnoma_opt.solve(instance, name, seed=data.draw(st.integers(0, 9)), reference=False)
        assert not result.feasible or result.objective >= optimum * (1 - 1e-5)
