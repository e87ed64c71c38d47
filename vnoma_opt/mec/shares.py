"""The best clocks, powers and shares for given choices and splits."""

from dataclasses import replace
from math import expm1
from weakref import WeakKeyDictionary

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints, safe_divide, share_out, sum_by
from vnoma_opt.mec.evaluate import at, chosen_links, in_force
from vnoma_opt.mec.exact.allocation import (
    AIR_LOAD,
    COLUMNS,
    OFFLOAD_WEIGHT,
    OFFLOADED_S,
    RUN_LOAD,
    costs_of,
)
from vnoma_opt.mec.exact.congestion import least_delays, split_range
from vnoma_opt.mec.exact.incumbent import STRETCH
from vnoma_opt.mec.exact.records import FREE, NEVER, UNSHARED, Records
from vnoma_opt.mec.exact.scale import most_cost, widened
from vnoma_opt.mec.exact.subproblem import best_nats, clock_share
from vnoma_opt.mec.exact.table import option_index, seconds_for, table_of
from vnoma_opt.mec.types import DROP, LOCAL, Decision, Slot
from vnoma_opt.optim.compiled import compiled, small_job
from vnoma_opt.optim.proof import well_above

_SMALL_JOB = 12
_too_much: WeakKeyDictionary[Slot, float] = WeakKeyDictionary()


def complete(slot: Slot, decision: Decision) -> Decision:
    """Fill in each clock, power and share that a decision leaves out as NaN, at its best.

    Args:
        slot: The slot that the decision is for.
        decision: The decision. The values that it gives are kept.

    Returns:
        A copy with every value. If no values would be feasible, the evaluator rejects it.
    """
    with small_job(slot.tasks <= _SMALL_JOB):
        stated, is_feasible = filled_in(slot, decision, 1.0)
        if is_feasible:
            return stated
        stretched, is_feasible = filled_in(slot, decision, STRETCH)
    return stretched if is_feasible else stated


def filled_in(slot: Slot, decision: Decision, factor: float) -> tuple[Decision, bool]:
    """With every limit times `factor`; and whether the values meet the deadlines."""
    table, given = table_of(slot), in_force(slot, decision)
    link = chosen_links(slot, decision.choice)
    exists = (link >= 0) | (decision.choice == LOCAL)
    stated = table.options[option_index(table, np.where(exists, decision.choice, DROP))]
    stated["cost"] = 0.0  # an impossible choice is the evaluator's to report
    _keep_speeds(slot, link, stated, given)
    options = widened(stated, factor)
    server, band = at(slot.link_server, link, -1), at(slot.band, link, -1)
    cpu_hz = _keep_shares(options, "server", given.cpu_hz, server, slot.server_cpu_hz * factor)
    band_hz = _keep_shares(options, "radio", given.bandwidth_hz, band, slot.band_hz * factor)

    rows, splits = np.zeros((1, slot.tasks, COLUMNS)), _splits(decision.choice, given.split)
    enough = 1e3 * too_much(slot)  # given values can be far from the best
    chosen = table._replace(options=options, room=np.full(len(table.room), np.inf))
    is_feasible = (
        costs_of(chosen, np.arange(slot.tasks)[None], splits[None], rows, enough)[0] < enough
    )
    clock, power = _speeds(options, splits, rows[0])

    def shares(values: Floats, left: Floats, owner: Ints, load: int, work: Floats) -> Floats:
        if not np.isnan(values).any():
            return values
        weights = rows[0, :, load] if is_feasible else np.sqrt(given.split * work)
        return np.where(
            np.isnan(values), share_out(left, owner, weights * np.isnan(values)), values
        )

    if not is_feasible:
        clock = power = np.ones(slot.tasks)
    local_hz = clock * slot.local_cpu_hz * np.where(options["sets_clock"], factor, 1)
    power_w = power * at(slot.tx_power_w, link) * np.where(options["sets_power"], factor, 1)
    return replace(
        given,
        local_hz=np.where(np.isnan(given.local_hz), local_hz, given.local_hz),
        tx_power_w=np.where(np.isnan(given.tx_power_w), power_w, given.tx_power_w),
        cpu_hz=shares(given.cpu_hz, cpu_hz, server, RUN_LOAD, slot.cycles),
        bandwidth_hz=shares(given.bandwidth_hz, band_hz, band, AIR_LOAD, slot.data_bits),
    ), bool(is_feasible)


