import pytest

import vnoma_opt
from tests.cases import paper_edge_cloud


def checked(first, second, **changes):
    keys = ("server", "cpu_hz", "bandwidth_hz")
    tasks = [dict(zip(keys, task, strict=True)) for task in (first, second)]
    return vnoma_opt.check(paper_edge_cloud(**changes), [{"tasks": tasks}], reference=False)


def broken(*tasks):
    return [(v.constraint, v.index, v.excess) for v in checked(*tasks).violations]


@pytest.mark.parametrize(
    ("second", "joules"),
    [
        ((0, 1e9, 1e6), 0.5 + 5),
        ((1, 2e9, 1e6), 0.5 + 0.2 + 2.5),
        (("cloud", 1e10, 1e6), 0.5 + 1 + 2),
    ],
)
def test_cost_is_air_wire_and_run_energy(second, joules):
    result = checked((0, 1e9, 1e6), second)
    assert result.feasible
    assert result.objective == pytest.approx(0.5 + 5 + joules)


def test_each_limit_is_named_with_its_excess():
    assert broken((0, 5e8, 1e6), (1, 2e9, 1e6)) == [("E1", 0, pytest.approx(0.5))]
    assert broken((0, 2e9, 1e6), ("cloud", 3e10, 1e6)) == [("E2", "cloud", 2e10)]
    assert broken((0, 2e9, 2e6), (1, 2e9, 1e6)) == [("E3", 0, 1e6)]


def test_a_share_of_zero_is_a_violation_even_at_no_power():
    result = checked((0, 0, 1e6), (1, 2e9, 1e6), rsu_power_w=0)
    assert (result.status, result.objective, result.gap) == ("violated", None, 1)


def test_the_optimum_is_the_one_found_on_paper():
    assert vnoma_opt.solve(paper_edge_cloud()).objective == pytest.approx(1 + 2.5 + 2.7)


def test_a_deadline_met_only_within_the_tolerance_is_not_called_infeasible():
    # With everything to itself, the one task takes 0.25 s on the air and 0.5 s to run.
    def status(deadline_s):
        instance = paper_edge_cloud(rsu=[0], cloud_cpu_hz=0, deadline_s=deadline_s)
        return vnoma_opt.solve(instance).status

    assert [status(0.75 * (1 - short)) for short in (0, 1e-6, 1e-5)] == [
        "optimal",
        "optimal",
        "infeasible",
    ]


def test_the_tolerance_is_used_where_it_is_worth_more_than_the_gap():
    # The first task needs all but 0.1% of the CPU, so 1e-6 more of it speeds the second by 0.2%.
    instance = paper_edge_cloud(
        rsu_cpu_hz=[1e9], cloud_cpu_hz=0, data_bits=0, deadline_s=[1.001, 1e4]
    )
    result = vnoma_opt.solve(instance, gap=2e-4)
    assert result.status == "optimal"
    assert result.objective < 5 * (1.001 + 1001) * (1 - 1e-3)
