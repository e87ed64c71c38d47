"""Every task's options, and an estimate of what each costs, for the baselines and the learners.

A task that would cost w with a resource to itself has the load √w on it. With the best shares,
and no deadline, a resource then costs the square of its tasks' total load.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints, energy, runs, safe_divide, sum_by
from vnoma_opt.core.limits import TOLERANCE
from vnoma_opt.mec.evaluate import at, bits_per_hz
from vnoma_opt.mec.types import BAND, CHANNEL, DROP, FIXED_RATE, LOCAL, NO_RADIO, NONE, Slot

_POWERS = np.array([1, 0.5, 0.2, 0.05])[:, None]
_NEVER = 1e300


@dataclass(frozen=True, eq=False)
class Options:
    """One row for each option. A task's rows are: dropped, local, and then its links."""

    slot: Slot
    task: Ints
    choice: Ints
    link: Ints
    """The row of the slot's link arrays, or -1."""
    alone: Floats
    """The cost of the whole task with the network to itself. Items are left out."""
    seconds: Floats
    """Its least time then."""
    even_split: Floats
    """The split at which the device and the link then end together."""
    usable: Bools
    """Whether the option exists, and can then meet the deadline."""
    resource: Ints
    """(2, rows): the server, and the band or the channel at its receiver. -1 is none."""
    load: Floats
    """(2, rows): on those resources."""

    @classmethod
    def of(cls, slot: Slot) -> "Options":
        task, choice = runs(np.full(slot.tasks, DROP), np.diff(slot.first_link) - DROP)
        link = np.where(choice >= 0, slot.first_link[task] + choice, -1)

        def by_row(dropped: Floats, local: Floats, links: Floats) -> Floats:
            kinds = choice == DROP, choice == LOCAL
            return np.select(kinds, [dropped[task], local[task]], at(links, link))

        local_s, local_cost = _on_the_device(slot)
        link_s, link_cost, shared_cost = _on_the_links(slot)
        alone = by_row(slot.drop_cost, local_cost, link_cost)
        seconds = by_row(np.zeros(slot.tasks), local_s, link_s)
        can_split = (choice >= 0) & slot.splittable[task] & (alone < np.inf) & (seconds > 0)
        even_split = np.ones(len(task))
        even_split[can_split] = 1 / (1 + safe_divide(seconds[can_split], local_s[task[can_split]]))
        usable = alone < np.inf
        usable[usable] = (seconds[usable] * even_split[usable]) <= (
            slot.deadline_s[task[usable]] * (1 + TOLERANCE) ** 2
        )
        cell = len(slot.band_hz) + slot.channel * slot.servers + slot.receiver
        radio = np.where(slot.radio == CHANNEL, cell, slot.band)
        radio = np.where(radio >= 0, slot.servers + np.unique(radio, return_inverse=True)[1], -1)
        resource = np.array([at(each, link, -1) for each in (slot.link_server, radio)])
        load = np.where(usable, [at(np.sqrt(each), link) for each in shared_cost], 0.0)
        return cls(slot, task, choice, link, alone, seconds, even_split, usable, resource, load)

    @cached_property
    def first(self) -> Ints:
        """Each task's first row, and then the number of rows."""
        return self.slot.first_link - DROP * np.arange(self.slot.tasks + 1)

    def of_task(self, task: int) -> Ints:
        return np.arange(self.first[task], self.first[task + 1])

    def rows(self, choice: Ints) -> Ints:
        return self.first[:-1] + choice - DROP

    def totals(self, rows: Ints, weight: Floats | float = 1.0) -> Floats:
        """Each resource's load under these options, and last a 0 that the index -1 finds."""
        loads = self.load[:, rows] * weight
        return sum_by(self.resource[:, rows].ravel(), loads.ravel(), self._resources + 1)

    @cached_property
    def _resources(self) -> int:
        return int(self.resource.max(initial=self.slot.servers)) + 1

    def crowding(self, rows: Ints, totals: Floats) -> Floats:
        """(2, rows): what the loads that are there already add to each option's cost."""
        return 2 * self.load[:, rows] * totals[self.resource[:, rows]]

    def crowded(self, rows: Ints, totals: Floats) -> Floats:
        return np.asarray(self.alone[rows] + self.crowding(rows, totals).sum(axis=0))

    def cheapest(self, costs: Floats, allowed: Bools | bool = True) -> Ints:
        """Each task's cheapest row: among the allowed ones if it has any, and usable if it can."""
        keys = costs, ~self.usable, self.alone == np.inf, ~(allowed | np.zeros_like(self.usable))
        return np.lexsort((*keys, self.task))[self.first[:-1]]

    def by_saving(self) -> Ints:
        """The tasks, from the one that a link would save most if it were alone."""
        costs = np.where(self.usable, self.alone, _NEVER)
        off, on = (costs[self.cheapest(costs, each)] for each in (self.link < 0, self.link >= 0))
        return np.argsort(on - off, kind="stable")

    @cached_property
    def unit(self) -> float:
        """A task's typical cost: its cheapest if all spread evenly over their options, or 1."""
        every = np.arange(len(self.task))
        counts = sum_by(self.task, self.usable, self.slot.tasks).clip(1)
        costs = self.crowded(every, self.totals(every, 0.5 / counts[self.task]))
        least = costs[self.cheapest(costs)]
        least = least[least < np.inf]
        return float(least.mean()) if least.any() else 1.0


