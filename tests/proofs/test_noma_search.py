"""The tree, branch and price, and the CVXPY bound, against every decision."""

import math
from itertools import product

import numpy as np
import pytest

from tests.enumeration import noma_optimum
from tests.proofs.harness import (
    NO_HEURISTICS,
    SMALLEST_CAPS,
    ample,
    assert_proven,
    assert_valid,
    cut_short,
    improve,
    patched,
    plain_python,
    start,
)
from tests.proofs.noma_truth import SEEDS, drawn_slot, each_slot, truth
from vnoma_opt.noma.exact.branch_and_price import split_by_count
from vnoma_opt.noma.exact.hop_cut import Cut
from vnoma_opt.noma.exact.incumbent import Incumbent
from vnoma_opt.noma.exact.kernels.loads import UNKNOWN
from vnoma_opt.noma.exact.master import Branch
from vnoma_opt.noma.exact.tree_search import Limits, TreeSearch
from vnoma_opt.noma.relaxation import relax

# Names inside compiled functions can be replaced only while they run as plain Python.
NO_ROUNDING = NO_HEURISTICS["noma"] | {"kernels.tree.round_lp": lambda *_: 0}
NO_PLAN_KEPT = NO_ROUNDING | {"kernels.plans._cost": lambda *_: math.inf}
NO_PACKING_DECIDED = {"kernels.packing._in_order": lambda *_: (UNKNOWN, 10**9)}
NO_PLAN_DECIDED = {"kernels.leaves.place": lambda *_: (UNKNOWN, 0)}
NO_NODE_DECIDED = {"kernels.leaves._pack_least_needs": lambda *_: (UNKNOWN, 0)}
PATTERNS = [
    {"master._LARGEST_PATTERN": -1},
    {"master._LARGEST_PATTERN": 99, "branch_and_price._PATTERNS_FROM_THE_START": 99},
]


def test_two_children_split_their_parent():
    parent, counts = Branch(np.array([[1.0, 0, 0], [4, 3, 4]]), True), product(range(6), repeat=3)
    assert not split_by_count(parent, [2.0, 1 + 1e-9, 1 - 1e-9])
    for each, totals in product(counts, [(2.5, 1, 1.5), (3, 0.2, 2.8), (2, 1, 1.01)]):
        branches = [parent, *split_by_count(parent, totals)]
        whole, *parts = (((b.counts[0] <= each) & (each <= b.counts[1])).all() for b in branches)
        assert (len(parts), sum(parts)) == (2, whole)


def searches(known, patterns, counts, limits, cut=None):
    """Yields the floors of a tree, with optimal duals and with poor ones."""
    with patched("noma", {"master._LARGEST_PATTERN": 99}):
        master, branch = known.master(), Branch(counts, patterns)
    for rounds in (12, 1):
        with patched("noma", {"master._MOST_ROUNDS": rounds}):
            relaxed = master.relax(branch, limits.ceiling, 0.0, ample())
        if relaxed.bound < limits.ceiling:
            tree = TreeSearch(Incumbent(start(known.slot), master))
            yield tree.search(branch, relaxed, max(relaxed.bound, 0), limits, cut, ample())


@each_slot
@pytest.mark.parametrize("patterns", [False, True])
@plain_python()
def test_a_whole_tree_reaches_the_best_decision_of_its_branch(seed, patterns):
    known = truth(seed)
    cut = Cut(np.arange(known.slot.network.stations) == 0, 0.2, 0.0) if seed % 3 == 1 else None
    for counts in known.some_counts():
        best = known.best(counts)
        limits = Limits(500, 1e12, 10**6, min(best * 1.1 + 0.01, 20))
        with patched("noma", NO_PLAN_KEPT):
            for floors in searches(known, patterns, counts, limits, cut):
                assert (floors.ended, floors.undecided, floors.unlisted) == (True, np.inf, np.inf)
                assert_valid(floors.searched, best)
                assert floors.searched >= min(best, limits.ceiling) - 1e-7


