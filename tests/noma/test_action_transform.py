"""AT meets every constraint but C1 and C10, for every action; and these tests notice if not."""

import inspect
import math
import sys
from itertools import combinations
from types import ModuleType

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import vnoma_opt
from tests.cases import paper_noma
from tests.enumeration import noma_optimum
from tests.learn.cases import unit_actions
from tests.strategies import noma_instances
from vnoma_opt import InputError, noma
from vnoma_opt.noma.rl import action_transform

ENCODINGS = st.sampled_from(["paper", "paper", "per-choice", "per-vehicle"])


@st.composite
def crowded_instances(draw):
    return vnoma_opt.generate(
        "noma",
        seed=draw(st.integers(0, 99)),
        vehicles=draw(st.integers(1, 14)),
        stations=draw(st.integers(1, 4)),
        subchannels=draw(st.integers(1, 5)),
        max_per_subchannel=draw(st.integers(1, 3)),
        deadline_s=draw(st.sampled_from([10, (2, 3)])),
    )


@st.composite
def calls(draw, instances):
    """The arguments of `transform`."""
    slot, encoding = draw(instances).slots[0], draw(ENCODINGS)
    seed, network = draw(st.integers(0, 999)), slot.network
    chance = draw(st.sampled_from([0, 0.2, 0.7]))
    cached_at = np.random.default_rng(seed).random((network.vehicles, network.stations)) < chance
    return slot, draw(unit_actions(noma.action_size(network, encoding))), cached_at, seed, encoding


ANY_CALL = calls(noma_instances() | crowded_instances())


def assert_sound(transform, slot, action, cached_at, seed, encoding):
    """The constraints are counted here by hand, and then put to the evaluator."""
    decision, next_cache = transform(slot, action, cached_at, seed, encoding)
    network, on_air = slot.network, []
    assert (decision.cached_at == cached_at).all()
    for m in range(network.vehicles):
        i, j, k = decision.station[m], decision.executes_at[m], decision.subchannel[m]
        assert 0 <= i < network.stations
        assert -1 <= j < network.stations
        assert (k >= 0) == (j >= 0 and not (cached_at[m, i] or cached_at[m, j]))
        assert j < 0 or slot.data_bits[m] > 0
        assert j < 0 or decision.cpu_hz[m] > 0 or network.station_cpu_hz[j] == 0
        on_air += [(i, k)] * int(k >= 0)
    assert len(set(on_air)) == len(on_air) or encoding == "per-vehicle"
    for _, k in on_air:
        assert k < network.subchannels
        assert sum(other == k for _, other in on_air) <= network.max_per_subchannel
    for j, capacity in enumerate(network.station_cpu_hz):
        assert decision.cpu_hz[decision.executes_at == j].sum() <= capacity * (1 + 1e-12)
    if encoding == "paper":
        assert next_cache[action[network.vehicles : 2 * network.vehicles] == 1].all()
    broken = {name for name, by in noma.evaluate(slot, decision).excess.items() if by.any()}
    assert broken <= {"C1", "C10"}


@settings(max_examples=4 * settings().max_examples)
@given(ANY_CALL)
def test_every_action_meets_all_constraints_but_c1_and_c10(call):
    assert_sound(noma.transform, *call)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (", 2**stations - 1)", ", 2**stations)"),
        ("count < network.max_per_subchannel", "count <= network.max_per_subchannel"),
        ("            users[k] += 1\n", ""),
        ("    executor[uploading & (decision.subchannel == NONE)] = NONE\n", ""),
        ("_LEAST_CPU_FACTOR = 1e-6", "_LEAST_CPU_FACTOR = 0"),
        ("network.stations), 0)", "network.stations), -1)"),
        ("np.where(slot.data_bits > 0, executor, NONE)", "executor"),
        ("executor, weights))", "station, weights))"),
    ],
)
def test_a_broken_transformation_is_caught(right, wrong, monkeypatch):
    source, broken = inspect.getsource(action_transform), ModuleType("broken")
    assert source.count(right) == 1
    monkeypatch.setitem(sys.modules, "broken", broken)
    exec(source.replace(right, wrong), vars(broken))

    @settings(max_examples=500, phases=[Phase.generate], report_multiple_bugs=False, database=None)
    @given(ANY_CALL)
    def check(call):
        assert_sound(broken.transform, *call)

    with pytest.raises(AssertionError):
        check()


