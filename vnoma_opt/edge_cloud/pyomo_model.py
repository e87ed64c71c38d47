"""`edge-cloud` in Pyomo: the MINLP, and its outer approximation by tangents for HiGHS.

For task n and server s (the cloud is the last): x[n,s] places the task, f[n,s] is its share of the
server's CPU and b[n] its share of its RSU's bandwidth. A time is counted in multiples of what it
takes with the whole resource, so air[n] ≥ 1 / b[n] and, in perspective form, run[n,s] ≥ x² / f.
"""

from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.environ import Binary, ComponentMap, Constraint, NonNegativeReals, Var, quicksum

from vnoma_opt.core.arrays import Ints, safe_divide
from vnoma_opt.core.limits import require_size
from vnoma_opt.edge_cloud.evaluate import evaluate
from vnoma_opt.edge_cloud.shares import best_shares
from vnoma_opt.edge_cloud.types import Decision, Slot
from vnoma_opt.edge_cloud.workload import Workload, most_cost, typical_cost
from vnoma_opt.optim.pyomo_model import Search, SlotModel, chosen

_MOST_OPTIONS = 40_000
_FIRST_TANGENTS = 16
_LEAST_SHARE = 1e-7
_MOST_POLISHING_ROUNDS = 60


class Model(SlotModel):
    def __init__(self, slot: Slot, form: str, tolerance: float) -> None:
        options = slot.tasks * slot.network.servers
        require_size("the general model's tasks x servers", options, _MOST_OPTIONS)
        self.slot, self.form = slot, form
        work = Workload.of(slot, tolerance)
        if form == "linear":
            self.time_share = 0.3
        self.typical_cost = typical_cost(work) or most_cost(slot)

        N, S = range(slot.tasks), range(work.servers)
        # A share is of the stated capacity, so the tolerance lets shares add up to `wider`.
        wider = 1 + tolerance
        usable, deadline_s = work.usable, slot.deadline_s * wider
        air_s, run_s = (work.air_s[:, 0] * wider).tolist(), (work.run_s * wider).tolist()
        wire_s = (deadline_s[:, None] - work.spare_s).clip(0).tolist()

        self.pyomo = p = pyo.ConcreteModel("edge-cloud")
        p.x = Var(N, S, domain=Binary, bounds=lambda p, n, s: (0, int(usable[n, s])))
        p.f, p.b = Var(N, S, bounds=(0, wider)), Var(N, bounds=(0, wider))
        p.run, p.air = Var(N, S, domain=NonNegativeReals), Var(N, domain=NonNegativeReals)

        def in_time(p: Any, n: int) -> Any:
            on_server = quicksum(wire_s[n][s] * p.x[n, s] + run_s[n][s] * p.run[n, s] for s in S)
            return (air_s[n] * p.air[n] + on_server) / float(slot.deadline_s[n]) <= wider

        p.placed = Constraint(N, rule=lambda p, n: sum(p.x[n, :]) == 1)
        p.runs_there = Constraint(N, S, rule=lambda p, n, s: p.f[n, s] <= wider * p.x[n, s])
        p.E1 = Constraint(N, rule=in_time)
        p.E2 = Constraint(S if N else [], rule=lambda p, s: sum(p.f[:, s]) <= wider)
        p.E3 = Constraint(
            np.unique(slot.rsu).tolist(),
            rule=lambda p, r: quicksum(p.b[n] for n in N if slot.rsu[n] == r) <= wider,
        )

        # Each curve is (time, share, whether it applies, the most time that the deadline allows).
        self.curves = [(p.air[n], p.b[n], 1, deadline_s[n] / air_s[n]) for n in N if air_s[n]]
        self.curves += [
            (p.run[n, s], p.f[n, s], p.x[n, s], work.spare_s[n, s] / run_s[n][s])
            for n, s in p.x
            if run_s[n][s]
        ]
        p.speed = pyo.ConstraintList()
        for time, share, applies, most in self.curves:
            time.setub(float(most) if most < 1e9 else None)
            if form == "minlp":
                p.speed.add(time * share >= applies**2)
                if time.has_ub():
                    p.speed.add(time <= time.ub * applies)
            else:
                for at in np.geomspace(max(1 / most, 0.3 / slot.tasks), 1, _FIRST_TANGENTS):
                    p.speed.add(float(at) * time >= 2 * applies - share / float(at))

        terms = [(float(slot.tx_power_w[n]) * air_s[n], p.air[n]) for n in N]
        for n, s in np.argwhere(usable).tolist():
            terms.append((float(work.wire_j[n, s]), p.x[n, s]))
            terms.append((float(slot.network.server_power_w[s]) * run_s[n][s], p.run[n, s]))
        self.set_cost(terms)

    def _add_tangents(self, search: Search) -> bool:
        """Add one wherever the values promise more speed than their share gives."""
        before = len(search.solver.rows)
        for time, share, applies, _ in self.curves:
            if pyo.value(applies) > 0.5 and time.value * share.value < 1 - 2e-7:
                slowness = max(time.value, 1)
                at = max(np.sqrt(max(share.value, 0.25 / slowness) / slowness), _LEAST_SHARE)
                terms = [(time, at), (share, 1 / at)]
                if isinstance(applies, int):
                    search.solver.add_cut(terms, 2.0)
                else:
                    search.solver.add_cut([*terms, (applies, -2.0)], 0.0)
        return len(search.solver.rows) > before

    def offer(self, search: Search) -> None:
        p, slot, tasks = self.pyomo, self.slot, range(self.slot.tasks)
        server = np.array([[chosen(x) for x in p.x[n, :]].index(True) for n in tasks], np.int64)
        stated, stretched = best_shares(slot, server), best_shares(slot, server, stretch=True)
        if self.form == "linear" and slot.tasks:
            self._add_tangents(search)
            self._polish(search, server)
        elif stated:
            search.accept(stated)
        if stated and stretched and search.needs_tolerance(stated, stretched):
            search.accept(stretched, self._true_values(stretched))

    def _polish(self, search: Search, server: Ints) -> None:
        """Take the shares from the model itself, so that they meet constraints added to it."""
        p, slot, tasks, proof = self.pyomo, self.slot, range(self.slot.tasks), search.proof
        placement = [(x, x.value) for x in p.x.values()]
        stated = [(row, 1.0) for limit in (p.E1, p.E2, p.E3) for row in limit.values()]
        for _ in range(_MOST_POLISHING_ROUNDS):
            if not search.solve_again(placement, stated):
                break
            cpu_hz = [p.f[n, server[n]].value for n in tasks] * slot.server_cpu_hz[server]
            bandwidth_hz = [p.b[n].value for n in tasks] * slot.rsu_bandwidth_hz[slot.rsu]
            decision = Decision(server, cpu_hz, bandwidth_hz)
            score, promised = evaluate(slot, decision), pyo.value(p.cost)
            accepted = score.feasible and search.accept(decision, self._true_values(decision))
            close = accepted and score.cost <= promised * (1 + proof.gap / 10)
            if close or promised > proof.cost or not self._add_tangents(search):
                break

    def _true_values(self, decision: Decision) -> list[tuple[Any, float]]:
        """The decision's shares, and the times that they give: the model only bounds those."""
        p, slot, server = self.pyomo, self.slot, decision.server
        cpu = safe_divide(decision.cpu_hz, slot.server_cpu_hz[server])
        bandwidth = safe_divide(decision.bandwidth_hz, slot.rsu_bandwidth_hz[slot.rsu])
        shares = ComponentMap((f, cpu[n] * (s == server[n])) for (n, s), f in p.f.items())
        shares.update(zip(p.b.values(), bandwidth, strict=True))
        times = [(time, 1 / shares[f] if shares[f] else 0.0) for time, f, _, _ in self.curves]
        return [*shares.items(), *times]
