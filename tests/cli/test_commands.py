import json
import subprocess
import sys

import pytest

from tests.cases import EXPECTED, ROOT, instance_path, paper_edge_cloud, paper_noma, solution_path
from vnoma_opt import InputError, save
from vnoma_opt.cli.arguments import settings
from vnoma_opt.cli.main import main

TINY = instance_path("noma-tiny")


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        return main([str(argument) for argument in arguments]), *capfd.readouterr()

    return run


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_the_main_job_prints_a_proven_optimum_without_heavy_imports():
    command = ["-X", "importtime", "-m", "vnoma_opt", "solve", "instances/small.json"]
    ended = subprocess.run([sys.executable, *command], cwd=ROOT, capture_output=True, text=True)
    assert ended.returncode == 0
    for expected in ("status    optimal", "bound", "gap", "time", "all local", "station 0, cached"):
        assert expected in ended.stdout
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"torch", "cvxpy", "pyomo", "highspy", "matplotlib", "gymnasium"}
    assert not imported & {"pandas", "polars", "scipy.linalg", "scipy.optimize", "scipy.sparse"}


@pytest.mark.parametrize("problem", ["noma", "edge-cloud"])
def test_generate_solve_check_and_bound_agree(run, problem):
    sizes = ["--vehicles", 8, "--slots", 2, "--set", "deadline_s=5,9"]
    assert run("generate", problem, *sizes, "-o", "in.json.gz")[0] == 0
    code, out, _ = run("solve", "in.json.gz", "--json", "-o", "out.json")
    solved = strict_json(out)
    checked = strict_json(run("check", "in.json.gz", "out.json", "--json")[1])
    assert (code, solved["status"], checked["status"]) == (0, "optimal", "optimal")
    assert checked["objective"] == solved["objective"]
    assert strict_json(run("bound", "in.json.gz", "--json")[1])["bound"] <= solved["objective"]


@pytest.mark.parametrize("solver", ["ha", "highs", "scip"])
def test_another_solver_is_scored_against_the_optimum(run, solver):
    solved = strict_json(run("solve", TINY, "--solver", solver, "--json")[1])
    assert solved["bound"] == pytest.approx(EXPECTED["noma-tiny"]["upper"], rel=1e-4)
    assert solved["gap"] == pytest.approx(1 - solved["bound"] / solved["objective"], abs=1e-12)


def test_a_general_solver_stopped_by_its_limit_prints_only_json():
    arguments = ["--solver", "highs", "--time-limit", "4", "--no-reference", "--json"]
    command = [sys.executable, "-m", "vnoma_opt", "solve", instance_path("noma-20"), *arguments]
    solved = strict_json(subprocess.run(command, capture_output=True).stdout)
    assert solved["status"] in ("feasible", "no_solution")
    assert solved["bound"] <= EXPECTED["noma-20"]["upper"]


def test_without_the_reference_there_is_no_gap(run):
    solved = strict_json(run("solve", TINY, "--solver", "ha", "--no-reference", "--json")[1])
    assert (solved["status"], solved["bound"], solved["gap"]) == ("feasible", None, None)


def test_an_infeasible_instance_exits_1_and_names_the_task(run):
    run("generate", "noma", "--set", "deadline_s=0.01", "-o", "in.json")
    code, out, _ = run("solve", "in.json", "--json")
    solved = strict_json(out)
    assert (code, solved["status"], solved["objective"], solved["gap"]) == (
        1,
        "infeasible",
        None,
        1,
    )
    assert "slot 0 has no feasible decision: task 0" in solved["message"]


def test_a_violated_decision_exits_1_and_lists_what_it_breaks(run):
    code, out, _ = run("solve", instance_path("noma-must-offload"), "--solver", "cle")
    assert code == 1
    assert "violated" in out
    assert "C1 " in out


