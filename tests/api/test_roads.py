"""What each problem makes of imported positions."""

import re

import numpy as np
import pytest

import vnoma_opt
from tests.roads.samples import imported, sumo_csv, truth, where, written
from vnoma_opt import InputError
from vnoma_opt.api.instances import to_document
from vnoma_opt.core.generation import uniforms, uniforms_at

STATIONS = np.array([[300, 500], [900, 200]])


@pytest.fixture
def on_sites(tmp_path):
    sites = written(tmp_path, "x,y\n300,500\n900,200\n", "sites.csv")
    return lambda problem, **more: imported(
        tmp_path, sumo_csv(), "t.csv", problem, sites=sites, **more
    )


def gain_at(position):
    km = np.linalg.norm(STATIONS - position, axis=1) / 1000
    return 10**-12.81 * km**-3.76


def test_in_noma_an_absent_vehicle_is_idle_and_a_present_one_has_its_path_loss(on_sites):
    for time, slot in enumerate(on_sites("noma", fading=False).instance.slots, start=102):
        for m, car in enumerate(slot.network.vehicle_ids):
            at = where(car, time)
            assert (slot.data_bits[m] > 0) == bool(at)
            np.testing.assert_allclose(slot.gain[m, :, 0], gain_at(at) if at else 0, rtol=1e-9)


def test_in_edge_cloud_a_present_vehicle_has_a_task_at_its_nearest_rsu(on_sites):
    for time, slot in enumerate(on_sites("edge-cloud", start=100).instance.slots, start=100):
        assert slot.vehicle == tuple(car for car in truth([]) if where(car, time))
        gains = [gain_at(where(car, time)) for car in slot.vehicle]
        assert slot.rsu.tolist() == [each.argmax() for each in gains]
        np.testing.assert_allclose(slot.gain, [each.max() for each in gains], rtol=1e-9)


@pytest.mark.parametrize("problem", ["noma", "edge-cloud"])
def test_an_import_with_empty_slots_survives_its_file_and_is_solved(on_sites, tmp_path, problem):
    instance = on_sites(problem, start=101, slot_seconds=3).instance
    vnoma_opt.save(instance, tmp_path / "instance.json")
    loaded = vnoma_opt.load(tmp_path / "instance.json")
    assert to_document(loaded) == to_document(instance)
    result = vnoma_opt.solve(loaded, jobs=1)
    assert (result.status, result.slot_costs[0]) == ("optimal", 0)


def test_a_smaller_fleet_keeps_its_tasks(on_sites):
    few, every = (on_sites("edge-cloud", vehicles=n).instance.slots for n in (2, 3))
    assert [s.data_bits.tolist() for s in few] == [s.data_bits[:2].tolist() for s in every]


def test_sparse_draws_are_those_of_the_whole_array():
    slot, owner = np.nonzero(np.random.default_rng(0).random((30, 8)) < 0.2)
    whole = uniforms(5, "tasks", 8, 30, 3)
    np.testing.assert_array_equal(uniforms_at(5, "tasks", owner, slot, 3), whole[owner, slot])


def test_a_vehicle_past_the_largest_distance_is_absent(on_sites):
    found = on_sites("edge-cloud", max_distance_m=200)
    assert {car for slot in found.instance.slots for car in slot.vehicle} == {"long", "middle"}
    assert ("left out", "positions past --max-distance: 2") in found.summary


def test_an_instance_that_cannot_be_feasible_comes_with_a_warning(on_sites):
    assert "warning" not in dict(on_sites("edge-cloud").summary)
    assert "in 10 of 10 slots" in dict(on_sites("edge-cloud", deadline_s=0.001).summary)["warning"]


@pytest.mark.parametrize(
    ("problem", "settings", "message"),
    [
        ("noma", {"speed_mps": 5}, "speed_mps: has no effect"),
        ("edge-cloud", {"rsus": 1, "stations": 2}, "give one of them"),
        ("noma", {"cache": 1}, "unknown setting 'cache'"),
        ("noma", {"stations": 201}, "past the limit of 200"),
    ],
)
def test_settings_that_do_not_apply_are_refused(on_sites, problem, settings, message):
    with pytest.raises(InputError, match=message):
        on_sites(problem, **settings)


def test_a_crowd_that_overloads_the_stations_is_told_how_many_it_needs(tmp_path):
    crowd = "x,y\n" + "".join(f"{n % 17 * 100},{n // 17 * 100}\n" for n in range(170))
    found = imported(tmp_path, crowd, problem="edge-cloud", stations=2)
    assert vnoma_opt.solve(found.instance, jobs=1).status == "infeasible"
    advice = re.search(r"170 tasks .* give --stations (\d+)", dict(found.summary)["warning"])
    enough = imported(tmp_path, crowd, problem="edge-cloud", stations=int(advice[1])).instance
    assert vnoma_opt.solve(enough, gap=0.5, jobs=1).status == "optimal"
