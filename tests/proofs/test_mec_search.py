"""Each search on its own, and the bounds inside it, against enumeration."""

import math
from itertools import product

import numpy as np
import pytest

from tests.proofs.harness import (
    MEC_HARD_WAY,
    MEC_SEARCHES,
    MEC_TREES,
    ample,
    assert_proven,
    assert_valid,
    cut_short,
    improve,
    patched,
    start,
)
from tests.proofs.mec_cases import SPLIT, WHOLE, beam_at, case, each_case
from vnoma_opt.mec.exact.beam_search import Layers, beam_search
from vnoma_opt.mec.exact.branch_and_price import Tree
from vnoma_opt.mec.exact.items import needs
from vnoma_opt.mec.exact.knapsack import completions, interpolate, relax_rows
from vnoma_opt.mec.exact.root import root_node

SUBSETS = np.array(list(product([0, 1], repeat=7)))


@pytest.mark.parametrize("seed", range(20))
def test_no_subset_gains_more_than_the_rows_prices_allow(seed):
    rng = np.random.default_rng(seed)
    gains, weights = rng.uniform(-0.2, 2, 7), rng.uniform(-0.2, 0.6, (1 + seed % 3, 7)).clip(0)
    room = np.where(rng.random(len(weights)) < 0.5, -1, rng.uniform(0, 1, len(weights)))
    loads, reduced, prices = SUBSETS @ weights.T, gains.copy(), rng.random(len(weights))
    refund = relax_rows(reduced, weights, 7, room, prices)
    true_gains = SUBSETS @ gains - loads**2 @ (room < 0)
    fit = ((loads <= room) | (room < 0)).all(axis=1)
    assert (true_gains[fit] <= (SUBSETS @ reduced + refund + 1e-12)[fit]).all()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("points", "span"), [(2, 1), (7, 0.5), (9, 4), (300, 4)])
def test_a_table_of_completions_stays_below_every_subset(seed, points, span):
    rng = np.random.default_rng(seed)
    costs, loads, per_unit = rng.uniform(-1.5, 0.2, 7), rng.uniform(0, 0.7, 7), (points - 1) / span
    tables = completions(costs, loads, per_unit, points)
    for row, so_far in product(range(8), np.linspace(0, 2, 9)):
        later = SUBSETS * (np.arange(7) >= row)
        least = (later @ costs + (so_far + later @ loads) ** 2).min() - so_far**2
        bound = interpolate(tables, row, so_far * per_unit)
        assert least - (1e-2 if points == 300 else math.inf) <= bound <= least + 1e-12


def random_layers(seed):
    """5 tasks on 3 servers. Even seeds have equal loads, and some a server twice in one task."""
    rng = np.random.default_rng(seed)
    server = rng.integers(3, size=15) if seed % 3 == 0 else np.tile(np.arange(3), 5)
    load = rng.uniform(0.1, 0.6, 15) if seed % 2 else rng.choice([0.1, 0.2, 0.3], 15)
    reduced, start = rng.uniform(0, 0.15, 15), -rng.uniform(0, 0.8, 3)
    if seed % 4 == 1:  # the servers are nearly alike, so that many states share a bucket
        server, load, reduced = np.tile(np.arange(3), 5), load[:5].repeat(3), 1e-9 * reduced
        start[:] = start[0]
    return Layers(np.arange(0, 16, 3), server, load, reduced, rng.uniform(0, 0.05, 5), start)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("merge", [False, True])
