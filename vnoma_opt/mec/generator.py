"""Seeded `mec` instances.

Every feature has its own random draws, so switching one on leaves the rest of an instance alone.
"""

import warnings
from typing import Any

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.core.generation import Layout, Traffic, path_gain, spread, uniforms, uniforms_at
from vnoma_opt.mec.building import Limits, build_slot, lower_powers
from vnoma_opt.mec.evaluate import bits_per_hz
from vnoma_opt.mec.settings import Settings
from vnoma_opt.mec.sizes import Sizes, require_sizes
from vnoma_opt.mec.slot_checks import checked
from vnoma_opt.mec.types import BAND, CHANNEL, FIXED_RATE, OWN_BANDWIDTH, SHARING, Slot

Columns = dict[str, Any]


def generate(settings: Settings, seed: int, layout: Layout | None = None) -> tuple[Slot, ...]:
    _require_sizes(settings, layout.traffic if layout else None)
    for note in settings.without_effect():
        warnings.warn(note, stacklevel=1)
    layout = layout or Layout.grid(int(settings.servers), settings.server_spacing_m)
    traffic = layout.traffic or _scatter(settings, seed, layout.station_position_m)
    network, cache_bits = _network(settings, seed, layout)
    tasks, senders = _tasks(settings, seed, traffic)
    first_row = np.searchsorted(traffic.slot, np.arange(traffic.slots + 1))

    def slot(t: int) -> Slot:
        rows = slice(first_row[t], first_row[t + 1])
        own = {name: values[rows] for name, values in senders.items()}
        offset_m = traffic.position_m[rows, None] - layout.station_position_m
        links = _links(settings, np.linalg.norm(offset_m, axis=-1), own)
        return build_slot(
            **network,
            **{name: values[rows] for name, values in tasks.items()},
            **links,
            **_limits(settings, cache_bits, links, own["service"]),
            task_ids=[traffic.vehicle_ids[n] for n in traffic.vehicle[rows].tolist()],
        )

    return tuple(checked(slot(t)) for t in range(traffic.slots))


def _routes(settings: Settings) -> tuple[int, int]:
    """How many edge servers a task reaches, and how many servers with the cloud."""
    reached = int(min(settings.reachable_servers, settings.servers))
    return reached, reached + (settings.cloud_cpu_hz > 0)


def _channels(settings: Settings) -> int:
    return int(settings.channels) if settings.radio in ("channel", "mixed") else 0


def _require_sizes(settings: Settings, traffic: Traffic | None) -> None:
    edge, channels = int(settings.servers), _channels(settings)
    reached, routes = _routes(settings)
    ways = routes * int(settings.power_levels)
    links = ways * (channels if settings.radio == "channel" else 1)
    for_each_server = (
        (settings.radio in ("band", "mixed"))
        + int(settings.services) + (settings.services > 0)
        + (settings.max_per_server is not None)
        + channels * (settings.max_per_cell_channel is not None)
    )  # fmt: skip
    shared = edge * for_each_server + channels * (1 + (settings.max_per_channel is not None))

    def sizes(tasks: int) -> Sizes:
        on_channels = (tasks * ways * channels, tasks * (channels > 0))
        return Sizes(edge + routes - reached, tasks, tasks * links, *on_channels, shared)

    if traffic:
        require_sizes(
            [sizes(n) for n in np.bincount(traffic.slot, minlength=traffic.slots).tolist()]
        )
    else:
        require_sizes([sizes(int(settings.vehicles))], int(settings.slots))


def _scatter(settings: Settings, seed: int, server_position_m: Floats) -> Traffic:
    """In each slot, each vehicle is at a uniform point of a random server's cell."""
    vehicles, slots = int(settings.vehicles), int(settings.slots)
    cell, radial, angular = uniforms(seed, "positions", vehicles, slots, 3).T.reshape(3, -1)
    offset = settings.cell_radius_m * np.sqrt(radial) * np.exp(2j * np.pi * angular)
    centre_m = server_position_m[(cell * len(server_position_m)).astype(int)]
    position_m = (centre_m + np.stack([offset.real, offset.imag], axis=-1)).round(1)
    slot, vehicle = np.divmod(np.arange(slots * vehicles), vehicles)
    return Traffic(slots, tuple(range(vehicles)), slot, vehicle, position_m)


