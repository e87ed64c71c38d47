"""The baselines and repair of `mec`, held against the independent solver in `truth`."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vnoma_opt
from tests.mec import random_slots
from tests.mec.truth import Truth
from vnoma_opt import mec
from vnoma_opt.mec.options import Options
from vnoma_opt.mec.plan import Plan, inserted
from vnoma_opt.mec.shares import complete

SEARCHES = ["greedy", "best-response", "coordinate-descent"]
BASELINES = ["all-local", "all-offloaded", "random", *SEARCHES]
WORDS = {mec.LOCAL: "local", mec.DROP: "drop"}


def instance_of(*slots):
    return vnoma_opt.load({"format": 1, "problem": "mec", "slots": list(slots)})


def run(instance, solver, **options):
    return vnoma_opt.solve(instance, solver, options=options, reference=False)


def choices_of(result):
    return [WORDS.get(each, each) for each in result.decisions[0].choice.tolist()]


def on_paper(*tasks, sharing="free", **tables):
    """Each task takes `local_s` on its device, and `server_s` with the one server to itself."""
    rows = [
        {"data_bits": 0, "cycles": server_s, "time_weight": 1, "energy_weight": 0}
        | ({"local": {"cpu_hz": server_s / local_s, "energy_coeff": 0}} if local_s else {})
        | {"links": [{"server": 0}], **dict(*more)}
        for local_s, server_s, *more in tasks
    ]
    return instance_of({"servers": [{"cpu_hz": 1, "sharing": sharing}], "tasks": rows} | tables)


@pytest.mark.parametrize(
    ("solver", "choices", "cost"),
    [
        ("all-local", ["local"] * 4, 8.5 + 3 * 4),
        ("all-offloaded", [0] * 4, 3.5**2),
        ("greedy", [0] * 4, 3.5**2),
        ("best-response", [0] * 4, 3.5**2),
        ("coordinate-descent", ["local", 0, 0, 0], 8.5 + 1.5**2),
    ],
)
def test_four_tasks_on_paper(solver, choices, cost):
    """A server costs the square of the sum of its tasks' root times."""
    result = run(on_paper((8.5, 4), *[(4, 0.25)] * 3), solver)
    assert (choices_of(result), result.objective) == (choices, pytest.approx(cost, rel=1e-5))


def test_greedy_counts_the_delay_that_it_causes_and_best_response_does_not():
    instance = on_paper((2.5, 1), (9, 1))
    assert choices_of(run(instance, "greedy")) == ["local", 0]
    assert choices_of(run(instance, "best-response")) == [0, 0]


@given(random_slots.slots(), st.sampled_from(BASELINES))
def test_a_baseline_writes_a_valid_decision_which_is_feasible_if_no_task_needs_a_link(slot, solver):
    instance, truth = instance_of(slot), Truth(slot, tolerance=0)
    result = run(instance, solver)
    again = vnoma_opt.check(instance, result.decisions, reference=False)
    assert (again.feasible, again.objective) == (result.feasible, result.objective)

    def has_a_way_out(n):
        others = [each for each in truth.options(n) if isinstance(each, str)]
        return any(truth.fill_in({n: {"choice": each}})[0] < math.inf for each in others)

    assert result.feasible or not all(map(has_a_way_out, range(len(slot["tasks"]))))


@given(random_slots.slots(never=["splits", "barely"]))
def test_no_one_task_can_improve_on_coordinate_descent(slot):
    result, truth = run(instance_of(slot), "coordinate-descent"), Truth(slot, tolerance=0)
    choices = choices_of(result)
    for n in range(len(choices) if result.feasible else 0):
        for other in truth.options(n):
            moved = truth.cost([*choices[:n], other, *choices[n + 1 :]])
            assert result.objective <= moved * (1 + 1e-5) + 1e-300


@pytest.mark.parametrize("name", ["weighted", "equal", "game", "services"])
def test_best_response_ends_in_an_equilibrium(name):
    instance = vnoma_opt.generate("mec", seed=3, **mec.family(name, 9))
    (slot,), (decision,) = instance.slots, run(instance, "best-response").decisions
    own = mec.evaluate(slot, decision).task_cost
    for n, links in enumerate(np.diff(slot.first_link)):
        for other in range(mec.LOCAL, links):
            choice = np.where(np.arange(slot.tasks) == n, other, decision.choice)
            score = mec.evaluate(slot, complete(slot, mec.Decision.of(choice)))
            assert not score.feasible or score.task_cost[n] >= own[n] * (1 - 1e-6)


@given(random_slots.slots(6, never=["barely"]), st.integers(0, 99))
def test_a_move_costs_what_the_evaluator_finds_for_the_whole_slot(slot, seed):
    (slot,), rng = instance_of(slot).slots, np.random.default_rng(seed)
    options, task = Options.of(slot), seed % slot.tasks
    wanted = rng.random(len(options.task)) < (options.link >= 0) / 2
    plan = inserted(options, wanted, np.where(slot.splittable, rng.random(slot.tasks), 1))
    choices = options.choice[options.of_task(task)]
    splits = (choices >= 0) * (0.6 if slot.splittable[task] else 1.0)
    droppable, scores = replace(slot, drop_cost=np.zeros(slot.tasks)), []
    for moved in zip(choices, splits, strict=True):
        choice, split = plan.choice.copy(), plan.split.copy()
        choice[task], split[task] = moved
        scores.append(mec.evaluate(droppable, complete(droppable, mec.Decision.of(choice, split))))
    total, own = np.transpose(
        [(each.cost, each.task_cost[task]) if each.feasible else (np.inf,) * 2 for each in scores]
    )
    costs = plan.costs(task, choices, splits)
    about = {"rel": 1e-4, "abs": 1e-5 * total[0] + 1e-30}
    assert costs - costs[0] == pytest.approx(total - total[0], **about)
    assert plan.costs(task, choices, splits, own=True) == pytest.approx(own, **about)


