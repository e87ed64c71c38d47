"""`explain`, against optima that can be worked out on paper."""

import json
from dataclasses import replace

import numpy as np
import pytest

import vnoma_opt
from tests.cases import ROOT, paper_edge_cloud, paper_noma
from vnoma_opt import InputError, Instance, explain
from vnoma_opt.api.instances import PROBLEMS
from vnoma_opt.cli.main import main


def by_name(explanation):
    return {(each.limit, each.place): each for each in explanation.limits}


def only_caches(**changes):
    """No vehicle has a link, so a task is cached for nothing or costs 1 J a megabit locally."""
    settings = {"gain": np.zeros((3, 2, 2)), "data_bits": [1e6, 1.05e6, 3e6], "deadline_s": 10}
    return paper_noma(**settings | {"cache_bits": [1e6, 0]} | changes)


def test_each_cache_s_saving_is_that_of_the_tasks_which_then_fit():
    found = explain(only_caches(cache_bits=[1e6, 2.8e6]))
    rows = by_name(found)
    assert (found.status, found.objective) == ("optimal", pytest.approx(3))
    # Station 1 then takes the 3 Mbit task, and station 0 one of the others.
    expected = {None: 2.0, "station 0": 0.0, "station 1": 1.95}
    for place, saving in expected.items():
        row = rows["cache", place]
        assert row.saving == pytest.approx(saving, abs=1e-9)
        assert 0 <= row.saving_low <= saving + 1e-9 <= row.saving_high + 2e-9
    assert rows["cache", None].share == pytest.approx(2.05 / 3.8)
    assert rows["cache", "station 1"].raised == pytest.approx(3.08e6)
    assert rows["users per subchannel", None].raised == 3
    assert rows["uploads", None].saving is None
    assert "Raising the cache saves the most: 2 J (66.67%)." in found.sentences()
    assert [row[0] for row in found.table() if row[0].startswith(" ")] == ["  station 1"]
    assert found.to_pandas().saving.max() == pytest.approx(2)


def test_a_capacity_of_zero_is_raised_by_a_share_of_the_demand():
    row = by_name(explain(only_caches(), more=0.25))["cache", "station 1"]
    assert (row.share, row.raised, row.saving) == (None, 0.25 * 5.05e6, pytest.approx(1.05))


def test_more_cpu_and_bandwidth_save_their_share_of_the_energy():
    # Two tasks share RSU 0: 2 x 1 W x 0.5 s on the air, and 2 x 5 W x 1 s to run.
    one = paper_edge_cloud(rsu_cpu_hz=[2e9], cloud_cpu_hz=0, deadline_s=10)
    twice = Instance("edge-cloud", one.slots * 2)
    for found, slots in [(explain(twice, more=0.25), 2), (explain(twice, more=0.25, slot=1), 1)]:
        rows = by_name(found)
        assert rows["CPU", None].saving == pytest.approx(2 * slots, abs=found.resolution)
        assert rows["bandwidth", None].saving == pytest.approx(0.2 * slots, abs=found.resolution)
        assert rows["deadline", None].share == pytest.approx(0.15, rel=1e-4)
        assert (("deadline", "task 1") in rows) == (slots == 1)


def test_an_unproven_optimum_gives_a_range_that_holds_the_true_saving():
    instance = only_caches(cache_bits=[1e6, 2.8e6])
    local = vnoma_opt.solve(instance, "cle", reference=False)
    found = explain(replace(local, solver="exact", slot_bounds=(2.5,)))
    row = by_name(found)["cache", None]
    assert (row.saving_low, row.saving_high) == pytest.approx((1.5, 4.05), abs=1e-3)
    assert found.table()[1][-1] == "1.5 to 4.05 J"
    assert "The optimum is not proven" in str(found)
    assert "saves the most" not in str(found)
    assert explain(local).objective == pytest.approx(3)


def crowded():
    """Tasks 1 and 3 each need 0.5 s of RSU 0's whole band, and have 0.9 s."""
    return paper_edge_cloud(rsu=[1, 0, 1, 0], rsu_bandwidth_hz=[1e6, 9e6], cycles=0, deadline_s=0.9)


def test_an_infeasible_slot_names_its_cause_and_what_would_help():
    found = explain(Instance("edge-cloud", paper_edge_cloud().slots + crowded().slots))
    cause = found.conflict
    assert (found.status, cause.slot, cause.tasks, cause.minimal) == ("infeasible", 1, (1, 3), True)
    assert [str(each) for each in cause.limits] == [
        "the bandwidth of RSU 0",
        "the deadline of tasks 1 and 3",
    ]
    assert cause.leave_out in {(1,), (3,)}
    assert found.sentences()[3:5] == [
        "Raise the bandwidth of RSU 0 from 1 MHz to 1.15 MHz.",
        "Raise the deadline of tasks 1 and 3 from 0.9 s to 1.035 s.",
    ]


