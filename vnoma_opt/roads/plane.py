"""From a file's coordinates to metres on a plane."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pyproj import Geod, Proj

from vnoma_opt.core.arrays import Bools, Floats
from vnoma_opt.core.errors import InputError
from vnoma_opt.roads.options import Coordinates

_REACH_DEGREES = 6.0  # within it, the projection stretches no distance by more than 0.4%
_LARGEST_M = 1e9
_MOST_STRAYS = 0.25
SWAPPED = "latitude and longitude look swapped"


@dataclass(frozen=True)
class Plane:
    """Metres stay as they are. Degrees are projected to metres east and north of `origin`."""

    origin: tuple[float, float] | None = None
    """Longitude and latitude."""

    @classmethod
    def around(cls, coordinates: Coordinates, x: Floats, y: Floats) -> "Plane":
        """The plane for these points, all but a few strays of which must lie on it."""
        plane = cls()
        if coordinates == "degrees":
            lon, lat = (float(np.quantile(axis, 0.5, method="lower")) for axis in (x, y))
            if not on_earth(lon, lat):
                cause = SWAPPED if on_earth(lat, lon) else "these are not degrees"
                raise InputError(f"{cause}: a typical latitude is {lat:g}, and longitude {lon:g}")
            plane = cls((round(lon, 2), round(lat, 2)))
        if (share := 1 - plane.holds(x, y).mean()) > _MOST_STRAYS:
            raise InputError(
                f"{share:.0%} of its positions are over 600 km from the rest; keep one region, "
                "and check that no row has latitude and longitude swapped"
            )
        return plane

    @property
    def coordinates(self) -> Coordinates:
        return "degrees" if self.origin else "metres"

    def holds(self, x: Floats, y: Floats) -> Bools:
        """False for strays, such as a receiver's 0, 0 or a site on the wrong continent."""
        if self.origin is None:
            return (np.abs(x) < _LARGEST_M) & (np.abs(y) < _LARGEST_M)
        lon, lat = self.origin
        east = ((x - lon + 180) % 360 - 180) * np.cos(np.radians(lat))
        near: Bools = np.maximum(np.abs(east), np.abs(y - lat)) <= _REACH_DEGREES
        return near & on_earth(x, y)

    def metres(self, x: Floats, y: Floats) -> Floats:
        """(n, 2), for points that the plane holds."""
        return np.stack(self._projection(x, y) if self.origin else (x, y), axis=-1)

    def metres_from_origin(self, x: Floats, y: Floats) -> Floats:
        """Along the Earth's surface, for points that the plane does not hold."""
        if self.origin is None:
            return np.hypot(x, y)
        lon, lat = (np.full(len(x), value) for value in self.origin)
        return np.asarray(Geod(ellps="WGS84").inv(lon, lat, x, y)[2])

    @cached_property
    def _projection(self) -> Proj:
        assert self.origin
        return Proj(proj="aeqd", lon_0=self.origin[0], lat_0=self.origin[1], ellps="WGS84")

    def __str__(self) -> str:
        if self.origin is None:
            return "metres"
        lon, lat = self.origin
        return f"degrees, projected to metres around latitude {lat:g}, longitude {lon:g}"


def on_earth(lon: Floats | float, lat: Floats | float) -> Bools:
    return np.asarray((np.abs(lon) <= 180) & (np.abs(lat) <= 90))


def could_be_degrees(x: Floats, y: Floats) -> bool:
    """In either order, so that swapped columns are refused and not read as metres."""
    return bool((on_earth(x, y) | on_earth(y, x)).mean() >= 1 - _MOST_STRAYS)


def coordinates_of(
    x: Floats, y: Floats, speed: float | None, named: Coordinates | None, asked: Coordinates | None
) -> Coordinates:
    """From the user, the header, the values' range or a typical `speed` in their unit a second."""
    if named and asked and named != asked:
        raise InputError(
            f"its header says {named}, but --coordinates {asked}; rename or choose the columns"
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