def _on_the_device(slot: Slot) -> tuple[Floats, Floats]:
    """Each task's least time, and its least cost within the deadline."""
    top_hz, per_hz = slot.local_cpu_hz, slot.energy_weight * slot.energy_coeff
    best_hz = np.maximum(
        np.cbrt(safe_divide(slot.time_weight, 2 * per_hz)),
        safe_divide(slot.cycles, slot.deadline_s),
    )
    hz = np.where(slot.scalable, np.minimum(best_hz, top_hz), top_hz)
    cost = energy(slot.time_weight, safe_divide(slot.cycles, hz)) + per_hz * slot.cycles * hz**2
    seconds = safe_divide(slot.cycles, top_hz)
    return np.where(slot.local, seconds, np.inf), np.where(slot.local, cost, np.inf)


def _on_the_links(slot: Slot) -> tuple[Floats, Floats, tuple[Floats, Floats]]:
    """Each link's least time, its cost, and the parts of that on a shared server and radio."""
    task, server = slot.link_task, slot.link_server
    time_weight, energy_weight = slot.time_weight[task], slot.energy_weight[task]
    power_w = slot.tx_power_w * np.where(slot.power_control, _POWERS, 1.0)
    width_hz = slot.bandwidth_hz + at(slot.band_hz, slot.band) + at(slot.channel_hz, slot.channel)
    rate_bps = np.where(
        slot.radio == FIXED_RATE, slot.rate_bps, width_hz * bits_per_hz(power_w * slot.signal_per_w)
    )
    air_s = safe_divide(slot.data_bits[task] * (slot.radio != NO_RADIO), rate_bps)
    run_s = safe_divide(slot.cycles[task], slot.server_cpu_hz[server])
    seconds = air_s + slot.extra_s + run_s
    air = energy(time_weight + energy_weight * power_w, air_s)
    air = np.where(seconds <= np.maximum(slot.deadline_s[task], seconds[0]), air, np.inf).min(
        axis=0
    )
    run = energy(time_weight + energy_weight * slot.server_power_w[server], run_s)
    cost = air + run + time_weight * slot.extra_s + energy_weight * slot.extra_j
    shared_run = np.where(slot.server_sharing[server] == NONE, 0.0, run)
    return seconds[0], cost, (shared_run, np.where(np.isin(slot.radio, (BAND, CHANNEL)), air, 0.0))
