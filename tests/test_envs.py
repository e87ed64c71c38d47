"""The four Gymnasium environments, held against the evaluator."""

import warnings
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import vector as wrappers
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.env_util import make_vec_env

import vnoma_opt
from tests.cases import paper_edge_cloud, paper_noma
from tests.learn.cases import small
from tests.strategies import edge_cloud_instances, noma_instances
from vnoma_opt import InputError, edge_cloud, noma

PROBLEM_OF = {
    "NomaContinuous": "noma",
    "NomaDiscrete": "noma",
    "EdgeCloudContinuous": "edge-cloud",
    "EdgeCloudDiscrete": "edge-cloud",
    "MecContinuous": "mec",
    "MecDiscrete": "mec",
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


@pytest.mark.parametrize("name", [name for name in PROBLEM_OF if "Mec" not in name])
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


def batched_and_gymnasiums_own(name, **mode):
    """Five rows over instances that differ in length and in their networks."""
    problem = PROBLEM_OF[name]
    varied = {
        "noma": {"cache_bits": (0, 9e7)},
        "edge-cloud": {"rsu_power_w": (1, 9)},
        "mec": {"splittable": 0.5, "deadline_s": (0.7, 1.5)},
    }[problem]
    instances = [small(problem, seed, slots=2 + seed, **varied) for seed in range(3)]
    if problem != "noma":
        instances.append(small(problem, vehicles=7))
    return (
        gymnasium.make_vec(id_of(name), 5, instances=instances, render_mode=None, **mode),
        gymnasium.vector.SyncVectorEnv([lambda: make(name, instances)] * 5, **mode),
    )


def assert_same_info(info, expected):
    for key in (key for key in expected if not key.startswith("_")):
        rows = expected[f"_{key}"]
        assert info[f"_{key}"][rows].all()
        if key == "final_info":
            assert_same_info(info[key], expected[key])
        elif key == "episode":
            np.testing.assert_allclose(info[key]["r"], expected[key]["r"], rtol=1e-12)
        else:
            np.testing.assert_array_equal(info[key][rows], np.stack(expected[key][rows]))


def assert_same(ours, theirs):
    """Of two results of `reset`, or of `step`."""
    for got, wanted in zip(ours[:-1], theirs[:-1], strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-12)
    assert_same_info(ours[-1], theirs[-1])


@each_environment
@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_the_batched_form_plays_as_gymnasiums_own_vector_environment(name, mode):
    ours, theirs = batched_and_gymnasiums_own(name, autoreset_mode=mode)
    assert ours.metadata["autoreset_mode"].value == mode
    assert_same(ours.reset(seed=np.int64(3)), theirs.reset(seed=3))
    ours.action_space.seed(0)
    for step in range(30):
        action = ours.action_space.sample()
        assert_same(result := ours.step(action), theirs.step(action))
        rows = (result[2] | result[3]) & (mode == "Disabled")
        rows[step % 5] |= step % 7 == 0
        if rows.any():
            options = {"reset_mask": rows} | ({"episode": 1} if step % 2 else {})
            seeds = [step, None, None, 8, None]
            assert_same(*(env.reset(seed=seeds, options=dict(options)) for env in (ours, theirs)))


@each_environment
def test_recorded_returns_are_the_sums_of_rewards_even_after_a_partial_reset(name):
    env = wrappers.RecordEpisodeStatistics(batched_and_gymnasiums_own(name)[0])
    env.reset(seed=0)
    env.action_space.seed(0)
    returns = np.zeros(5)
    for step in range(25):
        _, rewards, terminated, truncated, info = env.step(env.action_space.sample())
        returns += rewards
        if (ended := terminated | truncated).any():
            assert info["episode"]["r"][ended] == pytest.approx(returns[ended])
            returns[ended] = 0
        if step == 7:
            env.reset(options={"reset_mask": np.arange(5) == 2})
            returns[2] = 0
    assert env.episode_count >= 10


@pytest.mark.parametrize("name", ["NomaContinuous", "EdgeCloudDiscrete"])
def test_the_standard_vector_wrappers_give_what_they_give_on_gymnasiums_own(name):
    def wrapped(env):
        env = wrappers.RescaleObservation(wrappers.FlattenObservation(env), *np.float32([-1, 1]))
        env = wrappers.NormalizeObservation(wrappers.RecordEpisodeStatistics(env))
        return wrappers.NormalizeReward(env)

    ours, theirs = map(wrapped, batched_and_gymnasiums_own(name))
    assert_same(ours.reset(seed=1), theirs.reset(seed=1))
    ours.action_space.seed(0)
    for _ in range(12):
        action = ours.action_space.sample()
        assert_same(ours.step(action), theirs.step(action))
    listed = [wrappers.DictInfoToList(env).step(action)[4] for env in (ours, theirs)]
    assert list(map(set, listed[0])) == list(map(set, listed[1]))


def test_each_row_starts_the_episode_asked_for():
    instance = small("edge-cloud")
    env = gymnasium.make_vec(id_of("EdgeCloudContinuous"), 3, instances=instance)
    env.reset(seed=np.arange(3), options={"episode": [4, 0, 2]})
    assert env.step(env.action_space.sample())[4]["slot"].tolist() == [4, 0, 2]
    single = make("EdgeCloudContinuous", instance)
    assert np.array_equal(single.reset(seed=np.int32(5))[0], single.reset(seed=5)[0])


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"seed": [1, 2]}, "expected 3 seeds, got 2"),
        ({"seed": -1}, "seed: expected a whole number"),
        ({"options": {"epsiode": 0}}, "did you mean 'episode'"),
        ({"options": {"episode": 5}}, "expected 0 to 4, got 5"),
        ({"options": {"episode": [0, 1]}}, "2 indexes for num_envs=3"),
        ({"options": {"reset_mask": [0, 1, 2]}}, "expected 3 booleans"),
    ],
)
def test_a_bad_reset_is_refused(given, complaint):
    env = gymnasium.make_vec(id_of("NomaDiscrete"), 3, instances=small("noma"))
    with pytest.raises(InputError, match=complaint):
        env.reset(**given)


