"""The largest `mec` instances that are accepted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vnoma_opt.core.limits import MAX_GAINS, MAX_SLOTS, MAX_TASKS, MAX_VEHICLES, require_size
from vnoma_opt.mec.types import Slot


class Sizes(NamedTuple):
    """The counts of one slot, which can be had before it is built."""

    servers: int
    tasks: int
    links: int
    channel_links: int = 0
    channel_tasks: int = 0
    shared: int = 0
    """Its bands, channels, limits and items together."""

    @classmethod
    def of(cls, slot: Slot) -> "Sizes":
        senders = slot.link_task[slot.channel >= 0] if len(slot.channel_hz) else np.zeros(0)
        shared = sum(map(len, (slot.band_hz, slot.channel_hz, slot.limit_capacity, slot.item_size)))
        distinct = len(set(senders.tolist()))
        return cls(slot.servers, slot.tasks, slot.links, len(senders), distinct, shared)


def require_sizes(slots: Sequence[Sizes], copies: int = 1) -> None:
    """Of an instance that holds each of `slots` so many times."""
    require_size("slots", len(slots) * copies, MAX_SLOTS)
    most = Sizes(*map(max, zip(*slots, strict=True)))
    total = Sizes(*(copies * sum(counts) for counts in zip(*slots, strict=True)))
    gains = copies * sum(slot.channel_links * slot.servers for slot in slots)
    require_size("servers", most.servers, 1_000)
    require_size("tasks in a slot", most.tasks, MAX_VEHICLES)
    # Interference takes time and memory in the square of this count.
    require_size("tasks with a link on a channel in a slot", most.channel_tasks, 2_000)
    require_size("links in a slot", most.links, 500_000)
    require_size("bands, channels, limits and items in a slot", most.shared, 100_000)
    require_size("tasks in all slots", total.tasks, MAX_TASKS)
    require_size("links in all slots", total.links, 4_000_000)
    require_size("bands, channels, limits and items in all slots", total.shared, 4_000_000)
    require_size("links on channels x servers, in all slots", gains, MAX_GAINS)