@given(ANY_CALL)
def test_repair_keeps_a_feasible_decision_and_mends_any_other_if_all_could_run_locally(call):
    slot, (raw, _) = call[0], noma.transform(*call)
    mended = noma.repair(slot, raw)
    if noma.evaluate(slot, raw).feasible:
        assert mended is raw
    elif (slot.cycles / slot.network.vehicle_cpu_hz <= slot.deadline_s).all():
        assert noma.evaluate(slot, mended).feasible


@given(calls(noma_instances(3)))
def test_no_feasible_output_beats_the_optimum_or_the_bound(call):
    slot = call[0]
    score = noma.evaluate(slot, noma.repair(slot, noma.transform(*call)[0]))
    if score.feasible:
        bound = vnoma_opt.solve(vnoma_opt.Instance("noma", (slot,))).bound
        assert score.cost >= max(noma_optimum(slot), bound) * (1 - 1e-9)


@given(ANY_CALL)
def test_it_is_a_pure_function(call):
    action, cached_at = call[1].copy(), call[2].copy()
    first, second = (noma.transform(*call)[0] for _ in range(2))
    np.testing.assert_equal(vars(first), vars(second))
    np.testing.assert_equal((action, cached_at), call[1:3])


@given(st.integers(0, 10), st.integers(0, 10))
def test_unranking_is_the_lexicographic_bijection(count, spare):
    items = min(count + spare, 11)
    unranked = [action_transform.unrank(items, count, r) for r in range(math.comb(items, count))]
    assert unranked == list(map(list, combinations(range(items), count)))


def test_unranking_lists_nothing():
    assert action_transform.unrank(200, 100, math.comb(200, 100) - 1) == list(range(100, 200))


def test_the_papers_equations_on_a_worked_example():
    x, y, z, u, f = [0, 0.5, 0.51], [0.24, 0.5, 1], [0.51, 0], [0.5, 0, 1], [0.2, 0.9, 0]
    decision, next_cache = noma.transform(paper_noma().slots[0], x + y + z + u + f)
    assert decision.station.tolist() == [0, 0, 1]
    assert next_cache.tolist() == [[False, False], [False, True], [True, True]]
    assert decision.executes_at.tolist() == [0, -1, 1]
    assert decision.subchannel.tolist() == [1, -1, 0]
    assert decision.cpu_hz.tolist() == [4e9, 0, 4e9]


def test_the_seed_picks_who_loses_a_subchannel_and_zero_shares_split_equally():
    action = [0] * 8 + [0.1] * 3 + [0] * 3
    decisions = [noma.transform(paper_noma().slots[0], action, seed=s)[0] for s in range(20)]
    assert {decision.executes_at.argmin() for decision in decisions} == {0, 1, 2}
    assert sorted(decisions[0].cpu_hz) == [0, 2e9, 2e9]


def test_the_per_choice_encoding_takes_each_largest_component():
    station, cache = [0, 1, 1, 0, 0, 1], [0.5, 0.6, 0, 0, 1, 0]
    subchannels, executor = [0.1, 0.9, 0.8, 0.2], [0, 1, 0, 0, 0, 1, 1, 0, 0]
    action = station + cache + subchannels + executor + [1, 1, 1]
    decision, next_cache = noma.transform(paper_noma().slots[0], action, encoding="per-choice")
    assert decision.station.tolist() == [1, 0, 1]
    assert next_cache.tolist() == [[False, True], [False, False], [True, False]]
    assert decision.executes_at.tolist() == [0, 1, -1]
    assert decision.subchannel.tolist() == [0, 1, -1]


@pytest.mark.parametrize(
    ("fits", "too_many", "equation"),
    [({"stations": 24}, {"stations": 25}, 25), ({"subchannels": 26}, {"subchannels": 27}, 27)],
)
def test_the_papers_encoding_is_refused_where_a_float32_cannot_carry_it(fits, too_many, equation):
    small, large = (
        vnoma_opt.generate("noma", vehicles=14, **sizes).slots[0].network
        for sizes in (fits, too_many)
    )
    assert noma.action_size(small) == 4 * 14 + small.stations
    assert noma.action_size(large, "per-choice") > 0
    with pytest.raises(InputError, match=f"equation {equation} .* encoding=per-choice"):
        noma.action_size(large)


@pytest.mark.parametrize("action", [[0.5] * 13, [1.5] * 14, [math.nan] * 14, ["a"] * 14])
def test_what_is_no_action_is_refused(action):
    with pytest.raises(InputError, match="action"):
        noma.transform(paper_noma().slots[0], action)
