"""The physics and the one evaluator of `mec`."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vnoma_opt.core.arrays import Floats, Ints, energy, pick, runs, safe_divide, share_out, sum_by
from vnoma_opt.core.score import Score, excess_over
from vnoma_opt.mec.types import (
    BAND,
    CHANNEL,
    DROP,
    EQUAL,
    FIXED_RATE,
    FREE,
    LOCAL,
    NO_RADIO,
    PROPORTIONAL,
    Decision,
    Slot,
)


def chosen_links(slot: Slot, choice: Ints) -> Ints:
    """Each task's row of the link arrays, or -1."""
    exists = (choice >= 0) & (choice < np.diff(slot.first_link))
    return np.where(exists, slot.first_link[:-1] + choice, -1)


def at(values: NDArray[Any], index: Ints, otherwise: Any = 0) -> NDArray[Any]:
    """`values[index]`, and `otherwise` where the index is -1."""
    if not len(values):
        return np.full(index.shape, otherwise, values.dtype)
    return np.where(index >= 0, values[index], values.dtype.type(otherwise))


def bits_per_hz(snr: Floats) -> Floats:
    return np.asarray(np.log1p(snr) / np.log(2))


def in_force(slot: Slot, decision: Decision) -> Decision:
    """The values that apply: the decision's own where it has a say, and else the fixed ones."""
    link = chosen_links(slot, decision.choice)
    given = np.where(slot.splittable & ~np.isnan(decision.split), decision.split.clip(0, 1), 1.0)
    split = np.where(link >= 0, given, 0.0)
    local_hz = np.where(slot.scalable, decision.local_hz, slot.local_cpu_hz)
    controlled = at(slot.power_control, link)
    server, band = at(slot.link_server, link, -1), at(slot.band, link, -1)
    return Decision(
        decision.choice,
        split,
        np.where((split < 1) & (decision.choice != DROP), local_hz, 0.0),
        np.where(controlled, decision.tx_power_w, at(slot.tx_power_w, link)),
        _shares(
            slot.server_cpu_hz, slot.server_sharing, server, split * slot.cycles, decision.cpu_hz
        ),
        _shares(
            slot.band_hz, slot.band_sharing, band, split * slot.data_bits, decision.bandwidth_hz
        ),
    )


def _shares(capacity: Floats, sharing: Ints, owner: Ints, work: Floats, given: Floats) -> Floats:
    rule = at(sharing, owner, -1)
    shares = np.where(rule == FREE, given, at(capacity, owner))
    if (by_rule := (rule == EQUAL) | (rule == PROPORTIONAL)).any():
        weights = np.where(rule == EQUAL, 1.0, work)
        shares = np.where(by_rule, share_out(capacity, owner, weights), shares)
    return shares


def interference(slot: Slot, link: Ints) -> Floats:
    """What each task's receiver hears of the others on its channel, over the noise power."""
    flat = link.ravel()
    senders = np.flatnonzero(at(slot.channel, flat, -1) >= 0)
    group = senders // max(slot.tasks, 1) * len(slot.channel_hz) + slot.channel[flat[senders]]
    order = np.argsort(group, kind="stable")
    senders, group = senders[order], group[order]
    first = np.searchsorted(group, group)
    pairs = runs(first, np.searchsorted(group, group, side="right") - first)
    victim, other = (senders[each] for each in pairs)
    receiver = slot.receiver[flat[victim]]
    own, heard = (slot.channel_snr_per_w[slot.snr_row[flat[n]], receiver] for n in (victim, other))
    weaker = (heard < own) | ((heard == own) & (victim < other))
    counts = (victim != other) & (weaker | ~slot.channel_sic[slot.channel[flat[victim]]])
    power = counts * slot.tx_power_w[flat[other]] * heard
    return sum_by(victim, power, flat.size).reshape(link.shape)


def rate_bps(slot: Slot, link: Ints, tx_power_w: Floats, bandwidth_hz: Floats) -> Floats:
    """Infinite where nothing is sent."""
    radio, snr = at(slot.radio, link), tx_power_w * at(slot.signal_per_w, link)
    width_hz = np.where(radio == BAND, bandwidth_hz, at(slot.bandwidth_hz, link))
    if (radio == CHANNEL).any():
        snr = snr / (1 + interference(slot, link))
        channel_hz = at(slot.channel_hz, at(slot.channel, link, -1))
        width_hz = np.where(radio == CHANNEL, channel_hz, width_hz)
    rate = np.where(radio == FIXED_RATE, at(slot.rate_bps, link), width_hz * bits_per_hz(snr))
    return np.where(radio == NO_RADIO, np.inf, rate)