def _network(settings: Settings, seed: int, layout: Layout) -> tuple[Columns, Floats]:
    """What all slots share, and the caches. An edge server has an item for each service."""
    servers, services = int(settings.servers), int(settings.services)
    cpu, power, band, cache = uniforms(seed, "stations", servers, 4).T
    size, cost = uniforms(seed, "capacity", 1, services, 2)[0].T
    cloud = int(settings.cloud_cpu_hz > 0)
    columns = {
        "server_cpu_hz": [
            *spread(settings, "server_cpu_hz", cpu),
            *[settings.cloud_cpu_hz] * cloud,
        ],
        "server_power_w": [
            *spread(settings, "server_power_w", power),
            *[settings.cloud_power_w] * cloud,
        ],
        "server_sharing": SHARING.index(settings.sharing),
        "server_position_m": np.vstack([layout.station_position_m, np.full((cloud, 2), np.nan)]),
        "server_ids": layout.station_ids + ("cloud",) * cloud,
        "band_hz": spread(settings, "band_hz", band) if settings.radio in ("band", "mixed") else (),
        "band_sharing": SHARING.index(settings.band_sharing),
        "channel_hz": np.full(_channels(settings), settings.channel_hz),
        "channel_sic": settings.sic,
        "item_limit": np.repeat(np.arange(servers), services),
        "item_size": np.tile(spread(settings, "service_bits", size).round(), servers),
        "item_cost": np.tile(spread(settings, "service_cost", cost), servers),
    }
    return columns, spread(settings, "cache_bits", cache).round()


def _tasks(settings: Settings, seed: int, traffic: Traffic) -> tuple[Columns, Columns]:
    """The tasks of all slots, and for each what its links are made from."""

    def draws(stream: str, width: int) -> Floats:
        return uniforms_at(seed, stream, traffic.vehicle, traffic.slot, width)

    def optional(name: str, uniform: Floats) -> Floats | float:
        return np.inf if getattr(settings, name) is None else spread(settings, name, uniform)

    size, work, haste, thrift, due, timed, loss, split, service, delay = draws("tasks", 10).T
    devices = uniforms(seed, "vehicles", len(traffic.vehicle_ids), 5)[traffic.vehicle]
    has_cpu, clock, coeff, scales, power = devices.T
    local, timed = has_cpu < settings.local, timed < settings.deadline_share
    time_weight = spread(settings, "time_weight", haste)
    tasks = {
        "data_bits": spread(settings, "data_bits", size).round(),
        "cycles": spread(settings, "cycles", work).round(),
        "time_weight": time_weight,
        "energy_weight": 1 - time_weight
        if settings.energy_weight is None
        else spread(settings, "energy_weight", thrift),
        "deadline_s": np.where(timed, optional("deadline_s", due), np.inf),
        "drop_cost": np.where(timed, optional("drop_cost", loss), np.inf),
        "splittable": local & (split < settings.splittable),
        "local": local,
        "local_cpu_hz": local * spread(settings, "local_cpu_hz", clock),
        "energy_coeff": local * spread(settings, "energy_coeff", coeff),
        "scalable": local & (scales < settings.scalable),
        "position_m": traffic.position_m,
    }
    senders = {
        "tx_power_w": spread(settings, "tx_power_w", power),
        "cloud_delay_s": spread(settings, "cloud_delay_s", delay),
        "service": (service * settings.services).astype(np.int64),
    }
    reached, channels = _routes(settings)[0], _channels(settings)
    if settings.fading:  # Rayleigh: the power is exponential
        width = channels * int(settings.servers) or reached
        senders["fading"] = -np.log1p(-draws("fading", width))
    if settings.radio == "mixed":
        senders["mix"] = draws("crowding", 2 * reached).reshape(-1, reached, 2)
    return tasks, senders


