"""Propagation, prices and blocks at random nodes, against every decision and every set."""

import math
from functools import cache
from itertools import product

import numpy as np
import pytest

from tests.proofs.harness import ample, assert_valid, patched, plain_python, start
from tests.proofs.mec_cases import FAMILIES, SPLIT, WHOLE, bound_at_its_prices, case, each_case
from vnoma_opt.mec import proving
from vnoma_opt.mec.exact.allocation import COLUMNS, costs_of, set_cost
from vnoma_opt.mec.exact.blocks import no_blocks
from vnoma_opt.mec.exact.congestion import fits, least_delays, split_range, take
from vnoma_opt.mec.exact.items import holding, needs
from vnoma_opt.mec.exact.lagrangian import dual_value, price_options
from vnoma_opt.mec.exact.root import root_node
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


AMPLE = 10**7
TABLES, BOXES = {"set_search._FEWEST_FOR_A_TABLE": 1}, {"pricing._WORK_BEFORE_BOXES": -AMPLE}
PRICINGS = {
    "plain": (AMPLE, 1e-8, {}),
    "loose": (AMPLE, 0.1, {"set_search._NODES_FOR_SPARE_SETS": 0}),
    "one set kept": (AMPLE, 1e-8, {"relaxation._SETS_A_ROUND": 1}),
    "tables": (AMPLE, 1e-4, TABLES | {"set_search._NODES_FOR_SPARE_SETS": 0}),
    "boxes": (20_000, 1e-3, BOXES),
    "cut short": (120, 1e-2, TABLES),
    "boxes cut short": (600, 1e-3, BOXES),
    "small sets only": (AMPLE, 1e-8, {"relaxation._LARGEST_SET": 1}),
}
"""The work for each block, the tolerance, and other limits. The first four must be exact."""


@each_case(WHOLE + FAMILIES, seeds=2)
@pytest.mark.parametrize("pricing", PRICINGS)
def test_pricing_finds_each_blocks_best_set_or_stays_below_it(features, seed, pricing):
    work, tolerance, limits = PRICINGS[pricing]
    for relaxed, truth in pricing_problems(features, seed):
        unit = relaxed.prices[relaxed.first_task :].sum()
        relaxed.block_work, relaxed.smoothing = work, tolerance * unit
        with plain_python(), patched("mec", limits):
            bound = bound_at_its_prices(relaxed)
        assert bound <= truth + 1e-8 * unit
        if pricing in list(PRICINGS)[:4]:
            assert bound >= min(truth - (tolerance + 1e-8) * unit, relaxed.proof.cutoff)


@each_case([*(each for each in WHOLE if "items" in each), "a dear item"], seeds=4)
def test_paying_for_items_in_advance_changes_no_decision_that_needs_them(features, seed):
    known = case(features, seed, 4)
    table, (chosen, splits, costs) = known.table, known.decisions
    for row in np.argsort(costs)[: (costs < math.inf).sum()][:40]:
        held = tuple(np.unique(needs(table, chosen[row])[1]).tolist())[: 1 + row % 2]
        paid, _ = holding(table, no_blocks(table), held)
        rows = np.empty((1, known.tasks, COLUMNS))
        (cost,) = costs_of(paid, chosen[[row]], splits[[row]], rows, 2 * costs[row] + 1)
        assert cost + paid.held_cost == pytest.approx(costs[row])
        node = root_node(paid, np.isin(np.arange(len(table.options)), chosen[row]))
        prices = np.zeros(len(table.rules) + len(table.room) + known.tasks)
        priced = price_options(paid, node, no_blocks(paid), prices)
        assert paid.held_cost <= dual_value(paid, prices, priced) <= costs[row] * (1 + 1e-9)


@each_case(WHOLE + SPLIT, seeds=1)
def test_the_cvxpy_relaxation_is_a_bound_and_about_as_good_as_the_methods_prices(features, seed):
    known = case(features, seed, 4)
    relax(conic := start(known.slot), ample())
    proving.relax_by_newton(newton := start(known.slot), ample())
    assert_valid(max(conic.bound, newton.bound), known.optimum)
    if not {"rules", "channels", "splits", "items"} & set(features.split()):
        assert conic.bound == pytest.approx(newton.bound, rel=1e-3)
