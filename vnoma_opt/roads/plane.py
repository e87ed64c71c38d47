"""From a file's coordinates to metres on a plane."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from pyproj import Proj

from vnoma_opt.core.arrays import Bools, Floats
from vnoma_opt.core.errors import InputError
from vnoma_opt.roads.roles import UNIT_M

REACH_M = 600_000.0  # within it, the projection stretches no distance by more than 0.2%
MOST_STRAYS = 0.25
SWAPPED = "latitude and longitude look swapped"
_EARTH_RADIUS_M, _DEGREE = 6_371_000, np.pi / 180


@dataclass(frozen=True)
class Plane:
    """Lengths become metres. Degrees are projected to metres east and north of the `middle`."""

    coordinates: str
    middle: tuple[float, float]

    @classmethod
    def around(cls, coordinates: str, x: Floats, y: Floats) -> "Plane":
        known = (x != 0) | (y != 0) | (not (x.any() or y.any()))  # receivers write 0, 0 for no fix
        lon, lat = (float(np.quantile(axis[known], 0.5, method="lower")) for axis in (x, y))
        if coordinates == "degrees" and not on_earth(lon, lat):
            typical = f"a typical latitude is {lat:g}, and longitude {lon:g}"
            if on_earth(lat, lon):
                fix = "exchange their names, or their numbers in the columns that you chose"
                raise InputError(f"{SWAPPED}: {typical}; {fix}")
            fix = "if they are metres, give --coordinates metres"
            raise InputError(f"these are not degrees: {typical}; {fix}")
        return cls(coordinates, (round(lon, 2), round(lat, 2)))

    def in_unit(self, unit: str) -> "Plane":
        scale = UNIT_M.get(self.coordinates, 1) / UNIT_M.get(unit, 1)
        return Plane(unit, (self.middle[0] * scale, self.middle[1] * scale))

    @np.errstate(over="ignore")
    def from_middle_m(self, x: Floats, y: Floats) -> Floats:
        """For degrees, along the Earth's surface, and infinity for what is no place on it."""
        if self.coordinates != "degrees":
            return np.hypot(x - self.middle[0], y - self.middle[1]) * UNIT_M[self.coordinates]
        east, lat, middle = (x - self.middle[0]) * _DEGREE, y * _DEGREE, self.middle[1] * _DEGREE
        cosine = np.sin(lat) * np.sin(middle) + np.cos(lat) * np.cos(middle) * np.cos(east)
        return np.where(on_earth(x, y), _EARTH_RADIUS_M * np.arccos(cosine.clip(-1, 1)), np.inf)

    def holds(self, x: Floats, y: Floats) -> Bools:
        """False for strays, such as a receiver's 0, 0 or a site on the wrong continent."""
        return self.from_middle_m(x, y) <= REACH_M

    def strays(self, x: Floats, y: Floats) -> float:
        """Their share of the positions, where 0, 0 does not count."""
        return float(np.mean(~self.holds(x, y) & ((x != 0) | (y != 0))))

    def require_few_strays(self, x: Floats, y: Floats) -> None:
        if (share := self.strays(x, y)) > max(MOST_STRAYS, 1 / max(len(x), 3)):
            raise InputError(
                f"{share:.0%} of its positions are over 600 km from the middle; keep one region, "
                "and check that no row has latitude and longitude swapped"
            )

    def metres(self, x: Floats, y: Floats) -> Floats:
        """(n, 2), for points that the plane holds."""
        if self.coordinates == "degrees":
            return np.stack(self._projection(x, y), axis=-1)
        return np.stack([x, y], axis=-1) * UNIT_M[self.coordinates]

    @cached_property
    def _projection(self) -> Proj:
        return Proj(proj="aeqd", lon_0=self.middle[0], lat_0=self.middle[1], ellps="WGS84")

    def __str__(self) -> str:
        lon, lat = self.middle
        if self.coordinates == "degrees":
            return f"degrees, projected to metres around latitude {lat:g}, longitude {lon:g}"
        return self.coordinates + ", converted to metres" * (self.coordinates != "metres")


def xy(rows: pl.DataFrame, prefix: str = "") -> tuple[Floats, Floats]:
    return rows[f"{prefix}x"].to_numpy(), rows[f"{prefix}y"].to_numpy()


def on_earth(lon: Floats | float, lat: Floats | float) -> Bools:
    return np.asarray((np.abs(lon) <= 180) & (np.abs(lat) <= 90))


def could_be_degrees(x: Floats, y: Floats) -> bool:
    """In either order, so that swapped columns are refused and not read as metres."""
    return bool((on_earth(x, y) | on_earth(y, x)).mean() >= 1 - MOST_STRAYS)


def coordinates_of(
    x: Floats, y: Floats, speed: float | None, named: str | None, asked: str | None
) -> str:
    """From the user, the header, the values' range or a typical `speed` in their unit a second."""
    misnamed = named == "degrees" and not could_be_degrees(x, y)
    if named and asked and named != asked and not misnamed:
        fix = f"drop --coordinates {asked}, or name the columns x and y"
        raise InputError(f"its header says {named}; {fix}")
    if stated := asked or named:
        return stated
    # 0.002 degrees a second is 800 km/h, and no traffic averages 2 cm a second.
    if not could_be_degrees(x, y) or (speed and speed > 0.02):
        return "metres"
    if speed and speed < 0.002:
        return "degrees"
    fix = "give --coordinates degrees or --coordinates metres"
    raise InputError(f"x and y could be degrees or metres; {fix}")