def _links(settings: Settings, distance_m: Floats, senders: Columns) -> Columns:
    """A task's links go by server, nearest first and the cloud last, then by channel and power."""
    (tasks, servers), (reached, routes) = distance_m.shape, _routes(settings)
    channels, levels = _channels(settings), int(settings.power_levels)
    shape = (tasks, routes, channels if settings.radio == "channel" else 1, levels)
    task, route, channel, level = np.indices(shape).reshape(4, -1)
    in_cloud = route == reached
    rank = np.where(in_cloud, 0, route)  # the cloud is reached through the nearest server
    receiver = np.argsort(distance_m, axis=1, kind="stable")[task, rank]
    server = np.where(in_cloud, servers, receiver)

    own = OWN_BANDWIDTH if settings.power_control else FIXED_RATE
    if settings.radio == "mixed":
        kind, pick = senders["mix"][task, rank].T
        radio = np.array([FIXED_RATE, own, BAND, CHANNEL])[(4 * kind).astype(int)]
        channel = (pick * channels).astype(np.int64)
    else:
        kinds = {"dedicated": own, "band": BAND, "channel": CHANNEL}
        radio = np.full(len(task), kinds[settings.radio])

    snr_per_w = path_gain(distance_m) / settings.noise_w
    if channels:
        fading = senders["fading"].reshape(tasks, channels, servers) if settings.fading else 1.0
        heard = np.zeros((tasks, channels, servers + routes - reached))
        heard[..., :servers] = snr_per_w[:, None] * fading
        signal = heard[task, channel, receiver]
    else:
        heard = np.zeros((0, 0, servers + routes - reached))
        fading = senders["fading"][task, rank] if settings.fading else 1.0
        signal = snr_per_w[task, receiver] * fading
    tx_power_w = lower_powers(senders["tx_power_w"][task], level, levels)
    rate_bps = settings.bandwidth_hz * bits_per_hz(tx_power_w * signal)
    on_channel, on_own = radio == CHANNEL, radio == OWN_BANDWIDTH
    return {
        "link_task": task,
        "link_server": server,
        "tx_power_w": tx_power_w,
        "extra_s": in_cloud * senders["cloud_delay_s"][task],
        "extra_j": in_cloud * settings.cloud_energy_j,
        "radio": radio,
        "rate_bps": (radio == FIXED_RATE) * rate_bps,
        "bandwidth_hz": on_own * settings.bandwidth_hz,
        "snr_per_w": (on_own | (radio == BAND)) * signal,
        "power_control": on_own,
        "band": np.where(radio == BAND, receiver, -1),
        "channel": np.where(on_channel, channel, -1),
        "receiver": np.where(on_channel, receiver, server),
        "snr_row": np.where(on_channel, task * channels + channel, -1),
        "channel_snr_per_w": heard.reshape(-1, heard.shape[-1]),
    }


def _limits(settings: Settings, cache_bits: Floats, links: Columns, service: Ints) -> Columns:
    """The caches come first. The cloud holds every service, and has no limit on its tasks."""
    servers, channels, limits = int(settings.servers), _channels(settings), Limits()
    server, channel = links["link_server"], links["channel"]
    at_edge, needs = server < servers, {}
    if services := int(settings.services):
        limits.add(cache_bits)
        item = server * services + service[links["link_task"]]
        needs = {"need_link": np.flatnonzero(at_edge), "need_item": item[at_edge]}
    seats = (
        (settings.max_per_server, servers, at_edge, server),
        (settings.max_per_channel, channels, channel >= 0, channel),
        (
            settings.max_per_cell_channel,
            servers * channels,
            channel >= 0,
            links["receiver"] * channels + channel,
        ),
    )
    for most, count, users, limit in seats:
        if most is not None:
            limits.add_used(np.full(count, most), users, limit)
    return limits.columns() | needs
