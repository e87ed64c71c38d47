"""A study's rows agree with `solve`, with known optima and with arithmetic done here."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import vnoma_opt
from tests.cases import EXPECTED, instance_path, paper_noma
from tests.study.studies import file_solver, local_joules, read_csv, study, write_study
from vnoma_opt.api.bench import bench
from vnoma_opt.api.verdict import Outcome, judge
from vnoma_opt.cli.main import main
from vnoma_opt.reporting import conditions
from vnoma_opt.reporting.answer import answer
from vnoma_opt.reporting.details import details
from vnoma_opt.reporting.part import Part
from vnoma_opt.study.results import SEEN_IN_TRAINING, collect
from vnoma_opt.study.store import reading


def instance_of(row):
    seed = int(row.instance.rpartition("-")[2])
    return vnoma_opt.generate("noma", vehicles=6, slots=2, cache_bits=4e7, seed=seed)


def test_each_row_is_what_solve_gives(first_study):
    rows = first_study[1].rows
    assert len(rows) == 3 * 2 * 2
    for row in rows:
        alone = vnoma_opt.solve(instance_of(row), row.solver, seed=row.seed, jobs=1)
        assert (row.status, row.objective) == (alone.status, pytest.approx(alone.objective))
        assert row.gap == pytest.approx(alone.gap, abs=1e-4)
        assert row.cvxpy_bound <= row.bound <= row.objective


def test_the_saving_share_and_the_delay_follow_their_definitions(first_study):
    for row in first_study[1].rows:
        instance = instance_of(row)
        local = sum(map(sum, local_joules(instance)))
        share = (local - row.objective) / (local - row.bound)
        assert row.saving_share == pytest.approx(share, abs=1e-9)
        if row.solver == "cle":
            delays = [50 * bits / 1e9 for slot in instance.slots for bits in slot.data_bits]
            assert row.mean_delay_s == pytest.approx(sum(delays) / len(delays))
            assert row.reward == pytest.approx(-local / 2)
            assert row.record.measures.tasks_by_kind == [12, 0, 0]


def test_known_optima_infeasibility_and_missed_deadlines(tmp_path):
    names = ["edge-cloud-tiny", "edge-cloud-empty-slot", "noma-infeasible"]
    instances = [*map(instance_path, names), paper_noma(deadline_s=0.9)]
    solvers = {"exact": "exact", "cle": {"options": {"repair": False}}}
    results = bench(instances, tmp_path, solvers=solvers, jobs=1, draw=False)
    *solved, hopeless, _, _, late = results.rows
    for name, row in zip(names, solved, strict=False):
        assert row.objective == pytest.approx(EXPECTED[name]["upper"], rel=2e-4)
    assert (hopeless.status, hopeless.gap, hopeless.bound) == ("infeasible", 1, None)
    assert (late.status, late.deadline_misses, late.feasible_slot_share) == ("violated", 3, 0)


def test_the_stronger_bound_is_taken_slot_by_slot():
    own = [Outcome(10, True), Outcome(10, True)]
    exact = [Outcome(8, True, 2), Outcome(12, True, 6)]
    relaxed = [Outcome(bound=5), Outcome(bound=1)]
    verdict = judge(own, [exact, relaxed], 1e-4)
    assert (verdict.bound, verdict.best_known, verdict.gap) == (11, 18, 9 / 20)
    with pytest.raises(vnoma_opt.ToolkitFault):
        judge(own, [[Outcome(bound=11), Outcome()]], 1e-4)


def test_a_users_learner_trains_once_a_seed_and_is_scored_on_unseen_slots(out):
    solvers = {
        "learns": file_solver("learns") | {"train_steps": 3},
        "diverges": file_solver("learns", fail=True),
    }
    results = bench(study(solvers), out, jobs=1, draw=False)
    assert results.jobs_done == 4 + 4
    for row in results.rows[:4]:
        joules = local_joules(instance_of(row))
        assert row.objective == pytest.approx(sum(sum(j) - j[row.seed + 3] for j in joules))
        assert (row.train_steps, row.train_seconds > 0, row.flags) == (3, True, "")
    assert {row.message for row in results.rows[4:]} == {"in training: RuntimeError: diverged"}


def test_training_on_the_test_data_and_a_collapsed_policy_are_flagged(tmp_path):
    instance = vnoma_opt.generate("noma", vehicles=3, slots=3)
    document = {
        "instances": {"files": [instance], "train_files": [instance]},
        "solvers": {"learns": file_solver("learns", seen_is_fine=True)},
    }
    (row,) = bench(document, tmp_path, jobs=1, draw=False).rows
    assert row.flags == f"{SEEN_IN_TRAINING}; collapsed to one action"


def test_decisions_made_elsewhere_for_the_instances_of_a_dry_run(out, tmp_path, capsys):
    file = write_study(tmp_path / "study.toml", "[solvers.matlab]\nsolutions = 'matlab'", seeds=3)
    assert main(["bench", str(file), "-o", str(out), "--dry-run", "--json"]) == 0
    runs = json.loads(capsys.readouterr().out)["runs"]
    assert len(runs) == 6
    path, folder = Path(runs[0]["file"]), tmp_path / "matlab"
    folder.mkdir()
    solved = vnoma_opt.solve(path, jobs=1)
    (folder / path.name).write_text(json.dumps({"slots": solved.slots, "seconds": 7, "gap": 0.5}))
    (folder / f"{path.stem}.seed-2.json").write_text('{"slots": []}')

    assert main(["bench", str(file), "-o", str(out), "--no-report"]) == 0
    assert "6 runs, 4 failed" in capsys.readouterr().out
    rows = read_csv(out / "results.csv")
    assert [row["status"] for row in rows] == ["optimal"] * 2 + ["crashed"] + ["no_solution"] * 3
    assert (rows[0]["seconds"], rows[0]["seconds_self_reported"]) == ("7.0", "true")
    assert "seed-2.json: slots: expected 2 entries" in rows[2]["message"]
    assert "there is no file" in rows[3]["message"]
    assert (rows[0]["repaired_slot_share"], rows[0]["reward"]) == ("", "")

    file.write_text(file.read_text().replace("40000000.0", "16e7"))
    with pytest.raises(vnoma_opt.InputError, match="holds another instance"):
        bench(file, out, draw=False)
    shutil.rmtree(out / "instances")
    with pytest.raises(vnoma_opt.InputError, match="was scored on another instance before"):
        bench(file, out, draw=False)
    solved.save(folder / path.name)
    with pytest.raises(vnoma_opt.InputError, match=r"made for another instance.*cache_bits"):
        bench(file, tmp_path / "elsewhere", jobs=1, draw=False)


def test_repair_is_counted_where_it_is_asked_for_and_otherwise_unknown(out):
    def overfills(instance):
        decisions = [vnoma_opt.noma.Decision.all_local(slot) for slot in instance.slots]
        decisions[0].cached_at[:] = True
        return decisions

    def asks(instance):
        return vnoma_opt.Repair(overfills(instance))

    def by_itself(instance):
        return list(map(vnoma_opt.noma.repair, instance.slots, overfills(instance)))

    solvers = {"asks": {"use": asks}, "told": {"use": overfills, "repair": True}}
    results = bench(
        study(solvers | {"itself": {"use": by_itself}}, seeds=1), out, jobs=1, draw=False
    )
    asked, _, told, _, itself, _ = results.rows
    assert asked.objective == told.objective == itself.objective
    assert [row.repaired_slot_share for row in (asked, told, itself)] == [0.5, 0.5, None]
    raw = overfills(instance := instance_of(asked))
    assert asked.reward == pytest.approx(sum(vnoma_opt.reward(instance, raw)) / 2)
    assert itself.reward is None
    part = Part(results.rows)
    given = conditions.solvers([part]).tables[0].lines
    assert [line["Repair"] for line in given] == ["on", "on", "unknown"]
    shares = [line["Repaired slots"] for line in answer(part).tables[0].lines]
    assert shares == ["50.0%", "50.0%", "unknown"]
    assert details(part).tables[1].lines[2]["Reward"] == "unknown"
    assert vnoma_opt.solve(instance, asks, reference=False).repaired_slots == 1
    assert vnoma_opt.solve(instance, by_itself, reference=False).repaired_slots is None


def test_a_store_of_format_1_still_opens(tmp_path):
    fixture = Path(__file__).parent / "format_1"
    with closing(sqlite3.connect(tmp_path / "runs.sqlite")) as database:
        database.executescript((fixture / "runs.sql").read_text())
    with reading(tmp_path) as store:
        rows = collect(store).rows
    expected = read_csv(fixture / "results.csv")
    assert [(row.solver, row.status, repr(row.gap)) for row in rows] == [
        (row["solver"], row["status"], row["gap"]) for row in expected
    ]
    assert any(row.curve for row in rows)


def test_without_a_proof_the_best_known_and_the_bound_are_the_best_of_all_solvers(tmp_path):
    files = {"files": [str(instance_path("noma-20-tight"))]}
    document = study({"cle": {}, "fast": {}}, instances=files, seeds=1)
    results = bench(document | {"reference_time_limit_s": 1e-6}, tmp_path, jobs=1, draw=False)
    local, fast = results.rows
    assert local.best_known == fast.objective < local.reference.verdict.objective
    assert (
        local.bound == fast.bound > sum(each.bound or 0 for each in local.reference.exact.outcomes)
    )
