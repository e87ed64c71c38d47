"""The four Gymnasium environments, held against the evaluator."""

import warnings
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.env_util import make_vec_env

import vnoma_opt
from tests.cases import instance_path, paper_edge_cloud, paper_noma
from tests.learn.cases import small
from tests.strategies import edge_cloud_instances, noma_instances
from vnoma_opt import InputError, edge_cloud, noma

PROBLEM_OF = {
    "NomaContinuous": "noma",
    "NomaDiscrete": "noma",
    "EdgeCloudContinuous": "edge-cloud",
    "EdgeCloudDiscrete": "edge-cloud",
}
each_environment = pytest.mark.parametrize("name", PROBLEM_OF)


def id_of(name):
    return f"vnoma_opt.envs:vnoma/{name}-v0"


def make(name, instances=None, **options):
    return gymnasium.make(id_of(name), instances=instances, **options)


def random_episode(env, seed, episode=0):
    """Its observations, its rewards and the decisions by slot. The masks are ignored."""
    env.action_space.seed(seed)
    seen, rewards, decisions = [env.reset(seed=seed, options={"episode": episode})[0]], [], {}
    while True:
        observation, reward, terminated, truncated, info = env.step(env.action_space.sample())
        seen.append(observation)
        rewards.append(reward)
        if "slot" in info:
            decisions[info["slot"]] = env.unwrapped.decision
        if terminated or truncated:
            return seen, rewards, decisions


@each_environment
@pytest.mark.parametrize("observation", ["paper", "full"])
def test_gymnasiums_checker_has_no_complaint(name, observation):
    with warnings.catch_warnings(action="error"):
        check_env(make(name, small(PROBLEM_OF[name]), observation=observation).unwrapped)


@each_environment
def test_stable_baselines3_trains_on_it_as_it_is(name):
    learner = sb3.DQN if "Discrete" in name else sb3.TD3
    small_net = {"policy_kwargs": {"net_arch": [8]}, "buffer_size": 100, "batch_size": 8}
    model = learner("MlpPolicy", make(name), learning_starts=10, seed=0, **small_net)
    before = model.policy.parameters_to_vector()
    after = model.learn(40).policy.parameters_to_vector()
    assert np.isfinite(after).all()
    assert (after != before).any()
    assert (
        make_vec_env(id_of(name), 2, env_kwargs={"instances": small(PROBLEM_OF[name])})
        .reset()
        .any()
    )


@each_environment
@given(data=st.data(), seed=st.integers(0, 99), observation=st.sampled_from(["paper", "full"]))
def test_rewards_sum_to_minus_the_cost_and_stay_finite(name, data, seed, observation):
    instance = data.draw(noma_instances() if "Noma" in name else edge_cloud_instances())
    env = make(name, instance, observation=observation)
    seen, rewards, decisions = random_episode(env, seed)
    assert all(each in env.observation_space for each in seen)
    assert np.abs(rewards).max() / env.unwrapped.process.typical_reward < 1e12
    checked = vnoma_opt.check(instance, [decisions[0]], reference=False)
    rounding = 1e-12 * np.abs(rewards).max()
    assert sum(rewards) == pytest.approx(
        vnoma_opt.reward(instance, [decisions[0]])[0], abs=rounding
    )
    if checked.feasible:
        assert sum(rewards) == pytest.approx(-checked.objective, abs=rounding)
    allowed = {"C1", "E1"} | ({"C10"} if name == "NomaContinuous" else set())
    assert {violation.constraint for violation in checked.violations} <= allowed


@each_environment
def test_each_batched_row_plays_as_a_single_environment_even_on_other_networks(name):
    problem = PROBLEM_OF[name]
    varied = {"cache_bits": (0, 9e7)} if problem == "noma" else {"rsu_power_w": (1, 9)}
    instances = [small(problem, seed, slots=2 + seed, **varied) for seed in range(3)]
    if problem == "edge-cloud":
        instances.append(small(problem, vehicles=7))
    batched = gymnasium.make_vec(id_of(name), 5, instances=instances)
    singles = gymnasium.vector.SyncVectorEnv(
        [lambda: make(name, instances)] * 5, autoreset_mode="SameStep"
    )
    np.testing.assert_array_equal(batched.reset(seed=3)[0], singles.reset(seed=3)[0])
    batched.action_space.seed(0)
    for _ in range(30):
        action = batched.action_space.sample()
        (*ours, info), (*theirs, expected) = batched.step(action), singles.step(action)
        for got, wanted in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-12)
        np.testing.assert_equal(info.get("action_mask"), expected.get("action_mask"))
        for row in np.flatnonzero(ours[2] | ours[3]):
            np.testing.assert_array_equal(info["final_obs"][row], expected["final_obs"][row])


