from dataclasses import replace
from math import log2

import numpy as np
import pytest

import vnoma_opt
from tests.cases import paper_noma
from vnoma_opt.noma import Decision, evaluate

LOCAL = {"station": 0, "executes_at": None}


def task(station, executes_at, subchannel=None, cached_at=(), cpu_hz=2e9):
    keys = ("station", "executes_at", "subchannel", "cached_at", "cpu_hz")
    return dict(zip(keys, (station, executes_at, subchannel, list(cached_at), cpu_hz), strict=True))


def scored(*tasks, **changes):
    instance = paper_noma(**changes)
    result = vnoma_opt.check(instance, [{"tasks": list(tasks)}], reference=False)
    return result, evaluate(instance.slots[0], result.decisions[0])


def broken(*tasks, **changes):
    return [(v.constraint, v.index, v.excess) for v in scored(*tasks, **changes)[0].violations]


def test_local_energy_counts_once():
    result, score = scored(LOCAL, LOCAL, LOCAL)
    assert result.objective == pytest.approx(3)
    assert score.task_seconds == pytest.approx([1, 1, 1])


def test_weaker_vehicles_interfere_from_any_station():
    _, score = scored(task(0, 0, 0), task(1, 1, 0), LOCAL)
    upload_s = [1 / log2(1 + 6 / 2), 1 / log2(1 + 3 / 2)]
    assert score.task_cost == pytest.approx([*upload_s, 1])
    assert score.task_seconds[:2] == pytest.approx(np.add(upload_s, 0.5))


def test_of_equal_gains_the_lower_index_suffers():
    _, score = scored(LOCAL, task(0, 0, 1), task(0, 0, 1))
    assert score.task_cost[1:] == pytest.approx([1 / log2(1.5), 1])


@pytest.mark.parametrize(
    ("decision", "seconds", "joules"),
    [
        (task(0, 0, cached_at=[0]), 0.5, 0),
        (task(0, 1, cached_at=[1]), 0.5, 0),
        (task(0, 1, cached_at=[0]), 1.0, 0),
        (task(1, 0, subchannel=0), 2.0, 1),
    ],
)
def test_uploads_and_hops_follow_the_caches(decision, seconds, joules):
    result, score = scored(decision, LOCAL, LOCAL)
    assert result.feasible
    assert (score.task_seconds[0], score.task_cost[0]) == pytest.approx((seconds, joules))


def test_each_limit_is_named_with_its_excess():
    cached = task(0, 0, cached_at=[0])
    assert broken(cached, cached, LOCAL) == [("C10", 0, 1e6)]
    assert broken(cached | {"cpu_hz": 5e9}, LOCAL, LOCAL) == [("C12", 0, 1e9)]
    assert broken(cached | {"cpu_hz": 2.5e8}, LOCAL, LOCAL) == [("C1", 0, 2)]
    assert broken(cached | {"subchannel": 1}, LOCAL, LOCAL) == [("subchannel", 0, 1)]
    sender = task(0, 0, 0, cpu_hz=1e9)
    assert broken(sender, sender, sender, deadline_s=9) == [("C4", 0, 1), ("C11", 0, 1)]


def test_cpu_and_time_have_a_tolerance_and_the_cache_has_none():
    cached = task(0, 0, cached_at=[0])
    assert not broken(cached | {"cpu_hz": 4e9 * (1 + 9e-7)}, LOCAL, LOCAL)
    assert broken(cached | {"cpu_hz": 4e9 * (1 + 2e-6)}, LOCAL, LOCAL)
    assert not broken(LOCAL, LOCAL, LOCAL, deadline_s=1 - 9e-7)
    assert broken(cached, LOCAL, LOCAL, cache_bits=1e6 - 1e-3)


def test_work_at_rate_zero_takes_forever_and_no_work_takes_no_time():
    dead = task(1, 1, 0, cpu_hz=0)
    result, _ = scored(LOCAL, LOCAL, dead)
    assert (result.status, result.objective) == ("violated", None)
    assert result.to_document()["violations"] == [
        {"constraint": "C1", "slot": 0, "index": 2, "excess": None}
    ]
    assert scored(LOCAL, LOCAL, dead, data_bits=[1e6, 1e6, 0])[0].objective == pytest.approx(2)


def test_a_batch_scores_as_its_members_do():
    instance = vnoma_opt.generate("noma", slots=4)
    decisions = vnoma_opt.solve(instance, "ha", reference=False).decisions

    def stacked(records, names):
        return {name: np.stack([getattr(each, name) for each in records]) for name in names}

    names = ["data_bits", "cycles_per_bit", "deadline_s", "gain"]
    slots = replace(instance.slots[0], **stacked(instance.slots, names))
    batch = Decision(**stacked(decisions, vars(decisions[0])))
    alone = [float(evaluate(*pair).cost) for pair in zip(instance.slots, decisions, strict=True)]
    assert evaluate(slots, batch).cost == pytest.approx(alone)
    assert evaluate(instance.slots[0], batch).cost[0] == pytest.approx(alone[0])
