import numpy as np
import pytest

from vnoma_opt import InputError, solve
from vnoma_opt.api.digests import content_digest
from vnoma_opt.api.instances import from_document
from vnoma_opt.mec import Decision, from_arrays


def made(**changes):
    given = {"server_cpu_hz": [4e9, 8e9], "data_bits": [1e6, 2e6, 3e6], "cycles": 1e9}
    return from_arrays(**given | {"time_weight": 1, "energy_weight": 2, "rate_bps": 1e7} | changes)


def test_arrays_give_the_instance_of_the_file_that_says_the_same():
    arrays = made(
        data_bits=[1e6, 2e6],
        rate_bps=None,
        gain=[[0.5, 0.25], [0, 0.125]],
        noise_w=0.125,
        band_hz=[1e6, 2e6],
        band_sharing="equal",
        local_cpu_hz=[1e9, 0],
        splittable=True,
        deadline_s=[np.inf, 2],
        max_per_server=1,
    )

    def links(*snr_per_w):
        return [
            {"server": k, "tx_power_w": 0.2, "band": k, "snr_per_w": snr}
            | {"uses": {"limit": k, "amount": 1}}
            for k, snr in enumerate(snr_per_w)
        ]

    task = {"cycles": 1e9, "time_weight": 1, "energy_weight": 2}
    device = {"local": {"cpu_hz": 1e9, "energy_coeff": 1e-27}, "splittable": True}
    slot = {
        "servers": [{"cpu_hz": 4e9}, {"cpu_hz": 8e9}],
        "bands": [{"bandwidth_hz": hz, "sharing": "equal"} for hz in (1e6, 2e6)],
        "limits": [{"capacity": 1}] * 2,
        "tasks": [
            task | device | {"data_bits": 1e6, "links": links(4, 2)},
            task | {"data_bits": 2e6, "deadline_s": 2, "links": links(0, 1)},
        ],
    }
    file = from_document({"format": 1, "problem": "mec", "name": "file", "slots": [slot]})
    assert content_digest(arrays) == content_digest(file)


def test_a_vector_of_rates_goes_by_task_or_by_server_as_its_length_shows():
    assert made(rate_bps=[1, 2, 3]).slots[0].rate_bps.tolist() == [1, 1, 2, 2, 3, 3]
    assert made(rate_bps=[1, 2]).slots[0].rate_bps.tolist() == [1, 2] * 3


def test_any_array_may_have_a_slot_axis():
    first, second = made(server_cpu_hz=[[1, 2], [3, 4]], extra_s=[[[0]], [[5]]]).slots
    assert (first.server_cpu_hz.tolist(), second.server_cpu_hz.tolist()) == ([1, 2], [3, 4])
    assert (set(first.extra_s), set(second.extra_s)) == ({0}, {5})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data_bits": [1, 2], "rate_bps": [1, 2]}, "may be for the tasks or for the servers"),
        ({"rate_bps": np.ones((2, 3))}, r"rate_bps: the shape \(2, 3\) does not fit"),
        ({"rate_bps": [[1, 1], [1, 1], [1, -1]]}, r"rate_bps\[2, 1\]: expected a number >= 0"),
        ({"rate_bps": None}, "got none of them"),
        ({"gain": 1e-10}, "got rate_bps, gain"),
        ({"rate_bps": None, "gain": -90, "bandwidth_hz": 1e6}, "if it is in dB"),
        ({"power_control": True}, "power_control: needs gain and bandwidth_hz"),
        ({"splittable": True}, "splittable: needs local_cpu_hz"),
        ({"sharing": "equl"}, "did you mean 'equal'"),
        ({"time_weight": 0}, "has neither a deadline_s nor a time_weight"),
        ({"server_cpu_hz": np.ones(1000), "data_bits": np.ones(1001)}, "past the limit"),
    ],
)
def test_faulty_arrays_are_refused_by_name(changes, message):
    with pytest.raises(InputError, match=message):
        made(**changes)


def test_the_phrases_of_the_docs_give_what_they_say():
    """Three tasks of 1 Gcycle take 0.1 s to upload, and share 3 GHz."""
    given = {"server_cpu_hz": 3e9, "data_bits": [1e6] * 3, "cycles": 1e9, "rate_bps": 1e7}

    def optimum(**settings):
        return solve(from_arrays(**given, **settings), jobs=1).objective

    average_delay = optimum(time_weight=1 / 3, energy_weight=0)
    not_completed = optimum(time_weight=0, energy_weight=0, deadline_s=0.8, drop_cost=1)
    own_machines = optimum(time_weight=1, energy_weight=0, sharing="none", extra_s=0.2)
    assert [average_delay, not_completed, own_machines] == pytest.approx([1.1, 1, 1.9], rel=1e-4)


def test_a_column_is_one_value_a_slot_only_if_another_array_has_those_slots():
    for name in ("cycles", "server_cpu_hz"):
        with pytest.raises(InputError, match=rf"{name}: the shape \(3, 1\) may be a vector"):
            made(**{name: np.full((3, 1), 1e9)})
    instance = made(server_cpu_hz=[[1e9], [2e9]], data_bits=np.ones((2, 3)))
    assert [slot.server_cpu_hz.tolist() for slot in instance.slots] == [[1e9], [2e9]]


def test_the_noise_may_have_a_unit_and_a_server_may_take_any_number_of_tasks():
    radio = {"rate_bps": None, "gain": "-100dB", "bandwidth_hz": 1e6, "noise_w": "-100dBm"}
    (slot,) = made(**radio, max_per_server=[1, np.inf]).slots
    assert slot.snr_per_w == pytest.approx(1000)
    assert slot.limit_capacity.tolist() == [1, 3]


@pytest.mark.parametrize("given", [([0.7, 1],), ([0, "local"],), ([0, 1], [0.5] * 3)])
def test_a_decision_is_not_made_from_values_that_do_not_fit(given):
    with pytest.raises(InputError, match=r"whole numbers|does not fit"):
        Decision.of(*given)
