"""One option's value at given prices, and the cost of fixed choices, against direct searches."""

import math

import numpy as np
import pytest

from tests.proofs.harness import assert_valid, patched, plain_python
from tests.proofs.mec_cases import CORNERS, SLSQP, SPLIT, WHOLE, case, each_case
from vnoma_opt.mec.exact.congestion import deadline_row, least_delays, split_range, terms_of
from vnoma_opt.mec.exact.records import PROPORTIONAL
from vnoma_opt.mec.exact.scale import most_cost
from vnoma_opt.mec.exact.splits import best_split
from vnoma_opt.mec.exact.subproblem import lagrangian, solve_option


def priced_options(known, only_splittable=False):
    """Yields each option with its delays beside some decision's other tasks, and two levels."""
    table, (chosen, splits, costs) = known.table, known.decisions
    rng, unit = np.random.default_rng(0), math.sqrt(costs.min() / known.tasks)
    for index, option in enumerate(table.options):
        if option["cost"] < math.inf and (option["splittable"] or not only_splittable):
            row = rng.choice(np.flatnonzero(costs < math.inf))
            delays = least_delays(table.options, table.snr_per_w, index, chosen[row], splits[row])
            is_priced = np.array([option["radio_rule"], option["server_rule"]]) <= PROPORTIONAL
            yield option, delays, unit * rng.choice([0.03, 0.3, 1, 3], 2) * is_priced


def least_on_a_grid(option, split, terms):
    """Try upload times and run times, on a grid that closes in on the best."""
    air_work, run_work = split * option["air_s"], split * option["run_s"]
    kept_s, kept_j = (1 - split) * option["local_s"], (1 - split) * option["local_j"]
    if max(air_work, run_work, kept_s) > 1e50:
        return math.inf
    floors = np.array([terms.air_floor, terms.run_floor])
    centre, best = np.log(np.array([air_work, run_work]) + 1e-300), math.inf
    for reach in [12, 2, 0.4, 0.1, 0.02]:
        logs = centre + np.linspace(-reach, reach, 81)[:, None]
        air_s, run_s = np.maximum(np.exp(logs), floors).T
        air_s, power = air_s[:, None], 1.0
        if option["power_control"]:
            power = np.expm1(np.log1p(option["snr"]) * air_work / air_s) / option["snr"]
        seconds = np.maximum(air_s + run_s + split * option["extra_s"], kept_s)
        joules = kept_j
        if option["scalable"] and kept_s:
            with np.errstate(divide="ignore"):
                unhurried_s = np.cbrt(2 * kept_j * kept_s**2 / option["time_weight"])
            seconds = np.maximum(seconds, min(unhurried_s, option["deadline_s"]))
            joules = kept_j * (kept_s / seconds) ** 2
        cost = split * option["cost"] + joules + option["time_weight"] * seconds
        cost += option["air_w"] * power * air_s + terms.air_level**2 * air_work / air_s
        cost += option["run_w"] * run_s + terms.run_level**2 * run_work / run_s
        cost[seconds > option["deadline_s"]] = math.inf
        if cost.min() < best:
            air, run = np.unravel_index(cost.argmin(), cost.shape)
            best, centre = cost.min(), np.log([air_s[air, 0], run_s[run]])
    return best


@each_case(WHOLE + SPLIT)
def test_an_options_value_is_its_least_cost(features, seed):
    for option, delays, levels in priced_options(case(features, seed, 4)):
        for split in [0.1, 0.4, 0.7, 0.9] if option["splittable"] else [1.0 - option["is_local"]]:
            terms = terms_of(delays, split, *levels)
            value, least = (
                solve_option(option, split, terms).value,
                least_on_a_grid(option, split, terms),
            )
            assert_valid(value, least + 1e-90)
            assert value >= 0.97 * least - 1e-90


