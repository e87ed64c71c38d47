"""Slots and dictionaries as instances, `change`, and results as tables and plots."""

import json
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import vnoma_opt
from tests.cases import ROOT, paper_edge_cloud, paper_noma
from vnoma_opt import InputError, change
from vnoma_opt.api.digests import content_digest
from vnoma_opt.api.instances import PROBLEMS, load_all, problem_of, to_document
from vnoma_opt.api.result import score
from vnoma_opt.cli.main import main
from vnoma_opt.core.solver import Answer, Evaluation
from vnoma_opt.core.text import aligned

LOCAL = [{"tasks": [{"station": 0, "executes_at": None}] * 3}]


@pytest.mark.parametrize("problem", PROBLEMS)
def test_a_slot_a_list_of_slots_and_a_dictionary_are_instances(problem):
    instance = vnoma_opt.generate(problem, vehicles=4, slots=2)
    whole = vnoma_opt.solve(instance, gap=1e-6)
    alone = vnoma_opt.solve(instance.slots[1], gap=1e-6)
    assert alone.objective == pytest.approx(whole.slot_costs[1], rel=1e-5)
    assert vnoma_opt.check(instance.slots[1], alone.decisions[0]).status == "optimal"
    document = to_document(instance)
    bare = {key: value for key, value in document.items() if key not in ("format", "problem")}
    for given in (list(instance.slots), instance.slots, document, vnoma_opt.load(bare, problem)):
        (loaded,) = load_all(given)
        assert content_digest(loaded) == content_digest(instance)
    assert len(load_all([document, instance.slots[0]])) == 2


def test_a_slot_is_checked_like_an_instance():
    (slot,) = vnoma_opt.load(paper_noma()).slots
    with pytest.raises(InputError, match=re.escape("slots[0].data_bits[1]: expected a number >=")):
        vnoma_opt.solve(replace(slot, data_bits=np.array([1.0, -1, 1])))
    broken = replace(slot, network=replace(slot.network, cache_bits=np.array([1, np.nan])))
    for _ in range(2):
        with pytest.raises(InputError, match=re.escape("network.cache_bits[1]: expected a finite")):
            vnoma_opt.solve(broken)
    with pytest.raises(InputError, match="is noma, so this is no instance of edge-cloud"):
        vnoma_opt.solve(slot, problem="edge-cloud")
    for wrong in ([], 3, {"data_bits": [1]}):
        with pytest.raises(InputError, match=r"a dictionary (with|needs)"):
            vnoma_opt.solve(wrong)


def test_a_slot_of_a_user_s_problem_needs_its_file_and_can_be_changed():
    file = ROOT / "problems" / "template.py"
    instance = vnoma_opt.generate(file)
    best = vnoma_opt.solve(instance)
    assert vnoma_opt.solve(dict(instance.slots[0]), problem=file).objective == best.objective
    doubled = change(instance, local_j=lambda j: 2 * j, send_j=lambda j: 2 * j)
    assert vnoma_opt.solve(doubled).objective == pytest.approx(2 * best.objective)
    (row,) = best.to_pandas().itertuples()
    assert (row.objective, row.feasible) == (best.objective, True)
    assert np.array_equal(row.decision_offload, best.decisions[0]["offload"])


def test_a_score_is_reused_only_for_the_very_decision_that_it_is_of():
    instance = paper_noma()
    (slot,), evaluate = instance.slots, problem_of(instance).evaluate
    decision = vnoma_opt.noma.Decision.all_local(slot)
    marked = replace(evaluate(slot, decision), added_cost=10.0)
    answer = Answer(decision, evaluation=Evaluation.of(evaluate, slot, decision, marked))
    assert score(instance, [answer], 0).objective == pytest.approx(13)
    assert score(paper_noma(), [answer], 0).objective == pytest.approx(3)
    assert pickle.loads(pickle.dumps(answer)).evaluation is None
    decision.station[0] = 1
    assert score(instance, [answer], 0).objective == pytest.approx(3)


def test_change_takes_a_value_an_array_a_dictionary_and_a_function():
    def halved(values):
        values /= 2
        return values

    before = paper_noma()
    changed = change(
        before,
        cache_bits="1MB",
        max_per_subchannel=3,
        data_bits=[1e6, 2e6, 3e6],
        station_cpu_hz={1: "1GHz"},
        deadline_s=halved,
    )
    expected = paper_noma(
        cache_bits=8e6,
        max_per_subchannel=3,
        data_bits=[1e6, 2e6, 3e6],
        station_cpu_hz=[4e9, 1e9],
        deadline_s=1,
    )
    assert content_digest(changed) == content_digest(expected)
    assert content_digest(before) == content_digest(paper_noma())
    moved = change(paper_edge_cloud(), rsu={0: 1}, server_cpu_hz={-1: 0})
    assert content_digest(moved) == content_digest(paper_edge_cloud(rsu=[1, 0], cloud_cpu_hz=0))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"cache": 1}, "did you mean 'cache_bits'"),
        ({"cache_bits": [1, 2, 3]}, "the shape (3,) does not fit (2,)"),
        ({"cache_bits": {2: 1}}, "2 is no index"),
        ({"cache_bits": "1..2MB"}, "got the range"),
        ({"cache_bits": -1}, "cache_bits[0]: expected a number >= 0"),
        ({"bandwidth_hz": [1, 2]}, "expected one number"),
        ({"max_per_subchannel": 2.5}, "expected a whole number"),
        ({"deadline_s": lambda old: None}, "deadline_s: expected an array of real numbers"),
    ],
)
def test_a_bad_change_is_refused_by_name(fields, message):
    with pytest.raises(InputError, match=re.escape(message)):
        change(paper_noma(), **fields)


