"""Widening a table's limits by their tolerance, and the most that its optimum can cost."""

from math import inf, log1p

import numpy as np

from vnoma_opt.core.arrays import Floats
from vnoma_opt.mec.exact.records import FREE, INTERFERING, NEVER, Records, Table
from vnoma_opt.optim.compiled import compiled

_SCARCEST_SHARE = 1e-9
"""What a task with no deadline is left with at worst, beside tasks that need all of a resource."""


@compiled
def widened(options: Records, factor: float) -> Records:
    """A copy in which each deadline, free capacity, clock and power is `factor` times as large."""
    options = options.copy()
    for index in range(len(options)):
        option = options[index]
        option["deadline_s"] *= factor
        if option["server_rule"] == FREE and option["run_s"] < NEVER:
            option["run_s"] /= factor
        if option["radio_rule"] == FREE and option["air_s"] < NEVER:
            option["air_s"] /= factor
        if option["sets_clock"] and option["local_s"] < NEVER:
            option["local_s"] /= factor
            option["local_j"] *= factor**2
        if option["sets_power"]:
            option["air_s"] *= log1p(option["snr"]) / log1p(option["snr"] * factor)
            option["snr"] *= factor
            option["air_w"] *= factor
    return options


@compiled
def most_cost(table: Table) -> float:
    """If any decision is feasible, then one costs no more than this."""
    options, tasks = table.options, len(table.first_option) - 1
    work, noise = np.zeros(len(table.rules)), 0.0
    crowding = float(tasks)
    for index in range(len(options)):
        option = options[index]
        if option["deadline_s"] < inf:
            crowding = tasks / _SCARCEST_SHARE
        if max(option["air_s"], option["run_s"]) < NEVER:
            work[option["server"]] += option["run_s"]
            work[option["radio"]] += option["air_s"] * log1p(option["snr"])
        if option["radio_rule"] >= INTERFERING:
            for heard in table.snr_per_w[option["snr_row"]]:
                noise += option["tx_power_w"] * heard
    total = 0.0
    for task in range(tasks):
        most = 0.0
        for index in range(table.first_option[task], table.first_option[task + 1]):
            option = options[index]
            if option["cost"] < inf and max(option["air_s"], option["run_s"]) < NEVER:
                cost = _most_of(option, work, noise, crowding)
                for at in range(option["first_claim"], option["end_claim"]):
                    cost += table.claims[at]["cost"]
                most = max(most, cost)
        total += most
    return total


@compiled
def _most_of(option: Records, work: Floats, noise: float, crowding: float) -> float:
    seconds = option["extra_s"] + crowding * option["run_s"] + work[option["server"]]
    seconds += crowding * option["air_s"] + option["local_s"] * (option["local_s"] < NEVER)
    if option["snr"] > 0:
        seconds += work[option["radio"]] / log1p(option["snr"])
    if option["snr"] > 0 and option["radio_rule"] >= INTERFERING:
        seconds += option["air_s"] * log1p(option["snr"]) / log1p(option["snr"] / (1 + noise))
    power = option["time_weight"] + max(option["air_w"], option["run_w"])
    return float(option["cost"] + option["local_j"] + power * min(seconds, option["deadline_s"]))
