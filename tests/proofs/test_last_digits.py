"""Slots that fit only just, where rounding or a solver's tolerance could cut the optimum off."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import vnoma_opt
from tests.cases import paper_edge_cloud
from tests.enumeration import WIDER, noma_optimum
from tests.proofs.harness import ample, assert_proven, assert_valid, improve, start
from vnoma_opt import edge_cloud, noma
from vnoma_opt.noma.cpu import overloaded

each_solver = pytest.mark.parametrize("solver", ["exact", "highs"])


def cached_only(data_bits, stations=1, **given):
    """No links, and a deadline of 1 s."""
    gain = np.zeros((len(data_bits), stations, 1))
    settings = {"cycles_per_bit": 100, "deadline_s": 1, "cache_bits": 9e6} | given
    return noma.from_arrays(gain=gain, exact_gains=True, data_bits=data_bits, **settings)


def all_cached(slot, cpu_hz, executor=0):
    count = len(cpu_hz)
    held = np.tile(np.arange(slot.network.stations) == 0, (count, 1))
    return noma.Decision(
        np.zeros(count, int), np.full(count, executor), held, np.full(count, -1), np.array(cpu_hz)
    )


@each_solver
@pytest.mark.parametrize(
    ("bits", "given", "joules"),
    [
        ([5000004, 2000003], {"vehicle_cpu_hz": 1e6}, 0.0),
        (
            [5000004, 4000006, 1999999, 2000003],
            {"energy_coeff": [1.3e-27, 6e-28, 7e-28, 9e-28]},
            0.38000029,
        ),
    ],
)
def test_needs_that_add_up_to_the_stated_cpu_are_met(solver, bits, given, joules):
    result = vnoma_opt.solve(
        cached_only(bits, station_cpu_hz=7e8, **given), solver, reference=False
    )
    assert (result.status, result.objective) == ("optimal", pytest.approx(joules))


@each_solver
def test_needs_that_add_up_to_the_widened_cpu_are_never_cut_off(solver):
    feasible = 0
    for bits in np.random.default_rng(0).integers(1, 9, (12, 3)) * 1e6:
        need = bits * 100 / WIDER
        need = np.where(bits * 100 / need > WIDER, np.nextafter(need, np.inf), need)
        instance = cached_only(
            bits, station_cpu_hz=need.sum() / WIDER, cache_bits=1e8, vehicle_cpu_hz=1e6
        )
        decision = all_cached(instance.slots[0], need)
        if vnoma_opt.check(instance, [decision], reference=False).feasible:
            feasible += 1
            assert not overloaded(instance.slots[0], decision).any()
            assert vnoma_opt.solve(instance, solver, reference=False).status != "infeasible"
    assert feasible >= 6


@pytest.mark.parametrize("left_s", [1e-5, 1e-6])
def test_a_hop_that_leaves_almost_no_time_is_not_cut_off(left_s):
    bits = 1e9 * (WIDER - left_s)
    cpu_hz = bits / (WIDER - bits / 1e9 + 1e-16) / WIDER
    limits = {"cache_bits": [2e9, 0], "station_cpu_hz": [0, cpu_hz], "vehicle_cpu_hz": 1}
    (slot,) = cached_only([bits], 2, cycles_per_bit=1, **limits).slots
    proof = start(slot)
    assert proof.evaluate(slot, all_cached(slot, [cpu_hz * WIDER], executor=1)).feasible
    assert improve(proof).bound == 0


@pytest.mark.parametrize("left_s", [1e-5, 1e-6])
def test_a_wire_that_leaves_almost_no_time_is_not_cut_off(left_s):
    wire_s = WIDER - left_s
    cycles = (WIDER - wire_s + 5e-17) * 1e9 * WIDER
    limits = {"rsu_cpu_hz": [0, 0], "cloud_cpu_hz": 1e9, "cloud_link_bps": 1, "deadline_s": 1}
    (slot,) = paper_edge_cloud(rsu=[0], data_bits=wire_s, cycles=cycles, **limits).slots
    slot = replace(slot, rsu_bandwidth_hz=np.full(2, 1e30))
    proof = start(slot)
    decision = edge_cloud.Decision(np.array([2]), np.array([1e9 * WIDER]), np.array([1e30]))
    score = proof.evaluate(slot, decision)
    assert score.feasible
    assert_valid(improve(proof, ample().at_most_work(100_000)).bound, score.cost)


def test_a_plan_that_passes_a_cpu_by_rounding_is_neither_cut_off_nor_taken():
    (slot,) = cached_only([1e6], station_cpu_hz=1e8 / WIDER**2 * (1 - 5e-13)).slots
    proof = improve(start(slot))
    assert (proof.bound, proof.cost) == (0, pytest.approx(0.1))


@pytest.mark.parametrize("seed", range(40))
def test_caches_are_full_exactly_when_the_evaluator_says_so(seed):
    """Tenths add up to a little more or a little less than they should, depending on the order."""
    rng = np.random.default_rng(seed)
    count, stations = 9 - 3 * (seed % 2), 1 + seed % 2
    sizes, caches = rng.integers(1, 5, count) / 10, rng.integers(3, 18 // stations, stations) / 10
    (slot,) = cached_only(sizes, stations, cache_bits=caches, cycles_per_bit=1e8).slots
    holder = np.array(list(product(range(-1, stations), repeat=count)))
    held, on_air = holder[..., None] == np.arange(stations), np.full(holder.shape, -1)
    proof = improve(start(slot))
    score = proof.evaluate(
        slot, noma.Decision(holder.clip(0), holder, held, on_air, 5e7 * held.any(-1))
    )
    assert_proven(proof, score.cost[score.feasible].min())


def nearly_full(seed):
    """Sizes are within a few bits of whole megabits, so subsets overfill a cache by about 1e-6."""
    rng = np.random.default_rng(seed)
    count, stations = int(rng.integers(5, 9)), int(rng.integers(1, 3))
    most = rng.choice([1, 2, 4, 8, 16])
    return cached_only(
        rng.integers(1, 6, count) * 1e6 + rng.integers(-most // 2, most + 1, count),
        stations,
        cache_bits=rng.integers(4, 12, stations) * 1e6,
        station_cpu_hz=1e11 if seed % 2 else rng.integers(4, 10, stations) * 1e8,
        energy_coeff=rng.uniform(0.5, 1.5, count) * 1e-27,
    )


@pytest.mark.parametrize("seed", [20, 25, 49, 337])
def test_slots_that_are_nearly_full_are_proven(seed):
    (slot,) = nearly_full(seed).slots
    assert_proven(improve(start(slot)), noma_optimum(slot))


@pytest.mark.parametrize("seed", [173, 252, 265, 301, 319])
def test_the_general_model_proves_slots_that_are_nearly_full(seed):
    """HiGHS 1.16.1 calls a worse decision optimal on most of these, if shares are not rounded."""
    result = vnoma_opt.solve(instance := nearly_full(seed), "highs", reference=False)
    optimum = noma_optimum(instance.slots[0])
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum, rel=1e-4))
