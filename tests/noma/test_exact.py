"""Cases beyond enumeration, and traps that enumeration would seldom meet."""

import numpy as np
import pytest

import vnoma_opt
from tests.cases import paper_noma
from tests.enumeration import noma_optimum
from tests.proofs.harness import ample, improve, start


@pytest.mark.parametrize("solver", ["exact", "highs"])
@pytest.mark.parametrize("short_bits", [0, 1])
def test_a_cache_one_bit_too_small_is_too_small(solver, short_bits):
    instance = paper_noma(
        data_bits=[3e7, 4e7, 5e7], cycles_per_bit=10, cache_bits=[12e7 - short_bits, 0]
    )
    result = vnoma_opt.solve(instance, solver, reference=False)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(0.3 * short_bits)


@pytest.mark.parametrize("solver", ["exact", "highs"])
@pytest.mark.parametrize(("short", "joules"), [(0, 0), (1.5e-6, 0), (2.2e-6, 1)])
def test_cpu_is_used_to_the_edge_of_the_tolerance(solver, short, joules):
    instance = paper_noma(cache_bits=[3e6, 0], station_cpu_hz=[1.5e9 * (1 - short), 0])
    result = vnoma_opt.solve(instance, solver, reference=False)
    assert (result.status, result.objective) == ("optimal", pytest.approx(joules))


@pytest.mark.parametrize("seed", range(4))
def test_three_stations_with_scarce_cpu_match_enumeration(seed):
    instance = vnoma_opt.generate(
        "noma",
        seed=seed,
        vehicles=5,
        subchannels=2,
        max_per_subchannel=3,
        station_cpu_hz=(6e8, 1.2e9),
        cache_bits=(0, 4e7),
        cycles_per_bit=(30, 50),
        deadline_s=(2, 3),
        backhaul_bps=1e8,
    )
    result = vnoma_opt.solve(instance)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(noma_optimum(instance.slots[0]), rel=1e-4)


@pytest.mark.parametrize("settings", [{"cache_bits": 16e7}, {"max_per_subchannel": 4}])
def test_renumbering_the_vehicles_leaves_the_optimum(settings):
    slot = vnoma_opt.generate("noma", vehicles=20, seed=1, **settings).slots[0]
    costs = []
    for order in (np.arange(20), np.random.default_rng(0).permutation(20)):
        arrays = {"gain": slot.gain[order], "data_bits": slot.data_bits[order]}
        result = vnoma_opt.solve(vnoma_opt.noma.from_arrays(**arrays, **settings), gap=1e-7)
        assert result.status == "optimal"
        costs.append(result.objective)
    assert costs[0] == pytest.approx(costs[1], rel=2e-7)


@pytest.mark.parametrize("solver", ["exact", "highs", "scip"])
def test_a_negligible_local_cost_does_not_spoil_the_scaling(solver):
    instance = paper_noma(cache_bits=0, vehicle_cpu_hz=[1e7, 1e9, 1e9], energy_coeff=1e-50)
    result = vnoma_opt.solve(instance, solver, reference=False)
    assert (result.status, result.objective) == ("optimal", pytest.approx(1 / np.log2(7), rel=1e-4))


@pytest.mark.parametrize(
    "settings", [{"vehicles": 50, "seed": 9001}, {"vehicles": 30, "cache_bits": 16e7, "seed": 6}]
)
def test_slots_where_many_sets_fill_the_caches_equally_well_are_proven(settings):
    assert vnoma_opt.solve(vnoma_opt.generate("noma", **settings)).status == "optimal"


@pytest.mark.parametrize("seed", [3, 4])
def test_a_gap_of_zero_is_proven_where_cpu_is_scarce(seed):
    scarce = {"station_cpu_hz": (6e8, 1.2e9), "cache_bits": (0, 4e7), "deadline_s": (2, 3)}
    instance = vnoma_opt.generate(
        "noma", seed=seed, vehicles=6, subchannels=2, backhaul_bps=1e8, **scarce
    )
    assert vnoma_opt.solve(instance, gap=0).status == "optimal"


def test_a_small_cache_beside_large_ones_does_not_weaken_the_proof():
    settings = {"stations": 4, "subchannels": 3, "cache_bits": (4e7, 2e8), "data_bits": (24e6, 4e7)}
    (slot,) = vnoma_opt.generate("noma", vehicles=50, seed=140295, **settings).slots
    assert improve(start(slot, 1e-4), ample().at_most_work(2_000_000)).closed


def test_a_city_leaves_no_subchannel_empty_where_its_lp_shares_vehicles_between_them():
    city = {"vehicles": 2000, "stations": 30, "subchannels": 32, "cache_bits": 32e7}
    result = vnoma_opt.solve(vnoma_opt.generate("noma", seed=2, **city), time_limit=300)
    assert result.status == "optimal"
