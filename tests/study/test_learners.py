"""The built-in learners in a study."""

import shutil

import pytest

import vnoma_opt
from tests.study.studies import INSTANCES, read_csv, study
from vnoma_opt import InputError, bench
from vnoma_opt.study.request import plan_of
from vnoma_opt.study.results import collect
from vnoma_opt.study.store import writing

DATA = INSTANCES | {"train_count": 4, "validation_count": 1}
TABLE = {"use": "q-learning", "train_steps": 400, "options": {"validations": 4}}


def instance(seed):
    return vnoma_opt.generate("noma", vehicles=6, slots=2, cache_bits=4e7, seed=seed)


@pytest.fixture(scope="module")
def trained(first_study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    document = study({"table": TABLE}, instances=DATA, curves={"Figure 1": ["table"]})
    return folder, bench(document, folder, jobs=1, reuse=[first_study[0]])


def test_a_row_is_what_train_and_solve_give_on_the_documented_seeds(trained):
    folder, results = trained
    training, validation = [instance(1_000_000 + n) for n in range(4)], [instance(2_000_000)]
    policy = vnoma_opt.train(
        "q-learning", training, validation=validation, seed=1, steps=400, options=TABLE["options"]
    )
    row = results.rows[1]
    for given in (policy, folder / "policies" / "table-seed-1.npz"):
        alone = vnoma_opt.solve(instance(0), "q-learning", policy=given, seed=1, reference=False)
        assert row.objective == pytest.approx(alone.objective)
    assert (row.knows, row.train_steps) == (policy.observes, 400)
    curve = [each for each in read_csv(folder / "curves.csv") if each["seed"] == "1"]
    costs = [float(each["validation_cost"]) for each in curve]
    assert costs == pytest.approx([point.validation_cost for point in policy.curve])
    assert float(curve[0]["bound"]) == pytest.approx(policy.validation_bound, rel=1e-4)


def test_the_report_shows_the_curves_and_the_budget(trained):
    assert (trained[0] / "figures" / "learning-figure-1-cost.pdf").exists()
    assert "table & 400 &" in (trained[0] / "tables" / "training.tex").read_text()


def test_a_store_from_before_curves_had_a_kept_step_gets_it_from_the_policies(trained, tmp_path):
    folder = shutil.copytree(trained[0], tmp_path / "old")
    with writing(folder) as store:
        key = trained[1].manifest.runs[0].training
        record = store.get(key, dict)
        for curve in record["curves"]:
            del curve["kept_step"]
        store.put({key: record})
        store.finish()
        steps = [row.curve.kept_step for row in collect(store).rows[:2]]
    files = (folder / "policies" / f"table-seed-{seed}.npz" for seed in (0, 1))
    assert steps == [vnoma_opt.load_policy(each).kept_step for each in files]


def test_a_policy_file_scored_on_its_training_data_is_flagged(trained):
    path = trained[0] / "policies" / "table-seed-0.npz"
    solvers = {"q-learning": {"policy": str(path)}}
    plan = plan_of([instance(0), instance(1_000_001)], solvers, None, None)
    assert ([run.seen_in_training for run in plan.runs], plan.trainings) == ([False, True], {})
    seen = vnoma_opt.solve(instance(1_000_001), "q-learning", policy=path, reference=False)
    assert "trained or picked on 2 of these slots" in seen.message
    with pytest.raises(InputError, match=r"solvers\.q-learning: policy: is a policy for noma with"):
        plan_of([vnoma_opt.generate("noma", vehicles=7)], solvers, None, None)


def test_another_study_reuses_the_training(trained, tmp_path):
    document = study({"renamed": TABLE}, instances=DATA | {"count": 1})
    assert bench(document, tmp_path, reuse=[trained[0]], draw=False).jobs_done == 0
    assert (tmp_path / "policies" / "renamed-seed-0.npz").stat().st_size


def test_a_learner_with_nothing_to_learn_from_is_refused(tmp_path):
    with pytest.raises(
        InputError, match=r"solvers\.dqn: needs a `policy`, or noma instances\.train"
    ):
        bench([instance(0)], tmp_path / "out", solvers=["dqn"])
