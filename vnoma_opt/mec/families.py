"""Generator settings for one family of instances for each feature of `mec`, at any size."""

from collections.abc import Callable
from typing import Any

from vnoma_opt.core.errors import InputError, located, unknown
from vnoma_opt.core.fields import Count, validate

_DEADLINES = {"deadline_s": (0.7, 1.5), "drop_cost": (2.0, 4.0)}


def _count(number: float, least: int = 1, most: int = 32) -> int:
    return min(max(round(number), least), most)


def _bands(load: float) -> dict[str, Any]:
    return {"radio": "band", "band_hz": 1.5e6 * load}


def _services(tasks: int, load: float) -> dict[str, Any]:
    services = _count(tasks / 3, 2, 20)
    return {
        "services": services,
        "cache_bits": max(0.7e9 * min(services, 1.3 * load), 2e9),
        "max_per_server": max(round(0.8 * load), 1),
    }


_FEATURES: dict[str, Callable[[int, float], dict[str, Any]]] = {
    "weighted": lambda tasks, load: {},
    "deadlines": lambda tasks, load: _DEADLINES,
    "bands": lambda tasks, load: _bands(load) | {"cloud_cpu_hz": 2e9 * tasks},
    "speeds": lambda tasks, load: (
        _DEADLINES | {"scalable": True, "power_control": True, "tx_power_w": 0.5}
    ),
    "services": lambda tasks, load: _services(tasks, load) | {"cloud_cpu_hz": 2e9 * tasks},
    "equal": lambda tasks, load: _bands(load) | {"sharing": "equal", "band_sharing": "equal"},
    "proportional": lambda tasks, load: {"sharing": "proportional"},
    "split": lambda tasks, load: {"splittable": True},
    "cells": lambda tasks, load: {
        "radio": "channel",
        "fading": True,
        "channels": _count(0.4 * load),
        "max_per_cell_channel": 1,
    },
    "game": lambda tasks, load: {
        "radio": "channel",
        "fading": True,
        "channels": _count(load / 5, 2),
        "reachable_servers": 1,
        "sharing": "none",
        "server_cpu_hz": 1e10,
    },
    "sic": lambda tasks, load: {
        "radio": "channel",
        "fading": True,
        "channels": _count(0.8 * load),
        "sic": True,
        "max_per_channel": max(round(tasks / load / 2), 2),
    },
    "mixed": lambda tasks, load: {
        **_DEADLINES,
        **_bands(load),
        **_services(tasks, load),
        "radio": "mixed",
        "fading": True,
        "channels": _count(0.4 * load),
        "sic": True,
        "power_control": True,
        "deadline_share": 0.5,
        "scalable": 0.5,
        "splittable": 0.5,
        "server_power_w": 1.0,
    },
}
"""From the number of tasks and the tasks for each server, the settings that make a family."""

FAMILIES = tuple(_FEATURES)


def family(name: str, tasks: int = 30, servers: int | None = None) -> dict[str, Any]:
    """Give the generator's settings for a family of instances.

    Capacities grow with the tasks for each server, so that they are scarce at every size.

    Args:
        name: `weighted`, `deadlines`, `bands`, `speeds`, `services`, `equal`, `proportional`,
            `split`, `cells`, `game`, `sic` or `mixed`.
        tasks: The number of tasks in a slot.
        servers: The number of edge servers. The default is 1 for `game`, and else grows slowly
            with the tasks: 2 for 3 tasks, 3 for 8 and 4 for 30.

    Returns:
        Settings for `generate("mec", **settings)`, or for a study.

    Raises:
        InputError: The name is unknown, or a count is not a whole number from 1.
    """
    if name not in FAMILIES:
        raise InputError(unknown("family", str(name), FAMILIES))
    with located("tasks: "):
        tasks = int(validate(tasks, Count))
    if servers is None:
        servers = 1 if name == "game" else round(1.4 * tasks ** (1 / 3))
    with located("servers: "):
        servers = int(validate(servers, Count))
    load = tasks / servers
    cpu_hz = (float(round(0.7e9 * load)), float(round(1.6e9 * load)))
    size = {"vehicles": tasks, "servers": servers, "server_cpu_hz": cpu_hz}
    return size | _FEATURES[name](tasks, load)