def test_a_row_without_an_episode_is_never_stepped():
    given = {"instances": small("edge-cloud"), "autoreset_mode": "Disabled"}
    env = gymnasium.make_vec(id_of("EdgeCloudContinuous"), 2, **given)
    action = env.action_space.sample()
    with pytest.raises(ResetNeeded):
        env.step(action)
    with pytest.raises(ResetNeeded):
        env.reset(options={"reset_mask": np.array([True, False])})
    env.reset()
    env.step(action)
    with pytest.raises(ResetNeeded):
        env.step(action)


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
    ("name", "action", "complaint"),
    [
        ("NomaDiscrete", -1, "expected 0 to 15, got -1"),
        ("NomaDiscrete", 99, "expected 0 to 15, got 99"),
        ("NomaDiscrete", 0.5, "an integer type, got float64"),
        ("NomaDiscrete", [1], r"expected the shape \(.*\), got \((2, 1|1,)\)"),
        ("NomaContinuous", [0.5], r"expected the shape \(.*19,?\), got \((2, 1|1,)\)"),
        ("NomaContinuous", [0.5, [1]], "uneven rows"),
        ("NomaContinuous", [np.nan] * 19, "no NaN"),
    ],
)
def test_a_bad_action_is_refused_for_what_is_wrong_with_it(name, action, complaint):
    single = make(name, small("noma")).unwrapped
    batched = gymnasium.make_vec(id_of(name), 2, instances=small("noma"))
    for env, actions in ((single, action), (batched, [action] * 2)):
        env.reset(seed=0)
        with pytest.raises(InputError, match=complaint):
            env.step(actions)
