"""Decisions as actions: each is replayed in Gymnasium, and held against the evaluator."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vnoma_opt
from tests.cases import ROOT, paper_edge_cloud, paper_noma
from tests.learn.cases import small, unit_actions
from tests.noma.test_action_transform import crowded_instances
from tests.strategies import edge_cloud_instances, noma_instances
from tests.test_docs import blocks
from vnoma_opt import InputError, edge_cloud, noma

LOSSLESS = [
    ("noma", "discrete", {}),
    ("noma", "discrete", {"observation": "paper"}),
    ("noma", "continuous", {"encoding": "per-vehicle"}),
    ("edge-cloud", "continuous", {"weight_ratio": 1000}),
    ("mec", "discrete", {}),
    ("mec", "discrete", {"observation": "paper"}),
    ("mec", "continuous", {}),
]
LOSSY = [
    ("noma", "continuous", {}),
    ("noma", "continuous", {"encoding": "per-choice"}),
    ("edge-cloud", "discrete", {}),
    ("edge-cloud", "continuous", {"weight_ratio": 1.1}),
]


def solved(problem, **settings):
    instance = small(problem, slots=3, vehicles=12, **settings)
    return instance, vnoma_opt.solve(instance, jobs=1)


@pytest.mark.parametrize(("problem", "kind", "options"), LOSSLESS + LOSSY)
def test_gymnasium_replays_the_actions_at_the_stated_cost(problem, kind, options):
    instance, best = solved(problem)
    shown = vnoma_opt.demonstrate(instance, best.decisions, kind, options)
    name = f"vnoma_opt.envs:vnoma/{problem.title().replace('-', '')}{kind.title()}-v0"
    env, made = gymnasium.make(name, instances=instance, **options), []
    for step, action in enumerate(shown.actions):
        if step == 0 or shown.dones[step - 1]:
            seen, info = env.reset(seed=step, options={"episode": shown.dones[:step].sum()})
        assert np.array_equal(seen, shown.observations[step])
        assert action in env.action_space
        if kind == "discrete":
            assert np.array_equal(info["action_mask"], shown.masks[step])
            assert shown.masks[step, action]
        seen, reward, terminated, truncated, info = env.step(action)
        assert np.array_equal(seen, shown.next_observations[step])
        assert reward == pytest.approx(shown.rewards[step])
        assert (terminated or truncated) == shown.dones[step]
        made += [env.unwrapped.decision] if "slot" in info else []
    replayed = vnoma_opt.check(instance, made, reference=False)
    assert replayed.feasible
    assert replayed.objective == pytest.approx(best.objective + shown.extra_cost.sum())
    assert replayed.objective == pytest.approx(-shown.rewards.sum())
    reached = replayed.objective == pytest.approx(best.objective)
    assert reached == ((problem, kind, options) in LOSSLESS)


@given(noma_instances() | crowded_instances())
def test_per_vehicle_factors_make_any_feasible_noma_decision(instance):
    best = vnoma_opt.solve(instance, "ha")
    shown = vnoma_opt.demonstrate(
        instance, best.decisions, "continuous", {"encoding": "per-vehicle"}
    )
    if best.feasible:
        assert shown.extra_cost == pytest.approx(0, abs=1e-9 * best.objective)


@given(data=st.data(), encoding=st.sampled_from(["paper", "per-choice"]))
def test_what_the_noma_transformation_makes_is_turned_back(data, encoding):
    instance = data.draw(crowded_instances())
    (slot,) = instance.slots
    action = data.draw(unit_actions(noma.action_size(slot.network, encoding)))
    cache = noma.transform(slot, action, encoding=encoding)[1]
    wanted = noma.transform(slot, action, cache, encoding=encoding)[0]
    (made,) = vnoma_opt.demonstrate(
        instance, [wanted], "continuous", {"encoding": encoding}
    ).decisions
    for name, values in vars(wanted).items():
        assert getattr(made, name) == pytest.approx(values, rel=1e-5)


@given(crowded_instances())
def test_the_papers_encoding_loses_only_the_subchannels(instance):
    (wanted,) = vnoma_opt.solve(instance, "fast").decisions
    if wanted is not None:
        (made,) = vnoma_opt.demonstrate(instance, [wanted], "continuous").decisions
        for name in ("station", "executes_at", "cached_at"):
            assert np.array_equal(getattr(made, name), getattr(wanted, name))


def test_the_discrete_noma_actions_lose_a_hop():
    """Station 0 holds the task but has no CPU, so without the hop the task runs locally."""
    (slot,) = (instance := paper_noma()).slots
    network = replace(slot.network, station_cpu_hz=np.array([0, 1e10]), backhaul_bps=1e9)
    instance = replace(instance, slots=(replace(slot, network=network),))
    wanted = noma.Decision.all_local(slot)
    wanted.cached_at[0, 0], wanted.executes_at[0], wanted.cpu_hz[0] = True, 1, 1e10
    assert vnoma_opt.check(instance, [wanted], reference=False).objective == pytest.approx(2)
    assert vnoma_opt.demonstrate(instance, [wanted], "discrete").extra_cost == pytest.approx([1])


@given(edge_cloud_instances(), st.sampled_from(["continuous", "discrete"]))
def test_edge_cloud_actions_keep_every_server_of_a_feasible_decision(instance, kind):
    result = vnoma_opt.solve(instance, "gora")
    made = vnoma_opt.demonstrate(instance, result.decisions, kind).decisions
    for slot, wanted, got in zip(instance.slots, result.decisions, made, strict=True):
        kept = (got.server == wanted.server) | (slot.cycles == 0)
        assert kept.all() or not result.feasible


@pytest.mark.parametrize(("ratio", "shares"), [(1.1, [1, 1]), (1.5, [1, 1.6]), (9, [1, 1.6])])
def test_shares_are_rounded_to_the_nearest_levels(ratio, shares):
    given = np.array([1, ratio]) / (1 + ratio)
    wanted = edge_cloud.Decision(np.array([0, 0]), given * 2e9, given[::-1] * 2e6)
    (made,) = vnoma_opt.demonstrate(paper_edge_cloud(), [wanted], "discrete").decisions
    assert made.cpu_hz / made.cpu_hz[0] == pytest.approx(shares)
    assert made.bandwidth_hz[::-1] / made.bandwidth_hz[1] == pytest.approx(shares)


def test_a_violated_replay_has_an_infinite_extra_cost():
    wanted = edge_cloud.Decision(np.array([0, 0]), np.full(2, 1e9), np.full(2, 1e6))
    shown = vnoma_opt.demonstrate(paper_edge_cloud(deadline_s=[2, 1.4]), [wanted], "continuous")
    assert shown.extra_cost.tolist() == [np.inf]


def test_bad_arguments_are_refused():
    instance, best = solved("noma")
    for arguments, complaint in [
        ((best.decisions, "discreet"), "did you mean 'discrete'"),
        ((best.decisions, "discrete", {"encoding": "paper"}), "unknown option"),
        ((best.decisions[:2], "discrete"), "one for each of the instance's"),
        (([None] * 3, "discrete"), "holds no decision"),
    ]:
        with pytest.raises(InputError, match=complaint):
            vnoma_opt.demonstrate(instance, *arguments)
    own = vnoma_opt.generate(ROOT / "problems" / "template.py")
    with pytest.raises(InputError, match="only the built-in problems"):
        vnoma_opt.demonstrate(own, vnoma_opt.solve(own).decisions, "continuous")


def test_the_documented_example_clones_the_optimum():
    names = {}
    exec(blocks("demonstrations.md")[0][1], names)
    assert names["shown"].extra_cost.max() == pytest.approx(0)
    most_common = np.bincount(names["actions"]).max()
    assert (names["scores"].argmax(1) == names["actions"]).sum() > most_common
