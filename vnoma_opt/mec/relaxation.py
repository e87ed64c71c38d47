"""Fractional `mec` choices in perspective form, by CVXPY.

Only the duals are used: `price_bound` turns any prices into a valid bound. So the splits may be a
few fixed ones here, although the bound holds for all.
"""

from typing import Any

import cvxpy as cp
import numpy as np

from vnoma_opt.core.arrays import Floats, Ints, runs, safe_divide, sum_by
from vnoma_opt.core.budget import Budget
from vnoma_opt.core.limits import TOLERANCE
from vnoma_opt.mec.evaluate import at
from vnoma_opt.mec.model.links import Links
from vnoma_opt.mec.proving import hopeless_tasks, price_bound, relax_by_newton
from vnoma_opt.mec.types import FREE, NONE, Slot
from vnoma_opt.optim.convex import solve_for_duals, totals
from vnoma_opt.optim.proof import Proof

_SPLITS = 16
_MOST_OPTIONS = 40_000
"""With more, setting up Clarabel takes seconds that nothing can interrupt."""


def relax(proof: Proof, budget: Budget) -> None:
    """Raise the bound to the Lagrangian at the relaxation's capacity duals."""
    if hopeless_tasks(proof.slot):
        proof.raise_bound(np.inf)
    elif prices := capacity_prices(proof.slot, budget):
        proof.raise_bound(price_bound(proof.slot, *prices))
    else:  # too large for Clarabel, or infeasible, so that it has no duals
        relax_by_newton(proof, budget)


def capacity_prices(slot: Slot, budget: Budget) -> tuple[Floats, Floats, Floats] | None:
    """Of each whole server, each whole band, and one unit of each limit."""
    links = Links.of(slot, TOLERANCE, only_useful=False)
    counts: Ints = np.where(links.usable, np.where(links.splittable, _SPLITS, 1), 0)
    if not 0 < counts.sum() <= _MOST_OPTIONS:
        return None
    link, step = runs(np.ones_like(counts), counts)
    placed, cpu, bandwidth = (cp.Variable(len(link), nonneg=True) for _ in range(3))
    cost, physics = _offloading(slot, links, link, step / counts[link], placed, cpu, bandwidth)

    otherwise = np.minimum(links.local_cost, slot.drop_cost)
    stays = cp.Variable(slot.tasks, bounds=[0, 1.0 * (otherwise < np.inf)])
    physics.append(totals(links.task[link], slot.tasks) @ placed + stays == 1)
    taken = totals(link, slot.links) @ placed
    uses, item_cost = _limit_uses(slot, links)
    cost += np.nan_to_num(otherwise, posinf=0) @ stays + item_cost @ taken

    server = np.where(slot.server_sharing[slot.link_server] == NONE, -1, slot.link_server)
    room = np.where(slot.limit_capacity > 0, slot.limit_capacity, uses.sum(axis=1) + 1e-300)
    loads = [
        totals(server[link], slot.servers) @ cpu,
        totals(slot.band[link], len(slot.band_hz)) @ bandwidth,
        uses / room[:, None] @ taken,
    ]
    sizes = np.cumsum([slot.servers, len(slot.band_hz)])
    most = np.append(np.ones(sizes[-1]), slot.limit_capacity > 0)
    capacity = cp.hstack([each for each in loads if each.size]) <= most
    unit = links.typical_cost(slot) / slot.tasks
    if not solve_for_duals(cp.Problem(cp.Minimize(cost / unit), [*physics, capacity]), budget):
        return None
    for_cpu, for_bands, for_limits = np.split(capacity.dual_value.clip(0) * unit, sizes)
    return for_cpu, for_bands, for_limits / room


def _offloading(
    slot: Slot, links: Links, link: Ints, split: Floats, placed: Any, cpu: Any, bandwidth: Any
) -> tuple[Any, list[Any]]:
    """The cost and the rows of options that each have one link and one split."""
    task, kept = links.task[link], 1 - split
    air_s, run_s, wire_s = (split * each[link] for each in (links.air_s, links.run_s, slot.extra_s))
    device_s = kept * np.where(links.splittable, links.device_s, 0)[link]
    unit_s = np.maximum(air_s + run_s + wire_s, device_s) + 1e-300
    run, air, time, air_energy, device_energy = (cp.Variable(len(link)) for _ in range(5))
    parts = zip((air_s, run_s, wire_s), (air, run, placed), strict=True)
    # Like `price_bound`, this lets a fraction of a task have all of a free resource.
    free_server = slot.server_sharing[slot.link_server[link]] == FREE
    free_band = at(slot.band_sharing, slot.band[link], -1) == FREE
    rows = [
        cpu <= 2.0 * free_server + cp.multiply(1.0 - free_server, placed),
        bandwidth <= 2.0 * free_band + cp.multiply(1.0 - free_band, placed),
        cp.SOC(run + cpu, cp.vstack([2 * placed, run - cpu]), axis=0),
        cp.SOC(air + bandwidth, cp.vstack([2 * placed, air - bandwidth]), axis=0),
        time >= sum(cp.multiply(seconds / unit_s, each) for seconds, each in parts),
        time >= cp.multiply(device_s / unit_s, placed),
        cp.multiply(unit_s / links.latest_s[link], time) <= placed,
    ]
    controlled = slot.power_control[link] & (air_s > 0)
    scalable = slot.scalable[task] & (device_s > 0)
    if (on := np.flatnonzero(controlled)).size:
        snr = links.snr[link[on]]
        nats = cp.multiply(np.log1p(snr), placed[on] - air[on])
        energy = cp.multiply(1 / (1 + snr), air[on] + cp.multiply(snr, air_energy[on]))
        rows.append(cp.ExpCone(nats, air[on], energy))
    if (on := np.flatnonzero(scalable)).size:
        slowness = cp.multiply(unit_s[on] / device_s[on], time[on])
        rows.append(cp.PowCone3D(device_energy[on], slowness, placed[on], 1 / 3))
    rows += [
        air_energy >= cp.multiply(1.0 - controlled, air),
        device_energy >= cp.multiply(1.0 - scalable, placed),
    ]
    cost = (
        (links.time_weight[link] * unit_s) @ time
        + (split * links.air_cost[link]) @ air_energy
        + (split * links.run_cost[link]) @ run
        + (split * links.wire_cost[link]) @ placed
        + (kept * links.device_cost[link]) @ device_energy
    )
    return cost, rows


def _limit_uses(slot: Slot, links: Links) -> tuple[Any, Floats]:
    """What each link takes of each limit, and pays for items. An item is shared out among all the
    tasks that could need it."""
    item, limits = slot.need_item, len(slot.limit_capacity)
    possible = links.usable[slot.need_link]
    pairs = np.unique(np.stack([item, links.task[slot.need_link]])[:, possible], axis=1)
    part = safe_divide(possible, np.bincount(pairs[0], minlength=len(slot.item_size))[item])
    amounts = np.append(slot.use_amount, part * slot.item_size[item])
    by_limit = totals(np.append(slot.use_limit, slot.item_limit[item]), limits, amounts)
    uses = by_limit @ totals(np.append(slot.use_link, slot.need_link), slot.links).T
    return uses, sum_by(slot.need_link, part * slot.item_cost[item], slot.links)
