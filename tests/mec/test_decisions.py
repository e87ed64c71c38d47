"""Decisions from anywhere: what is refused, what is violated, and what is filled in."""

import numpy as np
import pytest

import vnoma_opt
from tests.mec.cases import EXPECTED, instance_path, paper, solution_path
from vnoma_opt import InputError
from vnoma_opt.mec import Decision


def check(instance, *tasks, **document):
    solution = {"slots": [{"tasks": list(tasks)}]} | document
    return vnoma_opt.check(instance, solution, reference=False)


LOCALLY = {"choice": "local"}


@pytest.mark.parametrize("name", EXPECTED)
def test_check_agrees_with_the_stored_solution_and_with_its_own_copy(name):
    result = vnoma_opt.check(instance_path(name), solution_path(name), reference=False)
    assert (result.status, result.filled_in) == ("feasible", ())
    assert result.objective == pytest.approx(EXPECTED[name]["upper"], rel=1e-9, abs=0)
    again = vnoma_opt.check(result.instance, result.to_document(), reference=False)
    assert again.objective == result.objective


def test_fixed_values_are_written_out_but_do_not_count_as_filled_in():
    result = check(paper(), {"choice": 2}, {"choice": "LOCAL"})
    assert (result.objective, result.filled_in) == (pytest.approx(1.25 + 2), ())
    assert result.to_document()["slots"][0]["tasks"] == [
        {"choice": 2, "split": 1, "tx_power_w": 1, "cpu_hz": 4e9},
        {"choice": "local", "local_hz": 1e9},
    ]


def test_choices_may_count_from_one():
    assert check(paper(), {"choice": 3}, LOCALLY, index_base=1).objective == pytest.approx(3.25)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"choice": 4}, r"tasks\[1\].choice: 4 is no link of this task \(0 to 3\)"),
        ({"choice": "cloud"}, r'tasks\[1\].choice: expected "local", "drop" or the index'),
        ({"choice": -1}, 'expected "local", "drop" or the index'),
        ({"choice": 0, "cpu_hz": -1}, r"tasks\[1\].cpu_hz: expected a number >= 0"),
        ({"choice": 2, "cpu_hz": 2e9}, r'cpu_hz: is 2e\+09, but .* "equal", so it must be 4e\+09'),
        ({"choice": 0, "split": 0.5}, "the task is not `splittable`"),
        ({"choice": 0, "tx_power_w": 0.5}, "the link has no `power_control`"),
        ({"choice": 0, "bandwidth_hz": 1e6}, "the link is on no band"),
        ({"choice": "local", "local_hz": 5e8}, "the device is not `scalable`"),
        ({"choice": "local", "cpu_hz": 5e8}, "the device's clock is `local_hz`"),
        ({"choice": "local", "split": 1}, "the task takes no link"),
    ],
)
def test_a_value_that_contradicts_a_fixed_one_is_refused(entry, message):
    with pytest.raises(InputError, match=message):
        check(paper(), LOCALLY, entry)


@pytest.mark.parametrize(
    ("changes", "entries", "constraint"),
    [
        ({}, [LOCALLY, {"choice": "drop"}], "choice"),
        ({"tasks.1.local": ...}, [LOCALLY, LOCALLY], "choice"),
        ({}, [{"choice": 0, "cpu_hz": 5e9}] * 2, "cpu"),
        ({}, [{"choice": 3, "cpu_hz": 4e9}] * 2, "limit"),
        ({}, [LOCALLY, {"choice": 0, "cpu_hz": 0}], "deadline"),
    ],
)
def test_a_broken_limit_is_violated_and_stays_so_when_saved(changes, entries, constraint):
    result = check(paper(changes), *entries)
    assert result.status == "violated"
    assert constraint in {each.constraint for each in result.violations}
    again = vnoma_opt.check(result.instance, result.to_document(), reference=False)
    assert again.violations == result.violations


@pytest.mark.parametrize("choice", [[0], [0, 0, 0], [0.5, 0], [np.nan, 0], [[0, 0]] * 2, [-3, 0]])
def test_a_malformed_decision_from_python_is_refused(choice):
    values = np.full((5, *np.shape(choice)), np.nan)
    with pytest.raises(InputError, match=r"slots\[0\]"):
        vnoma_opt.check(paper(), [Decision(np.array(choice), *values)], reference=False)


def test_a_solution_of_another_instance_is_called_that_even_if_its_values_do_not_fit():
    local = [{"tasks": [{"choice": "local"}] * 2}]
    solution = vnoma_opt.check(paper(), local, reference=False).to_document()
    with pytest.raises(InputError, match=r"another instance.*local_cpu_hz"):
        vnoma_opt.check(paper({"tasks.0.local.cpu_hz": 2e9}), solution)
