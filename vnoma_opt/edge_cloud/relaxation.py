"""Fractional `edge-cloud` placements in perspective form, by CVXPY (docs/theory-mec.md, 5)."""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.core.budget import Budget
from vnoma_opt.edge_cloud.table import table_of
from vnoma_opt.edge_cloud.workload import Workload, hopeless_tasks, typical_cost
from vnoma_opt.mec.exact import bounds
from vnoma_opt.optim.convex import solve_for_duals
from vnoma_opt.optim.proof import Proof

_MOST_CONIC_PAIRS = 40_000
"""With more task-server pairs, setting up Clarabel takes seconds that nothing can interrupt."""


def relax(proof: Proof, budget: Budget) -> None:
    """Raise the bound to the Lagrangian at the relaxation's capacity duals."""
    if hopeless_tasks(proof.slot):
        proof.raise_bound(np.inf)
    elif proof.slot.tasks * proof.slot.network.servers > _MOST_CONIC_PAIRS:
        bounds.relax(proof, table_of(proof.slot), budget)
    elif proof.slot.tasks:
        work = Workload.of(proof.slot)
        for prices in _capacity_prices(work, proof.cutoff, budget):
            proof.raise_bound(bounds.price_bound(table_of(proof.slot), prices, np.zeros(0)))


def _capacity_prices(work: Workload, cutoff: float, budget: Budget) -> list[Floats]:
    """One variable of each kind for every usable (task, server) pair."""
    task, server = np.nonzero(work.usable)
    tasks, rsu = len(work.rsu), work.rsu[task, 0]
    # Shares are counted in fair shares and times in their multiples, so every cone is about 1.
    on_server, on_rsu = max(tasks / work.servers, 1), np.bincount(work.rsu[:, 0])[rsu]
    air_s, run_s = work.air_s[task, 0] * on_rsu, work.run_s[task, server] * on_server
    spare_s = work.spare_s[task, server]

    placed, cpu, bandwidth, run, air = (cp.Variable(len(task), nonneg=True) for _ in range(5))
    joules = (
        work.wire_j[task, server] @ placed
        + (work.tx_power_w[task, 0] * air_s) @ air
        + (work.server_power_w[server] * run_s) @ run
    )
    used = cp.hstack(
        [
            _totals(server, work.servers, 1 / on_server) @ cpu,
            _totals(rsu, work.servers - 1, 1 / on_rsu) @ bandwidth,
        ]
    )
    physics = [
        _totals(task, tasks, 1.0) @ placed == 1,
        cp.multiply(air_s / spare_s, air) + cp.multiply(run_s / spare_s, run) <= placed,
        cp.SOC(run + cpu, cp.vstack([2 * placed, run - cpu]), axis=0),
        cp.SOC(air + bandwidth, cp.vstack([2 * placed, air - bandwidth]), axis=0),
    ]
    unit = (typical_cost(work) or cutoff) / tasks
    capacity = used <= 1
    if solve_for_duals(cp.Problem(cp.Minimize(joules / unit), [*physics, capacity]), budget):
        return [capacity.dual_value.clip(0) * unit]
    # Probably infeasible. The duals of the least overuse point where the Lagrangian is unbounded.
    overuse = cp.Variable()
    capacity = used <= overuse
    if solve_for_duals(cp.Problem(cp.Minimize(overuse), [*physics, capacity]), budget):
        return [capacity.dual_value.clip(0) * cutoff * 10.0**power for power in range(-2, 9)]
    return []


def _totals(group: Ints, groups: int, weight: Floats | float) -> Any:
    weights = np.broadcast_to(weight, group.shape)
    return sparse.csr_array((weights, (group, np.arange(len(group)))), shape=(groups, len(group)))
