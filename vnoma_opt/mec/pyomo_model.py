"""`mec` in Pyomo: an exact MINLP, and a linear model that cuts make exact. See model/rows.py."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyomo.environ as pyo

from vnoma_opt.core.arrays import Floats, Ints, safe_divide
from vnoma_opt.core.limits import require_size
from vnoma_opt.mec.evaluate import at, chosen_links, evaluate, in_force, rate_bps
from vnoma_opt.mec.exact.incumbent import STRETCH
from vnoma_opt.mec.model.links import Links
from vnoma_opt.mec.model.rows import Rows
from vnoma_opt.mec.proving import best_splits
from vnoma_opt.mec.shares import complete, filled_in, splits_in_time
from vnoma_opt.mec.types import DROP, EQUAL, FREE, LOCAL, PROPORTIONAL, Decision, Slot
from vnoma_opt.optim.pyomo_model import NoLinearForm, Search, SlotModel, chosen

_MOST_LINKS = 40_000
_MOST_PAIRS = 500_000
_MOST_POLISHING_ROUNDS = 60
_LEAST_SPLIT = 1e-6
_SCIP_OPTIONS = {
    "separating/aggregation/freq": -1,
    "propagating/obbt/freq": -1,
    "propagating/probing/maxprerounds": 0,
    "heuristics/mpec/freq": -1,
    "presolving/maxrestarts": 0,
}
"""With these parts on, SCIP takes up to ten times as long."""


class Model(SlotModel):
    def __init__(self, slot: Slot, form: str, tolerance: float) -> None:
        require_size("the general model's links", slot.links, _MOST_LINKS)
        require_size("the general model's pairs of competing links", _pairs(slot), _MOST_PAIRS)
        self.slot, self.form, self.tolerance = slot, form, tolerance
        self.scip_options = _SCIP_OPTIONS
        if form == "linear":
            self.time_share = 0.3
        self._build(only_useful=tolerance > 0)  # an export keeps every feasible decision

    def prepare_for_user(self) -> None:
        self._build(only_useful=False)

    def _build(self, only_useful: bool) -> None:
        self.links = Links.of(self.slot, self.tolerance, only_useful)
        if self.form == "linear":
            _require_convex(self.slot, self.links)
        self.rows = Rows(self.slot, self.links, self.form == "minlp", self.tolerance)
        self.pyomo, self.typical_cost = self.rows.pyomo, self.links.typical_cost(self.slot)
        self.set_cost(self.rows.cost_terms)

    def offer(self, search: Search) -> None:
        p, slot = self.pyomo, self.slot
        choice = np.array([DROP if chosen(each) else LOCAL for each in p.drop.values()], np.int64)
        for (n, k), x in p.x.items():
            if chosen(x):
                choice[n] = k
        if self._cut_overfull_limits(search, choice):
            return
        self._add_cuts(search)
        promised, split = pyo.value(p.cost), self._decision(choice).split
        if slot.splittable.any():
            self._try_best_values(search, choice, best_splits(slot, choice))
        if self._try_best_values(search, choice, split) == np.inf:
            self._polish(search, choice, promised)

    def _try_best_values(self, search: Search, choice: Ints, split: Floats) -> float:
        stated, stretched = (_best_values(self.slot, choice, split, each) for each in (1, STRETCH))
        cost = self._try(search, stated)
        if search.needs_tolerance(stated, stretched):
            cost = min(cost, self._try(search, stretched))
        return cost

    def _polish(self, search: Search, choice: Ints, promised: float) -> None:
        """Take the shares from the model itself, so that they meet constraints added to it."""
        p, proof = self.pyomo, search.proof
        fixed = [(x, x.value) for each in (p.x, p.local, p.drop) for x in each.values()]
        stated = [(row, 1.0) for row in p.capacity.values()]
        stated += [(row, -self.tolerance) for key, row in p.deadline.items() if chosen(p.x[key])]
        for _ in range(_MOST_POLISHING_ROUNDS):
            if promised > proof.cost or not search.solve_again(fixed, stated):
                break
            promised, cut = pyo.value(p.cost), self._add_cuts(search)
            decision = self._decision(choice)
            cost = self._try(search, complete(self.slot, decision))
            if cost == np.inf and self.slot.splittable.any():
                cost = self._try_best_values(search, choice, decision.split)
            if cost <= promised * (1 + proof.gap / 10) or not cut:
                break

    def _decision(self, choice: Ints) -> Decision:
        """With the splits and the free shares in the variables' values."""
        p, slot, link = self.pyomo, self.slot, chosen_links(self.slot, choice)

        def values(variable: Any, otherwise: float) -> Floats:
            keys = enumerate(choice.tolist())
            return np.array([variable[key].value if key in variable else otherwise for key in keys])

        server, band = at(slot.link_server, link, -1), at(slot.band, link, -1)
        return replace(
            Decision.of(choice, values(p.split, 1.0)),
            cpu_hz=values(p.f, np.nan) * _if_free(slot.server_cpu_hz, slot.server_sharing, server),
            bandwidth_hz=values(p.b, np.nan) * _if_free(slot.band_hz, slot.band_sharing, band),
        )

    def _try(self, search: Search, decision: Decision) -> float:
        """The decision's cost, or infinity if the evaluator or a user's constraint rejects it."""
        score = evaluate(self.slot, decision)
        if not score.feasible:
            return np.inf
        true_values = self._true_values(decision, score.task_seconds)
        for variable, value in true_values:
            variable.set_value(value, skip_validation=True)
        for curve in self.rows.curves:
            if ratio := curve.ratio():  # with these, the model knows what this decision costs
                search.solver.add_cut(curve.tangent(ratio), 0.0)
        return float(score.cost) if search.accept(decision, true_values) else np.inf

    def _true_values(self, decision: Decision, seconds: Floats) -> list[tuple[Any, float]]:
        """The model only bounds times and energies from below."""
        p, slot, links = self.pyomo, self.slot, self.links
        link, given = chosen_links(slot, decision.choice), in_force(slot, decision)
        rate = rate_bps(slot, link, given.tx_power_w, given.bandwidth_hz)
        air = safe_divide(safe_divide(given.split * slot.data_bits, rate), at(links.air_s, link))
        cpu = safe_divide(given.cpu_hz, at(slot.server_cpu_hz, at(slot.link_server, link, -1)))
        clock = safe_divide(given.local_hz, slot.local_cpu_hz * (1 + self.tolerance))
        power = safe_divide(given.tx_power_w, at(slot.tx_power_w, link) * (1 + self.tolerance))
        unit_s = np.array([self.rows.time_unit_s.get(each, 1.0) for each in link.tolist()])
        tables = [
            (p.split, given.split),
            (p.kept, 1 - given.split),
            (p.time, seconds / unit_s),
            (p.air, air),
            (p.run, safe_divide(given.split * (slot.cycles > 0), cpu)),
            (p.f, cpu),
            (p.b, safe_divide(given.bandwidth_hz, at(slot.band_hz, at(slot.band, link, -1)))),
            (p.air_energy, air * power),
            (p.device_energy, (1 - given.split) * clock**2),
        ]
        pairs = [
            (variable, float(values[n]) if decision.choice[n] == k else 0.0)
            for table, values in tables
            for (n, k), variable in table.items()
        ]
        needed = slot.need_item[np.isin(slot.need_link, link)]
        return pairs + [(held, float(item in needed)) for item, held in p.held.items()]

    def _add_cuts(self, search: Search) -> bool:
        """Add one wherever the values promise more speed, or less energy, than is possible."""
        before = len(search.solver.rows)
        for curve in self.rows.curves:
            if ratio := curve.missed_at():
                search.solver.add_cut(curve.tangent(ratio), 0.0)
        for upload in self.rows.uploads:
            if chosen(upload.user.chosen) and (cut := upload.cut()):
                search.solver.add_cut(*cut)
        return len(search.solver.rows) > before

    def _cut_overfull_limits(self, search: Search, choice: Ints) -> bool:
        """Rounding lets in a set that passes a limit by a little. Forbid that set."""
        p, slot = self.pyomo, self.slot
        link = chosen_links(slot, choice)
        used, needed = np.isin(slot.use_link, link), slot.need_item[np.isin(slot.need_link, link)]
        overfull = np.flatnonzero(evaluate(slot, Decision.of(choice)).excess["limit"])
        for limit in overfull:
            users = np.unique(slot.use_link[used & (slot.use_limit == limit)])
            items = np.unique(needed[slot.item_limit[needed] == limit]).tolist()
            together = [p.x[self.rows.keys[each]] for each in users] + [p.held[i] for i in items]
            search.solver.add_cut([(each, -1.0) for each in together], 1 - len(together))
        return bool(overfull.size)


