"""The environments of `mec`, on every mix of features."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vnoma_opt
from tests.learn.cases import quickly, small
from tests.mec import random_slots
from tests.mec.test_baselines import instance_of, on_paper, run
from tests.test_envs import make, random_episode
from vnoma_opt import InputError, mec
from vnoma_opt.mec.shares import complete

NAMES = st.sampled_from(["MecContinuous", "MecDiscrete"])


@given(random_slots.slots(), NAMES, st.sampled_from(["paper", "full"]), st.integers(0, 99))
def test_rewards_sum_to_minus_the_cost_and_stay_finite(slot, name, observation, seed):
    env = make(name, instance := instance_of(slot), observation=observation)
    seen, rewards, decisions = random_episode(env, seed)
    assert all(each in env.observation_space for each in seen)
    assert np.isfinite(rewards).all()
    assert sum(rewards) == pytest.approx(vnoma_opt.reward(instance, [decisions[0]])[0])
    checked = vnoma_opt.check(instance, [decisions[0]], reference=False)
    if checked.feasible:
        assert sum(rewards) == pytest.approx(-checked.objective)


@given(random_slots.slots(), st.sampled_from(["greedy", "random"]))
def test_actions_lose_nothing_of_a_feasible_decision_but_a_rounded_split(slot, solver):
    result = run(instance := instance_of(slot), solver)
    whole = not instance.slots[0].splittable.any()
    for kind in ("continuous", "discrete"):
        shown = vnoma_opt.demonstrate(instance, result.decisions, kind)
        if result.feasible and whole:
            assert shown.decisions[0].choice.tolist() == result.decisions[0].choice.tolist()
            assert shown.extra_cost[0] == pytest.approx(0, abs=1e-6 * result.objective)


@pytest.mark.parametrize(
    ("local_s", "options", "split", "seconds"),
    [
        (4, {}, 0.75, 1),
        (4, {"split_levels": 5}, 0.8, 0.8),
        (4, {"split_levels": 1}, 1, 1),
        (0.01, {}, 0, 0.01),
    ],
)
def test_a_split_is_rounded_only_by_discrete_actions(local_s, options, split, seconds):
    instance = on_paper((local_s, 1, {"splittable": True}))
    wanted = [{"tasks": [{"choice": 0, "split": (best := local_s / (local_s + 1))}]}]
    shown = vnoma_opt.demonstrate(instance, wanted, "discrete", options)
    assert shown.decisions[0].split == pytest.approx([split])
    assert shown.extra_cost == pytest.approx([seconds - best], abs=1e-5)
    assert vnoma_opt.demonstrate(instance, wanted, "continuous").extra_cost[0] < 1e-6


def test_each_step_pays_what_its_task_adds_and_what_breaks_a_limit_is_masked():
    due = {"deadline_s": 2.5}
    tasks = (9, 1, due), (2, 1), (2, 1, {"drop_cost": 7})
    env = make("MecDiscrete", on_paper(*tasks, sharing="equal"))
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [0, 0, 1]
    steps = [env.step(action) for action in (2, 2, 1)]
    assert [step[1] for step in steps] == pytest.approx([-1, -3, -7], rel=1e-5)
    assert [step[4]["action_mask"].tolist() for step in steps[:2]] == [[1, 0, 1], [1, 1, 0]]


@pytest.mark.parametrize(("observation", "second"), [("full", 1), ("paper", 0)])
def test_links_are_ranked_by_what_they_add_or_by_their_cost_alone(observation, second):
    links = {"links": [{"server": 0}, {"server": 1, "extra_s": 1}]}
    instance = on_paper((9, 1, links), (9, 1, links), servers=[{"cpu_hz": 1}] * 2)
    for options in ({}, {"max_links": 1}):
        env = make("MecDiscrete", instance, observation=observation, **options)
        env.reset(seed=0), env.step(2), env.step(2)
        assert env.unwrapped.decision.choice.tolist() == [0, second]


def test_the_choice_factor_goes_from_local_over_the_usable_links_to_dropped():
    links = [{"server": 0, "extra_s": 1}, {"server": 0, "extra_s": 99}, {"server": 0}]
    env = make("MecContinuous", on_paper((2, 1, {"links": links, "deadline_s": 9, "drop_cost": 5})))
    choices = []
    for factor in (0, 0.3, 0.6, 1):
        env.reset(seed=0), env.step([factor])
        choices += env.unwrapped.decision.choice.tolist()
    assert choices == [mec.LOCAL, 2, 0, mec.DROP]


def test_the_penalties_on_paper():
    """A task that has its own server costs 1, which is then the penalties' unit."""
    seat = {"links": [{"server": 0, "uses": [{"limit": 0, "amount": 3}]}]}
    tasks = (
        *[(9, 1, seat)] * 3,
        (50, 1, {"deadline_s": 2}),
        (3, 1, {"deadline_s": 2, "drop_cost": 6}),
    )
    instance = on_paper(*tasks, sharing="none", limits=[{"capacity": 3}])
    decision = complete(instance.slots[0], mec.Decision.of([0, 0, 0, mec.LOCAL, mec.LOCAL]))
    (earned,) = vnoma_opt.reward(instance, [decision], {"late_weight": 100, "limit_weight": 1000})
    assert earned == pytest.approx(-(3 + 10 + 6) - 2 * 100 - 2 * 1000)


def test_a_policy_serves_other_networks_and_knows_the_slots_that_it_saw():
    seen, other = small("mec"), small("mec", vehicles=7, servers=6, reachable_servers=5)
    (policy,) = quickly("q-learning", seen)
    assert (policy.seen_slots(seen), policy.seen_slots(other)) == (5, 0)
    assert vnoma_opt.solve(other, "q-learning", policy=policy, reference=False).feasible
    with pytest.raises(InputError, match="7 tasks, more than max_tasks=4"):
        make("MecContinuous", other, max_tasks=4)
