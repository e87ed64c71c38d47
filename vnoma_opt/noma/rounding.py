"""From columns of a relaxation to decisions that the evaluator can check."""

from copy import deepcopy

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints
from vnoma_opt.core.proof import Proof, well_above
from vnoma_opt.noma.columns import Columns
from vnoma_opt.noma.cpu import with_cpu_by_need
from vnoma_opt.noma.executors import balanced
from vnoma_opt.noma.instance import NONE, Decision, Slot
from vnoma_opt.noma.physics import can_run_locally, local_energy
from vnoma_opt.noma.repair import repair

_CORE = 20


def offer_rounded(proof: Proof, columns: Columns, values: Floats) -> None:
    """Take the groups that a pooled relaxation favours, and fill the real caches around them."""
    slot: Slot = proof.slot
    columns = columns[np.argsort(-values, kind="stable")]
    uploading = _with_uploads(slot, columns[columns.subchannel != NONE])
    free = (uploading.executes_at == NONE) & (slot.data_bits > 0)
    wanted = np.isin(np.arange(len(free)), columns.vehicle[columns.cache != NONE])
    worth = np.where(can_run_locally(slot), local_energy(slot), well_above(proof.most_cost))
    for candidates in (free & wanted, free):
        decision = deepcopy(uploading)
        _fill_caches(slot, decision, candidates.copy(), worth)
        offer_repaired(proof, decision)
        if proof.closed or decision.cached_at[candidates].any(axis=1).all():
            return


def offer_repaired(proof: Proof, decision: Decision) -> None:
    """Offer a decision as it is, else with other executors, else with some tasks run locally."""
    slot = proof.slot
    score = proof.offer(with_cpu_by_need(slot, decision))
    if not score.feasible and score.cost < proof.cost:
        proof.offer(repair(slot, with_cpu_by_need(slot, balanced(slot, decision))))


def from_patterns(slot: Slot, columns: Columns) -> Decision:
    """The decision of disjoint groups and cache patterns, each task run where it arrives."""
    decision = _with_uploads(slot, columns[columns.subchannel != NONE])
    _, row_of = np.unique(slot.network.cache_bits, return_inverse=True)
    for column in np.flatnonzero(columns.cache != NONE):
        station = int(np.argmax(row_of == columns.cache[column]))
        row_of[station] = NONE
        tasks = columns.vehicle[column]
        _cache(decision, tasks[(tasks != NONE) & (decision.executes_at[tasks] == NONE)], station)
    return decision


def from_exact(slot: Slot, columns: Columns) -> Decision:
    """The decision of disjoint columns that name their own caches and executors."""
    decision = _with_uploads(slot, columns[columns.subchannel != NONE])
    cached = columns[columns.cache != NONE]
    _cache(decision, cached.vehicle[:, 0], cached.cache)
    members = columns.vehicle != NONE
    decision.executes_at[columns.vehicle[members]] = columns.executor[members]
    return decision


def _with_uploads(slot: Slot, groups: Columns) -> Decision:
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


def _fill_caches(slot: Slot, decision: Decision, candidates: Bools, worth: Floats) -> None:
    tasks = np.random.default_rng(0).permutation(np.flatnonzero(candidates))
    # In the paper's setting every task is worth the same a bit; the shuffle keeps sizes mixed.
    density = (worth[tasks] / slot.data_bits[tasks]).astype(np.float32)
    tasks = tasks[np.argsort(-density, kind="stable")]
    for station in np.argsort(slot.network.cache_bits):
        room = slot.network.cache_bits[station]
        fitting = tasks[slot.data_bits[tasks] <= room]
        chosen = fitting[_knapsack(slot.data_bits[fitting], worth[fitting], room)]
        _cache(decision, chosen, int(station))
        tasks = tasks[decision.executes_at[tasks] == NONE]


def _knapsack(sizes: Floats, worth: Floats, room: float) -> Ints:
    """Take the densest items greedily, and the best subset of those near where the room ends."""
    filled = int(np.searchsorted(sizes.cumsum(), room, side="right"))
    if filled == len(sizes):
        return np.arange(filled)
    sure = max(min(filled - _CORE // 2, len(sizes) - _CORE), 0)
    core = np.arange(sure, min(sure + _CORE, len(sizes)))
    room -= sizes[:sure].sum()
    halves = core[::2], core[1::2]
    left, right = (np.arange(2 ** len(h))[:, None] >> np.arange(len(h)) & 1 for h in halves)
    right = right[np.argsort(right @ sizes[halves[1]])]
    right_worth = right @ worth[halves[1]]
    last = np.searchsorted(right @ sizes[halves[1]], room - left @ sizes[halves[0]], "right") - 1
    total = left @ worth[halves[0]] + np.maximum.accumulate(right_worth)[last]
    best = np.where(last >= 0, total, -np.inf).argmax()
    partner = right_worth[: max(last[best], 0) + 1].argmax()
    return np.concatenate(
        [np.arange(sure), halves[0][left[best] > 0], halves[1][right[partner] > 0]]
    )
