"""The suite as it ships."""

import json

import pytest

import vnoma_opt
from tests.proofs.harness import assert_valid, raw_bounds  # noqa: F401
from vnoma_opt import InputError
from vnoma_opt.api.instances import published_instances
from vnoma_opt.cli.main import main
from vnoma_opt.suite import list_suite, recheck
from vnoma_opt.suite.recipes import recipes


def test_every_recipe_gives_its_instance_and_every_solution_its_published_cost():
    faults = {outcome.name: outcome.faults for outcome in recheck()}
    assert faults == dict.fromkeys(published_instances(), ())


@pytest.mark.usefixtures("raw_bounds")
@pytest.mark.parametrize("entry", list_suite(), ids=lambda entry: entry.name)
def test_a_new_proof_agrees_with_the_published_bound_and_cost_of_a_slot(entry):
    """The new decision is within 0.1% of the best, so a bound that much too high is caught."""
    published = vnoma_opt.check(entry.instance_file, entry.solution_file, reference=False)
    assert sum(entry.best.slot_bounds) == pytest.approx(entry.best.bound, rel=1e-12)
    slot, options = published.instance.slots[-1], {"stop_gap": 1e-4, "slot_work": 1_500_000}
    new = vnoma_opt.solve(slot, "fast", options=options, time_limit=300, reference=False)
    assert new.objective <= published.slot_costs[-1] * 1.001
    assert_valid(entry.best.slot_bounds[-1], new.objective)
    assert_valid(new.bound, published.slot_costs[-1])


@pytest.mark.parametrize("name", ["noma-small-8", "edge-cloud-base-10", "mec-bands-30"])
def test_an_instance_solved_by_name_has_its_published_optimum(name):
    (entry,) = list_suite(name)
    result = vnoma_opt.solve(name.upper(), jobs=1)
    assert result.objective == pytest.approx(entry.best.objective, rel=1e-4)


def test_a_file_wins_over_a_name_but_a_folder_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    vnoma_opt.save(vnoma_opt.generate("edge-cloud"), "noma-city")
    (tmp_path / "noma-highway").mkdir()
    assert vnoma_opt.load("noma-city").problem == "edge-cloud"
    assert vnoma_opt.load("noma-highway").name == "noma-highway"
    with pytest.raises(InputError, match="did you mean 'noma-base-20'"):
        vnoma_opt.load("noma-bas-20")


def test_another_seed_gives_other_tasks_on_the_same_roads():
    (recipe,) = recipes(["noma-city"])
    published, other = vnoma_opt.load("noma-city").slots[0], recipe.generate(seed=1).slots[0]
    assert other.network.vehicle_ids == published.network.vehicle_ids
    assert other.data_bits.tolist() != published.data_bits.tolist()


def test_the_command_lists_all_or_some(capsys):
    assert main(["suite"]) == 0
    assert {row.split()[0] for row in capsys.readouterr().out.splitlines()[1:]} == {
        *published_instances()
    }
    assert main(["suite", "*-city", "--names"]) == 0
    assert capsys.readouterr().out == "noma-city\nedge-cloud-city\nmec-city\n"
    assert main(["suite", "noma-city", "--json"]) == 0
    (entry,) = json.loads(capsys.readouterr().out)
    checked = vnoma_opt.check(entry["instance_file"], entry["solution_file"], reference=False)
    assert checked.objective == pytest.approx(entry["best"]["objective"], rel=1e-9)
    assert main(["suite", "nothing*"]) == 2
