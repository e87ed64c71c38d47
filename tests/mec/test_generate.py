import numpy as np
import pytest

import vnoma_opt
from tests.mec.cases import instance_path
from vnoma_opt import InputError
from vnoma_opt.api.digests import content_digest
from vnoma_opt.api.instances import from_document, suite_folder, to_document
from vnoma_opt.mec import FAMILIES, family


def slot_of(**settings):
    return vnoma_opt.generate("mec", seed=3, **settings).slots[0]


def features(slot):
    flags = (slot.deadline_s < np.inf, slot.drop_cost < np.inf, slot.splittable, slot.scalable)
    flags += (slot.channel_sic, slot.extra_s, slot.server_power_w, slot.item_size, slot.use_amount)
    kinds = (slot.radio, slot.server_sharing, slot.band_sharing)
    return [each.any() for each in flags], [set(each.tolist()) for each in kinds]


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_has_the_features_of_its_reference_case(name):
    (reference,) = vnoma_opt.load(instance_path(f"mec-{name}-8")).slots
    assert features(slot_of(**family(name, 8))) == features(reference)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_is_valid_at_every_size_and_survives_saving(name):
    assert slot_of(**family(name, 1000, 100)).tasks == 1000
    instance = vnoma_opt.generate("mec", slots=2, power_levels=2, **family(name, 3))
    assert content_digest(from_document(to_document(instance))) == content_digest(instance)


def test_a_rate_follows_from_the_distance():
    slot = slot_of(vehicles=5, servers=2, power_levels=2, tx_power_w=1, cloud_cpu_hz=1e10)
    for task, position_m in enumerate(slot.position_m):
        km = np.hypot(*(slot.server_position_m[:2] - position_m).T).clip(10) / 1000
        near, far = np.argsort(km)
        snr_per_w = 10 ** (-(128.1 + 37.6 * np.log10(km[[near, far, near]])) / 10) / 1e-13
        links = slice(6 * task, 6 * task + 6)
        assert slot.link_server[links].tolist() == [near, near, far, far, 2, 2]
        rates = 2e6 * np.log2(1 + np.outer(snr_per_w, [1, 0.5]))
        assert slot.rate_bps[links] == pytest.approx(rates.ravel())


@pytest.mark.parametrize(
    "change",
    [
        {"vehicles": 30, "slots": 3},
        {"deadline_s": (1, 2), "drop_cost": 3, "splittable": 0.5},
        {"radio": "mixed", "fading": True, "services": 3},
    ],
)
def test_a_larger_instance_or_another_feature_leaves_the_other_draws_alone(change):
    plain, changed = slot_of(), slot_of(**change)
    for name in ("data_bits", "cycles", "time_weight", "local_cpu_hz", "position_m"):
        assert getattr(changed, name)[:20].tolist() == getattr(plain, name).tolist()
    assert changed.server_cpu_hz.tolist() == plain.server_cpu_hz.tolist()


def test_the_energy_weight_is_the_rest_unless_it_is_given():
    assert set(slot_of(time_weight=0.25).energy_weight) == {0.75}
    assert set(slot_of(time_weight=3, energy_weight=2).energy_weight) == {2}


def test_each_seat_and_cache_belongs_to_its_own_server_or_channel():
    seats = {"max_per_server": 5, "max_per_channel": 6, "max_per_cell_channel": 7}
    slot = slot_of(radio="channel", channels=2, services=3, cloud_cpu_hz=1e10, **seats)
    owners = {5: slot.link_server, 6: slot.channel, 7: slot.receiver * 2 + slot.channel}
    for capacity, owner in owners.items():
        uses = slot.limit_capacity[slot.use_limit] == capacity
        pairs = set(zip(slot.use_limit[uses], owner[slot.use_link[uses]], strict=True))
        assert len(pairs) == len(dict(pairs)) == {5: 4, 6: 2, 7: 8}[capacity]
        assert len({owner for _, owner in pairs}) == len(pairs)
    assert slot.need_link.tolist() == np.flatnonzero(slot.link_server < 4).tolist()
    assert slot.item_limit[slot.need_item].tolist() == slot.link_server[slot.need_link].tolist()


@pytest.mark.parametrize("radio", ["dedicated", "mixed"])
def test_on_real_roads_the_tasks_are_where_those_of_edge_cloud_are(radio):
    roads = {"trace": suite_folder() / "roads" / "highway.csv.gz", "slots": 3, "stations": 3}
    ours = vnoma_opt.load(vnoma_opt.generate("mec", radio=radio, fading=True, **roads))
    theirs = vnoma_opt.generate("edge-cloud", **roads)
    for slot, other in zip(ours.slots, theirs.slots, strict=True):
        assert slot.task_ids == other.vehicle
        assert slot.link_server[slot.first_link[:-1]].tolist() == other.rsu.tolist()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"radio": "noma"}, "radio: unknown value 'noma'; known: band, channel, dedicated, mixed"),
        ({"sharing": "Equal"}, "did you mean 'equal'"),
        ({"sic": True}, "sic: needs radio=channel"),
        ({"radio": "band", "power_control": True}, "or use power_levels"),
        ({"splittable": True, "local": False}, "splittable: needs local"),
        ({"time_weight": 0}, "give deadline_s"),
        ({"time_weight": 2}, "give energy_weight"),
        ({"deadline_share": 0.5}, "needs deadline_s"),
        ({"vehicles": 2**31}, "past the limit"),
        ({"services": 2**30}, "past the limit"),
        ({"radio": "mixed", "channels": 2**30}, "past the limit"),
        ({"radio": "channel", "vehicles": 2001}, "past the limit of 2,000"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        slot_of(**settings)


def test_a_setting_of_a_feature_that_is_off_is_pointed_out(recwarn):
    for name in FAMILIES:
        slot_of(**family(name))
    slot_of(radio="band", band_hz=2e7, bandwidth_hz=2e7)
    assert [str(w.message) for w in recwarn] == [
        "bandwidth_hz has no effect without radio=dedicated"
    ]


def test_a_family_refuses_an_unknown_name_or_size():
    with pytest.raises(InputError, match="did you mean 'split'"):
        family("splits")
    with pytest.raises(InputError, match="servers: expected"):
        family("split", 8, 0)
