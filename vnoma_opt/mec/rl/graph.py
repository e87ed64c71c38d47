"""`mec` for the `graph` learner. The places are: dropped, the device, and each server."""

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints, safe_divide, sum_by
from vnoma_opt.core.graph import Graph
from vnoma_opt.mec.evaluate import at, chosen_links
from vnoma_opt.mec.options import Options
from vnoma_opt.mec.types import CHANNEL, DROP, EQUAL, LOCAL, PROPORTIONAL, Decision, Slot

_ROUNDS = 24
_SHARPNESS = 12
_TINY, _LARGE = 1e-6, 1e6


def graph(slot: Slot) -> Graph | None:
    """A (task, place) pair has the features of the task's most likely option there.

    Costs are those under the loads of `expected`, over the task's least such cost.
    """
    if not slot.tasks:
        return None
    options = Options.of(slot)
    task, link, every = options.task, options.link, np.arange(len(options.task))
    chance, totals, cost = expected(options)
    least = cost[options.cheapest(cost)][task]
    unit = least * options.unit
    on_link, split = link >= 0, slot.splittable[task]
    server_rule = at(slot.server_sharing, options.resource[0], -1)
    band_rule = at(slot.band_sharing, at(slot.band, link, -1), -1)
    crowding = options.crowding(every, totals)
    own_s = np.minimum(options.seconds, 1e30) * options.even_split
    slowed = (1 + safe_divide(crowding.sum(axis=0) / 2, options.alone)).clip(max=_LARGE)
    channel = at(slot.channel, link, -1)
    by_option = [
        options.choice == DROP,
        on_link,
        4 * np.log(cost / least),
        np.log(least),
        np.minimum(options.alone / unit, _LARGE),
        *(options.load**2 / unit),
        *(crowding / unit),
        safe_divide(own_s, slot.deadline_s[task]),
        safe_divide(own_s * slowed, slot.deadline_s[task]),
        split * options.even_split,
        split,
        server_rule == EQUAL,
        server_rule == PROPORTIONAL,
        band_rule == EQUAL,
        band_rule == PROPORTIONAL,
        at(slot.radio, link) == CHANNEL,
        at(slot.channel_sic, channel),
        np.log1p(at(slot.tx_power_w * slot.signal_per_w, link) * (channel >= 0)) / 4,
        at(sum_by(channel, chance, len(slot.channel_hz)), channel) / 2,
        *(at(each, link) for each in _limit_features(slot, chance[on_link], options.unit)),
    ]
    row = best_rows(options, cost)
    place_chance = sum_by(task * row.shape[1] + place_of(options), chance, row.size)
    usage = safe_divide(options.load[0], np.maximum(totals[options.resource[0]], options.load[0]))
    features = [2 * place_chance.reshape(row.shape), *(at(each, row) for each in by_option)]
    return Graph.of(features, at(usage, row), row >= 0)


def expected(options: Options) -> tuple[Floats, Floats, Floats]:
    """Each option's chance, the loads, and its cost in units, near a logit equilibrium."""
    task, first, every = options.task, options.first[:-1], np.arange(len(options.task))
    chance = np.zeros(len(task))
    for done in range(_ROUNDS):
        totals = options.totals(every, present := chance * options.even_split**0.5)
        # A task does not crowd itself.
        cost = options.crowded(every, totals) - 2 * present * (options.load**2).sum(axis=0)
        cost = np.where(options.usable, cost / options.unit, np.inf).clip(_TINY, _LARGE)
        weight = (np.minimum.reduceat(cost, first)[task] / cost) ** _SHARPNESS
        chance += (weight / np.add.reduceat(weight, first)[task] - chance) * 2 / (done + 2)
    return chance, totals, cost


def _limit_features(slot: Slot, chance: Floats, unit: float) -> list[Floats]:
    """For each link: what it takes of its limits, how full they would be, and the same of items."""
    limits, capacity = len(slot.limit_capacity), slot.limit_capacity
    users = sum_by(slot.need_item, chance[slot.need_link], len(slot.item_size))
    demand = sum_by(slot.use_limit, slot.use_amount * chance[slot.use_link], limits)
    demand += sum_by(slot.item_limit, slot.item_size * -np.expm1(-users), limits)
    fullness = safe_divide(demand, capacity)

    def most(link: Ints, values: Floats) -> Floats:
        largest = np.zeros(slot.links)
        np.maximum.at(largest, link, np.minimum(values, _LARGE))
        return largest

    of_items = (
        safe_divide(slot.item_size, capacity[slot.item_limit]),
        fullness[slot.item_limit],
        users / 2,
        slot.item_cost / unit,
    )
    return [
        most(slot.use_link, safe_divide(slot.use_amount, capacity[slot.use_limit])),
        most(slot.use_link, fullness[slot.use_limit]),
        *(most(slot.need_link, each[slot.need_item]) for each in of_items),
    ]


def place_of(options: Options) -> Ints:
    return np.where(options.link >= 0, options.resource[0], options.choice) - DROP


def best_rows(options: Options, cost: Floats) -> Ints:
    """(tasks, places): the cheapest usable option at each place, or -1."""
    rows = np.flatnonzero(options.usable)
    rows = rows[np.argsort(cost[rows], kind="stable")]
    best = np.full((options.slot.tasks, options.slot.servers - DROP), -1)
    pair = options.task[rows] * best.shape[1] + place_of(options)[rows]
    pairs, firsts = np.unique(pair, return_index=True)
    best.flat[pairs] = rows[firsts]
    return best


def places(slot: Slot, decision: Decision) -> Ints:
    link = chosen_links(slot, decision.choice)
    place = np.where(link >= 0, at(slot.link_server, link), decision.choice)
    return np.where((link >= 0) & (decision.split == 0), LOCAL, place) - DROP
