"""P1 in Pyomo: as printed (a MINLP), and as the exact 0-1 linear program that it reduces to.

Both have the paper's variables, for vehicle m, stations i and j, and subchannel k:
x[m,i] associates, y[m,i] caches, u[m,j] executes, z[m,i,k] uploads; and local[m].
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, product
from math import comb
from typing import Any

import numpy as np
import pyomo.environ as pyo
from numpy.typing import ArrayLike
from pyomo.environ import Binary, Constraint, UnitInterval, Var, quicksum

from vnoma_opt.core.arrays import Floats, safe_divide
from vnoma_opt.core.limits import require_size
from vnoma_opt.noma import physics
from vnoma_opt.noma.cpu import overloaded, with_cpu_by_need
from vnoma_opt.noma.evaluate import evaluate
from vnoma_opt.noma.types import Decision, Slot
from vnoma_opt.optim.pyomo_model import Search, SlotModel, chosen
from vnoma_opt.optim.tolerances import ROUNDING, on_share_grid

_MOST_TERMS = 1_000_000


class Model(SlotModel):
    def __init__(self, slot: Slot, form: str, tolerance: float) -> None:
        self.slot, self.tolerance = slot, tolerance
        net = slot.network
        self.M, self.I, self.K = range(net.vehicles), range(net.stations), range(net.subchannels)
        self.company = min(net.max_per_subchannel, net.vehicles) - 1
        each = net.vehicles
        if form == "linear":
            sets = sum(comb(net.vehicles, size + 1) for size in range(min(self.company, 8) + 1))
            each = net.stations * sets // net.vehicles
        terms = net.vehicles * net.stations * net.subchannels * each
        require_size("the general model's size (`exact` has no such limit)", terms, _MOST_TERMS)

        self.pyomo = pyo.ConcreteModel("noma")
        self.cpu_hz = net.station_cpu_hz * (1 + tolerance)
        self.routes_to: dict[int, list[Any]] = defaultdict(list)
        self._choices()
        sending = self._routes() if form == "linear" else self._rates()
        local_j = physics.local_energy(slot) * physics.can_run_locally(slot, tolerance)
        self.set_cost([(float(local_j[m]), self.pyomo.local[m]) for m in self.M] + sending)
        if form == "linear":
            self.gap_share = 0.999
        self.typical_cost = max(float(local_j.sum()), 1e-6 * physics.most_cost(slot))

    def _choices(self) -> None:
        """C2-C11, and which choices make a task upload."""
        p, slot, net, M, I, K = self.pyomo, self.slot, self.slot.network, self.M, self.I, self.K  # noqa: E741
        p.x, p.y, p.u = (Var(M, I, domain=Binary) for _ in range(3))
        p.z = Var(M, I, K, domain=Binary)
        can_stay = physics.can_run_locally(slot, self.tolerance)
        p.local = Var(M, domain=Binary, bounds=lambda p, m: (0, int(can_stay[m])))
        p.sends_to = pyo.Expression(M, I, rule=lambda p, m, i: sum(p.z[m, i, :]))
        p.sends_on = pyo.Expression(M, K, rule=lambda p, m, k: sum(p.z[m, :, k]))
        p.sends = pyo.Expression(M, rule=lambda p, m: sum(p.z[m, :, :]))

        p.C2 = Constraint(M, rule=lambda p, m: sum(p.x[m, :]) == 1)
        p.C3 = Constraint(M, rule=lambda p, m: p.sends[m] + p.local[m] <= 1)
        p.C4 = Constraint(I, rule=lambda p, i: sum(p.sends_to[:, i]) <= net.subchannels)
        p.C5 = Constraint(M, rule=lambda p, m: sum(p.u[m, :]) + p.local[m] == 1)
        size = np.minimum(safe_divide(slot.data_bits[:, None], net.cache_bits), 2)
        size = self._on_grid(size).tolist()
        p.C10 = Constraint(I, rule=lambda p, i: quicksum(size[m][i] * p.y[m, i] for m in M) <= 1)
        p.C11 = Constraint(K, rule=lambda p, k: sum(p.sends_on[:, k]) <= net.max_per_subchannel)

        p.sends_to_own = Constraint(M, I, rule=lambda p, m, i: p.sends_to[m, i] <= p.x[m, i])
        p.own_lacks_it = Constraint(M, I, rule=lambda p, m, i: p.sends_to[m, i] + p.y[m, i] <= 1)
        p.executor_lacks_it = Constraint(
            M, I, rule=lambda p, m, j: p.sends[m] + p.u[m, j] + p.y[m, j] <= 2
        )
        p.sends_unless_cached = Constraint(
            M,
            I,
            I,
            rule=lambda p, m, i, j: (
                p.sends_to[m, i] >= p.x[m, i] + p.u[m, j] - 1 - sum(p.y[m, s] for s in {i, j})
            ),
        )

    def _on_grid(self, share: ArrayLike) -> Floats:
        """Rounded down for a solver, which `offer` then corrects by cuts; exact for an export."""
        return on_share_grid(share) if self.tolerance else np.asarray(share)

    def _weaker(self, m: int, i: int, k: int) -> list[int]:
        gain = self.slot.gain[:, i, k]
        heard = physics.suffers_from(gain[m], m, gain, self.M) & (gain > 0)
        return np.flatnonzero(heard).tolist()

    def _rates(self) -> list[tuple[float, Any]]:
        """C1 and C12 as printed. f[m,j] is a share of j's CPU; times are shares of the deadline."""
        p, slot, net, M, I = self.pyomo, self.slot, self.slot.network, self.M, self.I  # noqa: E741
        deadline_s = slot.deadline_s * (1 + self.tolerance)
        p.f, p.run = Var(M, I, domain=UnitInterval), Var(M, I, domain=UnitInterval)
        p.upload, p.hops = Var(M, domain=UnitInterval), Var(M, domain=UnitInterval)

        snr = (net.tx_power_w[:, None, None] * slot.gain / physics.noise_w(net)).tolist()
        nats = (slot.data_bits * np.log(2) / physics.subchannel_hz(net) / deadline_s).tolist()

        def rate(p: Any, m: int, i: int, k: int) -> Any:
            heard = quicksum(snr[n][i][k] * p.sends_on[n, k] for n in self._weaker(m, i, k))
            speed = pyo.log(1 + snr[m][i][k] / (1 + heard))
            return p.upload[m] * speed >= nats[m] * p.z[m, i, k] if nats[m] else Constraint.Skip

        run = np.minimum(safe_divide((slot.cycles / deadline_s)[:, None], self.cpu_hz), 2).tolist()
        hop = np.minimum(physics.hop_seconds(slot) / deadline_s, 2).tolist()
        alone = np.minimum(
            physics.lone_upload_seconds(slot) / deadline_s[:, None, None], 2
        ).tolist()
        p.rate = Constraint(M, I, self.K, rule=rate)
        # Implied by the rates, but linear: without it a solver's first bound is 0.
        p.no_faster_than_alone = Constraint(
            M,
            rule=lambda p, m: (
                p.upload[m] >= quicksum(alone[m][i][k] * p.z[m, i, k] for i in I for k in self.K)
            ),
        )
        p.hop = Constraint(
            M, I, rule=lambda p, m, j: p.hops[m] >= p.u[m, j] - p.x[m, j] - p.y[m, j]
        )
        p.speed = Constraint(
            M, I, rule=lambda p, m, j: p.run[m, j] * p.f[m, j] >= run[m][j] * p.u[m, j] ** 2
        )
        p.runs_there = Constraint(M, I, rule=lambda p, m, j: p.f[m, j] <= p.u[m, j])
        p.C1 = Constraint(
            M, rule=lambda p, m: p.upload[m] + hop[m] * p.hops[m] + sum(p.run[m, :]) <= 1
        )
        p.C12 = Constraint(I, rule=lambda p, j: sum(p.f[:, j]) <= 1)
        return [(float(net.tx_power_w[m] * deadline_s[m]), p.upload[m]) for m in M]

    def _each_route(self) -> Iterator[tuple[int, int, int, int, tuple[int, ...], float, float]]:
        """Every way to offload in time: (m, i, k, j, interferers, joules, share of j's CPU).

        A cached task has k = -1, and i = -1 if it hops to j.
        """
        slot, net = self.slot, self.slot.network
        hop_s = physics.hop_seconds(slot)
        for m, i, k in product(self.M, self.I, [-1, *self.K]):
            sets: list[tuple[int, ...]] = [()]
            if k < 0:
                upload_s, ways = np.zeros(1), [(i, i), (-1, i)]
            else:
                weaker, received_w = self._weaker(m, i, k), net.tx_power_w * slot.gain[:, i, k]
                sets += [s for size in range(self.company) for s in combinations(weaker, size + 1)]
                heard_w = [received_w[list(others)].sum() for others in sets]
                upload_s = physics.upload_seconds(net, slot.data_bits[m], received_w[m], heard_w)
                ways = [(i, j) for j in self.I]
            for start, j in ways:
                transit_s = upload_s + (0 if start == j else hop_s[m])
                need = physics.least_cpu_hz(
                    slot.cycles[m], slot.deadline_s[m] * ROUNDING, transit_s, self.tolerance
                )
                shares = safe_divide(need, self.cpu_hz[j])
                for r in np.flatnonzero(shares <= ROUNDING):
                    joules = float(net.tx_power_w[m] * upload_s[r])
                    yield m, start, k, j, sets[r], joules, float(shares[r])

    def _routes(self) -> list[tuple[float, Any]]:
        """C1 and C12 without CPU variables: a route fixes the CPU that a task needs."""
        p, M, I, K = self.pyomo, self.M, self.I, self.K  # noqa: E741
        routes = list(self._each_route())
        p.route = Var(range(len(routes)), domain=Binary)
        by: dict[tuple[Any, ...], list[Any]] = defaultdict(list)
        for (m, i, k, j, others, _, share), route in zip(routes, p.route.values(), strict=True):
            by["u", m, j].append(route)
            by["z", m, i, k].append(route)
            by["cached", m].extend([route] * (k < 0))
            by["cpu", j].append(float(self._on_grid(share)) * route)
            self.routes_to[j].append(route)
            for n in others:
                by["hears", m, n, k].append(route)
        self.hearing = {key[1:]: routes for key, routes in by.items() if key[0] == "hears"}
        weaker = {key: set(self._weaker(*key)) for key in product(M, I, K)}

        def total(*key: Any) -> Any:
            return quicksum(by[key])

        def hears(p: Any, m: int, n: int, k: int) -> Any:
            exposed = [p.z[m, i, k] for i in I if n in weaker[m, i, k]]
            if not (exposed and self.company):
                return Constraint.Skip
            return sum(exposed) + p.sends_on[n, k] - 1 <= total("hears", m, n, k)

        p.executes = Constraint(M, I, rule=lambda p, m, j: p.u[m, j] == total("u", m, j))
        p.uploads = Constraint(M, I, K, rule=lambda p, m, i, k: p.z[m, i, k] == total("z", m, i, k))
        p.held_there = Constraint(M, I, rule=lambda p, m, j: total("z", m, j, -1) <= p.y[m, j])
        p.held = Constraint(M, rule=lambda p, m: total("cached", m) <= sum(p.y[m, :]))
        p.interference = Constraint(M, M, K, rule=hears)
        p.C12 = Constraint(
            I, rule=lambda p, j: total("cpu", j) <= 1 if by["cpu", j] else Constraint.Skip
        )
        return [(route[5], p.route[r]) for r, route in enumerate(routes) if route[5]]

    def prepare_for_user(self) -> None:
        """A route may not count an interferer that is silent, so `cost` is the true cost."""
        self.pyomo.heard_if_sending = Constraint(
            list(self.hearing),
            rule=lambda p, m, n, k: quicksum(self.hearing[m, n, k]) <= p.sends_on[n, k],
        )

    def offer(self, search: Search) -> None:
        p, decision = self.pyomo, Decision.all_local(self.slot)
        for m, i in product(self.M, self.I):
            decision.cached_at[m, i] = chosen(p.y[m, i])
            if chosen(p.x[m, i]):
                decision.station[m] = i
            if chosen(p.u[m, i]):
                decision.executes_at[m] = i
            for k in self.K:
                if chosen(p.z[m, i, k]):
                    decision.subchannel[m] = k
        decision = with_cpu_by_need(self.slot, decision)
        score = evaluate(self.slot, decision)
        if score.feasible:
            search.accept(decision)
        # Rounded shares or the solver's tolerance let a limit be exceeded: rule out that choice.
        elif len(overfull := np.flatnonzero(score.excess["C10"])):
            search.solver.forbid(filter(chosen, p.y[:, overfull[0]]))
        elif len(full := np.flatnonzero(overloaded(self.slot, decision))) and self.routes_to:
            search.solver.forbid(filter(chosen, self.routes_to[full[0]]))
        elif len(full):
            taken = filter(chosen, [*p.x.values(), *p.u.values(), *p.z.values()])
            search.solver.forbid([*taken, *(y for y in p.y.values() if not chosen(y))])
