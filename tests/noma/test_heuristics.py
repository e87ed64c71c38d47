import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vnoma_opt
from tests.cases import paper_noma
from tests.strategies import noma_instances
from vnoma_opt.noma import Decision, evaluate, repair


def raw(name, seed=0, **settings):
    instance = vnoma_opt.generate("noma", vehicles=30, **settings)
    result = vnoma_opt.solve(instance, name, seed=seed, options={"repair": False}, reference=False)
    return instance.slots[0], result.decisions[0]


def nearest(slot):
    offsets = slot.position_m[:, None] - slot.network.station_position_m
    return np.linalg.norm(offsets, axis=2).argmin(axis=1)


def test_cle_costs_the_local_energy():
    slot, decision = raw("cle")
    assert evaluate(slot, decision).cost == pytest.approx(1e-27 * 50 * slot.data_bits.sum() * 1e18)


def test_co_fills_the_subchannels_from_the_nearest_stations_without_a_cache():
    slot, decision = raw("co")
    sent = decision.executes_at >= 0
    assert not decision.cached_at.any()
    assert (decision.executes_at[sent] == nearest(slot)[sent]).all()
    assert np.bincount(decision.subchannel[sent]).tolist() == [2, 2, 2, 2]
    assert len(set(zip(decision.station[sent], decision.subchannel[sent], strict=True))) == 8


def test_ha_caches_until_nothing_more_fits_and_splits_cpu_by_cycles():
    slot, decision = raw("ha")
    room = slot.network.cache_bits - slot.data_bits @ decision.cached_at
    uncached = ~decision.cached_at.any(axis=1)
    assert (room >= 0).all()
    assert (slot.data_bits[uncached] > room[nearest(slot)[uncached]]).all()
    here = decision.executes_at == 0
    assert decision.cpu_hz[here] == pytest.approx(8e9 * slot.cycles[here] / slot.cycles[here].sum())


def test_without_positions_the_nearest_station_has_the_highest_gain():
    decision = vnoma_opt.solve(paper_noma(), "co", reference=False).decisions[0]
    assert decision.station.tolist() == [0, 1, 0]


@pytest.mark.parametrize("name", ["co", "ha"])
def test_the_seed_decides_and_idle_vehicles_stay_local(name):
    assert (raw(name, 1)[1].subchannel == raw(name, 1)[1].subchannel).all()
    assert (raw(name, 1)[1].subchannel != raw(name, 2)[1].subchannel).any()
    assert (raw(name, data_bits=0)[1].executes_at == -1).all()


@given(noma_instances(6), st.integers(0, 999))
def test_repair_mends_any_decision_when_all_could_run_locally(instance, seed):
    slot, rng = instance.slots[0], np.random.default_rng(seed)
    vehicles, stations, subchannels = slot.gain.shape
    decision = Decision(
        station=rng.integers(stations, size=vehicles),
        executes_at=rng.integers(-1, stations, size=vehicles),
        cached_at=rng.random((vehicles, stations)) < 0.4,
        subchannel=rng.integers(-1, subchannels, size=vehicles),
        cpu_hz=rng.random(vehicles) * slot.network.station_cpu_hz.max(),
    )
    mended = repair(slot, decision)
    assert (mended.executes_at[decision.executes_at < 0] < 0).all()
    if evaluate(slot, Decision.all_local(slot)).feasible:
        assert evaluate(slot, mended).feasible
        assert repair(slot, mended) is mended