def test_a_task_without_a_link_is_beyond_help():
    cause = explain(paper_edge_cloud(gain=[3e-13, 0])).conflict
    assert (cause.tasks, cause.limits, cause.remedies, cause.leave_out) == ((1,), (), (), (1,))


def test_a_large_remedy_is_near_the_least_and_leaving_out_every_task_is_none():
    # The two tasks share a band, and are on the air for 0.5 s.
    cause = explain(paper_edge_cloud(cycles=0, deadline_s=0.009)).conflict
    (deadline,) = (each for each in cause.remedies if each.limit == "deadline")
    assert (deadline.raised, cause.leave_out) == (pytest.approx((0.54, 0.54)), ())


def test_tests_that_were_given_too_little_time_are_repeated(monkeypatch):
    monkeypatch.setattr("vnoma_opt.api.conflict._SHARES_OF_ONE_TEST", (0.0, 0.5))
    cause = explain(crowded()).conflict
    assert (cause.tasks, cause.minimal) == ((1, 3), True)


def test_tasks_that_need_the_same_cache_conflict():
    cause = explain(only_caches(data_bits=[1e6, 1e5, 1e6], deadline_s=0.9)).conflict
    assert cause.tasks == (0, 2)
    assert {each.limit for each in cause.limits} == {"cache", "deadline"}
    assert {each.limit for each in cause.remedies} == {"cache", "deadline"}


def test_tests_that_run_out_of_time_claim_nothing():
    result = vnoma_opt.solve(crowded())
    found = explain(result, time_limit=1e-9)
    cause = found.conflict
    assert (cause.tasks, cause.remedies, cause.leave_out) == ((0, 1, 2, 3), (), ())
    assert "ran out of time" in found.sentences()[-1]


@pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)
def test_each_limit_is_raised_alone_and_holds_at_the_optimum(problem):
    result = vnoma_opt.solve(vnoma_opt.generate(problem.name, vehicles=12))
    (slot,), spec = result.instance.slots, problem.limit_spec
    for limit in spec.limits:
        assert (limit.used(slot, result.decisions[0]) <= limit.capacity(slot) * (1 + 1e-6)).all()
        if limit.with_capacity:
            (raised,) = vnoma_opt.load(limit.raise_in(slot, 0.5)).slots
            for other in spec.limits:
                expected = limit.raised(slot, 0.5) if other is limit else other.capacity(slot)
                assert other.capacity(raised) == pytest.approx(expected, rel=1e-12)
    assert vnoma_opt.solve(spec.only_tasks(slot, np.array([1, 3]))).objective < result.objective


def test_a_variant_is_solved_again_with_its_own_limits():
    instance = vnoma_opt.generate(ROOT / "problems" / "three_a_station.py", vehicles=5, stations=1)
    found = explain(instance, more=3, each=False)
    larger = vnoma_opt.solve(vnoma_opt.change(instance, cache_bits=lambda bits: 4 * bits))
    assert larger.objective > 0
    saving = by_name(found)["cache", None].saving
    assert saving == pytest.approx(found.objective - larger.objective, abs=found.resolution)


@pytest.mark.parametrize("bad", [{"slot": 1}, {"slot": 0.5}, {"more": 0}, {"time_limit": -1}])
def test_a_bad_argument_is_refused_by_name(bad):
    with pytest.raises(InputError, match=f"^{next(iter(bad))}: "):
        explain(paper_noma(), **bad)


def test_the_command_explains_on_request_and_otherwise_says_how(tmp_path, capsys):
    def run(instance, *flags):
        vnoma_opt.save(instance, tmp_path / "i.json")
        return main(["solve", str(tmp_path / "i.json"), *flags]), capsys.readouterr().out

    code, text = run(only_caches(cache_bits=[1.25e6, 1e6]))
    assert (code, "84% to 100%" in text, "add --explain" in text) == (0, True, True)
    assert "compared with all local" in text
    code, text = run(crowded(), "--explain")
    assert (code, "Raise the bandwidth of RSU 0" in text) == (1, True)
    code, text = run(crowded(), "--explain", "--json")
    assert json.loads(text)["explanation"]["conflict"]["tasks"] == [1, 3]
    assert run(paper_noma(), "--plot", str(tmp_path / "p.pdf"), "--slot", "0")[0] == 0
    assert b"/Type3" not in (tmp_path / "p.pdf").read_bytes()
    assert run(paper_noma(), "--explain", "--slot", "1") == (2, "")
