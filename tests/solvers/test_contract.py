"""What every solver must do, built in or in solvers/, on each problem that it solves."""

import ast

import pytest

import vnoma_opt
from tests.cases import ROOT
from vnoma_opt.learn.learners import LEARNERS

EXAMPLES = sorted((ROOT / "solvers").glob("*.py"))
SETTINGS = {
    "noma": {"vehicles": 3, "stations": 2, "subchannels": 2, "cache_bits": 3e7},
    "edge-cloud": {"vehicles": 3, "rsus": 2},
    "mec": {"vehicles": 3, "servers": 2},
}
QUICKLY = {"cma_es": {"options": {"generations": 3}}, "sb3_ppo": {"train_steps": 64}}
QUICKLY |= {name: {"train_steps": 64} for name in LEARNERS}
SOLVERS = [(each.problem, each.name) for each in vnoma_opt.solvers()]
SOLVERS += [(problem, path.stem) for problem in SETTINGS for path in EXAMPLES]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Each solver is there twice, with another limit so that it does run twice."""
    files = {path.stem: {"use": str(path)} for path in EXAMPLES}
    tests, training = (
        [vnoma_opt.generate(name, slots=slots, seed=seed, **SETTINGS[name]) for name in SETTINGS]
        for seed, slots in ((0, 2), (1, 5))
    )
    solvers = {name: files.get(name, {}) | QUICKLY.get(name, {}) for _, name in SOLVERS}
    solvers |= {
        f"{name} again": {"use": name, **each, "time_limit_s": 61} for name, each in solvers.items()
    }
    study = {
        "instances": {"files": tests, "train_files": training},
        "solvers": dict(sorted(solvers.items())),
    }
    rows = vnoma_opt.bench(study, tmp_path_factory.mktemp("contract"), jobs=1, draw=False).rows
    return {(row.problem, row.solver): row for row in rows}


@pytest.mark.parametrize(("problem", "solver"), SOLVERS)
def test_it_is_feasible_no_better_than_the_optimum_and_repeats_itself(results, problem, solver):
    row, again = results[problem, solver], results[problem, f"{solver} again"]
    assert row.feasible, row.message
    assert row.optimum_proven
    assert row.objective >= row.reference.verdict.objective * (1 - 1e-4) > 0
    assert (row.status, row.objective) == (again.status, again.objective)
    assert row.seconds > 0


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_an_example_uses_only_the_public_interface(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("vnoma_opt"):
            assert node.module == "vnoma_opt"
            assert {alias.name for alias in node.names} <= set(vnoma_opt.__all__)
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in (
            "noma",
            "edge_cloud",
        ):
            assert node.attr in getattr(vnoma_opt, node.value.id).__all__
