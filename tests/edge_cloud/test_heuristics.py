import numpy as np
import pytest

import vnoma_opt
from tests.cases import instance_path, paper_edge_cloud


def run(instance, name, repair=False, seed=0):
    return vnoma_opt.solve(instance, name, seed=seed, options={"repair": repair}, reference=False)


def test_rora_hands_out_everything_at_random():
    instance = vnoma_opt.generate("edge-cloud", vehicles=60, crowding=0)
    slot, decision = instance.slots[0], run(instance, "rora").decisions[0]
    assert np.bincount(decision.server, decision.cpu_hz) == pytest.approx(slot.server_cpu_hz)
    assert np.bincount(slot.rsu, decision.bandwidth_hz) == pytest.approx(slot.rsu_bandwidth_hz)
    assert (decision.server != run(instance, "rora", seed=1).decisions[0].server).any()


def test_gora_takes_each_task_s_cheapest_server_in_turn():
    # The first task costs 2.5 J at home; the second 5 J there, 2.7 J next door, 3 J on the cloud.
    assert run(paper_edge_cloud(), "gora").decisions[0].server.tolist() == [0, 1]


def test_gora_spares_the_deadlines_of_tasks_already_placed():
    free_at_home = {"rsu_power_w": [0, 5]}
    assert run(paper_edge_cloud(**free_at_home), "gora").decisions[0].server.tolist() == [0, 0]
    urgent_first = paper_edge_cloud(deadline_s=[1.2, 2], **free_at_home)
    assert run(urgent_first, "gora").decisions[0].server.tolist() == [0, 1]


def test_repair_mends_late_tasks_and_is_counted():
    path = instance_path("edge-cloud-20-tight")
    assert run(path, "rora").status == "violated"
    repaired = run(path, "rora", repair=True)
    assert (repaired.status, repaired.repaired_slots) == ("feasible", 1)


def test_a_decision_that_cannot_be_mended_stays_violated():
    assert run(instance_path("edge-cloud-infeasible"), "gora", repair=True).status == "violated"
