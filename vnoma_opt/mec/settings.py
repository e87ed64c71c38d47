"""The settings of the `mec` generator. docs/mec.md explains each."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from msgspec import Meta

from vnoma_opt.core import fields as f
from vnoma_opt.core.generation import GeneratorSettings

Share = bool | Annotated[float, Meta(ge=0, le=1)]
"""All tasks, none, or each with this probability."""


class Settings(GeneratorSettings, frozen=True):
    station_count: ClassVar[str] = "servers"
    mobility: ClassVar[tuple[str, ...]] = ("cell_radius_m", "server_spacing_m")

    vehicles: f.Count = 20
    slots: f.Count = 1
    servers: f.Count = 4
    reachable_servers: f.Count = 3
    server_spacing_m: f.Positive = 400.0
    cell_radius_m: f.Positive = 225.0

    data_bits: f.Span = (1e6, 4e6)
    cycles: f.Span = (3e8, 1.5e9)
    time_weight: f.Span = (0.1, 0.9)
    energy_weight: f.Span | None = None
    deadline_s: f.PositiveSpan | None = None
    deadline_share: Share = True
    drop_cost: f.Span | None = None

    local: Share = True
    local_cpu_hz: f.Span = (6e8, 1.2e9)
    energy_coeff: f.Span = 1e-27
    scalable: Share = False
    splittable: Share = False

    server_cpu_hz: f.Span = (4e9, 8e9)
    server_power_w: f.Span = 0.0
    sharing: Literal["free", "equal", "proportional", "none"] = "free"
    max_per_server: f.Index | None = None
    services: f.Index = 0
    service_bits: f.Span = (1e9, 3e9)
    service_cost: f.Span = 0.02
    cache_bits: f.Span = 4e9

    cloud_cpu_hz: f.Amount = 0.0
    cloud_power_w: f.Amount = 4.0
    cloud_delay_s: f.Span = (0.1, 0.4)
    cloud_energy_j: f.Amount = 0.05

    radio: Literal["dedicated", "band", "channel", "mixed"] = "dedicated"
    noise_w: f.Positive = 1e-13
    fading: bool = False
    tx_power_w: f.Span = 0.2
    power_control: bool = False
    power_levels: f.Count = 1
    bandwidth_hz: f.Amount = 2e6
    band_hz: f.Span = 8e6
    band_sharing: Literal["free", "equal", "proportional"] = "free"
    channels: f.Count = 4
    channel_hz: f.Amount = 3e6
    sic: bool = False
    max_per_channel: f.Index | None = None
    max_per_cell_channel: f.Index | None = None

    def __post_init__(self) -> None:
        radio_needed = {
            "power_control": ("dedicated", self.power_control),
            "band_sharing": ("band", self.band_sharing != "free"),
            "sic": ("channel", self.sic),
            "max_per_channel": ("channel", self.max_per_channel is not None),
            "max_per_cell_channel": ("channel", self.max_per_cell_channel is not None),
        }
        for name, (radio, is_set) in radio_needed.items():
            if is_set and self.radio not in (radio, "mixed"):
                other = "; or use power_levels" if name == "power_control" else ""
                raise ValueError(f"{name}: needs radio={radio}, but radio is {self.radio}{other}")
        for name in ("scalable", "splittable"):
            if getattr(self, name) and not self.local:
                raise ValueError(f"{name}: needs local execution, but local is false")
        if self.deadline_share < 1 and self.deadline_s is None:
            raise ValueError("deadline_share: needs deadline_s")
        if self.energy_weight is None and np.max(self.time_weight) > 1:
            raise ValueError("time_weight: is above 1, so give energy_weight (default: 1 minus it)")
        if not np.max(self.time_weight) and (self.deadline_s is None or self.deadline_share < 1):
            raise ValueError("time_weight: is 0, so every task needs a deadline; give deadline_s")

    def without_effect(self) -> list[str]:
        """Say which changed settings belong to a feature that is off.

        They are not refused, because a study may switch that feature on in its sweep.
        """
        features = {
            "radio=dedicated": (self.radio in ("dedicated", "mixed"), "bandwidth_hz"),
            "radio=band": (self.radio in ("band", "mixed"), "band_hz"),
            "radio=channel": (self.radio in ("channel", "mixed"), "channels channel_hz"),
            "services": (self.services, "service_bits service_cost cache_bits"),
            "cloud_cpu_hz": (self.cloud_cpu_hz, "cloud_power_w cloud_delay_s cloud_energy_j"),
            "local=true": (self.local, "local_cpu_hz energy_coeff"),
        }
        default = Settings()
        return [
            f"{name} has no effect without {feature}"
            for feature, (is_on, names) in features.items()
            for name in names.split()
            if not is_on and getattr(self, name) != getattr(default, name)
        ]
