from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from vnoma_opt.study.statistics import estimate, interquartile_mean, paired_difference


def grid(values):
    return [(value, draw, seed) for (draw, seed), value in np.ndenumerate(values)]


def test_the_interquartile_mean_is_scipys_trimmed_mean():
    values = np.random.default_rng(0).lognormal(size=(10, 4))
    found = estimate(grid(values), interquartile_mean)
    assert found.value == pytest.approx(stats.trim_mean(values.ravel(), 0.25))


def test_over_instances_alone_the_interval_is_scipys():
    values = np.random.default_rng(1).exponential(size=60)
    theirs = stats.bootstrap((values,), np.mean, method="percentile", rng=0).confidence_interval
    found = estimate(grid(values[:, None]))
    assert (found.low, found.high) == pytest.approx(tuple(theirs), rel=0.03)


def test_many_instances_do_not_hide_that_the_seeds_differ():
    found = estimate(grid(np.zeros((100, 1)) + np.array([0.0, 1, 2])))
    assert (found.low, found.value, found.high) == pytest.approx((0, 1, 2))


def test_the_interval_covers_the_truth_about_as_often_as_it_says():
    rng = np.random.default_rng(2)
    draws = (
        rng.normal(size=(15, 1)) + rng.normal(size=10) + rng.normal(size=(15, 10))
        for _ in range(100)
    )
    covered = sum(each.low < 0 < each.high for each in map(estimate, map(grid, draws)))
    assert 88 <= covered < 100


def test_one_run_has_no_interval_and_none_has_no_estimate():
    assert (estimate([(3.0, 0, 0)]).low, estimate([])) == (None, None)


def test_pairing_sees_a_small_difference_among_unlike_instances():
    def rows(extra):
        return [
            SimpleNamespace(
                instance=draw,
                seed=0,
                gap=10.0 * draw + extra,
                reference=SimpleNamespace(case=SimpleNamespace(draw=draw)),
            )
            for draw in range(8)
        ]

    found = paired_difference(rows(0.5), rows(0)[::-1], lambda row: row.gap)
    assert (found.low, found.high) == pytest.approx((0.5, 0.5))