@each_case(SPLIT, seeds=4)
@pytest.mark.parametrize("most_points", [2, 3, 200])
def test_no_split_is_below_the_bound_of_its_interval(features, seed, most_points):
    for option, delays, levels in priced_options(case(features, seed, 4), only_splittable=True):
        for ends in [(0.0, 1.0), (0.3, 0.8)]:
            low, high = split_range(option, delays, *ends)
            if low > high:
                continue
            with plain_python(), patched("mec", {"splits._MOST_POINTS": most_points}):
                bound, best = best_split(option, delays, low, high, *levels)
            values = [
                solve_option(option, split, terms_of(delays, split, *levels)).value
                for split in [best, *np.linspace(low, high, 25)]
            ]
            assert low <= best <= high
            assert_valid(bound, min(values))
            assert most_points < 200 or bound >= values[0] * (1 - 1e-5)


@each_case(SPLIT, seeds=4)
def test_one_splits_weights_bound_every_other_split(features, seed):
    for option, delays, levels in priced_options(case(features, seed, 4), only_splittable=True):
        points = [(split, terms_of(delays, split, *levels)) for split in np.linspace(0.01, 1, 7)]
        solved = [solve_option(option, *point) for point in points]
        values = np.array([each.value for each in solved])
        for own in np.flatnonzero(values < math.inf):
            bounds = np.array([lagrangian(option, *point, solved[own]) for point in points])
            assert bounds[own] == pytest.approx(values[own], rel=1e-12)
            assert (bounds <= values * (1 + 1e-9)).all()
            assert (np.diff(bounds, 2) <= 1e-9 * np.abs(bounds).max()).all(), "it must be concave"


@each_case([*WHOLE, *SPLIT, *CORNERS])
def test_fixed_choices_and_splits_cost_what_the_enumeration_says(features, seed):
    known = case(features, seed, 4)
    (chosen, splits, costs), options = known.decisions, known.table.options
    ranked = np.argsort(costs)
    assert costs[costs < math.inf].max() <= most_cost(known.table)
    for row in [*ranked[:3], *ranked[:: len(ranked) // 6 + 1]]:
        entries = {
            n: {"choice": {-1: "local", -2: "drop"}.get(choice, choice), "split": splits[row, n]}
            for n, choice in enumerate(options["choice"][chosen[row]].tolist())
        }
        (cost,), (truth, _) = (
            known.costs(chosen[[row]], splits[[row]]),
            known.truth.fill_in(entries),
        )
        assert_valid(cost, truth)
        assert cost >= truth * (1 - 30 * SLSQP)


@each_case([each for each in SPLIT if "deadlines" in each], seeds=4)
def test_no_split_outside_an_options_range_is_in_time(features, seed):
    for option, delays, _ in priced_options(case(features, seed, 4), only_splittable=True):
        low, high = split_range(option, delays, 0.0, 1.0)
        whole = (
            delays[0],
            max(delays[1], option["air_s"]),
            delays[2],
            max(delays[3], option["run_s"]),
        )
        for split in (low - 1e-9, high + 1e-9):
            if 0 < split <= 1:
                assert (
                    solve_option(option, split, terms_of(whole, split, 0.0, 0.0)).value == math.inf
                )


@each_case([each for each in [*WHOLE, *CORNERS] if "deadline" in each])
def test_every_feasible_decision_keeps_the_deadline_rows(features, seed):
    known = case(features, seed, 4)
    options, (chosen, _, costs) = known.table.options, known.decisions
    assert costs.min() < math.inf
    for kind in ("server", "radio"):
        size, most = np.array([deadline_row(each, kind == "radio") for each in options]).T
        for row in chosen[costs < math.inf]:
            together = options[kind][row, None] == options[kind][row]
            assert (together @ size[row] <= most[row] * (1 + 1e-9)).all()


def test_an_interval_with_two_infeasible_ends_keeps_its_feasible_middle():
    option, _, levels = next(priced_options(case("splits", 0, 4), only_splittable=True))
    delays = 0.0, option["air_s"], 0.0, option["run_s"]
    offloaded_s = option["air_s"] + option["extra_s"] + option["run_s"]
    split = option["local_s"] / (option["local_s"] + offloaded_s)
    option["deadline_s"] = 1.001 * split * offloaded_s
    value = solve_option(option, split, terms_of(delays, split, *levels)).value
    assert best_split(option, delays, 1e-15, 1.0, *levels)[0] <= value < math.inf
