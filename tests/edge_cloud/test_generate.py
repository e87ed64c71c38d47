import numpy as np
import pytest

import vnoma_opt


@pytest.mark.parametrize("name", ["data_bits", "cycles", "rsu", "gain"])
def test_a_larger_fleet_contains_the_smaller(name):
    small = vnoma_opt.generate("edge-cloud", slots=2).slots[1]
    large = vnoma_opt.generate("edge-cloud", vehicles=50, slots=4, rsu_cpu_hz=1e9).slots[1]
    assert (getattr(small, name) == getattr(large, name)[:20]).all()


def test_the_defaults_are_as_documented():
    slot = vnoma_opt.generate("edge-cloud", vehicles=1000).slots[0]
    assert set(slot.cycles / 1e8) == set(range(2, 10))
    assert ((slot.server_cpu_hz[:4] >= 18e9) & (slot.server_cpu_hz[:4] <= 30e9)).all()
    distance_m = np.linalg.norm(slot.position_m - slot.network.rsu_position_m[slot.rsu], axis=1)
    assert (distance_m.min(), distance_m.max()) == pytest.approx((10, 200), abs=1)
    loss_db = 128.1 + 37.6 * np.log10(distance_m / 1e3)
    assert -10 * np.log10(slot.gain) == pytest.approx(loss_db, abs=0.2)
