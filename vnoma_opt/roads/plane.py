"""From a file's coordinates to metres on a plane."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pyproj import Proj

from vnoma_opt.core.arrays import Bools, Floats
from vnoma_opt.core.errors import InputError
from vnoma_opt.roads.options import Coordinates

REACH_M = 600_000.0  # within it, the projection stretches no distance by more than 0.2%
MOST_STRAYS = 0.25
SWAPPED = "latitude and longitude look swapped"
_METRES = {
    "metres": 1,
    "feet": 0.3048,
    "kilometres": 1e3,
    "centimetres": 0.01,
    "millimetres": 0.001,
    "miles": 1609.344,
}
_EARTH_RADIUS_M = 6_371_000


@dataclass(frozen=True)
class Plane:
    """Lengths become metres. Degrees are projected to metres east and north of the `middle`."""

    coordinates: Coordinates
    middle: tuple[float, float]

    @classmethod
    def around(cls, coordinates: Coordinates, x: Floats, y: Floats) -> "Plane":
        known = (x != 0) | (y != 0) | (not (x.any() or y.any()))  # receivers write 0, 0 for no fix
        lon, lat = (float(np.quantile(axis[known], 0.5, method="lower")) for axis in (x, y))
        if coordinates == "degrees" and not on_earth(lon, lat):
            fix = "exchange their names, or their numbers in the columns that you chose"
            cause, fix = (SWAPPED, fix) if on_earth(lat, lon) else ("these are not degrees", "")
            raise InputError(
                f"{cause}: a typical latitude is {lat:g}, and longitude {lon:g}; "
                + (fix or "if they are metres, give --coordinates metres")
            )
        return cls(coordinates, (round(lon, 2), round(lat, 2)))

    def in_unit(self, unit: Coordinates) -> "Plane":
        scale = _METRES.get(self.coordinates, 1) / _METRES.get(unit, 1)
        return Plane(unit, (self.middle[0] * scale, self.middle[1] * scale))

    @np.errstate(over="ignore")
    def from_middle_m(self, x: Floats, y: Floats) -> Floats:
        """For degrees, along the Earth's surface, and infinity for what is no place on it."""
        if self.coordinates != "degrees":
            return np.hypot(x - self.middle[0], y - self.middle[1]) * _METRES[self.coordinates]
        east, lat, middle = (
            np.radians(x - self.middle[0]),
            np.radians(y),
            np.radians(self.middle[1]),
        )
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
        return np.stack([x, y], axis=-1) * _METRES[self.coordinates]

    @cached_property
    def _projection(self) -> Proj:
        return Proj(proj="aeqd", lon_0=self.middle[0], lat_0=self.middle[1], ellps="WGS84")

    def __str__(self) -> str:
        lon, lat = self.middle
        if self.coordinates == "degrees":
            return f"degrees, projected to metres around latitude {lat:g}, longitude {lon:g}"
        return self.coordinates + ", converted to metres" * (self.coordinates != "metres")


def on_earth(lon: Floats | float, lat: Floats | float) -> Bools:
    return np.asarray((np.abs(lon) <= 180) & (np.abs(lat) <= 90))


def could_be_degrees(x: Floats, y: Floats) -> bool:
    """In either order, so that swapped columns are refused and not read as metres."""
    return bool((on_earth(x, y) | on_earth(y, x)).mean() >= 1 - MOST_STRAYS)


def coordinates_of(
    x: Floats, y: Floats, speed: float | None, named: Coordinates | None, asked: Coordinates | None
) -> Coordinates:
    """From the user, the header, the values' range or a typical `speed` in their unit a second."""
    misnamed = named == "degrees" and not could_be_degrees(x, y)
    if named and asked and named != asked and not misnamed:
        raise InputError(
            f"its header says {named}; drop --coordinates {asked}, or name the columns x and y"
        )
    if stated := asked or named:
        return stated
    # 0.002 degrees a second is 800 km/h, and no traffic averages 2 cm a second.
    if not could_be_degrees(x, y) or (speed and speed > 0.02):
        return "metres"
    if speed and speed < 0.002:
        return "degrees"
    raise InputError(
        "x and y could be degrees or metres; give --coordinates degrees or --coordinates metres"
    )
