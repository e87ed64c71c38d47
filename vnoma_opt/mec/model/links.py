"""The coefficients of the general model: what each link takes when it has everything to itself."""

from dataclasses import dataclass

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints, energy, safe_divide
from vnoma_opt.mec.evaluate import at, bits_per_hz
from vnoma_opt.mec.types import FREE, NO_RADIO, Slot
from vnoma_opt.optim.tolerances import ROUNDING


@dataclass(frozen=True, eq=False)
class Links:
    """Each array has a row for each link, but `local_cost`. Seconds are for the whole task.

    A chosen power or clock is at its widened limit. A share is the stated capacity.
    """

    task: Ints
    usable: Bools
    splittable: Bools
    latest_s: Floats
    air_s: Floats
    run_s: Floats
    device_s: Floats
    snr: Floats
    time_weight: Floats
    air_cost: Floats
    """The cost of the energy that is spent in `air_s`. The next two are alike."""
    run_cost: Floats
    device_cost: Floats
    wire_cost: Floats
    local_cost: Floats
    """Of each task at its best clock: infinite if it cannot stay on its device."""

    @classmethod
    def of(cls, slot: Slot, tolerance: float, only_useful: bool) -> "Links":
        """With `only_useful`, no link may cost more than to run its task locally or to drop it.

        That keeps an optimum, because leaving a link never harms another task. It would not under
        a user's constraints.
        """
        wider, task = 1 + tolerance, slot.link_task
        weight, time_weight = slot.energy_weight[task], slot.time_weight[task]
        power_w = slot.tx_power_w * np.where(slot.power_control, wider, 1)
        snr = power_w * slot.signal_per_w
        width_hz = at(slot.band_hz, slot.band) + at(slot.channel_hz, slot.channel)
        rate = slot.rate_bps + (slot.bandwidth_hz + width_hz) * bits_per_hz(snr)
        rate[slot.radio == NO_RADIO] = np.inf
        air_s = safe_divide(slot.data_bits[task], rate)
        run_s = safe_divide(slot.cycles[task], slot.server_cpu_hz[slot.link_server])
        top_hz = slot.local_cpu_hz * np.where(slot.scalable, wider, 1)
        device_s = safe_divide(slot.cycles, top_hz)[task]
        splittable = slot.splittable[task] & (device_s > 0) & (device_s < np.inf)

        local_cost = _local_cost(slot, top_hz, slot.deadline_s * wider)
        latest_s = (slot.deadline_s * wider)[task]
        if only_useful:
            fallback = np.minimum(local_cost, slot.drop_cost)[task]
            worth_s = np.where(time_weight > 0, safe_divide(fallback, time_weight), np.inf)
            latest_s = np.minimum(latest_s, worth_s)
        free_band = at(slot.band_sharing, slot.band, -1) == FREE
        free_server = slot.server_sharing[slot.link_server] == FREE
        least_s = air_s / wider**free_band + slot.extra_s + run_s / wider**free_server
        together_s = safe_divide(1, safe_divide(1, least_s) + safe_divide(1, device_s))
        in_time = np.where(splittable, together_s, least_s) <= latest_s * ROUNDING
        return cls(
            task=task,
            usable=in_time & (least_s < np.inf),
            splittable=splittable,
            latest_s=latest_s,
            air_s=air_s,
            run_s=run_s,
            device_s=device_s,
            snr=snr,
            time_weight=time_weight,
            air_cost=energy(weight * power_w, air_s),
            run_cost=energy(weight * slot.server_power_w[slot.link_server], run_s),
            device_cost=weight * (slot.energy_coeff * slot.cycles * top_hz**2)[task],
            wire_cost=weight * slot.extra_j,
            local_cost=local_cost,
        )

    def typical_cost(self, slot: Slot) -> float:
        """About what the tasks would cost if they did not compete. It is no bound."""
        whole = energy(self.time_weight, self.air_s + slot.extra_s + self.run_s)
        whole = whole + self.air_cost + self.run_cost + self.wire_cost
        least = np.minimum(self.local_cost, slot.drop_cost)
        np.minimum.at(least, self.task[self.usable], whole[self.usable])
        others = np.concatenate([whole, self.local_cost, slot.drop_cost, slot.item_cost])
        smallest = others[(others > 0) & (others < np.inf)]
        return float(least[least < np.inf].sum() or (smallest.min() if smallest.size else 1.0))


def _local_cost(slot: Slot, top_hz: Floats, latest_s: Floats) -> Floats:
    per_hz_squared = slot.energy_weight * slot.energy_coeff
    balanced_hz = np.cbrt(safe_divide(slot.time_weight, 2 * per_hz_squared))
    needed_hz = safe_divide(slot.cycles, latest_s)
    hz = np.where(slot.scalable, np.minimum(np.maximum(balanced_hz, needed_hz), top_hz), top_hz)
    cost = energy(slot.time_weight, safe_divide(slot.cycles, hz))
    possible = slot.local & (needed_hz <= top_hz * ROUNDING)
    return np.where(possible, cost + per_hz_squared * slot.cycles * hz**2, np.inf)
