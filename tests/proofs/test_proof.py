"""The incumbent and the bound, and the verdict on a run."""

import math

import numpy as np
import pytest

from vnoma_opt.api.verdict import Outcome, judge
from vnoma_opt.core.errors import ToolkitFault
from vnoma_opt.core.score import Score
from vnoma_opt.optim.proof import Proof


def toy_proof(most_cost=10.0, gap=0.1):
    """A decision is its cost, and is feasible if that is a whole number."""

    def evaluate(slot, cost):
        return Score(np.array([cost]), np.zeros(1), {"whole": np.array([cost % 1])})

    return Proof(None, evaluate, most_cost, gap)


def test_the_incumbent_is_the_cheapest_feasible_decision():
    proof = toy_proof()
    assert [bool(proof.update_incumbent(cost).feasible) for cost in (7, 2.5, 4, 5)] == [1, 0, 1, 1]
    assert (proof.decision, proof.cost) == (4, 4)


def test_a_proof_closes_at_its_gap_and_so_at_its_cutoff():
    proof = toy_proof()
    proof.update_incumbent(10)
    assert 9 < proof.cutoff < 9.2
    for bound, kept, closed in [(8.99, 8.99, False), (5, 8.99, False), (9, 9, True)]:
        proof.raise_bound(bound)
        assert (proof.bound, proof.closed) == (kept, closed)


@pytest.mark.parametrize("most_cost", [0.0, 1e-9, 10.0])
def test_only_a_bound_well_above_every_cost_proves_infeasibility(most_cost):
    proof = toy_proof(most_cost)
    proof.raise_bound(1.01 * most_cost)
    proof.raise_bound(math.nan)
    assert (proof.bound, proof.closed) == (1.01 * most_cost, False)
    proof.raise_bound(0.99 * proof.cutoff)
    assert (proof.bound, proof.closed) == (math.inf, True)


def found(cost, bound=None, feasible=True):
    return Outcome(cost, feasible, bound)


@pytest.mark.parametrize(
    ("own", "other", "verdict"),
    [
        ([found(4, 3), found(6, 6)], None, ("optimal", 10, 9, 0.1, 10)),
        ([found(4, 2), found(6, 6)], None, ("feasible", 10, 8, 0.2, 10)),
        ([found(4, 2), found(6)], None, ("feasible", 10, None, None, 10)),
        ([found(4, 1), found(6, 5)], [found(3, 3), found(7, 2)], ("feasible", 10, 8, 0.2, 9)),
        ([found(4, 4), found(1, None, False)], [found(4), found(6, 6)], ("violated", 5, 10, 1, 10)),
        ([found(4, 4 + 4e-7)], None, ("optimal", 4, 4, 0, 4)),
        ([found(4, 4), Outcome(bound=2)], None, ("no_solution", None, 6, 1, None)),
        ([found(4, 4), Outcome(bound=math.inf)], None, ("infeasible", None, None, 1, None)),
    ],
)
def test_a_run_is_judged_by_the_best_bound_of_each_slot(own, other, verdict):
    got = judge(own, [other] if other else [], gap=0.1)
    assert (got.status, got.objective, got.bound, got.gap, got.best_known) == verdict


def test_a_decision_below_a_bound_is_a_fault_of_the_toolkit():
    with pytest.raises(ToolkitFault, match="below its bound"):
        judge([found(4)], [[Outcome(bound=4.0001)]], gap=0.1)
