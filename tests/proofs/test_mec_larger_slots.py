"""Each search of `mec` and `edge-cloud` alone, against general solvers and known costs."""

from functools import cache

import pytest

import vnoma_opt
from tests import cases
from tests.mec.cases import EXPECTED, instance_path
from tests.proofs.harness import (
    MEC_HARD_WAY,
    MEC_SEARCHES,
    MEC_TREES,
    NO_HEURISTICS,
    ample,
    assert_proven,
    assert_valid,
    improve,
    patched,
    start,
)

EDGE_CLOUD_SEARCHES = ["beam", "tree on prices", "tree on blocks"]
TIGHT = {"deadline_s": (0.25, 0.45)}


@cache
def on_scip(family, tasks):
    instance = vnoma_opt.generate("mec", **vnoma_opt.mec.family(family, tasks, 2))
    general = vnoma_opt.solve(instance, "scip", reference=False, time_limit=600)
    assert general.status == "optimal"
    return instance.slots[0], general


@pytest.mark.parametrize("search", MEC_TREES)
@pytest.mark.parametrize(
    ("family", "tasks"),
    [
        *[(each, 12) for each in ("weighted", "deadlines", "bands", "speeds", "services")],
        *[(each, 8) for each in ("equal", "proportional", "cells", "game", "sic")],
        *[(each, 4) for each in ("split", "mixed")],
    ],
)
def test_each_tree_agrees_with_scip(family, tasks, search):
    slot, general = on_scip(family, tasks)
    with patched("mec", MEC_HARD_WAY | MEC_SEARCHES[search]):
        proof = improve(start(slot, 1e-4), ample().at_most_work(20_000_000))
    assert_proven(proof, general.objective)
    assert_valid(general.bound, proof.cost)


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.endswith(("-30", "-68"))])
@pytest.mark.parametrize("search", ["beam", "tree on blocks"])
def test_no_bound_passes_a_known_decision_that_is_withheld(name, search):
    (slot,), known = vnoma_opt.load(instance_path(name)).slots, EXPECTED[name]["upper"]
    proof = start(slot, 1e-4, 1.02 * known, withhold=True)
    with patched("mec", NO_HEURISTICS["mec"] | MEC_SEARCHES[search]):
        improve(proof, ample().at_most_work(100_000))
    assert_valid(proof.bound, known)


@pytest.mark.parametrize("settings", [{"cycles": (2e8, 9e8)}, TIGHT], ids=str)
def test_each_search_agrees_with_highs_on_edge_cloud(settings):
    instance = vnoma_opt.generate("edge-cloud", vehicles=7, rsus=2, **settings)
    general = vnoma_opt.solve(instance, "highs", reference=False, time_limit=600)
    assert general.status == "optimal"
    for search in EDGE_CLOUD_SEARCHES:
        with patched("mec", MEC_HARD_WAY | MEC_SEARCHES[search]):
            proof = improve(start(instance.slots[0], 1e-4))
        assert_proven(proof, general.objective)
        assert_valid(general.bound, proof.cost)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "settings",
    [{"vehicles": 8, **TIGHT}, {"vehicles": 14, "cycles": (2e8, 9e8)}, {"vehicles": 20}],
    ids=str,
)
def test_the_smallest_caps_agree_with_the_defaults_on_edge_cloud(settings, seed):
    (slot,) = vnoma_opt.generate("edge-cloud", seed=seed, **settings).slots
    default = improve(start(slot, 1e-4))
    with patched("mec", MEC_HARD_WAY):
        shrunk = improve(start(slot, 1e-4), ample().at_most_work(20_000_000))
    assert_proven(shrunk, default.cost)
    assert_proven(default, shrunk.cost)


@pytest.mark.parametrize("size", ["10", "10-tight", "20-tight", "30"])
@pytest.mark.parametrize("search", EDGE_CLOUD_SEARCHES)
def test_no_bound_passes_a_known_edge_cloud_optimum_that_is_withheld(size, search):
    name = f"edge-cloud-{size}"
    (slot,), optimum = (
        vnoma_opt.load(cases.instance_path(name)).slots,
        cases.EXPECTED[name]["upper"],
    )
    proof = start(slot, 1e-4, 1.05 * optimum, withhold=True)
    with patched("mec", MEC_HARD_WAY | MEC_SEARCHES[search]):
        improve(proof, ample().at_most_work(150_000))
    assert_valid(proof.bound, optimum)
