"""Small `mec` slots with all their decisions, and random nodes and prices to bound them at."""

import math
from dataclasses import replace
from functools import cache, cached_property
from itertools import product

import numpy as np
import pytest

import vnoma_opt
from tests.mec.cases import paper
from tests.mec.random_slots import instance_of, random_slot
from tests.mec.truth import Truth
from tests.proofs.harness import ample, patched, start, switched_off
from vnoma_opt.api.instances import to_document
from vnoma_opt.mec.exact.allocation import COLUMNS, costs_of
from vnoma_opt.mec.exact.beam_stage import beam_searches
from vnoma_opt.mec.exact.blocks import groupings, no_blocks
from vnoma_opt.mec.exact.incumbent import Incumbent, as_evaluated
from vnoma_opt.mec.exact.records import PROPORTIONAL
from vnoma_opt.mec.exact.relaxation import Relaxation, Start, restriction
from vnoma_opt.mec.exact.root import root_node
from vnoma_opt.mec.exact.table import table_of

SLSQP = 1e-8
"""The relative error allowed to the enumeration's shares."""

WHOLE = [
    "ties",
    "deadlines drops no_local",
    "bands deadlines",
    "bands deadlines clock power units",
    "bands rules no_local",
    "bands rules deadlines drops ties",
    "rules power deadlines no_local drops",
    "channels no_local",
    "channels ties deadlines drops",
    "limits items drops no_local",
    "items ties rules",
    "bands channels rules limits items zeros drops",
]
SPLIT = [
    "splits",
    "splits deadlines bands",
    "splits rules bands",
    "splits clock power deadlines",
    "splits clock channels items zeros",
]
FAMILIES = ["family equal", "family services", "family deadlines"]


def _both(link, **fields):
    """Changes to the paper slot that leave each of its two tasks this link and nothing else."""
    fields |= {"links": [link], "local": ...}
    return {f"tasks.{n}.{name}": value for n in range(2) for name, value in fields.items()}


_RADIO = {"server": 0, "tx_power_w": 1, "snr_per_w": 3}
_ON_CHANNEL = _RADIO | {"channel": 0, "snr_per_w": [1e-3, 0]}
CORNERS = {
    "a power that costs nothing": _both(
        _RADIO | {"bandwidth_hz": 1e6, "power_control": True}, energy_weight=0
    ),
    "only devices": {"tasks.0.links": [], "tasks.1.links": []},
    "a dear item": _both({"server": 0, "needs": [0]})
    | {"items.0.cost": 1e6, "limits.1.capacity": 0},
    "a loud neighbour": _both(_ON_CHANNEL)
    | {"tasks.1.links": [_ON_CHANNEL | {"snr_per_w": [1e6, 0]}]},
    "a deadline that takes nearly all": _both({"server": 0}) | {"tasks.0.deadline_s": 0.126},
    "no work in proportion": _both({"server": 0})
    | {"servers.0.sharing": "proportional", "tasks.0.cycles": 0},
    **{
        f"deadlines that {rule} shares just meet": _both({"server": 0}, deadline_s=0.25)
        | {"servers.0.sharing": rule}
        for rule in ("free", "equal", "proportional")
    },
}


