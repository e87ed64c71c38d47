"""What every problem must do, built in or in problems/."""

import ast
import tomllib

import gymnasium
import numpy as np
import pytest

import vnoma_opt
from tests.cases import ROOT
from vnoma_opt.api.digests import content_digest
from vnoma_opt.api.instances import PROBLEMS, problem_of
from vnoma_opt.learn.learners import LEARNERS
from vnoma_opt.study.request import plan_of

FOLDER = ROOT / "problems"
STUDIES = sorted(FOLDER.glob("*.toml"))
SMALL = {
    "noma": {"vehicles": 3, "stations": 2, "subchannels": 2, "cache_bits": 3e7},
    "edge-cloud": {"vehicles": 3, "rsus": 2},
    "mec": {"vehicles": 3, "servers": 2},
    "template": {"devices": 5, "server_hz": 3e9},
    "wireless_powered": {"devices": 3},
    "queues": {"devices": 1, "steps": 3},
    "three_a_station": {"vehicles": 4, "stations": 1, "subchannels": 2},
    "lasting_cache": {"vehicles": 2, "steps": 2, "contents": 2},
}
FILES = {
    path.stem: FOLDER / tomllib.loads(path.read_text())["instances"]["problem"] for path in STUDIES
}


@pytest.fixture(scope="module", params=[*PROBLEMS, *FILES])
def case(request):
    problem = FILES.get(request.param, request.param)
    instance = vnoma_opt.generate(problem, slots=2, seed=3, **SMALL[request.param])
    return problem, instance, vnoma_opt.solve(instance)


def test_the_optimum_is_proven_and_survives_its_files(case, tmp_path):
    problem, instance, best = case
    assert best.status == "optimal"
    vnoma_opt.save(instance, tmp_path / "instance.json")
    best.save(tmp_path / "solution.json")
    loaded = vnoma_opt.load(tmp_path / "instance.json", problem)
    assert content_digest(loaded) == content_digest(instance)
    checked = vnoma_opt.check(loaded, tmp_path / "solution.json", reference=False)
    assert (checked.status, checked.objective) == ("feasible", best.objective)


def test_a_seed_repeats_itself_and_another_does_not(case):
    problem, instance, _ = case
    again, other = (
        vnoma_opt.generate(problem, slots=2, seed=seed, **SMALL[instance.problem])
        for seed in (3, 4)
    )
    assert content_digest(again) == content_digest(instance) != content_digest(other)


def test_no_solver_or_bound_gets_past_the_optimum(case):
    problem, instance, best = case
    sign, margin = problem_of(instance).objective.sign, 1e-4 * abs(best.objective)
    feasible = 0
    for solver in vnoma_opt.solvers(problem):
        if solver.name not in (*LEARNERS, "exact", "scip"):
            options = {"evaluations": 30} if solver.name == "local-search" else {}
            found = vnoma_opt.solve(instance, solver.name, options=options, reference=False)
            feasible += found.feasible
            assert not found.feasible or sign * found.objective >= sign * best.objective - margin
            assert found.bound is None or sign * found.bound <= sign * best.objective + margin
    assert feasible >= 2


def test_the_model_is_exported(case, tmp_path):
    vnoma_opt.export(case[1], tmp_path / "model.nl")
    assert (tmp_path / "model.nl").read_bytes().startswith(b"g3")


def test_the_environments_make_decisions_that_can_be_scored(case):
    _, instance, _ = case
    for kind in problem_of(instance).environments:
        env = gymnasium.make(f"vnoma_opt.envs:vnoma/Own{kind.title()}-v0", instances=instance)
        env.action_space.seed(0)
        observation, info = env.reset(seed=0)
        while "slot" not in info:
            assert env.observation_space.contains(observation)
            observation, reward, _, _, info = env.step(env.action_space.sample())
            assert np.isfinite(reward)
        decisions = [env.unwrapped.decision] * 2
        assert vnoma_opt.check(instance, decisions, reference=False).objective is not None


@pytest.mark.parametrize("study", STUDIES, ids=lambda path: path.name)
def test_each_study_can_be_planned(study):
    assert plan_of(study, (), None, None).runs


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.py")), ids=lambda path: path.name)
def test_an_example_uses_only_the_public_interface(path):
    text = path.read_text(encoding="utf-8")
    assert path.stem != "template" or len(text.splitlines()) < 50
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("vnoma_opt"):
            assert node.module == "vnoma_opt"
            assert {alias.name for alias in node.names} <= set(vnoma_opt.__all__)
