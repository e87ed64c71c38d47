"""Propagation, prices and blocks at random nodes, against every decision and every set."""

import math
from functools import cache
from itertools import product

import numpy as np
import pytest

from tests.proofs.harness import ample, assert_valid, patched, start
from tests.proofs.mec_cases import SPLIT, WHOLE, bound_at_its_prices, case, each_case
from vnoma_opt.mec import proving
from vnoma_opt.mec.exact.allocation import COLUMNS, set_cost
from vnoma_opt.mec.exact.congestion import fits, least_delays, split_range, take
from vnoma_opt.mec.exact.lagrangian import dual_value
from vnoma_opt.mec.relaxation import relax


@each_case(WHOLE + SPLIT)
def test_propagation_keeps_every_feasible_decision(features, seed):
    known = case(features, seed, 4)
    table = known.table
    for node, (chosen, splits, _) in known.nodes(12):
        assert node.allowed[chosen].all()
        assert ((node.decided < 0) | (node.decided == chosen)).all()
        for row, split in list(zip(chosen, splits, strict=True))[:: len(chosen) // 20 + 1]:
            for n, index in enumerate(row):
                delays = least_delays(table.options, table.snr_per_w, index, row, split)
                assert (node.delays[index] <= np.multiply(delays, 1 + 1e-12)).all()
                ends = node.least_split[n], node.most_split[n]
                low, high = split_range(table.options[index], delays, *ends)
                assert low <= split[n] <= high


@each_case(WHOLE + SPLIT)
@pytest.mark.parametrize("solved", [False, True], ids=["any prices", "the best prices"])
def test_no_decision_is_below_a_nodes_bound_plus_its_reduced_costs(features, seed, solved):
    known = case(features, seed, 4)
    for node, (chosen, _, costs) in known.nodes(4):
        for relaxed in known.relaxations(node, solved):
            if len(costs):
                reduced = (relaxed.priced.value[chosen] - relaxed.priced.least).sum(axis=1)
                assert (relaxed.bound + reduced <= costs * (1 + 1e-8)).all()


@each_case(WHOLE)
def test_the_bound_of_a_node_with_one_decision_is_its_cost(features, seed):
    known = case(features, seed, 4)
    *_, (node, (_, _, costs)) = known.nodes(3)
    for relaxed in known.relaxations(node):
        if costs.min(initial=math.inf) < relaxed.proof.cutoff:
            assert relaxed.bound == pytest.approx(costs[0], rel=1e-4)


def best_set(relaxed, block):
    """The least cost less profit of any set of the block's options, by trying them all."""
    table, node, blocks, prices = relaxed.table, relaxed.node, relaxed.blocks, relaxed.prices
    own = np.flatnonzero(node.allowed & (blocks.home == block))
    tasks = np.unique(relaxed.task[own])
    choices = [[*own[relaxed.task[own] == n], *[-1] * int(node.decided[n] < 0)] for n in tasks]
    free, best = blocks.rows[blocks.first_row[block] :][: blocks.free_rows[block]], math.inf
    profit = prices[relaxed.first_task :] * (node.decided < 0)
    for members in product(*choices):
        members = np.array([each for each in members if each >= 0], np.int64)
        used, holders = np.zeros(len(table.room)), np.zeros(table.items, np.int64)
        value = relaxed.priced.charge[members].sum() - profit[relaxed.task[members]].sum()
        for option in table.options[members]:
            value += 0 if fits(option, blocks.claims, used, holders, table.room) else math.inf
            value += take(option, blocks.claims, used, holders)
        if value < best:
            ones, rows = np.ones(len(members)), np.empty((len(members), COLUMNS))
            shared = free, blocks.free_row, prices.copy(), rows, best - value
            best = min(best, value + set_cost(table, node.delays, members, ones, *shared))
    return best


@cache
def pricing_problems(features, seed):
    known, found = case(features, seed, 6), []
    for node, _ in list(known.nodes(4))[:2]:
        for relaxed in list(known.relaxations(node, solved=False))[1:]:
            sets = sum(best_set(relaxed, block) for block in range(len(relaxed.blocks.free_rows)))
            found.append(
                (relaxed, dual_value(relaxed.table, relaxed.prices, relaxed.priced) + sets)
            )
    return found


@each_case(WHOLE, seeds=3)
def test_pricing_finds_each_blocks_best_set_or_stays_below_it(features, seed):
    for relaxed, truth in pricing_problems(features, seed):
        noise = 1e-8 * relaxed.prices[relaxed.first_task :].sum()
        for relaxed.block_work, relaxed.smoothing, caps in [
            (1, noise, {}),
            (150, 1e6 * noise, {}),
            (10**9, noise, {"relaxation._LARGEST_SET": 1}),
            (10**9, noise, {"relaxation._SETS_A_ROUND": 1}),
            (10**9, 1e7 * noise, {}),
        ]:
            with patched("mec", caps):
                bound = bound_at_its_prices(relaxed)
            assert bound <= truth + noise
            if relaxed.block_work > 150 and "relaxation._LARGEST_SET" not in caps:
                assert bound >= min(truth - noise - relaxed.smoothing, relaxed.proof.cutoff)


@each_case(WHOLE + SPLIT, seeds=1)
def test_the_cvxpy_relaxation_is_a_bound_and_about_as_good_as_the_methods_prices(features, seed):
    known = case(features, seed, 4)
    relax(conic := start(known.slot), ample())
    proving.relax_by_newton(newton := start(known.slot), ample())
    assert_valid(max(conic.bound, newton.bound), known.optimum)
    if not {"rules", "channels", "splits", "items"} & set(features.split()):
        assert conic.bound == pytest.approx(newton.bound, rel=1e-3)
