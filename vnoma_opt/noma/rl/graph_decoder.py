"""From the `graph` network's probabilities to a `noma` decision.

The network says what it is worth to have each vehicle upload, and how many should. Subchannel by
subchannel, a beam keeps the plans whose worth most exceeds their true upload energy. The caches
are then filled around each plan.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints, energy, rank_within, sum_by
from vnoma_opt.noma.cpu import balanced, with_cpu_by_need
from vnoma_opt.noma.evaluate import evaluate
from vnoma_opt.noma.exact.kernels.groups import Request
from vnoma_opt.noma.exact.kernels.tables import FIRST_STATION_ROW, UPLOAD
from vnoma_opt.noma.exact.master import Master
from vnoma_opt.noma.exact.tasks import is_small, tasks_of
from vnoma_opt.noma.physics import most_cost
from vnoma_opt.noma.repair import repair
from vnoma_opt.noma.rl.cache_filling import holders, with_caches
from vnoma_opt.noma.rl.graph import CACHES, FIRST_SUBCHANNEL, VEHICLE, unit_joules
from vnoma_opt.noma.types import NONE, Decision, Slot
from vnoma_opt.optim.compiled import small_job
from vnoma_opt.optim.proof import Proof

# Tuned on slots of 12 to 60 vehicles. Worth is in a typical task's local energy.
_WORTH_OF_ODDS, _LONGEST_ODDS = 0.02, 4.0
_WORST_GROUP = 0.5
_SPARE_GROUPS = 24
_FEWER_PLANS_A_SENDER = 5.0
_CORE = 12
_CHECKED = 16

_CLOSED = 1e30
_NEVER = -1e4
_MOST_CELLS = 1_000_000
_PRICING_NS = 2e6


class _Groups(NamedTuple):
    """G sets of uploads that share a subchannel, padded with NONE."""

    vehicle: Ints  # (G, the most in a group)
    station: Ints
    cost: Floats  # (G,)


@dataclass(frozen=True)
class _Plans:
    """B sets of groups, one group or none for each subchannel so far."""

    groups: Ints  # (B, subchannels so far)
    sending: Bools  # (B, M + 1): the last column, which NONE indexes, stays false
    at_station: Floats  # (B, I)
    net_j: Floats  # (B,) upload energy less the senders' worth


def decode(slot: Slot, of_tasks: Floats, candidates: int) -> Decision:
    if not len(of_tasks):
        return Decision.all_local(slot)
    log_probability = np.full((slot.network.vehicles, of_tasks.shape[1]), _NEVER)
    log_probability[:, VEHICLE] = 0
    log_probability[slot.data_bits > 0] = of_tasks
    width = min(candidates, _MOST_CELLS // slot.gain[..., 0].size + 1)
    with small_job(is_small(slot)):
        master = Master(tasks_of(slot, most_cost(slot)))
        groups, plans = _beam(slot, master, log_probability, width)
    worth = master.tasks.worth * ~plans.sending[:, :NONE]

    def built(plan: int, holder: Ints) -> Decision:
        return with_caches(_with_uploads(slot, groups, plans.groups[plan]), holder)

    if candidates == 1:
        alone = built(0, _first_fit(slot, worth[0] > 0, log_probability[:, CACHES]))
        return with_cpu_by_need(slot, balanced(slot, alone))
    held = np.stack([holders(slot, worth, _CORE, first) for first in (True, False)])
    cost = groups.cost[plans.groups].sum(axis=1) + (worth * (held == NONE)).sum(axis=2)
    # Those costs ignore the CPUs, so the cheapest few are checked, and mended if need be.
    best = Proof(slot, evaluate, most_cost(slot), gap=0.0)
    best.update_incumbent(Decision.all_local(slot))
    for packing, plan in zip(
        *np.divmod(cost.argsort(axis=None)[:_CHECKED], len(worth)), strict=True
    ):
        if cost[packing, plan] >= best.cost * (1 - 1e-9):
            break
        decision = built(plan, held[packing, plan])
        if not best.update_incumbent(with_cpu_by_need(slot, decision)).feasible:
            best.update_incumbent(repair(slot, with_cpu_by_need(slot, balanced(slot, decision))))
    return best.decision or Decision.all_local(slot)


def _with_uploads(slot: Slot, groups: _Groups, of_subchannel: Ints) -> Decision:
    decision = Decision.all_local(slot)
    k, member = np.nonzero(groups.vehicle[of_subchannel] != NONE)
    m, i = (each[of_subchannel[k], member] for each in (groups.vehicle, groups.station))
    decision.station[m], decision.executes_at[m], decision.subchannel[m] = i, i, k
    return decision


def _first_fit(slot: Slot, waiting: Bools, appeal: Floats) -> Ints:
    """Without search, each task in the network's order goes to the first cache with room."""
    holder, room = np.full(len(waiting), NONE), slot.network.cache_bits.copy()
    for m in np.flatnonzero(waiting)[np.argsort(-appeal[waiting], kind="stable")]:
        for i in np.flatnonzero(slot.data_bits[m] <= room)[:1]:
            holder[m], room[i] = i, room[i] - slot.data_bits[m]
    return holder


