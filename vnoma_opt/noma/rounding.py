"""From columns of a relaxation to decisions that the evaluator can check."""

from copy import deepcopy

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.core.proof import Proof, well_above
from vnoma_opt.core.score import Score
from vnoma_opt.noma.columns import Columns
from vnoma_opt.noma.cpu import with_cpu_by_need
from vnoma_opt.noma.executors import balanced
from vnoma_opt.noma.instance import NONE, Decision, Slot
from vnoma_opt.noma.knapsack import holders
from vnoma_opt.noma.physics import can_run_locally, local_energy, most_cost
from vnoma_opt.noma.repair import repair

_CORE = 20


def offer_rounded(proof: Proof, columns: Columns, values: Floats) -> None:
    """Take the groups that a pooled relaxation favours, and fill the real caches around them."""
    slot: Slot = proof.slot
    columns = columns[np.argsort(-values, kind="stable")]
    uploading = with_uploads(slot, columns[columns.subchannel != NONE])
    free = (uploading.executes_at == NONE) & (slot.data_bits > 0)
    wanted = np.isin(np.arange(len(free)), columns.vehicle[columns.cache != NONE])
    worth = offloading_worth(slot)
    held = holders(slot, worth * [free & wanted, free], _CORE)
    for holder in held[np.argsort((held == NONE) @ worth, kind="stable")]:
        if offer_repaired(proof, with_caches(uploading, holder)).feasible or proof.closed:
            return


def offloading_worth(slot: Slot) -> Floats:
    """The joules that each task saves by leaving its vehicle; more than any cost if it must."""
    return np.where(can_run_locally(slot), local_energy(slot), well_above(most_cost(slot)))


def offer_repaired(proof: Proof, decision: Decision) -> Score:
    """Offer a decision as it is, else with other executors, else with some tasks run locally.

    Returns its score as it is.
    """
    slot = proof.slot
    score = proof.offer(with_cpu_by_need(slot, decision))
    if not score.feasible and score.cost < proof.cost:
        proof.offer(repair(slot, with_cpu_by_need(slot, balanced(slot, decision))))
    return score


def from_patterns(slot: Slot, columns: Columns) -> Decision:
    """The decision of disjoint groups and cache patterns, each task run where it arrives."""
    decision = with_uploads(slot, columns[columns.subchannel != NONE])
    _, row_of = np.unique(slot.network.cache_bits, return_inverse=True)
    for column in np.flatnonzero(columns.cache != NONE):
        station = int(np.argmax(row_of == columns.cache[column]))
        row_of[station] = NONE
        tasks = columns.vehicle[column]
        _cache(decision, tasks[(tasks != NONE) & (decision.executes_at[tasks] == NONE)], station)
    return decision


def from_exact(slot: Slot, columns: Columns) -> Decision:
    """The decision of disjoint columns that name their own caches and executors."""
    decision = with_uploads(slot, columns[columns.subchannel != NONE])
    cached = columns[columns.cache != NONE]
    _cache(decision, cached.vehicle[:, 0], cached.cache)
    members = columns.vehicle != NONE
    decision.executes_at[columns.vehicle[members]] = columns.executor[members]
    return decision


def with_uploads(slot: Slot, groups: Columns) -> Decision:
    """Take groups in order, leaving out a member that is already placed or would break C4."""
    decision = Decision.all_local(slot)
    room = np.full(slot.network.stations, slot.network.subchannels)
    taken = set()
    for vehicles, stations, k in zip(
        groups.vehicle, groups.station, groups.subchannel, strict=True
    ):
        if k in taken:
            continue
        for m, i in zip(vehicles, stations, strict=True):
            if m != NONE and decision.executes_at[m] == NONE and room[i]:
                decision.station[m] = decision.executes_at[m] = i
                decision.subchannel[m] = k
                room[i] -= 1
                taken.add(k)
    return decision


def _cache(decision: Decision, tasks: Ints, station: Ints | int) -> None:
    decision.station[tasks] = decision.executes_at[tasks] = station
    decision.cached_at[tasks, station] = True


def with_caches(decision: Decision, holder: Ints) -> Decision:
    """A copy in which each task that has a holder is cached and run there."""
    decision, tasks = deepcopy(decision), np.flatnonzero(holder != NONE)
    _cache(decision, tasks, holder[tasks])
    return decision
