import pytest

import vnoma_opt
from tests.optim.clocks import jumping, use_clock
from vnoma_opt.core.budget import work_done

STOPPED_BY_WORK = {
    "large caches": ("noma", {"cache_bits": 3.2e8, "vehicles": 50}),
    "scarce CPU": ("noma", {"station_cpu_hz": 6e8}),
    "edge-cloud": ("edge-cloud", {"rsus": 20, "vehicles": 60, "rsu_link_bps": 1e9}),
}


def fast(instance, time_limit=1e9, **options):
    return vnoma_opt.solve(
        instance, "fast", options=options, time_limit=time_limit, reference=False
    )


@pytest.mark.parametrize("problem", ["noma", "edge-cloud"])
def test_fast_stops_within_its_gap(problem):
    result = fast(vnoma_opt.generate(problem, vehicles=20, slots=5))
    assert result.feasible
    assert result.gap <= 0.01


@pytest.mark.parametrize("case", STOPPED_BY_WORK)
def test_the_answer_is_the_same_whatever_the_clock_does(case, monkeypatch):
    problem, settings = STOPPED_BY_WORK[case]
    instance = vnoma_opt.generate(problem, slots=2, **{"vehicles": 20} | settings)
    seen = []
    for step_s in (0.0, 1e-3, 100.0):
        use_clock(monkeypatch, jumping(step_s))
        before, result = work_done(), fast(instance, stop_gap=0, slot_work=150_000)
        seen.append((result.slots, result.slot_bounds, work_done() - before))
    assert result.gap > 1e-8  # so the work ran out before a proof
    assert seen[0] == seen[1] == seen[2]


@pytest.mark.parametrize("limit", [{"slot_time_limit_s": 50}, {"time_limit": 100}])
def test_a_limit_in_seconds_still_stops_it(limit, monkeypatch):
    instance = vnoma_opt.generate("noma", vehicles=20)
    use_clock(monkeypatch, jumping(20.0))
    result = fast(instance, **limit)
    assert result.feasible
    assert result.gap > 0.1


def test_two_limits_for_a_slot_are_refused():
    with pytest.raises(vnoma_opt.InputError, match="not both"):
        fast(vnoma_opt.generate("noma"), slot_work=10, slot_time_limit_s=1)
