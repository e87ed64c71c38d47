"""Instances that were made or changed in memory."""

import copy
import re
from dataclasses import fields, replace

import numpy as np
import pytest

import vnoma_opt
from tests.cases import instance_path, paper_edge_cloud, paper_noma
from vnoma_opt import InputError, Instance
from vnoma_opt.api.digests import content_digest
from vnoma_opt.api.instances import to_document


def edited(instance, path, value):
    """With a field of the last slot, or of its network, replaced."""
    *others, slot = instance.slots
    if (name := path.removeprefix("network.")) != path:
        path, value = "network", replace(slot.network, **{name: value})
    return replace(instance, slots=(*others, replace(slot, **{path: value})))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e70])
@pytest.mark.parametrize("name", ["noma-tiny", "edge-cloud-tiny"])
def test_every_number_is_checked(name, bad):
    instance = vnoma_opt.load(instance_path(name))
    for prefix, record in (("", instance.slots[1]), ("network.", instance.slots[1].network)):
        for field in fields(record):
            if isinstance(value := getattr(record, field.name), np.ndarray | float | int):
                value = np.nan_to_num(np.array(value, float, ndmin=1)).reshape(np.shape(value))
                value.flat[-1] = bad
                with pytest.raises(InputError, match=rf"slots\[1\]\.{prefix}{field.name}\b"):
                    vnoma_opt.solve(edited(instance, prefix + field.name, value))


@pytest.mark.parametrize(
    ("make", "path", "value", "message"),
    [
        (paper_noma, "data_bits", [1, -1, 1], "data_bits[1]: expected a number >= 0"),
        (paper_noma, "deadline_s", np.zeros(3), "deadline_s[0]: expected a number > 0"),
        (paper_noma, "deadline_s", 2.0, "deadline_s: expected the shape (vehicles), got ()"),
        (paper_noma, "gain", np.full((3, 2, 2), -90), "gain[0, 0, 0]: -90.0 is outside 0 to 1"),
        (paper_noma, "gain", np.zeros((3, 2, 2), complex), "gain: expected an array of real"),
        (paper_noma, "network.subchannels", 3, "subchannels) = (3, 2, 3), got (3, 2, 2)"),
        (paper_noma, "network.max_per_subchannel", 1.5, "expected a whole number"),
        (paper_noma, "network.station_cpu_hz", [], "station_cpu_hz: is empty"),
        (paper_noma, "network.vehicle_ids", ("a",), "vehicle_ids: expected the shape"),
        (paper_noma, "network.vehicle_ids", (1, 2, {}), "vehicle_ids: [2]: expected"),
        (paper_noma, "network", None, "network: expected a vnoma_opt.noma"),
        (paper_edge_cloud, "rsu", np.array([0, 2]), "rsu[1]: 2 is no RSU"),
        (paper_edge_cloud, "rsu", np.array([0, -1]), "rsu[1]: expected a number >= 0"),
        (paper_edge_cloud, "rsu", [0, 0.5], "rsu[1]: expected a whole number"),
        (paper_edge_cloud, "server_cpu_hz", [1, 1], "(servers) = (3,), got (2,)"),
    ],
)
def test_a_bad_edit_is_refused_by_name(tmp_path, make, path, value, message):
    instance = edited(make(), path, value)
    for use in (vnoma_opt.solve, lambda each: vnoma_opt.save(each, tmp_path / "out.json")):
        with pytest.raises(InputError, match=re.escape(message)):
            use(instance)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"slots": ()}, "slots: expected a tuple of one or more"),
        ({"problem": "fog"}, "problem: unknown problem"),
        ({"problem": "edge-cloud"}, r"slots\[0\]: expected a vnoma_opt.edge_cloud"),
        ({"name": 3}, "name: expected text"),
    ],
)
def test_a_bad_instance_is_refused_by_name(changes, message):
    with pytest.raises(InputError, match=message):
        vnoma_opt.solve(replace(paper_noma(), **changes))


def test_lists_and_other_dtypes_are_converted():
    instance = edited(paper_noma(), "network.vehicle_cpu_hz", np.full(3, 4 * 10**9))
    instance = edited(instance, "network.backhaul_bps", np.float32(2e6))
    instance = edited(instance, "network.subchannels", 2.0)
    instance = Instance("NOMA", list(edited(instance, "data_bits", [10**6] * 3).slots))
    assert vnoma_opt.solve(instance, "cle", reference=False).objective == pytest.approx(3 * 16)
    assert to_document(instance) == to_document(paper_noma(vehicle_cpu_hz=4e9))


def test_an_instance_shares_no_memory_with_the_user_s_arrays():
    sizes = np.full((2, 3), 2e6)
    instance = edited(paper_noma(), "data_bits", sizes[0])
    assert vnoma_opt.load(instance) is instance
    sizes[:] = np.nan
    assert vnoma_opt.solve(instance, "cle", reference=False).objective == pytest.approx(6)
    with pytest.raises(ValueError, match="WRITEABLE"):
        instance.slots[0].data_bits.setflags(write=True)


def test_a_deep_copy_is_checked_again_after_each_edit():
    instance = copy.deepcopy(vnoma_opt.solve(paper_noma(), "cle", reference=False).instance)
    for size in (1, 2):
        instance.slots[0].data_bits[:] = size * 1e6
        cost = vnoma_opt.solve(instance, "cle", reference=False).objective
        assert cost == pytest.approx(3 * size)
    instance.slots[0].data_bits[2] = np.nan
    with pytest.raises(InputError, match=r"data_bits\[2\]: expected a finite"):
        vnoma_opt.solve(instance)


def test_slots_with_different_networks_are_solved_but_not_saved(tmp_path):
    alike = Instance("noma", paper_noma().slots + paper_noma().slots)
    mixed = edited(alike, "network.energy_coeff", [2e-27] * 3)
    assert vnoma_opt.solve(mixed, "cle", reference=False).slot_costs == pytest.approx((3, 6))
    with pytest.raises(InputError, match=r"slots\[1\]\.network: differs .* in vehicles"):
        vnoma_opt.save(mixed, tmp_path / "out.json")
    assert not list(tmp_path.iterdir())
    vnoma_opt.save(alike, tmp_path / "out.json")
    assert content_digest(vnoma_opt.load(tmp_path / "out.json")) == content_digest(alike)
    assert content_digest(mixed) != content_digest(alike)
