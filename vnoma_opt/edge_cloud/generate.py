"""Seeded `edge-cloud` instances."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from vnoma_opt.core import fields as f
from vnoma_opt.core.arrays import Ints
from vnoma_opt.core.draws import path_gain, site_grid, spread, uniforms
from vnoma_opt.edge_cloud.instance import Network, Slot, require_sizes

_PAPER_GCYCLES = (0.4, 0.6, 0.7, 0.8, 0.3, 0.2, 0.8, 0.9, 0.4, 0.5, 0.2, 0.3, 0.8, 0.9, 0.4)
_RSU_SPACING_M = 400.0

Fraction = Annotated[float, Meta(ge=0, le=1)]


class Settings(f.Record, frozen=True):
    vehicles: f.Count = 20
    slots: f.Count = 1
    rsus: f.Count = 4
    rsu_cpu_hz: f.Amount = 30e9
    rsu_bandwidth_hz: f.Amount = 20e6
    free_share: Fraction | f.Pair[Fraction] = (0.6, 1.0)
    rsu_power_w: f.Span = 5.0
    cloud_cpu_hz: f.Amount = 100e9
    cloud_power_w: f.Amount = 20.0
    rsu_link_bps: f.Amount = 100e6
    rsu_link_power_w: f.Amount = 2.0
    cloud_link_bps: f.Amount = 20e6
    cloud_link_power_w: f.Amount = 2.0
    noise_w: f.Positive = 1e-13
    tx_power_w: f.Span = 0.5
    distance_m: f.Span = (10.0, 200.0)
    crowding: Annotated[float, Meta(ge=0, le=10)] = 1.0
    data_bits: f.Span = (2.4e6, 4e6)
    cycles: f.Span | None = None
    deadline_s: f.PositiveSpan = (1.0, 2.0)


def generate(settings: Settings, seed: int) -> tuple[Slot, ...]:
    vehicles, slots, rsus = int(settings.vehicles), int(settings.slots), int(settings.rsus)
    require_sizes(vehicles, vehicles * slots, rsus, slots)
    network = _network(settings, seed)
    free = spread(settings, "free_share", uniforms(seed, "capacity", rsus, slots, 2).T)
    cpu_hz, bandwidth_hz = free[0] * settings.rsu_cpu_hz, free[1] * settings.rsu_bandwidth_hz

    cell, radial, angular = uniforms(seed, "positions", vehicles, slots, 3).T
    # Gamma(2) weights: at crowding 1, a slot's traffic splits as a Dirichlet(2) draw.
    popularity = -np.log1p(-uniforms(seed, "crowding", rsus, slots, 2).T).sum(axis=0)
    crowding = popularity**settings.crowding
    edges = crowding.cumsum(axis=1) / crowding.sum(axis=1, keepdims=True)
    distance_m = spread(settings, "distance_m", radial)
    direction = np.stack([np.cos(2 * np.pi * angular), np.sin(2 * np.pi * angular)], axis=-1)

    size, work, deadline = uniforms(seed, "tasks", vehicles, slots, 3).T
    if settings.cycles is None:
        cycles = (np.array(_PAPER_GCYCLES) * 1e9).round()[(work * len(_PAPER_GCYCLES)).astype(int)]
    else:
        cycles = spread(settings, "cycles", work)
    data_bits = spread(settings, "data_bits", size).round()
    deadline_s = spread(settings, "deadline_s", deadline)
    tx_power_w = spread(settings, "tx_power_w", uniforms(seed, "vehicles", vehicles, 1)[:, 0])

    def slot(t: int) -> Slot:
        rsu: Ints = np.searchsorted(edges[t, :-1], cell[t])
        offset_m = distance_m[t, :, None] * direction[t]
        return Slot(
            network,
            server_cpu_hz=np.append(cpu_hz[t], settings.cloud_cpu_hz),
            rsu_bandwidth_hz=bandwidth_hz[t],
            rsu=rsu,
            gain=path_gain(distance_m[t]),
            tx_power_w=tx_power_w,
            data_bits=data_bits[t],
            cycles=cycles[t],
            deadline_s=deadline_s[t],
            position_m=(network.rsu_position_m[rsu] + offset_m).round(1),
            vehicle=tuple(range(vehicles)),
        )

    return tuple(slot(t) for t in range(slots))


def _network(settings: Settings, seed: int) -> Network:
    rsus = int(settings.rsus)
    rsu_power_w = spread(settings, "rsu_power_w", uniforms(seed, "stations", rsus, 1)[:, 0])
    return Network(
        noise_w=settings.noise_w,
        rsu_link_bps=settings.rsu_link_bps,
        rsu_link_power_w=settings.rsu_link_power_w,
        cloud_link_bps=settings.cloud_link_bps,
        cloud_link_power_w=settings.cloud_link_power_w,
        server_power_w=np.append(rsu_power_w, settings.cloud_power_w),
        rsu_position_m=site_grid(rsus, _RSU_SPACING_M),
        rsu_ids=(None,) * rsus,
    )
