"""`noma` slots of 7 to 30 tasks with every cap shrunk and every shortcut off.

These are beyond enumeration. Their optima come from the default settings, from the general model
on HiGHS, and from the reference cases, which were solved without this toolkit.
"""

import pytest

import vnoma_opt
from tests.cases import EXPECTED, instance_path
from tests.proofs.harness import (
    NO_HEURISTICS,
    SMALLEST_CAPS,
    ample,
    assert_proven,
    assert_valid,
    improve,
    patched,
    start,
)

SCARCE = {"deadline_s": (2, 3), "backhaul_bps": 1e8, "cache_bits": 5e7}
SMALL = {"stations": 2, "subchannels": 2}
FOR_THE_GENERAL_MODEL = [
    {"vehicles": 7, "station_cpu_hz": 1.2e9, **SCARCE, **SMALL},
    {"vehicles": 8, "station_cpu_hz": 2e9, "max_per_subchannel": 3, **SCARCE, **SMALL},
    {"vehicles": 10, **SMALL},
    {"vehicles": 16, "max_per_subchannel": 1, "cache_bits": 6e7, **SMALL},
    {"vehicles": 30, "max_per_subchannel": 1, "cache_bits": 4e7, **SMALL},
]
FOR_THE_DEFAULTS = [
    {"vehicles": 9, "station_cpu_hz": 1.5e9, **SCARCE},
    {"vehicles": 14, "max_per_subchannel": 3, "cache_bits": 5e7},
    {"vehicles": 20},
    {"vehicles": 30},
]
REFERENCE_CASES = [
    "noma-8-tight",
    "noma-12",
    "noma-12-tight",
    "noma-20",
    "noma-20-tight",
    "noma-24-big-cache",
    "noma-30-mixed",
]
CRIPPLED = [
    {"master._LARGEST_PATTERN": -1},
    {"master._MOST_ROUNDS": 2},
    {"branch_and_price._MOST_LISTED": 30},
    {"tree_search._LONGEST_NODE_NS": 0},
]
"""Caps that do not widen. The proof may then stay open."""


def the_hard_way(slot):
    with patched("noma", SMALLEST_CAPS["noma"] | NO_HEURISTICS["noma"]):
        return improve(start(slot, 1e-4), ample().at_most_work(20_000_000))


@pytest.mark.parametrize("settings", FOR_THE_GENERAL_MODEL, ids=str)
def test_the_smallest_caps_agree_with_the_general_model(settings):
    instance = vnoma_opt.generate("noma", **settings)
    general = vnoma_opt.solve(instance, "highs", reference=False, time_limit=600)
    assert general.status == "optimal"
    proof = the_hard_way(instance.slots[0])
    assert_proven(proof, general.objective)
    assert_valid(general.bound, proof.cost)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("settings", FOR_THE_DEFAULTS, ids=str)
def test_the_smallest_caps_agree_with_the_defaults(settings, seed):
    (slot,) = vnoma_opt.generate("noma", seed=seed, **settings).slots
    default, shrunk = improve(start(slot, 1e-4)), the_hard_way(slot)
    assert_proven(shrunk, default.cost)
    assert_proven(default, shrunk.cost)


@pytest.mark.parametrize("name", REFERENCE_CASES)
def test_no_bound_passes_a_known_optimum_that_is_withheld(name):
    (slot,), optimum = vnoma_opt.load(instance_path(name)).slots, EXPECTED[name]["upper"]
    for crippled in [{}, *CRIPPLED]:
        proof = start(slot, 1e-4, 1.05 * optimum, withhold=True)
        with patched("noma", SMALLEST_CAPS["noma"] | NO_HEURISTICS["noma"] | crippled):
            improve(proof, ample().at_most_work(150_000))
        assert_valid(proof.bound, optimum)
