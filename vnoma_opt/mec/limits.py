"""The limits of `mec`, as `explain` measures and raises them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints, safe_divide, sum_by
from vnoma_opt.core.limit_spec import Limit, LimitSpec
from vnoma_opt.mec.evaluate import at, chosen_links, evaluate, in_force, limits_used
from vnoma_opt.mec.types import Decision, Slot

_OF_A_TASK = (
    *("data_bits", "cycles", "time_weight", "energy_weight", "deadline_s", "drop_cost"),
    *("splittable", "local", "local_cpu_hz", "energy_coeff", "scalable", "position_m"),
)
_OF_A_LINK = (
    *("link_server", "tx_power_w", "extra_s", "extra_j", "radio", "rate_bps", "bandwidth_hz"),
    *("snr_per_w", "power_control", "band", "channel", "receiver", "snr_row"),
)


def only_tasks(slot: Slot, tasks: Ints) -> Slot:
    """The slot with these tasks, in rising order, and their links."""
    links = np.isin(slot.link_task, tasks)
    row, uses, needs = links.cumsum() - 1, links[slot.use_link], links[slot.need_link]
    return replace(
        slot,
        task_ids=tuple(slot.task_ids[task] for task in tasks),
        first_link=np.append(0, np.diff(slot.first_link)[tasks].cumsum()),
        use_link=row[slot.use_link[uses]],
        use_limit=slot.use_limit[uses],
        use_amount=slot.use_amount[uses],
        need_link=row[slot.need_link[needs]],
        need_item=slot.need_item[needs],
        **{name: getattr(slot, name)[tasks] for name in _OF_A_TASK},
        **{name: getattr(slot, name)[links] for name in _OF_A_LINK},
    )


def _field_limit(field: str, **parts: Any) -> Limit:
    def with_capacity(slot: Slot, capacity: Any) -> Slot:
        return replace(slot, **{field: capacity})

    return Limit(capacity=lambda slot: getattr(slot, field), with_capacity=with_capacity, **parts)


def _listed_limit(name: str, with_items: bool) -> Limit:
    """Those of `limits` that hold items, or the others: a mean of bits and seats says nothing."""

    def chosen(slot: Slot) -> Bools:
        return np.isin(np.arange(len(slot.limit_capacity)), slot.item_limit, invert=not with_items)

    return Limit(
        name=name,
        place="limit",
        unit="",
        capacity=lambda slot: np.where(chosen(slot), slot.limit_capacity, np.inf),
        used=lambda slot, decision: limits_used(slot, chosen_links(slot, decision.choice))[0],
        with_capacity=lambda slot, capacity: replace(
            slot, limit_capacity=np.where(chosen(slot), capacity, slot.limit_capacity)
        ),
        demand=lambda slot: float(
            (slot.item_size if with_items else slot.use_amount).max(initial=0)
        ),
        whole=True,
    )


def _taken(capacity: str, owner: str, share: str | None) -> Callable[[Slot, Decision], Floats]:
    """Tasks that each get a whole server or channel use it once between them."""

    def used(slot: Slot, decision: Decision) -> Floats:
        whole, link = getattr(slot, capacity), chosen_links(slot, decision.choice)
        index = at(getattr(slot, owner), link, -1)
        shares = getattr(in_force(slot, decision), share) if share else at(whole, index)
        return np.asarray(np.minimum(sum_by(index, np.fmax(shares, 0), len(whole)), whole))

    return used


def _per_second(work: Floats, slot: Slot) -> float:
    """What would do the work by each deadline, or in a second without one."""
    return float((work / np.where(np.isfinite(slot.deadline_s), slot.deadline_s, 1.0)).sum())


def _with_clocks(slot: Slot, hz: Floats) -> Slot:
    return replace(slot, local_cpu_hz=np.where(slot.scalable, hz, slot.local_cpu_hz))


def _highest_power_w(slot: Slot) -> Floats:
    """Of each task's links with power control. A fixed power is no limit: more may cost more."""
    highest = np.zeros(slot.tasks)
    np.maximum.at(highest, slot.link_task, slot.tx_power_w * slot.power_control)
    return np.where(highest > 0, highest, np.inf)


def _power_used_w(slot: Slot, decision: Decision) -> Floats:
    controlled = at(slot.power_control, chosen_links(slot, decision.choice))
    return np.where(controlled, decision.tx_power_w, 0.0)


def _with_powers(slot: Slot, highest_w: Floats) -> Slot:
    before, after = _highest_power_w(slot)[slot.link_task], highest_w[slot.link_task]
    raised = slot.power_control & (after > before)
    scaled = safe_divide(slot.tx_power_w, before) * np.where(raised, after, 0.0)
    return replace(slot, tx_power_w=np.where(raised, scaled, slot.tx_power_w))


_LIMITS = (
    _field_limit(
        "server_cpu_hz",
        name="CPU",
        place="server",
        unit="Hz",
        used=_taken("server_cpu_hz", "link_server", "cpu_hz"),
        demand=lambda slot: _per_second(slot.cycles, slot),
    ),
    _field_limit(
        "band_hz",
        name="bandwidth",
        place="band",
        unit="Hz",
        used=_taken("band_hz", "band", "bandwidth_hz"),
        demand=lambda slot: _per_second(slot.data_bits, slot),  # at 1 bit/s a hertz
    ),
    _field_limit(
        "channel_hz",
        name="channel width",
        place="channel",
        unit="Hz",
        used=_taken("channel_hz", "channel", None),
        demand=lambda slot: _per_second(slot.data_bits, slot),
    ),
    _listed_limit("storage", with_items=True),
    _listed_limit("capacity", with_items=False),
    Limit(
        name="highest clock",
        place="task",
        unit="Hz",
        capacity=lambda slot: np.where(slot.scalable, slot.local_cpu_hz, np.inf),
        used=lambda slot, decision: in_force(slot, decision).local_hz,
        with_capacity=_with_clocks,
        demand=lambda slot: _per_second(slot.cycles, slot) / max(slot.tasks, 1),
    ),
    Limit(
        name="highest power",
        place="task",
        unit="W",
        capacity=_highest_power_w,
        used=_power_used_w,
        with_capacity=_with_powers,
    ),
    _field_limit(
        "deadline_s",
        name="deadline",
        place="task",
        unit="s",
        used=lambda slot, decision: evaluate(slot, decision).task_seconds,
    ),
)
LIMIT_SPEC = LimitSpec(_LIMITS, only_tasks)
