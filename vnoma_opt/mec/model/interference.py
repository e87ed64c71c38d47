"""The rows that slow an upload down when others send on its channel.

An upload's time is concave in the interference, and so submodular in the set of other senders.
Its increments along any order of senders therefore give a valid linear row, which is exact for
that set.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from pyomo.environ import log, quicksum

from vnoma_opt.mec.model.curves import Terms
from vnoma_opt.mec.model.sharing import User
from vnoma_opt.mec.types import Slot


@dataclass(frozen=True, eq=False)
class Upload:
    user: User
    snr: float
    heard: list[Terms]
    """For each other task, its links on this channel and what each adds to the noise."""

    def _slowdown(self, interference: float) -> float:
        """It stops well past the deadline, so that no coefficient is larger than it need be."""
        times = math.log1p(self.snr) / math.log1p(self.snr / (1 + interference))
        whole = self.user.split is self.user.chosen
        return min(times, 2 * self.user.most_time) if whole else times

    def pair_rows(self) -> Iterator[Any]:
        """Exact while at most one other task is heard."""
        for links in self.heard:
            added = [(chosen, self._slowdown(power) - 1) for chosen, power in links]
            most = max(more for _, more in added)
            others = quicksum(more * chosen for chosen, more in added)
            yield self.user.time >= self.user.split + others - most * (1 - self.user.split)

    def exact_rows(self, helpers: Any) -> list[Any]:
        noise = helpers.add()
        noise.setlb(1)
        heard = quicksum(power * chosen for links in self.heard for chosen, power in links)
        rate = log(1 + self.snr / noise) / math.log1p(self.snr)
        return [noise == 1 + heard, self.user.time * rate >= self.user.split]

    def cut(self) -> tuple[Terms, float] | None:
        """The row for the senders in the variables' values, if those break it."""
        on = [(power, links) for links in self.heard for x, power in links if x.value > 0.5]
        terms, noise, times = [], 0.0, 1.0
        for power, links in sorted(on, key=lambda each: -each[0]):
            noise += power
            more = self._slowdown(noise) - times
            times += more
            terms += [(chosen, -more) for chosen, other in links if other >= power]
        if self.user.time.value >= times * self.user.split.value * (1 - 2e-7):
            return None
        terms += [(self.user.time, 1.0), (self.user.split, -times)]
        return [(variable, factor / times) for variable, factor in terms], 1 / times - 1


def uploads(slot: Slot, users: dict[int, User]) -> Iterator[Upload]:
    """Of the links of one channel, those that have data and can be disturbed."""
    links = np.array(list(users))
    task = slot.link_task[links]
    for place, (link, user) in enumerate(users.items()):
        gain = slot.channel_snr_per_w[slot.snr_row[links], slot.receiver[link]]
        power = slot.tx_power_w[links] * gain
        counts = (task != user.task) & (power > 0)
        if slot.channel_sic[slot.channel[link]]:
            counts &= (gain < gain[place]) | ((gain == gain[place]) & (task > user.task))
        heard = defaultdict(list)
        for other in np.flatnonzero(counts):
            heard[task[other]].append((users[links[other]].chosen, float(power[other])))
        if heard and user.whole_s:
            yield Upload(user, float(power[place]), list(heard.values()))