def test_solvers_lists_problems_and_options(run):
    listed = strict_json(run("solvers", "--json")[1])
    ha = next(solver for solver in listed if solver["name"] == "ha")
    assert (ha["problem"], ha["options"]["repair"]) == ("noma", True)
    assert "repair=true" in run("solvers")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["solve", "missing.json"], "missing.json"),
        (["solve", solution_path("noma-tiny")], "looks like a solution file"),
        (["solve", TINY, "--solver", "gora"], "unknown noma solver 'gora'"),
        (["solve", TINY, "--solver", "ha", "--set", "repar=false"], "did you mean 'repair'"),
        (["solve", TINY, "--set", "repair"], "expected KEY=VALUE"),
        (["solve", TINY, "--gap", "-1"], "gap: expected"),
        (["solve", TINY, "--time-limit", "nan"], "time_limit: expected"),
        (["solve", TINY, "--seed", "-1"], "seed: expected"),
        (["solve", TINY, "-o", TINY], "would overwrite an input"),
        (["solve", TINY, "-o", "no/folder.json"], "does not exist"),
        (["check", TINY, TINY], "slots[0].tasks[0]: unknown key"),
        (["generate", "noma", "--vehicles", 10**7, "-o", "x.json"], "past the limit"),
        (["generate", "noma", "--set", "cache=1", "-o", "x.json"], "did you mean 'cache_bits'"),
        (["generate", "noma", "--set", "deadline_s=3,1", "-o", "x.json"], "from low to high"),
        (["export", TINY, "-o", "x.txt"], "must end in .lp, .mps, .nl"),
        (["export", TINY, "--slot", 2, "-o", "x.lp"], "2 is no slot"),
    ],
)
def test_bad_input_exits_2_with_one_line_and_writes_nothing(run, tmp_path, arguments, message):
    code, out, err = run(*arguments)
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert message in err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text", ["0,2", "0,25", "-0,5", ",5", "0,5e-3", "1,05", "2,0", "1,000", "1,500,000", "1,6e7"]
)
def test_a_comma_that_may_be_part_of_a_number_is_refused(text):
    with pytest.raises(InputError, match="can be read in two ways"):
        settings([f"key={text}"])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2,3", [2, 3]),
        ("0,0.5", [0, 0.5]),
        ("1.6e7,4e7", [1.6e7, 4e7]),
        ("0..2", [0, 2]),
        ("1e-1..0.5", [0.1, 0.5]),
        ("[0,2]", [0, 2]),
        ("64,64", [64, 64]),
        ("300,200,128", [300, 200, 128]),
        ("../1..2", "../1..2"),
    ],
)
def test_ranges_and_lists_are_read(text, value):
    assert settings([f"key={text}"], ranges=True) == {"key": value}


def test_generate_prints_a_range_as_one(run):
    out = run("generate", "noma", "--set", "deadline_s=1,5", "-o", "in.json")[1]
    assert "deadline_s is a range: drawn uniformly from 1 to 5" in out
    err = run("generate", "noma", "--set", "slot_seconds=1,5", "-o", "in.json")[2]
    assert "a decimal is written with a point" in err


def test_check_scores_another_instance_s_decisions_only_on_request(run):
    for seed in (1, 2):
        run("generate", "noma", "--vehicles", 4, "--seed", seed, "-o", f"{seed}.json")
    run("solve", "1.json", "--solver", "cle", "-o", "out.json")
    code, _, err = run("check", "2.json", "out.json")
    assert (code, "--any-instance" in err) == (2, True)
    checked = strict_json(run("check", "2.json", "out.json", "--any-instance", "--json")[1])
    solved = strict_json(run("solve", "2.json", "--solver", "cle", "--json")[1])
    assert checked["objective"] == solved["objective"]


def test_solve_shows_dead_links_and_unused_rsus(run):
    def notes(instance):
        save(instance, "in.json")
        return [line for line in run("solve", "in.json")[1].splitlines() if line.startswith("note")]

    assert "2 of 12 gains are 0" in notes(paper_noma())[0]
    assert notes(paper_edge_cloud(rsu=[0, 0]))[0].endswith("is uploaded to RSU 1")
    assert notes(paper_edge_cloud(rsu=[1, 1]))[0].endswith('add "index_base": 1')
    assert notes(paper_edge_cloud(rsu=[0, 1])) == []


def test_train_never_overwrites_a_file_that_its_pattern_matches(run):
    run("generate", "noma", "-o", "in.json")
    assert "would overwrite an input" in run("train", "dqn", "*.json", "-o", "in.json")[2]
