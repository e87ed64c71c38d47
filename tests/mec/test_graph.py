"""The `graph` learner on `mec`, with its shipped weights."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

import vnoma_opt
from tests.mec import random_slots
from tests.mec.test_baselines import choices_of, instance_of, run
from vnoma_opt import mec


@given(random_slots.slots(), st.sampled_from([1, 128]))
def test_graph_writes_a_valid_decision_on_odd_slots(slot, candidates):
    result = run(instance := instance_of(slot), "graph", candidates=candidates)
    assert vnoma_opt.check(instance, result, reference=False).status == result.status


def test_graph_does_not_depend_on_the_unit_of_the_cost():
    instance = vnoma_opt.generate("mec", seed=2, **mec.family("mixed", 12))
    (slot,), costs = instance.slots, ("time_weight", "energy_weight", "drop_cost", "item_cost")
    scaled = replace(slot, **{name: getattr(slot, name) * 2**20 for name in costs})
    found = run(replace(instance, slots=(scaled,)), "graph")
    assert choices_of(found) == choices_of(run(instance, "graph"))
