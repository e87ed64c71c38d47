import gzip
from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tests.roads.samples import degrees, imported, sumo_csv, text, where, written
from vnoma_opt import InputError
from vnoma_opt.api.instances import import_roads
from vnoma_opt.roads.coverage import best_cover

SITES = {"by-long": (350, 420), "aside": (2000, 2000), "by-middle": (920, 270)}
GEO = [[name, *degrees(*at)] for name, at in SITES.items()]
METRES = [["name", "x", "y"], *([name, *at] for name, at in SITES.items())]
EUA = [["SITE_ID", "LATITUDE", "LONGITUDE", "NAME"], *([n, lat, lon, ""] for n, lon, lat in GEO)]
CELLS = [["LTE", 262, 2, 801, n, 0, lon, lat, 900, 7, 1, 1, 1, 0] for n, lon, lat in GEO]
OPENCELLID = (
    "radio,mcc,net,area,cell,unit,lon,lat,range,samples,changeable,created,updated,signal\n"
)
FORMS = {
    "EUA": ("s.csv", text(EUA, end="\r\n")),
    "OpenCelliD": ("s.csv.gz", gzip.compress((OPENCELLID + text(CELLS * 3)).encode())),
    "OpenCelliD with no header": ("s.csv", text(CELLS)),
    "x and y in degrees": ("s.csv", text([METRES[0], *GEO])),
    "spreadsheet": ("s.csv", "Sites\n\n" + text(EUA, ";").replace(".", ",") + ";;;\n"),
    "strays": (
        "s.csv",
        text([*EUA, ["a", 0, 0], ["b", -37.8, 145], ["c", 145, -37.8], ["d", "", ""]]),
    ),
}


def with_sites(folder, content, name="s.csv", geo=True, **options):
    return imported(folder, sumo_csv(geo), sites=written(folder, content, name), **options)


@pytest.mark.parametrize("form", FORMS)
def test_each_site_stands_where_it_truly_is_beside_the_traffic(tmp_path, form):
    name, content = FORMS[form]
    slot = with_sites(tmp_path, content, name).instance.slots[0]
    assert slot.network.station_ids == tuple(SITES)
    found = cdist(slot.position_m[:1], slot.network.station_position_m)
    np.testing.assert_allclose(found, cdist([where("long", 102)], list(SITES.values())), rtol=0.003)


def test_what_is_left_out_is_counted(tmp_path):
    rows = [*EUA, ["cell", *degrees(352, 423)[::-1]], ["far", -37.8, 145], ["blank", "", ""]]
    assert [
        text for key, text in with_sites(tmp_path, text(rows)).summary if key == "left out"
    ] == [
        "pedestrians: 1",
        "sites over 3 km from the traffic: 1",
        "further cells at the same site: 1",
        "sites with no position: 1",
    ]


@pytest.mark.parametrize("count", ["stations", "rsus"])
def test_fewer_stations_are_those_by_the_traffic(tmp_path, count):
    found = with_sites(tmp_path, text(METRES), geo=False, problem="edge-cloud", **{count: 2})
    network = found.instance.slots[0].network
    assert network.rsu_ids == ("by-long", "by-middle")
    assert network.rsu_position_m.tolist() == [[350, 420], [920, 270]]


@pytest.mark.parametrize("seed", range(10))
def test_the_cover_is_within_2_percent_of_the_best_of_all_choices(seed):
    rng = np.random.default_rng(seed)
    sites, traffic = rng.uniform(0, 2000, (14, 2)), rng.normal(1000, 400, (200, 2))
    distance = cdist(sites, traffic)
    best = min(distance[list(choice)].min(axis=0).mean() for choice in combinations(range(14), 4))
    chosen = best_cover(sites, traffic, 4)
    assert len(set(chosen)) == 4
    assert distance[chosen].min(axis=0).mean() <= 1.02 * best


def test_among_thousands_of_sites_each_cluster_of_traffic_gets_its_own():
    rng = np.random.default_rng(0)
    sites = rng.uniform(0, 10_000, (5000, 2))
    assert best_cover(sites, sites[[7, 4321]].repeat(50, axis=0), 2).tolist() == [7, 4321]


