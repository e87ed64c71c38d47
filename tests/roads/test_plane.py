import numpy as np
import pytest
from pyproj import Geod

from tests.roads.samples import imported, positions, text
from vnoma_opt import InputError
from vnoma_opt.roads.plane import Plane


@pytest.mark.parametrize(("lon", "lat"), [(13.4, 52.5), (-70.6, -33.4), (180, -16.8), (19, 69.7)])
def test_distances_on_the_plane_are_those_on_the_earth_up_to_its_edge(lon, lat):
    rng = np.random.default_rng(0)

    def moved(x, y, metres):
        return Geod(ellps="WGS84").fwd(x, y, rng.uniform(0, 360, 500), metres * np.ones(500))[:2]

    middle, plane = (np.full(500, lon), np.full(500, lat)), Plane("degrees", (lon, lat))
    x, y = moved(*middle, rng.uniform(0, 596_000, 500))
    near_x, near_y = moved(x, y, 400)
    assert plane.holds(x, y).all()
    assert not plane.holds(*moved(*middle, 604_000)).any()
    apart_m = np.linalg.norm(plane.metres(x, y) - plane.metres(near_x, near_y), axis=1)
    np.testing.assert_allclose(apart_m, 400, rtol=0.002)


def test_x_points_east_and_y_north_across_the_date_line(tmp_path):
    found = positions(tmp_path, "lat,lon\n0,179.9995\n0,-179.9995\n0.001,179.9995\n")
    np.testing.assert_allclose(found["1"] - found["0"], [[111.32, 0]], atol=0.02)
    np.testing.assert_allclose(found["2"] - found["0"], [[0, 110.57]], atol=0.02)


def moving(x, y, step):
    return text([["id", "time", "x", "y"], *(["a", t, x + step * t, y] for t in range(4))])


def test_small_values_are_told_apart_by_their_speed(tmp_path):
    assert imported(tmp_path, moving(13.4, 52.5, 12)).roads.plane.coordinates == "metres"
    assert imported(tmp_path, moving(13.4, 52.5, 0.0002)).roads.plane.coordinates == "degrees"


@pytest.mark.parametrize("content", [moving(13.4, 52.5, 0), "x,y\n13.4,52.5\n13.41,52.51\n"])
def test_values_that_could_be_either_need_the_option(tmp_path, content):
    with pytest.raises(InputError, match="--coordinates"):
        imported(tmp_path, content)
    for choice in ("metres", "degrees"):
        assert imported(tmp_path, content, coordinates=choice).roads.plane.coordinates == choice


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("lat,lon\n144.96,-37.81\n", {}, "look swapped: a typical latitude is 144.96"),
        (moving(-37.81, 144.96, 0.0002), {}, "look swapped"),
        ("lat,lon\n5800000,390000\n", {}, "not degrees"),
        (moving(900, 400, 10), {"coordinates": "degrees"}, "not degrees"),
        ("lat,lon\n52.5,13.4\n", {"coordinates": "metres"}, "its header says degrees"),
        ("lat,lon\n52.5,13.4\n40.7,-74\n", {}, "over 600 km from the middle"),
    ],
)
def test_impossible_positions_are_refused(tmp_path, content, options, message):
    with pytest.raises(InputError, match=message):
        imported(tmp_path, content, **options)