def test_a_move_is_felt_along_a_chain_of_bands_and_servers():
    """Each task in the middle is just on time, so what it loses on a server it takes on a band."""
    radio = {"tx_power_w": 1, "snr_per_w": 1}
    chain = [
        (0, 1, {"data_bits": 1, "links": [{"server": (4 - n) // 2, "band": 1 - n // 2} | radio]})
        for n in range(4)
    ]
    for _, _, task in chain[1:]:
        task |= {"deadline_s": 4.5, "time_weight": 1e-3}
    tables = {"servers": [{"cpu_hz": 1}] * 3, "bands": [{"bandwidth_hz": 1}] * 2}
    (slot,) = on_paper(*chain, (1, 1, {"drop_cost": 0}), **tables).slots
    before, after = (
        mec.evaluate(slot, complete(slot, mec.Decision.of([0, 0, 0, 0, last]))).cost
        for last in (mec.DROP, 0)
    )
    plan = Plan(Options.of(slot), np.array([0, 0, 0, 0, mec.DROP]), np.array([1.0, 1, 1, 1, 0]))
    costs = plan.costs(4, np.array([mec.DROP, 0]), np.array([0.0, 1]))
    assert costs[1] - costs[0] == pytest.approx(after - before, rel=1e-4)


@pytest.mark.parametrize("solver", SEARCHES)
def test_past_the_time_limit_tasks_stay_off_the_network(solver):
    instance = on_paper((9, 1), (9, 1, {"drop_cost": 8}), (0, 1))
    result = vnoma_opt.solve(instance, solver, time_limit=1e-9, reference=False)
    assert (choices_of(result), result.objective) == (["local", "drop", 0], pytest.approx(18))


@given(random_slots.slots(never=["barely"]))
def test_an_option_that_is_not_usable_is_infeasible_even_alone(slot):
    options, truth = Options.of(instance_of(slot).slots[0]), Truth(slot, tolerance=0)
    for n, choice in zip(
        options.task[~options.usable], options.choice[~options.usable], strict=True
    ):
        if (choice := WORDS.get(choice, choice)) in truth.options(n):
            cost, filled = truth.fill_in({n: {"choice": choice}}, free_splits=True)
            assert cost == math.inf or filled[n].get("split", 1) < 1e-6


def test_all_offloaded_spreads_the_tasks_over_equal_channels():
    settings = {"radio": "channel", "channels": 4, "servers": 1, "vehicles": 4}
    assert sorted(choices_of(run(vnoma_opt.generate("mec", **settings), "all-offloaded"))) == [
        *range(4)
    ]


def test_random_draws_each_usable_option_equally_and_never_drops():
    links = {"links": [{"server": 0}, {"server": 0, "rate_bps": 0}, {"server": 0}]}
    instance = on_paper(*[(2, 1, links | {"data_bits": 1, "drop_cost": 0})] * 600)
    choices = choices_of(run(instance, "random"))
    assert set(choices) == {"local", 0, 2}
    assert all(160 < choices.count(each) < 240 for each in set(choices))


def test_a_link_that_fits_is_found_behind_many_that_only_look_cheaper():
    full = {"server": 0, "uses": [{"limit": 0, "amount": 1}]}
    links = {"links": [*[full] * 70, {"server": 0, "extra_s": 5}]}
    assert choices_of(run(on_paper((0, 1, links), limits=[{"capacity": 0}]), "greedy")) == [70]


@pytest.mark.parametrize("solver", BASELINES)
def test_the_task_that_needs_the_only_seat_gets_it(solver):
    seat = {"server": 0, "uses": [{"limit": 0, "amount": 1}]}
    tasks = (0, 1, {"links": [seat, {"server": 0, "extra_s": 5}]}), (0, 1, {"links": [seat]})
    assert choices_of(run(on_paper(*tasks, limits=[{"capacity": 1}]), solver)) == [1, 0]


@pytest.mark.parametrize("solver", SEARCHES)
def test_a_deadline_that_only_a_split_meets_is_met(solver):
    result = run(on_paper((3, 1, {"splittable": True, "deadline_s": 0.76})), solver)
    assert result.objective == pytest.approx(0.75, rel=1e-4)


def test_repair_changes_shares_before_choices_and_moves_few_tasks():
    due = {"deadline_s": 2.5}
    (slot,) = on_paper(*[(2.4, 1, due)] * 3).slots
    good = complete(slot, mec.Decision.of([0, 0, mec.LOCAL]))
    assert mec.repair(slot, good) is good
    starved = mec.Decision(**vars(good) | {"cpu_hz": np.array([0.9, 0.1, 0])})
    assert mec.repair(slot, starved).cpu_hz == pytest.approx([0.5, 0.5, 0], rel=1e-5)
    crowded = complete(slot, mec.Decision.of([0, 0, 0]))
    assert mec.repair(slot, crowded).choice.tolist() == [0, 0, mec.LOCAL]
    (hopeless,) = on_paper(*[(9, 1, due)] * 3).slots
    assert mec.repair(hopeless, crowded) is crowded
