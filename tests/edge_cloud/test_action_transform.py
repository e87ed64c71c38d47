import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vnoma_opt
from tests.cases import paper_edge_cloud
from tests.learn.cases import unit_actions
from tests.strategies import edge_cloud_instances
from vnoma_opt import edge_cloud


@given(edge_cloud_instances(), st.data())
def test_every_action_meets_the_capacities_and_no_repaired_one_beats_the_bound(instance, data):
    (slot,) = instance.slots
    raw = edge_cloud.transform(slot, data.draw(unit_actions(3 * slot.tasks)))
    score = edge_cloud.evaluate(slot, raw)
    assert not score.excess["E2"].any()
    assert not score.excess["E3"].any()
    assert slot.server_cpu_hz[raw.server].all() or not slot.server_cpu_hz.any()
    mended = edge_cloud.repair(slot, raw)
    assert mended is raw or not score.feasible
    if (score := edge_cloud.evaluate(slot, mended)).feasible:
        assert score.cost >= vnoma_opt.solve(instance).bound * (1 - 1e-9)


def test_a_worked_example():
    decision = edge_cloud.transform(paper_edge_cloud().slots[0], [1, 0.7, 0, 1, 0.5, 0], 9)
    assert decision.server.tolist() == [2, 2]
    assert decision.cpu_hz == pytest.approx([1e9, 9e9])
    assert decision.bandwidth_hz == pytest.approx([1.5e6, 0.5e6])


def test_the_servers_that_are_up_divide_the_range():
    (slot,) = paper_edge_cloud(rsu_cpu_hz=[0, 2e9]).slots
    assert edge_cloud.transform(slot, np.array([0, 0.5] * 3)).server.tolist() == [1, 2]
