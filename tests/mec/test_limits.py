"""`explain` on random `mec` slots, against the enumeration of slots that are edited as files."""

import copy
import math
import os

import numpy as np
import pytest

import vnoma_opt
from tests.mec.random_slots import FEATURES, random_slot
from tests.mec.truth import Truth
from vnoma_opt.api.instances import to_document
from vnoma_opt.mec.limits import only_tasks

SEEDS = range(300) if os.environ.get("HYPOTHESIS_PROFILE") == "thorough" else range(7, 20)
FIELDS = {
    "CPU": ("servers", "cpu_hz"),
    "bandwidth": ("bands", "bandwidth_hz"),
    "channel width": ("channels", "bandwidth_hz"),
    "storage": ("limits", "capacity"),
    "capacity": ("limits", "capacity"),
    "deadline": ("tasks", "deadline_s"),
}


def edited(slot, limit, values):
    """With these capacities of one kind of limit, by place."""
    slot = copy.deepcopy(slot)
    for at, value in values.items():
        if limit == "highest clock":
            slot["tasks"][at]["local"]["cpu_hz"] = value
        elif limit == "highest power":
            links = [each for each in slot["tasks"][at]["links"] if each.get("power_control")]
            highest = max(each["tx_power_w"] for each in links)
            for link in links:
                link["tx_power_w"] *= value / highest
        else:
            table, key = FIELDS[limit]
            slot[table][at] = slot[table][at] | {key: value}
    return slot


def with_tasks(slot, tasks):
    return slot | {"tasks": [slot["tasks"][n] for n in tasks]}


def optimum(slot):
    return Truth(slot).optimum()[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_slot_with_some_tasks_is_that_of_a_file_with_those_tasks(seed):
    slot = random_slot(seed, 4, set(FEATURES) - {"zeros"})
    (whole,) = vnoma_opt.load(slot, "mec").slots
    expected = to_document(vnoma_opt.load(with_tasks(slot, [1, 3]), "mec"))
    assert to_document(only_tasks(whole, np.array([1, 3]))) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_every_claim_holds_by_enumeration(seed):
    features = np.random.default_rng(seed).choice(FEATURES, 6).tolist()
    slot = random_slot(seed, 3, {*features, "deadlines", "no local"} - {"splits", "barely"}, 2)
    found, best = vnoma_opt.explain(slot, problem="mec", more=0.5), optimum(slot)
    assert (found.status == "infeasible") == math.isinf(best)
    if cause := found.conflict:
        assert optimum(with_tasks(slot, cause.tasks)) == math.inf
        if cause.leave_out:
            assert optimum(with_tasks(slot, sorted({0, 1, 2} - set(cause.leave_out)))) < math.inf
        else:
            assert {optimum(with_tasks(slot, [task])) for task in range(3)} == {math.inf}
        for remedy in cause.remedies:
            raised = dict(zip(remedy.indices, remedy.raised, strict=True))
            assert optimum(edited(slot, remedy.limit, raised)) < math.inf
    for use in found.limits:
        if use.place:
            after = optimum(edited(slot, use.limit, {int(use.place.split()[-1]): use.raised}))
            assert use.saving_low - 1e-5 * best <= best - after <= use.saving_high + 1e-5 * best