def _beam(
    slot: Slot, master: Master, log_probability: Floats, width: int
) -> tuple[_Groups, _Plans]:
    network, tasks = slot.network, master.tasks
    sends = np.logaddexp.reduce(log_probability[:, FIRST_SUBCHANNEL:], axis=1)
    odds = sends - np.logaddexp(log_probability[:, VEHICLE], log_probability[:, CACHES])
    senders = int(np.exp(sends).sum() + 1.2)  # one too few costs far more than one too many
    contenders = np.sort(odds[odds > _NEVER / 2])[-senders - 1 :]
    odds -= contenders[0] if len(contenders) else 0
    # The odds already count the vehicle's best link, so only what a group adds to it is charged.
    alone_s = tasks.lone_s.min(axis=(0, 2))
    alone_j = np.where(alone_s < tasks.deadline_s, energy(tasks.power_w, alone_s), 0)
    unit_j = unit_joules(slot)
    worth = alone_j + _WORTH_OF_ODDS * unit_j * odds.clip(-_LONGEST_ODDS, _LONGEST_ODDS)
    master.is_open[UPLOAD] &= alone_j < tasks.worth
    plans = _Plans(
        np.zeros((1, 0), dtype=np.int64),
        np.zeros((1, network.vehicles + 1), dtype=bool),
        np.zeros((1, network.stations)),
        np.zeros(1),
    )
    listed: list[_Groups] = []
    count = (width + _SPARE_GROUPS) * (4 if tasks.largest > 2 else 1)
    for k in range(network.subchannels):
        master.is_open[UPLOAD] &= ~plans.sending[:, :NONE].all(axis=0)
        is_full = plans.at_station.min(axis=0) >= network.subchannels
        offered, net_j = _best_groups(master, worth, is_full, k, _WORST_GROUP * unit_j, count)
        due = senders * (k + 1) / network.subchannels
        plans = _extended(slot, plans, offered, net_j, due, width)
        plans.groups[:, k] += sum(len(each.cost) for each in listed)
        listed.append(offered)
    return _Groups(*map(np.concatenate, zip(*listed, strict=True))), plans


def _best_groups(
    master: Master, worth: Floats, is_full: Bools, k: int, below_j: float, count: int
) -> tuple[_Groups, Floats]:
    """A subchannel's groups, with their energy less their senders' worth. The last is empty."""
    tasks, duals = master.tasks, np.zeros(master.rows)
    own = tasks.class_of[k]
    closed = np.append(is_full, np.arange(len(tasks.gain)) != own)
    duals[: len(worth)] = worth
    duals[len(worth) + FIRST_STATION_ROW :][: len(closed)] = -_CLOSED * closed
    most = -(-count // int((tasks.class_of == own).sum()))  # equal subchannels are priced together
    ask = Request(float(below_j), most, False, len(worth), _PRICING_NS * len(tasks.gain))
    columns, _ = master.price(duals, False, ask)
    members = np.full((2, len(columns) + 1, tasks.largest), NONE)
    vehicle, station = master.members(columns)
    members[:, :-1, : vehicle.shape[1]] = vehicle, station
    cost, net_j = (
        np.append(each[columns], 0) for each in (master.table.cost, master.table.reduced)
    )
    return _Groups(members[0], members[1], cost), net_j


def _extended(
    slot: Slot, plans: _Plans, offered: _Groups, net_j: Floats, due: float, width: int
) -> _Plans:
    """The best plans with another group: one for each set of senders, most with about `due`."""
    network = slot.network
    joins = sum_by(offered.station, 1.0, network.stations)
    fits = ~plans.sending[:, offered.vehicle].any(axis=2)
    fits &= (plans.at_station[:, None] + joins <= network.subchannels).all(axis=2)
    plan, group = np.nonzero(fits)
    order = np.argsort(plans.net_j[plan] + net_j[group])
    mark = np.append(np.random.default_rng(0).integers(2**48, size=network.vehicles), 0)
    marks = (plans.sending @ mark)[plan] + mark[offered.vehicle].sum(axis=1)[group]
    order = order[np.sort(np.unique(marks[order], return_index=True)[1])]
    count = (plans.at_station.sum(axis=1)[plan] + joins.sum(axis=1)[group])[order]
    turn = np.log1p(rank_within(count)) + np.log(_FEWER_PLANS_A_SENDER) * np.abs(count - due)
    kept = order[np.argsort(turn, kind="stable")[:width]]
    plan, group = plan[kept], group[kept]
    sending = plans.sending[plan]
    sending[np.arange(len(plan))[:, None], offered.vehicle[group]] = offered.vehicle[group] != NONE
    return _Plans(
        np.column_stack([plans.groups[plan], group]),
        sending,
        plans.at_station[plan] + joins[group],
        plans.net_j[plan] + net_j[group],
    )
