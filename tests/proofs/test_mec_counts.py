"""The division by a server's number of tasks, which large slots alone would reach by themselves."""

import math
from unittest.mock import Mock

import numpy as np
import pytest

from tests.proofs.harness import MEC_HARD_WAY, assert_valid, cut_short, improve, patched, start
from tests.proofs.mec_cases import case, each_case
from vnoma_opt.mec.exact.allocation import COLUMNS, costs_of
from vnoma_opt.mec.exact.counts import with_limit
from vnoma_opt.mec.exact.incumbent import Side

AT_ONCE = {"stages._HELP_AFTER": -1e12, "counts._LEAST_RISE": -1e3}


@each_case(["no_local", "limits items drops no_local"])
def test_a_further_limit_cuts_off_only_the_decisions_that_pass_it(features, seed):
    known = case(features, seed, 4)
    table, (chosen, splits, costs) = known.table, (each[:60] for each in known.decisions)
    is_counted, rows = table.options["server"] == 0, np.empty((1, known.tasks, COLUMNS))
    for most in (1, 2):
        limited = costs_of(with_limit(table, is_counted, most), chosen, splits, rows, math.inf)
        expected = np.where(is_counted[chosen].sum(axis=1) <= most, costs, math.inf)
        assert limited == pytest.approx(expected)


@pytest.mark.parametrize("seed", [1, 2, 3, 5, 6, 7])
def test_the_sides_bound_is_valid_without_the_optimum_and_whenever_it_stops(seed):
    known, sides = case("family deadlines" if seed % 2 else "family weighted", seed, 4), Mock()
    sides.side_effect = Side

    def run(budget):
        return improve(start(known.slot, 1e-6, 1.1 * known.optimum, withhold=True), budget)

    with patched("mec", MEC_HARD_WAY | AT_ONCE | {"counts.Side": sides}):
        ended, *stopped = cut_short(run, seed, points=1)
    assert sides.called
    assert_valid(max(proof.bound for proof in [ended, *stopped]), known.optimum)
    assert ended.bound >= known.optimum * (1 - 1e-6)