def _splits(choice: Ints, split: Floats | float) -> Floats:
    """To the compiled code, a dropped task is wholly offloaded, at no time."""
    return np.where(choice == LOCAL, 0.0, np.where(choice >= 0, split, 1.0))


def _keep_shares(
    options: Records, kind: str, given: Floats, owner: Ints, capacity: Floats
) -> Floats:
    """Give the tasks their given shares, and the others what is left, which is returned."""
    is_free = options[f"{kind}_rule"] == FREE
    is_given = is_free & ~np.isnan(given)
    if not is_given.any():
        return capacity
    left = np.maximum(capacity - sum_by(owner, np.where(is_given, given, 0), len(capacity)), 0)
    seconds = options["run_s" if kind == "server" else "air_s"]
    hz = np.where(is_given, given, at(left, owner))
    seconds[is_free] = safe_divide(seconds * at(capacity, owner), hz).clip(0, NEVER)[is_free]
    options[f"{kind}_rule"][is_given], options[kind][is_given] = UNSHARED, -1
    return np.asarray(left)


def _keep_speeds(slot: Slot, link: Ints, options: Records, given: Decision) -> None:
    """Turn each given clock and power into a fixed one."""
    if (fixed := slot.scalable & ~np.isnan(given.local_hz)).any():
        share = safe_divide(given.local_hz, slot.local_cpu_hz).clip(0, 2)[fixed]
        options["local_s"][fixed] = seconds_for(options["local_s"][fixed], share)
        options["local_j"][fixed] *= share**2
        options["sets_clock"][fixed] = options["scalable"][fixed] = False
    if (fixed := at(slot.power_control, link) & ~np.isnan(given.tx_power_w)).any():
        share = safe_divide(given.tx_power_w, at(slot.tx_power_w, link)).clip(0, 2)[fixed]
        air_s, snr = options["air_s"][fixed], options["snr"][fixed]
        seconds = seconds_for(air_s * np.log1p(snr), np.log1p(share * snr))
        options["air_s"][fixed] = np.where(air_s < NEVER, seconds, NEVER)
        options["air_w"][fixed] *= share
        options["sets_power"][fixed] = options["power_control"][fixed] = False


@compiled
def _speeds(options: Records, splits: Floats, rows: Floats) -> Floats:
    """Each task's clock and power, as two rows of parts of the highest."""
    speeds = np.ones((2, len(options)))
    for task in range(len(options)):
        option = options[task]
        kept_s = (1 - splits[task]) * option["local_s"]
        if option["scalable"] and kept_s > 0:
            share = min(
                clock_share(option, option["time_weight"]),
                kept_s / (rows[task, OFFLOADED_S] + 1e-200),
            )
            speeds[0, task] = min(max(share, kept_s / option["deadline_s"]), 1.0)
        if option["power_control"]:
            speeds[1, task] = expm1(best_nats(option, rows[task, OFFLOAD_WEIGHT])) / option["snr"]
    return speeds


def splits_in_time(slot: Slot, choice: Ints, splits: Floats, factor: float) -> Floats:
    """The nearest splits that could meet the deadlines, with every limit times `factor`."""
    if not slot.splittable.any():
        return splits
    table = table_of(slot)
    options = widened(table.options[option_index(table, choice)], factor)
    return _clipped(options, table.snr_per_w, _splits(choice, splits))


@compiled
def _clipped(options: Records, snr_per_w: Floats, splits: Floats) -> Floats:
    clipped, everyone = splits.copy(), np.arange(len(options))
    for task in range(len(options)):
        if options[task]["splittable"]:
            delays = least_delays(options, snr_per_w, task, everyone, splits)
            low, high = split_range(options[task], delays, 0.0, 1.0)
            clipped[task] = max(min(splits[task], high), low)
    return clipped


def too_much(slot: Slot) -> float:
    if slot not in _too_much:
        _too_much[slot] = well_above(most_cost(table_of(slot)))
    return _too_much[slot]
