"""The reference cases of `mec`, and those of the other problems once they are converted."""

import pytest

import vnoma_opt
from tests import cases as others
from tests.mec.cases import EXPECTED, instance_path, solution_path
from tests.proofs.harness import raw_bounds  # noqa: F401

pytestmark = pytest.mark.usefixtures("raw_bounds")


def assert_brackets(result, case):
    assert result.feasible
    assert result.objective >= case["lower"] * (1 - 2e-5)
    assert result.bound <= case["upper"] * (1 + 1e-12)


def cut_short(instance, work):
    """`fast` is `exact` with a limit on counted work, so a busy machine gives the same answer."""
    options = {"stop_gap": 1e-4, "slot_work": work}
    return vnoma_opt.solve(instance, "fast", options=options, time_limit=300, reference=False)


def assert_proven(instance, case):
    result = cut_short(instance, 40_000_000)
    assert_brackets(result, case)
    assert result.status == "optimal"


@pytest.mark.parametrize("name", EXPECTED)
def test_check_agrees_with_the_stored_solution(name):
    result = vnoma_opt.check(instance_path(name), solution_path(name), reference=False)
    assert result.status == "feasible"
    assert result.objective == pytest.approx(EXPECTED[name]["upper"], rel=1e-9, abs=0)


@pytest.mark.parametrize("name", EXPECTED)
def test_exact_proves_a_closed_case_and_lands_within_the_bounds_of_an_open_one(name):
    case = EXPECTED[name]
    if case["closed"]:
        assert_proven(instance_path(name), case)
    else:
        result = cut_short(instance_path(name), 1_000_000)
        assert_brackets(result, case)
        assert result.objective <= case["upper"] * (1 + 1e-4)


@pytest.mark.parametrize("name", others.EXPECTED)
def test_a_converted_case_has_the_same_optimum(name):
    """A `noma` case of more than 8 vehicles only has to bracket it."""
    case, instance = others.EXPECTED[name], vnoma_opt.convert(others.instance_path(name))
    if case["status"] == "infeasible":
        assert vnoma_opt.solve(instance).status == "infeasible"
    elif name.startswith("noma") and instance.slots[0].tasks > 8:
        assert_brackets(cut_short(instance, 100_000), case)
    else:
        assert_proven(instance, case)
