"""Packing tasks into caches and CPUs, against trying every packing."""

from itertools import product

import numpy as np
import pytest

from tests.proofs.harness import patched, plain_python
from vnoma_opt.noma.exact.kernels.loads import FITS, NO_FIT, Load, too_many, too_many_hops
from vnoma_opt.noma.exact.kernels.packing import pack
from vnoma_opt.noma.exact.tasks import most_tasks

SHAPES = [(2, 6), (2, 5), (2, 4), (3, 4), (3, 5), (4, 4), (1, 3), (2, 2), (3, 3), (2, 3)]


def fit(load, executor, holder):
    """For each of many packings."""
    tasks, stations = np.arange(len(load.bits)), np.arange(len(load.cpu_hz))
    hz = np.where((load.bits > 0) & (executor != holder), load.hop_need, load.need[tasks, executor])
    run = (hz[..., None] * (executor[..., None] == stations)).sum(axis=-2)
    held = (load.bits[:, None] * (holder[..., None] == stations)).sum(axis=-2)
    return ((run <= load.cpu_hz) & (held <= load.cache_bits)).all(axis=-1)


def any_fits(load):
    stations = len(load.cpu_hz)
    ways = [range(stations**2 if bits else stations) for bits in load.bits]
    holder, executor = np.divmod(np.array(list(product(*ways))), stations)
    return fit(load, executor, holder).any()


def loads(seed):
    """Capacities are what some packing uses, moved by at most one unit, so most cases are close."""
    rng, sending = np.random.default_rng(seed), seed % 3 * 0.45
    for stations, count in SHAPES:
        kind = rng.choice(3, count, p=[0.05, 0.95 - sending, sending])
        cpu_matters, equal_stations = seed % 6 > 0, seed % 4 < 2
        direct = rng.integers(2, 7, count) * (kind > 0) * float(cpu_matters)
        bits = rng.integers(1, 6, count) * (kind == 1) * 1.0
        elsewhere = rng.integers(stations, size=(count, 1)) != np.arange(stations)
        hop = rng.integers(seed % 5 > 0, 2 + seed % 5, count) * (direct > 0)
        need = direct[:, None] + elsewhere * (hop * (kind == 2) * (seed % 8 > 1))[:, None]
        cpu, cache = (
            np.full(stations, np.ceil(used.sum() / stations) + rng.choice([0, 0, 1]))
            if equal_stations
            else np.bincount(rng.integers(stations, size=count), used, stations)
            + rng.choice([-1, 0, 0, 0, 1, 1, 2], stations)
            for used in (direct, bits)
        )
        yield Load(cpu.clip(0), cache.clip(0), need, direct + hop, bits, *np.zeros((2, count), int))


@pytest.mark.parametrize("seed", range(72))
@plain_python()
def test_a_packing_is_found_exactly_when_there_is_one(seed):
    for load in loads(seed):
        possible = any_fits(load)
        assert not (possible and too_many_hops(load, load.need.min(axis=1)))
        assert pack(load, 10**6, np.array([1]))[0] == (FITS if possible else NO_FIT)
        assert not possible or fit(load, load.executor, load.holder)


@pytest.mark.parametrize("seed", range(24))
@plain_python()
def test_heuristics_and_short_searches_give_no_wrong_verdict(seed):
    for load in loads(seed):
        with patched("noma", {"kernels.packing._FIRST_STEPS": 1}):
            verdict, _ = pack(load, 300, np.array([seed + 1]))
        assert verdict != FITS or fit(load, load.executor, load.holder)
        assert verdict != NO_FIT or not any_fits(load)


@plain_python()
def test_equal_stations_are_not_interchangeable_for_tasks_that_prefer_one():
    need = np.array([[3.0, 4.0], [2.0, 9.0], [2.0, 9.0]])
    load = Load(np.full(2, 4.0), np.zeros(2), need, *np.zeros((2, 3)), *np.zeros((2, 3), int))
    assert pack(load, 10**6, np.array([1]))[0] == FITS


@plain_python()
def test_sizes_that_round_fit_exactly_when_their_sum_in_order_does():
    rng = np.random.default_rng(0)
    for _ in range(400):
        tenths, stations = rng.integers(1, 5, 6), 2
        room = np.bincount(rng.permutation(6) % stations, tenths) / 10
        room = np.full(stations, room.max()) if rng.random() < 0.5 else room
        cpus, need = np.ones(stations), np.zeros((6, stations))
        load = Load(cpus, room, need, np.zeros(6), tenths / 10, *np.zeros((2, 6), int))
        place = np.array(list(product(range(stations), repeat=6)))
        assert (pack(load, 10**6, np.array([1]))[0] == FITS) == fit(load, place, place).any()


@plain_python()
def test_the_loads_are_varied():
    """The quick proofs must apply to some loads, and leave others to the search."""
    drawn = [load for seed in range(24) for load in loads(seed)]
    impossible = [load for load in drawn if not any_fits(load)]
    assert 0.2 < len(impossible) / len(drawn) < 0.7
    assert 0 < sum(too_many(load.bits, load.cache_bits) for load in impossible) < len(impossible)
    assert sum(too_many_hops(load, load.need.min(axis=1)) for load in impossible) >= 6


@pytest.mark.parametrize("seed", range(40))
@plain_python()
def test_no_more_tasks_fit_than_are_counted(seed):
    rng = np.random.default_rng(seed)
    sizes, room = rng.integers(2, 7, 6) * 1.0, rng.integers(3, 12, 3) * 1.0
    place = np.array(list(product(range(-1, 3), repeat=6)))
    fits = ((sizes[:, None] * (place[..., None] == np.arange(3))).sum(axis=1) <= room).all(axis=1)
    assert (
        (place[fits] >= 0).sum(axis=1).max() <= most_tasks(sizes, room) <= room.sum() / min(sizes)
    )