def test_a_noma_episode_opens_by_filling_the_cache_and_ends_by_truncation():
    instance = paper_noma(data_bits=[[1e6, 2e6, 5e6], [1e6] * 3], gain=np.full((2, 3, 2, 2), 1e-9))
    env = make("NomaContinuous", instance)
    assert env.reset(seed=0)[0].tolist() == [0, 0.25, 1, 0, 0, 0]
    fill = np.array([0] * 3 + [0.25, 0, 0] + [0] * 8)
    observation, reward, *ended, info = env.step(fill)
    assert (observation.tolist(), reward, ended, info) == (
        [0, 0, 0, 0.25, 0, 0],
        0,
        [False] * 2,
        {},
    )
    env.step(np.zeros(14))
    assert env.unwrapped.decision.cached_at.tolist() == [
        [True, False],
        [False, False],
        [False, False],
    ]
    _, reward, *ended, info = env.step(np.zeros(14))
    assert (info["slot"], reward, ended) == (1, pytest.approx(-3), [False, True])
    assert not env.unwrapped.decision.cached_at.any()


@pytest.mark.parametrize("name", ["NomaContinuous", "NomaDiscrete"])
def test_the_papers_observation_shows_no_channel(name):
    instance = small("noma")
    faded = replace(instance, slots=tuple(replace(s, gain=s.gain / 2) for s in instance.slots))
    for observation in ("paper", "full"):
        envs = [make(name, each, observation=observation) for each in (instance, faded)]
        action = np.zeros(19) if name == "NomaContinuous" else 0
        seen = [(env.reset(seed=0)[0], env.step(action)[0]) for env in envs]
        assert np.array_equal(*seen) == (observation == "paper")


def test_the_noma_reward_on_paper():
    """Each task may cost 2 J at most, which is then the penalties' unit."""
    instance = paper_noma()
    decision = noma.Decision.all_local(instance.slots[0])
    decision.cached_at[:2, 0] = True  # one task too many
    decision.executes_at[0], decision.cpu_hz[0] = 0, 4e8  # late by a quarter of its deadline
    decision.station[2] = decision.executes_at[2] = 1
    decision.subchannel[2], decision.cpu_hz[2] = 0, 1e9  # on a dead link
    weights = {"energy_weight": 1, "late_weight": 10, "cache_weight": 100}
    expected = (0 + 1 + 2) + 10 * 2 * (0.25 + 1) + 100 * 2 * 1
    assert vnoma_opt.reward(instance, [decision], weights) == pytest.approx([-expected], rel=1e-5)


def test_the_edge_cloud_reward_charges_each_late_task():
    instance = paper_edge_cloud(deadline_s=[2, 1.4])
    decision = edge_cloud.Decision(np.array([0, 0]), np.full(2, 1e9), np.full(2, 1e6))
    free, once, twice = (
        vnoma_opt.reward(instance, [decision], {"late_weight": w})[0] for w in (0, 1, 2)
    )
    assert free == pytest.approx(-11)
    assert free - twice == pytest.approx(2 * (free - once))
    assert once < free


def test_each_edge_cloud_step_pays_what_its_task_adds_to_the_cost_so_far():
    (slot,) = small("edge-cloud", vehicles=8, slots=1).slots
    env = make("EdgeCloudDiscrete", vnoma_opt.Instance("edge-cloud", (slot,)))
    _, rewards, decisions = random_episode(env, 1)
    whole = decisions[0]
    for count in range(1, 9):
        per_task = {k: v[:count] for k, v in vars(slot).items() if np.shape(v)[:1] == (8,)}
        first = (values[:count] for values in vars(whole).values())
        part = replace(slot, **per_task)
        cost = edge_cloud.evaluate(part, edge_cloud.shares.from_weights(part, *first)).cost
        assert sum(rewards[:count]) == pytest.approx(-cost)


def test_impossible_picks_are_masked():
    env = make("NomaDiscrete", paper_noma(max_per_subchannel=1), observation="paper")
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1] * 7
    assert env.step(1)[4]["action_mask"].tolist() == [1, 0, 1, 1, 1, 1, 1]  # cache 0 is full
    assert env.step(5)[4]["action_mask"].tolist() == [1, 0, 1, 1, 0, 0, 0]  # and a link is dead
    down = paper_edge_cloud(rsu_cpu_hz=[2e9, 0])
    env = make("EdgeCloudDiscrete", down, cpu_levels=2, bandwidth_levels=1)
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1, 1, 0, 0, 1, 1]
    assert env.unwrapped.action_masks().tolist() == [True, True, False, False, True, True]


@pytest.mark.parametrize(
    ("name", "arguments", "complaint"),
    [
        ("NomaDiscrete", {"instances": small("edge-cloud")}, "not of noma"),
        ("NomaDiscrete", {"instances": [small("noma"), small("noma", vehicles=5)]}, "5 vehicles"),
        ("NomaDiscrete", {"instances": []}, "at least one"),
        ("NomaContinuous", {"observaton": "full"}, "did you mean 'observation'"),
        ("EdgeCloudContinuous", {"max_tasks": 19}, "20 tasks, more than max_tasks=19"),
    ],
)
def test_bad_arguments_are_refused(name, arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        make(name, **arguments)


@pytest.mark.parametrize(
    ("name", "action"),
    [
        ("NomaDiscrete", -1),
        ("NomaDiscrete", 0.5),
        ("NomaContinuous", [np.nan]),
        ("NomaDiscrete", 99),
    ],
)
def test_bad_actions_are_refused(name, action):
    env = make(name, instance_path("noma-tiny")).unwrapped
    env.reset(seed=0)
    with pytest.raises(InputError, match="action"):
        env.step(action)
