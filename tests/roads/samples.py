"""Small traces whose every position is known, in the forms that SUMO and GPS loggers write."""

import math

import numpy as np

import vnoma_opt
from vnoma_opt.api.instances import import_roads

LON, LAT = 13.4, 52.5
STEPS = range(100, 112)
# Each car's first and last step, its position at the first, and its velocity.
CARS = {
    "long": (102, 111, (300.0, 400.0), (12.0, 0.0)),
    "middle": (104, 109, (900.0, 250.0), (0.0, 9.5)),
    "short": (107, 108, (500.0, 800.0), (-8.0, -6.0)),
}
SUMO_COLUMNS = ("id", "x", "y", "angle", "type", "speed", "pos", "lane", "edge", "slope")


def where(car, time):
    first, last, (x, y), (east, north) = CARS[car]
    return (
        (x + east * (time - first), y + north * (time - first)) if first <= time <= last else None
    )


def degrees(x, y):
    """Longitude and latitude, from the WGS 84 ellipsoid's radii of curvature."""
    flattened = 1 - 0.00669437999 * math.sin(math.radians(LAT)) ** 2
    across, along = 6378137 / flattened**0.5, 6335439.327 / flattened**1.5
    lat = LAT + math.degrees(y / along)
    return LON + math.degrees(x / across / math.cos(math.radians(lat))), lat


def cars_at(time, geo=False):
    for car in CARS:
        if at := where(car, time):
            yield car, *(f"{n:.6f}" if geo else f"{n:.2f}" for n in (degrees(*at) if geo else at))


def sumo_xml(geo=False, clock=str):
    """A pedestrian shares the id of a car, which SUMO allows."""
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<!-- <vehicle id="no"/> -->',
        "<fcd-export>",
    ]
    for time in STEPS:
        lines.append(f'<timestep time="{clock(time)}">')
        for car, x, y in cars_at(time, geo):
            lines.append(f'<vehicle id="{car}" x="{x}" y="{y}" speed="9" lane="a_0"/>')
        if time > 100:
            lines.append('<person id="long" x="1.00" y="2.00" edge="a"/>')
        lines.append("</timestep>")
    return "\n".join([*lines, "</fcd-export>\n"])


def sumo_csv(geo=False, prefix="vehicle_", time_name="timestep_time", lane="a_0", walker="adult"):
    lines = [";".join([time_name, *(prefix + name for name in SUMO_COLUMNS)]), "100.00" + ";" * 10]
    for time in STEPS[1:]:
        for car, x, y in cars_at(time, geo):
            lines.append(f"{time}.00;{car};{x};{y};90.00;car;9.00;1.00;{lane};;0.00")
        lines.append(f"{time}.00;long;1.00;2.00;0.00;{walker};1.00;1.00;;a;0.00")
    return "\n".join(lines) + "\n"


def gps_rows(clock=lambda time: f"2024-03-02 08:{time // 60:02}:{time % 60:02}"):
    rows = [[car, clock(t), lat, lon] for t in STEPS for car, lon, lat in cars_at(t, geo=True)]
    return [["taxi_id", "time", "latitude", "longitude"], *rows]


def text(rows, separator=",", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in rows)


def written(folder, content, name="trace.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def imported(folder, content, name="trace.csv", problem="noma", **settings):
    return import_roads(problem, trace=written(folder, content, name), **settings)


def positions(folder, content, name="trace.csv", **settings):
    """Each vehicle's (slots, 2) positions, by id."""
    instance = vnoma_opt.generate("noma", trace=written(folder, content, name), **settings)
    by_vehicle = np.stack([slot.position_m for slot in instance.slots], axis=1)
    return dict(zip(instance.slots[0].network.vehicle_ids, by_vehicle, strict=True))


def truth(times):
    return {car: np.array([where(car, t) or (np.nan, np.nan) for t in times]) for car in CARS}
