"""Where stations and vehicles are, for a generator that is given them instead of drawing them."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.core.fields import Label, Record

SlotT_co = TypeVar("SlotT_co", covariant=True)


@dataclass(frozen=True, eq=False)
class Traffic:
    """One row for each vehicle present in a slot, ordered by slot and then by vehicle."""

    slots: int
    vehicle_ids: tuple[Label, ...]
    slot: Ints  # (P,)
    vehicle: Ints  # (P,)
    position_m: Floats  # (P, 2)


@dataclass(frozen=True, eq=False)
class Layout:
    """Without `traffic`, the generator draws vehicles around the stations."""

    station_position_m: Floats  # (I, 2)
    station_ids: tuple[Label | None, ...]
    traffic: Traffic | None = None

    @classmethod
    def grid(cls, stations: int, spacing_m: float) -> "Layout":
        """Stations in a row for up to four, and on a square grid for more."""
        columns = max(4, int(np.ceil(np.sqrt(stations))))
        row, column = np.divmod(np.arange(stations), columns)
        return cls(np.stack([column, row], axis=1) * float(spacing_m), (None,) * stations)

    def nearest_station(self, position_m: Floats) -> tuple[Ints, Floats]:
        """For each position, its nearest station and the distance to it."""
        nearest, least_m = np.zeros(len(position_m), np.int64), np.full(len(position_m), np.inf)
        for index, station_m in enumerate(self.station_position_m):
            distance_m = np.hypot(*(position_m - station_m).T)
            nearest[distance_m < least_m] = index
            np.minimum(least_m, distance_m, out=least_m)
        return nearest, least_m


class GeneratorSettings(Record, frozen=True):
    """A problem's settings, which include `vehicles` and `slots`."""

    station_count: ClassVar[str]
    """The name of the setting that counts the stations."""
    mobility: ClassVar[tuple[str, ...]]
    """The settings that only say where drawn vehicles are, which a trace replaces."""


class Generate(Protocol[SlotT_co]):
    def __call__(
        self, settings: Any, seed: int, layout: Layout | None = None, /
    ) -> tuple[SlotT_co, ...]:
        """From validated settings, whose counts are the layout's if there is one."""
