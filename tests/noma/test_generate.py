import numpy as np
import pytest

import vnoma_opt


def stacked(name, seed=0, **settings):
    instance = vnoma_opt.generate("noma", seed=seed, **{"slots": 3} | settings)
    return np.stack([getattr(slot, name) for slot in instance.slots])


@pytest.mark.parametrize("name", ["data_bits", "position_m", "gain"])
def test_draws_depend_on_the_seed_and_not_on_sizes_or_the_cache(name):
    small = stacked(name)
    assert (small == stacked(name, vehicles=20, slots=5, cache_bits=0)[:3, :12]).all()
    assert (small != stacked(name, seed=1)).any()


def test_the_defaults_are_the_paper_s():
    slot = vnoma_opt.generate("noma", vehicles=2000).slots[0]
    assert (slot.data_bits.min(), slot.data_bits.max()) == pytest.approx((1.6e7, 4e7), rel=0.01)
    distance_m = np.linalg.norm(slot.position_m[:, None] - slot.network.station_position_m, axis=2)
    assert distance_m.min(axis=1).max() <= 400.1
    fading = (
        slot.gain * 10 ** ((128.1 + 37.6 * np.log10(distance_m.clip(10) / 1e3)) / 10)[..., None]
    )
    assert (fading.mean(), fading.std()) == pytest.approx((1, 1), rel=0.03)


def test_vehicles_drive_no_faster_than_their_speed():
    steps_m = np.linalg.norm(np.diff(stacked("position_m", slots=30), axis=0), axis=2)
    assert 100 < np.median(steps_m) <= steps_m.max() <= 200.2
