"""`scip`, `highs`, `bound`, `Model` and `export` on `mec`."""

import pyomo.environ as pyo
import pyscipopt
import pytest

import vnoma_opt
from tests.mec.cases import EXPECTED, instance_path, paper
from tests.proofs.harness import raw_bounds  # noqa: F401
from vnoma_opt import InputError

pytestmark = pytest.mark.usefixtures("raw_bounds")
TINY = [name for name in EXPECTED if name.endswith("-3")]
NOT_CONVEX = ["mec-split-3", "mec-mixed-3"]


def assert_optimal(result, cost):
    assert (result.status, result.objective) == ("optimal", pytest.approx(cost, rel=1.2e-4))
    assert result.bound <= cost * (1 + 1e-9)


@pytest.mark.parametrize("name", TINY)
@pytest.mark.parametrize("solver", ["highs", "scip"])
def test_the_general_models_prove_the_enumerated_cases(name, solver):
    if solver == "highs" and name in NOT_CONVEX:
        with pytest.raises(
            InputError, match=r'is splittable and \w+ \d has "free" sharing.*`scip`'
        ):
            vnoma_opt.solve(instance_path(name), solver, reference=False)
    else:
        result = vnoma_opt.solve(instance_path(name), solver, reference=False)
        assert_optimal(result, EXPECTED[name]["upper"])


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.endswith(("-8", "-30"))])
def test_the_relaxation_is_a_bound_and_tight_where_all_is_shared_freely(name):
    bound, family = vnoma_opt.bound(instance_path(name)).bound, name.removeprefix("mec-")
    assert 0 < bound <= EXPECTED[name]["upper"]
    if family in ("weighted-30", "deadlines-30", "bands-30", "speeds-30"):
        assert bound >= 0.98 * EXPECTED[name]["upper"]


def test_a_slot_too_large_for_clarabel_gets_the_same_bound(monkeypatch):
    conic = vnoma_opt.bound(instance_path("mec-speeds-30")).bound
    monkeypatch.setattr("vnoma_opt.mec.relaxation._MOST_OPTIONS", 0)
    assert vnoma_opt.bound(instance_path("mec-speeds-30")).bound == pytest.approx(conic, rel=1e-4)


@pytest.mark.parametrize("solver", ["highs", "scip"])
def test_a_barely_feasible_slot_is_proven_with_the_help_of_the_tolerance(solver):
    """Task 0 needs all but 0.3% of the server, so 1e-6 more is worth 7e-4 of task 1's time."""
    changes = {f"tasks.{n}.links": [{"server": 0}] for n in range(2)}
    changes |= {"tasks.0.local": ..., "tasks.1.local": ..., "tasks.0.deadline_s": 0.125 * 1.003}
    assert vnoma_opt.solve(paper(changes), solver, reference=False).status == "optimal"


def test_a_users_constraints_change_the_optimum():
    """At first one task takes the item and server 0, and the other uploads to server 1."""
    model = vnoma_opt.Model(paper())
    p = model.pyomo
    assert_optimal(model.solve(), 0.25 + 0.125 + 1 + 0.25)
    p.no_item = pyo.Constraint(expr=p.held[0] == 0)
    p.stays = pyo.Constraint(expr=p.local[1] == 1)
    p.x[0, 0].fix(1)
    p.hz = pyo.Var(bounds=(0, 2e9))
    p.in_hertz = pyo.Constraint(expr=p.hz == 8e9 * p.f[0, 0])
    result = model.solve()
    assert_optimal(result, 2 + 1 + 0.5)
    assert (result.solver, p.hz.value) == ("highs", pytest.approx(2e9))
    p.x[1, 0].fix(1)
    assert model.solve().status == "infeasible"


def test_a_model_with_splits_on_a_free_server_goes_to_scip():
    """At a split of 0.25, the device takes 0.75 s and 0.75 J, and the upload 0.125 J."""
    model = vnoma_opt.Model(paper({"tasks.0.splittable": True}))
    p = model.pyomo
    p.x[0, 0].fix(1)
    p.local[1].fix(1)
    p.mostly_at_home = pyo.Constraint(expr=p.split[0, 0] <= 0.25)
    result = model.solve()
    assert_optimal(result, 2 + 0.75 + 0.75 + 0.125)
    assert (result.solver, result.decisions[0].split[0]) == ("scip", pytest.approx(0.25))


@pytest.mark.parametrize("name", TINY)
def test_an_export_has_the_known_optimum(tmp_path, name):
    vnoma_opt.export(instance_path(name), tmp_path / "model.nl")
    scip = pyscipopt.Model()
    scip.hideOutput()
    scip.readProblem(str(tmp_path / "model.nl"))
    scip.setParam("limits/gap", 1e-5)
    scip.optimize()
    assert scip.getObjVal() == pytest.approx(EXPECTED[name]["upper"], rel=1e-4)


def test_a_model_too_large_to_build_is_refused():
    instance = vnoma_opt.generate("mec", **vnoma_opt.mec.family("game", 600))
    with pytest.raises(InputError, match="past the limit"):
        vnoma_opt.Model(instance)