def test_without_sites_each_cluster_of_traffic_gets_a_station_at_its_middle(tmp_path):
    middles = np.array([[500, 500], [3000, 500], [500, 4000]])
    ring = 80 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
    found = imported(tmp_path, text([["x", "y"], *(middles[:, None] + ring).reshape(-1, 2)]))
    np.testing.assert_allclose(found.roads.layout.station_position_m, middles, atol=0.02)


MANY = [["x", "y"], *([300 + 6 * n, 400] for n in range(201))]
REFUSED = [
    (text([EUA[0], *GEO]), True, {}, "look swapped.* 3 of the sites are near"),
    ("lat,lon\n48.857,2.352\n", True, {}, r"the nearest site is 87\d\.\d km from the traffic"),
    ("x,y\n10408,400\n", False, {}, r"the nearest site is 9\.5 km"),
    (text(EUA), False, {}, "the sites are in degrees, but the trace is in metres"),
    (text([METRES[0], *GEO]), False, {}, "the sites are in degrees, but the trace is in metres"),
    (text(METRES), True, {}, "the sites are in metres, but the trace is in degrees"),
    (text(EUA), True, {"stations": 4}, "are 3 distinct sites"),
    (text(MANY), False, {}, "past the limit of 200; give --stations"),
    (text(EUA[:1]), True, {}, "holds no site"),
    (text(EUA)[:-25], True, {}, "truncated"),
]


@pytest.mark.parametrize(("content", "geo", "options", "message"), REFUSED, ids=range(len(REFUSED)))
def test_sites_that_do_not_fit_the_traffic_are_refused(tmp_path, content, geo, options, message):
    with pytest.raises(InputError, match=message):
        with_sites(tmp_path, content, geo=geo, **options)


@pytest.mark.parametrize(("problem", "radius_m"), [("noma", 400), ("edge-cloud", 200)])
def test_without_a_trace_vehicles_are_drawn_around_the_sites(tmp_path, problem, radius_m):
    sites = written(tmp_path, text(METRES))
    (slot,) = import_roads(problem, sites=sites, vehicles=30).instance.slots
    distance_m = cdist(slot.position_m, list(SITES.values()))
    assert distance_m.shape == (30, 3)
    assert distance_m.min(axis=1).max() <= radius_m + 0.1


TOWN = [[f"s{n}", 31.2 + n % 4 / 100, 121.4 + n // 4 / 100] for n in range(12)]


@pytest.mark.parametrize("stray", [(30.3, 120.9), (28.5, 121.4), (26.7, 116.8), (0, 0)])
@pytest.mark.parametrize("town", [TOWN, TOWN[:2]], ids=["of 12", "of 2"])
def test_a_stray_site_is_left_out_by_the_rule_that_the_summary_states(tmp_path, town, stray):
    sites = written(tmp_path, text([["id", "lat", "lon"], *town, ["stray", *stray]]))
    found = import_roads("noma", sites=sites)
    assert found.roads.layout.station_ids == tuple(name for name, _, _ in town)
    assert ("left out", "sites over 50 km from the middle: 1") in found.summary


def test_a_second_town_and_a_long_road_are_no_strays(tmp_path):
    other_town = [[name, lat + 2, lon] for name, lat, lon in TOWN[:6]]
    road = [[n, 30 + n / 5, 121] for n in range(18)]
    for rows in ([*TOWN, *other_town], road):
        sites = written(tmp_path, text([["id", "lat", "lon"], *rows]))
        assert len(import_roads("noma", sites=sites).roads.layout.station_ids) == 18


def test_a_second_list_adds_to_the_first(tmp_path):
    lists = [written(tmp_path, text([METRES[0], row]), f"{row[0]}.csv") for row in METRES[1:]]
    assert import_roads("noma", sites=lists).roads.layout.station_ids == tuple(SITES)


def test_sites_and_trace_may_have_different_units_of_length(tmp_path):
    sites = written(tmp_path, "x_km,y_km\n0.3,0.4\n", "s.csv")
    layout = imported(tmp_path, "x_ft,y_ft\n1000,2000\n", sites=sites).roads.layout
    assert layout.station_position_m.tolist() == [[300, 400]]
    assert layout.traffic.position_m.tolist() == [[304.8, 609.6]]
