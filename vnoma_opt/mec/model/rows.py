"""The variables and rows of the general model. docs/general-models.md names the variables.

A link's times are counted in multiples of what they are with a whole resource, and are 0 unless
the link is chosen. So every row is near 1 in any units, and has its perspective form.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.environ import Binary, NonNegativeReals, UnitInterval, Var, quicksum

from vnoma_opt.core.arrays import Floats, Ints, safe_divide
from vnoma_opt.mec.model.curves import Clock, Curve, Power, Share
from vnoma_opt.mec.model.interference import Upload, uploads
from vnoma_opt.mec.model.links import Links
from vnoma_opt.mec.model.sharing import User, share_equally, share_in_proportion
from vnoma_opt.mec.types import EQUAL, FREE, NONE, PROPORTIONAL, Slot
from vnoma_opt.optim.tolerances import ROUNDING, on_share_grid

_FIRST_TANGENTS = 12
_LEAST_SHARE = 1e-7
_LARGEST_COUNT = 10_000

_Users = dict[int, dict[int, User]]
"""For each server, band or channel, its usable links by their rows."""


class Rows:
    """Builds `pyomo` without its objective, and keeps the parts that cuts are made from."""

    def __init__(self, slot: Slot, links: Links, nonlinear: bool, tolerance: float) -> None:
        self.slot, self.links, self.nonlinear, self.wider = slot, links, nonlinear, 1 + tolerance
        place = np.arange(slot.links) - slot.first_link[links.task]
        self.keys = list(zip(links.task.tolist(), place.tolist(), strict=True))
        """How the variables name each link: by its task and its place in the task's list."""
        self.usable: list[int] = np.flatnonzero(links.usable).tolist()
        self.cost_terms: list[tuple[float, Any]] = []
        self.curves: list[Curve] = []
        self.uploads: list[Upload] = []
        self.time_unit_s: dict[int, float] = {}

        self.pyomo = p = pyo.ConcreteModel("mec")
        p.helper = pyo.VarList(domain=NonNegativeReals)
        p.speed, p.capacity = pyo.ConstraintList(), pyo.ConstraintList()
        self._choices()
        self._limits()
        self._times()
        running, sending = (p.run, links.run_s, slot.cycles), (p.air, links.air_s, slot.data_bits)
        self._share(self._users(slot.link_server, *running), slot.server_sharing, p.f)
        self._share(self._users(slot.band, *sending), slot.band_sharing, p.b)
        for users in self._users(slot.channel, *sending).values():
            self.uploads += uploads(slot, users)
        for upload in self.uploads:
            exact = upload.exact_rows(p.helper) if nonlinear and len(upload.heard) > 1 else []
            for row in exact or upload.pair_rows():
                p.speed.add(row)

    def split(self, link: int) -> Any:
        return (self.pyomo.split if self.links.splittable[link] else self.pyomo.x)[self.keys[link]]

    def _choices(self) -> None:
        p, slot, links, tasks = self.pyomo, self.slot, self.links, range(self.slot.tasks)
        p.x = Var(self.keys, domain=Binary)
        for link in np.flatnonzero(~links.usable):
            p.x[self.keys[link]].setub(0)
        p.local, p.drop = Var(tasks, domain=Binary), Var(tasks, domain=Binary)
        for variable, costs in ((p.local, links.local_cost), (p.drop, slot.drop_cost)):
            for n, cost in enumerate(costs.tolist()):
                if cost < np.inf:
                    self.cost_terms.append((cost, variable[n]))
                else:
                    variable[n].setub(0)
        counts = np.diff(slot.first_link)
        p.choice = pyo.Constraint(
            tasks,
            rule=lambda p, n: (
                p.local[n] + p.drop[n] + quicksum(p.x[n, k] for k in range(counts[n])) == 1
            ),
        )

    def _limits(self) -> None:
        p, slot = self.pyomo, self.slot
        p.held = Var(range(len(slot.item_size)), domain=Binary)
        self.cost_terms += zip(slot.item_cost.tolist(), p.held.values(), strict=True)
        needs = defaultdict(list)
        for link, item in zip(slot.need_link, slot.need_item.tolist(), strict=True):
            needs[self.keys[link][0], item].append(p.x[self.keys[link]])
        p.needs = pyo.Constraint(list(needs), rule=lambda p, n, i: sum(needs[n, i]) <= p.held[i])

        variables = [*(p.x[self.keys[link]] for link in slot.use_link), *p.held.values()]
        limit = np.concatenate([slot.use_limit, slot.item_limit])
        amount = np.concatenate([slot.use_amount, slot.item_size])

        def fits(p: Any, index: int) -> Any:
            on, capacity = np.flatnonzero(limit == index), float(slot.limit_capacity[index])
            sizes = np.minimum(amount[on], 2 * capacity or np.inf)
            if not 0 < capacity <= _LARGEST_COUNT or capacity % 1 or (sizes % 1).any():
                sizes, capacity = np.minimum(safe_divide(sizes, capacity), 2), 1.0
                if self.wider > 1:  # rounded down for a solver, and corrected by cuts
                    sizes = on_share_grid(sizes)
            used = quicksum(size * variables[i] for i, size in zip(on, sizes.tolist(), strict=True))
            return used <= capacity if sizes.any() else pyo.Constraint.Skip

        p.limit = pyo.Constraint(range(len(slot.limit_capacity)), rule=fits)

    def _times(self) -> None:
        p, slot, links = self.pyomo, self.slot, self.links
        splittable = [self.keys[link] for link in np.flatnonzero(links.splittable)]
        p.split = Var(splittable, domain=UnitInterval)
        p.splits_there = pyo.Constraint(splittable, rule=lambda p, *at: p.split[at] <= p.x[at])
        p.run, p.air, p.f, p.b, p.time, p.air_energy, p.device_energy, p.kept = (
            Var(self.keys, domain=NonNegativeReals, dense=False) for _ in range(8)
        )
        p.deadline = pyo.Constraint(self.keys)
        for link in self.usable:
            key, split, latest_s = self.keys[link], self.split(link), float(links.latest_s[link])
            parts = [(links.air_s[link], p.air[key]), (links.run_s[link], p.run[key])]
            for whole_s, time in parts:
                most = latest_s / whole_s * ROUNDING if whole_s else 0.0
                time.setub(float(most) if most < 1e9 else None)
            parts.append((slot.extra_s[link], split))
            if links.splittable[link]:
                parts = self._beside_the_device(link, parts)
            seconds = [(float(whole_s), time) for whole_s, time in parts if whole_s]
            if seconds and latest_s < np.inf:
                p.deadline[key] = quicksum(s / latest_s * time for s, time in seconds) <= p.x[key]
            costs = [(links.time_weight[link] * s, time) for s, time in seconds]
            costs += [(links.wire_cost[link], split), (links.run_cost[link], p.run[key])]
            costs.append((links.air_cost[link], self._upload_energy(link)))
            self.cost_terms += [(float(cost), variable) for cost, variable in costs if cost]

    def _beside_the_device(self, link: int, parts: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
        """A split task takes the longer of its two parts' times."""
        p, key, device_s = self.pyomo, self.keys[link], float(self.links.device_s[link])
        unit_s = self.time_unit_s[link] = min(device_s, float(sum(s for s, _ in parts)))
        time, energy = p.time[key], p.kept[key]
        p.kept[key].setub(1)
        p.speed.add(p.kept[key] == p.x[key] - p.split[key])
        p.speed.add(time >= quicksum(float(s) / unit_s * each for s, each in parts))
        p.speed.add(time >= device_s / unit_s * p.kept[key])
        if self.slot.scalable[key[0]] and self.links.device_cost[link]:
            energy = p.device_energy[key]
            least = device_s / unit_s
            self._add_curve(Clock(energy, time, p.kept[key], least), least, 10 * least)
        self.cost_terms.append((float(self.links.device_cost[link]), energy))
        return [(unit_s, time)]

    def _upload_energy(self, link: int) -> Any:
        """In multiples of that at full power, with a whole band and no interference."""
        p, key = self.pyomo, self.keys[link]
        if self.slot.band[link] < 0 and self.links.air_s[link]:
            p.speed.add(p.air[key] >= self.split(link))
        if not (self.slot.power_control[link] and self.links.air_cost[link]):
            return p.air[key]
        curve = Power(p.air_energy[key], p.air[key], self.split(link), 1, self.links.snr[link])
        # Past the time at which it costs more than it saves, few tangents are needed.
        price = self.links.time_weight[link] * self.links.air_s[link] / self.links.air_cost[link]
        ratios = np.geomspace(1, max(min(p.air[key].ub or np.inf, 1000), 1), 100).tolist()
        best = min(ratios, key=lambda ratio: price * ratio + curve.shape(ratio)[0])
        self._add_curve(curve, 1, 1.1 * best)
        return curve.height

    def _add_curve(self, curve: Curve, first: float, last: float) -> None:
        self.curves.append(curve)
        for ratio in np.geomspace(first, last, _FIRST_TANGENTS).tolist():
            terms = curve.tangent(ratio)
            self.pyomo.speed.add(quicksum(factor * each for each, factor in terms) >= 0)
        for row in curve.exact_rows(self.pyomo.helper) if self.nonlinear else ():
            self.pyomo.speed.add(row)

    def _users(self, owner: Ints, time: Any, whole_s: Floats, work: Floats) -> _Users:
        most = np.where(whole_s > 0, safe_divide(self.links.latest_s, whole_s), np.inf) * ROUNDING
        users: _Users = defaultdict(dict)
        for link in self.usable:
            if owner[link] >= 0:
                key = self.keys[link]
                variables = self.pyomo.x[key], self.split(link), time[key]
                numbers = float(whole_s[link]), float(most[link]), float(work[key[0]])
                users[int(owner[link])][link] = User(key[0], *variables, *numbers)
        return users

    def _share(self, resources: _Users, rule: Ints, share: Any) -> None:
        p = self.pyomo
        for index, users in resources.items():
            working = {link: user for link, user in users.items() if user.whole_s}
            if rule[index] == EQUAL:
                share_equally(p.speed, p.helper, list(users.values()))
            elif rule[index] == NONE:
                for user in working.values():
                    p.speed.add(user.time >= user.split)
            elif working:
                shares = {user: share[self.keys[link]] for link, user in working.items()}
                self._share_freely(shares, rule[index] == FREE)
                if rule[index] == PROPORTIONAL:  # free shares are a convex relaxation of these
                    share_in_proportion(p.speed, p.helper, list(working.values()))

    def _share_freely(self, shares: dict[User, Any], exactly: bool) -> None:
        p = self.pyomo
        p.capacity.add(quicksum(shares.values()) <= self.wider)
        for user, share in shares.items():
            share.setub(self.wider)
            p.speed.add(share <= self.wider * user.chosen)
            base = user.split
            if exactly and user.split is not user.chosen:
                # time · share ≥ split is the model's one row that is not convex.
                base = p.helper.add()
                base.setub(1)
                for row in (base**2 >= user.split, base >= user.split, base <= user.chosen):
                    p.speed.add(row)
                p.speed.add(user.time * self.wider >= user.split)
            first = min(max(1 / user.most_time, 0.3 / len(shares)), 1)
            self._add_curve(Share(user.time, share, base, _LEAST_SHARE), first, 1)
