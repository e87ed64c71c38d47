"""For any mix of features: exact = the general models = enumeration, and no bound is above it."""

import math

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from tests.mec.random_slots import instance_of, random_slot, slots
from tests.mec.truth import Truth
from tests.proofs.harness import (
    MEC_HARD_WAY,
    MEC_SEARCHES,
    MEC_TREES,
    ample,
    assert_valid,
    improve,
    patched,
    start,
)
from vnoma_opt.core.limits import TOLERANCE
from vnoma_opt.mec.problem import PROBLEM
from vnoma_opt.optim.pyomo_model import NoLinearForm

EXAMPLES = settings().max_examples
GAP = 1e-4


def assert_agrees(document, method, error=0.0):
    """The raw bound counts the limits' tolerance, and so does the enumeration's optimum."""
    truth, proof = Truth(document), start(instance_of(document).slots[0], GAP)
    method(proof, ample().at_most_work(5_000_000))
    optimum = truth.optimum()[0]
    assert_valid(proof.bound, optimum * (1 + error))
    if proof.decision is not None:  # the enumeration can miss the best splits, but checks these
        entries = PROBLEM.write_decision(proof.slot, proof.decision)
        cost, _ = Truth(document, TOLERANCE + 1e-12).fill_in(dict(enumerate(entries)))
        assert proof.cost == pytest.approx(cost, rel=1e-7)
    if not proof.closed:  # a decision may use only a part of the tolerance
        stated = Truth(document, tolerance=0).optimum()[0]
        assert stated > optimum * (1 + GAP / 10), (proof.bound, proof.cost, optimum)
        assert proof.cost <= stated * (1 + GAP)


def on(backend, form):
    def method(proof, budget):
        try:
            model = PROBLEM.model(proof.slot, form, TOLERANCE)
        except NoLinearForm:
            assume(False)
        model.improve(proof, budget, backend)

    return method


@settings(max_examples=2 * EXAMPLES)
@given(slots())
@example(random_slot(144))  # a power that costs nothing can use the tolerance too
@example(random_slot(345))  # and so can such a clock
@example(random_slot(325))  # the best split is on one side of a branch
@example(random_slot(320))  # a choice is infeasible, and deadlines set all its shares
@example(random_slot(574))  # a limit is exactly full
@example(random_slot(582))  # a server is nearly full
def test_exact_equals_enumeration(document):
    assert_agrees(document, improve)


@given(slots(), st.sampled_from(MEC_TREES))
def test_each_tree_with_the_smallest_caps_equals_enumeration(document, search):
    with patched("mec", MEC_HARD_WAY | MEC_SEARCHES[search]):
        assert_agrees(document, improve)


@given(slots(3))
@example(random_slot(847))  # HiGHS's whole presolve calls it infeasible
def test_the_linear_model_on_highs_equals_enumeration(document):
    assert_agrees(document, on("highs", "linear"), error=1e-6)


@given(slots(3))
@example(random_slot(486))  # SCIP gives 2e-8 for a split of 0
def test_the_minlp_on_scip_equals_enumeration(document):
    assert_agrees(document, on("scip", "minlp"), error=1e-6)


@given(slots(3))
def test_the_relaxation_is_a_bound_and_hopeless_tasks_are_infeasible(document):
    truth, proof = Truth(document), start(instance_of(document).slots[0])
    PROBLEM.relax(proof, ample())
    assert_valid(proof.bound, truth.optimum()[0])
    for n in PROBLEM.hopeless_tasks(proof.slot):
        for choice in truth.options(n):
            assert truth.fill_in({n: {"choice": choice}}, free_splits=True)[0] == math.inf