def _best_values(slot: Slot, choice: Ints, split: Floats, factor: float) -> Decision:
    """With every limit times `factor`. A solver's splits are only nearly right."""
    split = np.where(split < _LEAST_SPLIT, 0.0, split)  # its share goes as the square root
    split = splits_in_time(slot, choice, split, factor)
    return filled_in(slot, Decision.of(choice, split), factor)[0]


def _if_free(capacity: Floats, sharing: Ints, owner: Ints) -> Floats:
    return at(np.where(sharing == FREE, capacity, np.nan), owner, np.nan)


def _pairs(slot: Slot) -> int:
    """The rules and the channels need about one row for each two links that compete."""
    groups = [
        slot.link_server[np.isin(slot.server_sharing[slot.link_server], (EQUAL, PROPORTIONAL))],
        slot.band[at(slot.band_sharing, slot.band, FREE) != FREE],
        slot.channel[slot.channel >= 0],
    ]
    counts = np.concatenate([np.bincount(group) for group in groups])
    return int(counts @ np.minimum(counts, slot.tasks))


def _require_convex(slot: Slot, links: Links) -> None:
    free_server = slot.server_sharing[slot.link_server] == FREE
    free_band = (at(slot.band_sharing, slot.band, -1) == FREE) & (links.air_s > 0)
    for link in np.flatnonzero(links.usable & links.splittable & (free_server | free_band))[:1]:
        place = f"server {slot.link_server[link]}"
        if not free_server[link]:
            place = f"band {slot.band[link]}"
        raise NoLinearForm(
            f'task {links.task[link]} is splittable and {place} has "free" sharing, which no '
            "linear model can state; use the solver `exact`, or `scip` in its nonlinear form"
        )