@each_slot
@plain_python()
def test_a_tree_that_gives_up_claims_only_what_it_searched(seed):
    known = truth(seed)
    counts, ceiling = known.some_counts()[0], min(known.incumbents[1], 20)
    for limits, crippled in [
        (Limits(1, 1e12, 10**6, ceiling), {}),
        (Limits(2, 1e12, 10**6, ceiling, all_or_none=True), {}),
        (Limits(500, 1e4, 10**6, ceiling), {}),
        (Limits(500, 4e4, 10**6, ceiling), {}),
        (Limits(500, 3e5, 10**6, ceiling), NO_PACKING_DECIDED),
        (Limits(500, 3e5, 10**6, ceiling), NO_PLAN_DECIDED),
        (Limits(500, 3e5, 10**6, ceiling), NO_PLAN_DECIDED | NO_NODE_DECIDED),
        (Limits(500, 3e5, 10**6, ceiling), {"kernels.simplex._PIVOTS_A_ROW": 0}),
    ]:
        with patched("noma", NO_PLAN_KEPT | crippled):
            for floors in searches(known, seed % 2 == 1, counts, limits):
                assert_valid(min(floors[:3]), known.optimum)


@each_slot
@pytest.mark.parametrize("patterns", PATTERNS, ids=["pooled", "patterns"])
@plain_python()
def test_the_optimum_is_proven_without_heuristics(seed, patterns):
    with patched("noma", SMALLEST_CAPS["noma"] | NO_ROUNDING | patterns):
        assert_proven(improve(start(truth(seed).slot, [0.0, 1e-4][seed % 2])), truth(seed).optimum)


@each_slot
@plain_python()
def test_the_bound_is_valid_without_the_optimum_and_whenever_the_search_stops(seed):
    known = truth(seed)
    incumbent, gap = [*known.incumbents, math.inf][seed % 5 % 3], [0.0, 0.1][seed % 7 % 2]
    dives = {"branch_and_price._WORK_WORTH_A_DIVE_NS": 0, "kernels.plans._cost": lambda *_: np.inf}
    with patched("noma", SMALLEST_CAPS["noma"] | (dives if seed % 2 else NO_PLAN_KEPT)):
        for proof in cut_short(lambda b: improve(start(known.slot, gap, incumbent, True), b), seed):
            assert_valid(proof.bound, known.optimum)


def test_the_budget_may_end_at_every_single_poll():
    known = truth(4)
    for proof in cut_short(lambda budget: improve(start(known.slot, 1e-4), budget), points=999):
        assert_valid(proof.bound, known.optimum)


@pytest.mark.parametrize("first", range(200, 400, 20))
def test_further_slots_are_proven_as_a_user_runs_them(first):
    for seed in range(first, first + 20):
        assert_proven(improve(start(slot := drawn_slot(seed))), noma_optimum(slot))


@pytest.mark.parametrize("seed", SEEDS[::2])
@pytest.mark.parametrize("dense_rows", [0, 999])
def test_the_way_of_large_fleets_is_valid_and_reaches_the_lp(seed, dense_rows):
    known = truth(seed)
    with patched("noma", {"stages._WORTH_SPARSE_ROWS": 0, "master._MOST_DENSE_ROWS": dense_rows}):
        proof = improve(start(known.slot, 1e-4))
    assert_reaches_the_pooled_lp(proof, known)
    assert not dense_rows or proof.closed


@each_slot
def test_the_cvxpy_relaxation_is_a_bound_and_reaches_the_pooled_lp(seed):
    relax(proof := start(truth(seed).slot), ample())
    assert_reaches_the_pooled_lp(proof, truth(seed))


def assert_reaches_the_pooled_lp(proof, known):
    assert_valid(proof.bound, known.optimum)
    assert proof.bound >= known.columns[False].lp(known.master().counts)[0] * (1 - 1e-3) - 1e-6


def test_the_slots_are_varied():
    """The contracts mean little unless the LP is often short and each mode is of use."""
    known = [truth(seed) for seed in SEEDS]
    feasible = [each for each in known if math.isfinite(each.optimum)]
    assert 0 < len(known) - len(feasible) <= 6
    assert sum(len(set(each.modes[0])) == 3 for each in feasible) >= 4
    short = [
        each.columns[True].lp(each.master().counts)[0] / (each.optimum or 1) for each in feasible
    ]
    assert sum(0 < each < 0.999 for each in short) >= 6