def limits_used(slot: Slot, link: Ints) -> tuple[Floats, Floats]:
    """How much of each limit is used, and each task's equal part of its items' costs."""
    batch, limits, items = link.shape[:-1], len(slot.limit_capacity), len(slot.item_size)
    if not limits:
        return np.zeros((*batch, 0)), np.zeros(link.shape)
    rows, flat = prod(batch), link.ravel()
    user, use = _entries(slot.use_link, flat)
    row = user // max(slot.tasks, 1)
    used = sum_by(row * limits + slot.use_limit[use], slot.use_amount[use], rows * limits)
    user, need = _entries(slot.need_link, flat)
    item = user // max(slot.tasks, 1) * items + slot.need_item[need]
    users = sum_by(item, 1.0, rows * items)
    held = (users > 0).reshape(*batch, items) * slot.item_size
    stored = sum_by(np.broadcast_to(slot.item_limit, held.shape), held, limits)
    parts = sum_by(user, slot.item_cost[slot.need_item[need]] / pick(users, item), flat.size)
    return used.reshape(*batch, limits) + stored, parts.reshape(link.shape)


def _entries(sorted_links: Ints, link: Ints) -> tuple[Ints, Ints]:
    first = np.searchsorted(sorted_links, link)
    return runs(first, np.searchsorted(sorted_links, link, side="right") - first)


def evaluate(slot: Slot, decision: Decision) -> Score:
    """Compute a decision's cost and times, and how far it breaks each limit.

    Unlike `check`, this neither validates its arguments nor fills in values: a NaN counts as 0.

    Args:
        slot: The slot.
        decision: One decision, or many along leading batch axes.

    Returns:
        A score with `cost`, `feasible`, `task_cost`, `task_seconds` and `excess`.
    """
    choice, link = decision.choice, chosen_links(slot, decision.choice)
    values = in_force(slot, decision)
    local_hz, power_w, cpu_hz, bandwidth_hz = (
        np.fmax(each, 0.0)
        for each in (values.local_hz, values.tx_power_w, values.cpu_hz, values.bandwidth_hz)
    )
    split, dropped = values.split, choice == DROP
    server, band = at(slot.link_server, link, -1), at(slot.band, link, -1)

    kept_cycles = np.where(dropped, 0.0, (1 - split) * slot.cycles)
    air_s = safe_divide(split * slot.data_bits, rate_bps(slot, link, power_w, bandwidth_hz))
    run_s = safe_divide(split * slot.cycles, cpu_hz)
    offloaded_s = air_s + split * at(slot.extra_s, link) + run_s
    seconds = np.maximum(safe_divide(kept_cycles, local_hz), offloaded_s)
    joules = (
        slot.energy_coeff * kept_cycles * local_hz**2
        + energy(power_w, air_s)
        + split * at(slot.extra_j, link)
        + energy(at(slot.server_power_w, server), run_s)
    )
    used, item_cost = limits_used(slot, link)
    cost = energy(slot.time_weight, seconds) + energy(slot.energy_weight, joules) + item_cost

    possible = (
        (link >= 0) | ((choice == LOCAL) & slot.local) | (dropped & (slot.drop_cost < np.inf))
    )
    cpu_taken = sum_by(server, cpu_hz, slot.servers) * (slot.server_sharing == FREE)
    band_taken = sum_by(band, bandwidth_hz, len(slot.band_hz)) * (slot.band_sharing == FREE)
    late = excess_over(np.where(slot.deadline_s < np.inf, seconds, 0.0), slot.deadline_s)
    excess = {
        "choice": 1.0 - possible,
        "deadline": np.where(np.isinf(seconds), np.inf, late),
        "cpu": excess_over(cpu_taken, slot.server_cpu_hz),
        "bandwidth": excess_over(band_taken, slot.band_hz),
        "clock": excess_over(local_hz, slot.local_cpu_hz),
        "power": excess_over(power_w, at(slot.tx_power_w, link)),
        "limit": np.where(used > slot.limit_room, used - slot.limit_capacity, 0.0),
    }
    return Score(np.where(dropped, slot.drop_cost, cost), seconds, excess)