class Case:
    def __init__(self, document):
        self.slot, self.tasks = instance_of(document).slots[0], len(document["tasks"])
        self.truth = Truth(document)

    @property
    def table(self):
        """Of a copy of the slot, so that it is built again and a mutant of that code counts."""
        return as_evaluated(table_of(replace(self.slot)))

    @cached_property
    def optimum(self):
        return self.truth.optimum()[0]

    @cached_property
    def decisions(self):
        """Rows of options and of splits, and their costs. Splits are drawn at random.

        Of a larger slot there is only a sample.

        The costs are the method's own, which test_mec_options.py compares with the enumeration's.
        """
        table, rng = self.table, np.random.default_rng(0)
        options, first = table.options, table.first_option
        exist = np.flatnonzero(options["cost"] < math.inf)
        chosen = np.array(list(product(*np.split(exist, np.searchsorted(exist, first[1:-1])))))
        chosen = np.tile(chosen, (4 if options["splittable"].any() else 1, 1))
        chosen = rng.permutation(chosen)[: 400 if self.tasks <= 4 else 60]
        drawn = np.minimum(rng.uniform(0, 1.2, chosen.shape), 1)
        splits = np.where(options["splittable"][chosen], drawn, 1.0 - options["is_local"][chosen])
        return chosen, splits, self.costs(chosen, splits)

    def costs(self, chosen, splits):
        rows, enough = np.empty((1, self.tasks, COLUMNS)), start(self.slot).cutoff
        costs = costs_of(self.table, chosen, splits, rows, enough)
        return np.where(costs < enough, costs, math.inf)

    def nodes(self, count):
        """Yields the root, and then nodes that keep less and less around a good decision.

        Each comes with the feasible decisions that it had before anything was propagated.
        """
        (chosen, splits, costs), table = self.decisions, self.table
        rng, task = np.random.default_rng(count), table.options["task"]
        for keep in np.linspace(1, 0, count):
            row = np.argsort(costs)[rng.integers(min(len(costs), 10))]
            allowed = (rng.random(self.tasks) < keep)[task] & (rng.random(len(task)) < 0.5 + keep)
            allowed[chosen[row]] = True
            splittable = table.options["splittable"][chosen]
            near = (splits[row] + np.outer([-1, 1], rng.random(self.tasks) * keep)).clip(0, 1)
            ranges = np.where(splittable[row] & (keep < 1), near, [[0.0], [1.0]])
            in_range = ~splittable | ((ranges[0] <= splits) & (splits <= ranges[1]))
            inside = (allowed[chosen] & in_range).all(axis=1) & (costs < math.inf)
            node = restriction(table, allowed, ranges)
            assert node or not inside.any()
            if node:
                yield node, (chosen[inside], splits[inside], costs[inside])

    def relaxations(self, node, solved=True):
        """With no blocks, and with each grouping. Unless `solved`, the prices are arbitrary."""
        table, rng = self.table, np.random.default_rng(int(node.allowed.sum()))
        costs = self.decisions[2]
        unit = min(costs.min(), 1e3 * self.slot.time_weight.max()) / self.tasks or 1.0
        for blocks in [no_blocks(table), *groupings(table, node.allowed, 1.0 * node.allowed)]:
            levels = np.sqrt(unit) * rng.random(len(table.rules)) * (table.rules <= PROPORTIONAL)
            limits = 0.3 * unit * rng.random(len(table.room))
            prices = np.concatenate([levels, limits, unit * rng.uniform(0.5, 3, self.tasks)])
            prices[: len(blocks.owned)][blocks.owned] = 0.0
            proof = start(self.slot, 1e-4, 2 * np.median(costs[costs < math.inf]))
            relaxed = Relaxation(table, blocks, node, Start(prices, 0.1 * unit), proof)
            if solved:
                list(relaxed.solve(0.0))
            else:
                bound_at_its_prices(relaxed)
            yield relaxed


def bound_at_its_prices(relaxed):
    relaxed.bound = -math.inf
    list(relaxed._price(relaxed.prices))
    return relaxed.bound


def beam_at(prices, proof, table):
    """Run the beam searches at these prices, for a proof that gets no decision from them."""
    root = Relaxation(table, no_blocks(table), root_node(table), Start(prices, 1.0), proof)
    bound_at_its_prices(root)
    proof.update_incumbent = switched_off
    with patched("mec", {"beam_stage.polish": switched_off}):
        list(beam_searches(Incumbent(proof, table, switched_off), root, ample()))
    return proof.bound


@cache
def case(features, seed, tasks):
    """The first slot from this seed on that is feasible."""
    if features in CORNERS:
        return Case(to_document(paper(CORNERS[features]))["slots"][0])
    if features.startswith("family "):
        settings = vnoma_opt.mec.family(features.removeprefix("family "), tasks, 2)
        return Case(to_document(vnoma_opt.generate("mec", seed=seed, **settings))["slots"][0])
    names = [each.replace("_", " ") for each in features.split()]
    drawn = Case(random_slot(seed, tasks, names, servers=2))
    return drawn if drawn.decisions[2].min() < math.inf else case(features, seed + 100, tasks)


def each_case(mixes, seeds=2):
    pairs = [(features, seeds * at + n) for at, features in enumerate(mixes) for n in range(seeds)]
    return pytest.mark.parametrize(("features", "seed"), pairs)
