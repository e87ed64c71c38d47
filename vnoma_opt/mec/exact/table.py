"""From a `mec` slot to its table of options."""

from weakref import WeakKeyDictionary

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints, runs, safe_divide
from vnoma_opt.mec.evaluate import at, bits_per_hz
from vnoma_opt.mec.exact.records import CLAIM, INTERFERING, NEVER, OPTION, UNSHARED, Records, Table
from vnoma_opt.mec.types import DROP, FIXED_RATE, LOCAL, NO_RADIO, Slot

_tables: WeakKeyDictionary[Slot, Table] = WeakKeyDictionary()


def table_of(slot: Slot) -> Table:
    """At the stated limits. Each task has its links, then `DROP` and `LOCAL`, possible or not."""
    if slot not in _tables:
        _tables[slot] = _build(slot)
    return _tables[slot]


def option_index(table: Table, choice: Ints) -> Ints:
    return np.where(choice < 0, table.first_option[1:], table.first_option[:-1]) + choice


def seconds_for(work: Floats, rate: Floats) -> Floats:
    return np.minimum(safe_divide(work, rate), NEVER)


def _build(slot: Slot) -> Table:
    channel_rules = INTERFERING + slot.channel_sic
    rules = np.concatenate([slot.server_sharing, slot.band_sharing, channel_rules, [UNSHARED]])
    first = slot.first_link + 2 * np.arange(slot.tasks + 1)
    task = np.repeat(np.arange(slot.tasks), np.diff(first))
    drop, local = first[1:] + DROP, first[1:] + LOCAL

    options = np.zeros(len(task), OPTION)
    options["task"], options["radio"], options["server"] = task, len(rules) - 1, len(rules) - 1
    link_task = slot.link_task
    options[link := np.arange(slot.links) + 2 * link_task] = _links(slot, link_task, len(rules) - 1)
    options["choice"][drop], options["choice"][local] = DROP, LOCAL
    options["radio_rule"], options["server_rule"] = (
        rules[options["radio"]],
        rules[options["server"]],
    )
    options["time_weight"], options["deadline_s"] = slot.time_weight[task], slot.deadline_s[task]
    options["cost"][drop], options["cost"][local] = slot.drop_cost, np.where(slot.local, 0, np.inf)
    options["is_local"][local] = True

    local_j = slot.energy_weight * slot.energy_coeff * slot.cycles * slot.local_cpu_hz**2
    options["local_s"] = seconds_for(slot.cycles, slot.local_cpu_hz)[task]
    options["local_j"], options["sets_clock"] = local_j[task], slot.scalable[task]
    options["scalable"] = (slot.scalable & (local_j > 0))[task]

    claimant = link[np.concatenate([slot.use_link, slot.need_link])]
    claims = np.zeros(len(claimant), CLAIM)
    uses, needs = claims[: len(slot.use_link)], claims[len(slot.use_link) :]
    uses["limit"], uses["amount"], uses["item"] = slot.use_limit, slot.use_amount, -1
    needs["item"], needs["limit"] = slot.need_item, slot.item_limit[slot.need_item]
    needs["amount"], needs["cost"] = slot.item_size[slot.need_item], slot.item_cost[slot.need_item]
    counts = np.bincount(claimant, minlength=len(task))
    options["first_claim"], options["end_claim"] = counts.cumsum() - counts, counts.cumsum()
    claims = claims[np.argsort(claimant, kind="stable")]
    # Numba compiles again for a read-only array.
    snr_per_w, room = np.array(slot.channel_snr_per_w), np.array(slot.limit_room)
    return Table(options, first, rules, snr_per_w, claims, room, len(slot.item_size))


def _links(slot: Slot, task: Ints, no_resource: int) -> Records:
    links, energy_weight = np.zeros(slot.links, OPTION), slot.energy_weight[task]
    links["task"], links["choice"] = (
        task,
        runs(np.zeros(slot.tasks, int), np.diff(slot.first_link))[1],
    )
    links["cost"], links["extra_s"] = energy_weight * slot.extra_j, slot.extra_s
    links["splittable"] = slot.splittable[task]

    links["server"] = server = slot.link_server
    links["run_s"] = seconds_for(slot.cycles[task], slot.server_cpu_hz[server])
    links["run_w"] = energy_weight * slot.server_power_w[server]

    radio = np.where(slot.channel >= 0, len(slot.band_hz) + slot.channel, slot.band)
    links["radio"] = np.where(radio >= 0, slot.servers + radio, no_resource)
    links["snr"] = snr = slot.tx_power_w * slot.signal_per_w
    shared_hz = at(np.concatenate([slot.band_hz, slot.channel_hz]), radio)
    rate_bps = np.where(radio >= 0, shared_hz, slot.bandwidth_hz) * bits_per_hz(snr)
    rate_bps = np.where(slot.radio == FIXED_RATE, slot.rate_bps, rate_bps)
    sent_bits = np.where(slot.radio == NO_RADIO, 0.0, slot.data_bits[task])
    links["air_s"] = air_s = seconds_for(sent_bits, rate_bps)
    links["air_w"] = air_w = energy_weight * slot.tx_power_w
    links["sets_power"] = slot.power_control & (air_s > 0) & (air_s < NEVER)
    links["power_control"] = links["sets_power"] & (air_w > 0)
    links["tx_power_w"], links["receiver"] = slot.tx_power_w, slot.receiver
    links["snr_row"] = slot.snr_row
    return links