def test_the_tables_hold_each_task_slot_and_violation():
    late = vnoma_opt.check(paper_noma(deadline_s=[2, 0.75, 2]), LOCAL)
    tasks = late.to_pandas()
    assert tasks[["task", "kind"]].to_numpy().tolist() == [[task, "local"] for task in range(3)]
    assert tasks[["cost", "seconds"]].to_numpy() == pytest.approx(np.ones((3, 2)))
    assert (tasks.executes_at.dtype, tasks.executes_at.isna().all()) == ("Int64", True)
    (slot,) = late.to_pandas("slot").itertuples()
    assert (slot.feasible, slot.objective, np.isnan(slot.gap)) == (False, pytest.approx(3), True)
    assert late.to_pandas("violation").to_numpy().tolist() == [[0, "C1", 1, 0.25]]
    with pytest.raises(InputError, match="did you mean 'task'"):
        late.to_pandas("tasks")


@pytest.mark.parametrize("problem", PROBLEMS)
def test_the_table_and_the_plot_show_every_task(problem):
    result = vnoma_opt.solve(vnoma_opt.generate(problem, vehicles=6, slots=2))
    tasks = result.to_pandas()
    assert tuple(tasks.groupby("slot").cost.sum()) == pytest.approx(result.slot_costs)
    axes = result.plot(1, Figure().subplots())
    labels = [text.get_text() for text in axes.get_legend().get_texts()]
    drawn = {label: len(line.get_xdata()) for label, line in zip(labels, axes.lines, strict=True)}
    counts = tasks[tasks.slot == 1].kind.value_counts().to_dict()
    assert {kind: drawn[kind] for kind in counts} == counts


def test_a_column_s_type_does_not_depend_on_the_decisions():
    for server, site in [(1, 1), ("cloud", None)]:
        entry = {"server": server, "cpu_hz": 1e9, "bandwidth_hz": 1e6}
        tasks = vnoma_opt.check(paper_edge_cloud(), [{"tasks": [entry] * 2}]).to_pandas()
        assert tasks.server.tolist() == [str(server)] * 2
        assert tasks.site.dropna().tolist() == ([site] * 2 if site else [])


def test_a_result_without_decisions_has_an_empty_table_and_no_plot():
    result = vnoma_opt.solve(paper_noma(deadline_s=0.01))
    assert result.to_pandas().empty
    assert not result.to_pandas("slot").feasible.any()
    with pytest.raises(InputError, match="no decision to draw"):
        result.plot()


def test_a_result_says_which_values_were_filled_in(tmp_path, capsys):
    task = {"data_bits": 0, "cycles": "1Gcycles", "time_weight": 1, "energy_weight": 0}
    tasks = [task | {"links": [{"server": 0}]}] * 2
    instance = vnoma_opt.load({"servers": [{"cpu_hz": "2GHz"}], "tasks": tasks}, "mec")
    result = vnoma_opt.check(instance, choices := [{"tasks": [{"choice": 0}] * 2}])
    assert (result.filled_in, result.objective) == (("cpu_hz",), pytest.approx(2, rel=1e-5))
    assert result.to_document()["filled_in"] == ["cpu_hz"]
    assert vnoma_opt.check(instance, result).filled_in == ()
    vnoma_opt.save(instance, tmp_path / "i.json")
    (tmp_path / "s.json").write_text(json.dumps({"slots": choices}))
    assert main(["check", str(tmp_path / "i.json"), str(tmp_path / "s.json")]) == 0
    text = capsys.readouterr().out
    assert re.search("filled in +the best values of cpu_hz", text)
    assert re.search(r"(?m)^cost +[\d.]+$", text)


def test_a_server_without_a_position_keeps_its_index_and_is_drawn_above_the_others():
    task = {"data_bits": 0, "cycles": 1e9, "time_weight": 1, "energy_weight": 0}
    task |= {"links": [{"server": 0}, {"server": 1}], "position_m": [0, 0]}
    servers = [{"cpu_hz": 1e9}, {"cpu_hz": 1e9, "position_m": [100, 0]}]
    instance = vnoma_opt.load({"servers": servers, "tasks": [task] * 2}, "mec")
    result = vnoma_opt.check(instance, [{"tasks": [{"choice": 0}, {"choice": 1}]}])
    assert result.to_pandas().site.tolist() == [0, 1]
    (lines,) = result.plot(0, Figure().subplots()).collections
    assert [each[1].tolist() for each in lines.get_segments()] == [[50, 15], [100, 0]]


def test_columns_stay_aligned_beside_chinese_names():
    assert aligned([["基线", "1"], ["td3o x", "2"]]) == ["基线    1", "td3o x  2"]