def test_the_beam_search_lists_a_choice_or_keeps_its_floor_below_it(seed, merge):
    layers = random_layers(seed)
    choices = np.array(list(product(range(3), repeat=5))) + layers.first[:-1]
    loads = ((layers.server[choices, None] == np.arange(3)) * layers.load[choices, None]).sum(1)
    costs = layers.reduced[choices].sum(axis=1) + ((layers.start + loads) ** 2).sum(axis=1)
    for slack, (width, points) in product(
        [0.7 * costs.min(), *np.sort(costs)[[0, 3, 40]] + 1e-7],
        [(1, 2), (1, 200), (3, 200), (400, 5)],
    ):
        trail, bounds, steps = np.empty((5, width), np.int64), np.empty(width + 1), np.array([1])
        count = beam_search(layers, slack, width, points, merge, steps, trail, bounds)
        state, listed = np.arange(count), np.zeros(count, int)
        for task in range(4, -1, -1):
            state, child = np.divmod(trail[task, state], 3)
            listed += child * 3 ** (4 - task)
        assert np.allclose(bounds[:count], costs[listed], 1e-10, 0)
        assert len(set(listed)) == count
        stands_for = np.arange(len(costs))[:, None] == listed
        if merge:
            same_loads = np.isclose(loads[:, None], loads[listed], 1e-9, 1e-12).all(axis=2)
            stands_for = same_loads & (costs[:, None] >= costs[listed] - 1e-12)
        assert_valid(bounds[width], costs[~stands_for.any(axis=1)].min())
        assert width < 400 or bounds[width] >= slack


@each_case(["family weighted"], seeds=8)
def test_the_options_that_the_beam_drops_are_in_its_floor(features, seed):
    """At the optimum's own prices, its reduced costs are all that sets it above the bound."""
    known = case(features, seed, 4)
    table, (chosen, _, costs) = known.table, known.decisions
    node = root_node(table, np.isin(np.arange(len(table.options)), chosen[costs.argmin()]))
    prices = next(known.relaxations(node)).prices
    assert_valid(beam_at(prices, start(known.slot, 0.0, 0.995 * costs.min()), table), costs.min())


@each_case(WHOLE + SPLIT, seeds=1)
@pytest.mark.parametrize("search", MEC_TREES)
def test_each_tree_alone_proves_the_optimum(features, seed, search):
    known = case(features, seed, 4)
    with patched("mec", MEC_HARD_WAY | MEC_SEARCHES[search]):
        proof = improve(start(known.slot, 1e-4), ample().at_most_work(3_000_000))
    assert_proven(proof, known.optimum)


@each_case(WHOLE + SPLIT, seeds=1)
@pytest.mark.parametrize("search", MEC_SEARCHES)
def test_each_search_is_valid_without_the_optimum_and_whenever_it_stops(features, seed, search):
    known = case(features, seed, 4)
    splits = "splits" in features  # their intervals never shrink to a point

    def run(budget):
        proof = start(known.slot, 0.0, known.optimum * (1.003 if splits else 1.15), withhold=True)
        return improve(proof, budget.at_most_work(15_000 if splits else 3_000_000))

    with patched("mec", MEC_HARD_WAY | MEC_SEARCHES[search]):
        ended, *stopped = cut_short(run, seed, points=1)
    assert_valid(max(proof.bound for proof in [ended, *stopped]), known.optimum)
    assert splits or search == "beam" or ended.bound >= known.optimum * (1 - 1e-6)


@each_case(["items no_local drops", "items rules", "splits rules", "splits", "channels"], seeds=3)
def test_each_decision_of_a_divided_node_is_in_a_child_or_above_what_was_closed(features, seed):
    known, divide = case(features, seed, 4), Tree._branch
    table, (chosen, splits, costs) = known.table, known.decisions
    place, item = needs(table, chosen.ravel())
    needed = np.zeros((len(chosen), table.items), bool)
    needed[place // known.tasks, item] = True

    def inside(node):
        in_range = (node.splits[0] <= splits) & (splits <= node.splits[1])
        in_range |= ~table.options["splittable"][chosen]
        return (node.allowed[chosen] & in_range).all(1) & needed[:, list(node.held)].all(1)

    def checked(tree, node, relaxed):
        before, children = inside(node), divide(tree, node, relaxed)
        lost = before & ~np.any([*map(inside, children), ~before], axis=0)
        assert_valid(tree.finished, costs[lost].min(initial=math.inf) if children else math.inf)
        return children

    poor = np.sort(costs[costs < math.inf])[:30].max() * 1.01
    changes = {"branch_and_price.Tree._branch": checked}
    with patched("mec", MEC_HARD_WAY | MEC_SEARCHES["tree on prices"] | changes):
        proof = improve(start(known.slot, 0.0, poor, withhold=True), ample().at_most_work(25_000))
    assert_valid(proof.bound, costs.min())
