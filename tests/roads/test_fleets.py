"""Several files as one trace."""

import numpy as np
import pytest

from tests.roads.samples import gps_rows, positions, text, written
from vnoma_opt import InputError, import_roads

HEADER, *ROWS = gps_rows()
TRACKS = {car: [row[1:] for row in ROWS if row[0] == car] for car in ("long", "middle", "short")}


def traffic_of(trace, **options):
    return vars(import_roads("noma", trace=trace, **options).roads.layout.traffic)


@pytest.fixture
def whole(tmp_path):
    return traffic_of(written(tmp_path, text([HEADER, *ROWS]), "whole.csv"))


def test_a_folder_a_pattern_and_a_list_are_one_fleet_named_after_its_files(tmp_path, whole):
    files = [written(tmp_path, text([HEADER[1:], *TRACKS[car]]), f"f/{car}.csv") for car in TRACKS]
    written(tmp_path, "Our taxis\n", "f/README.txt")
    for trace in (tmp_path / "f", str(tmp_path / "f" / "*.csv"), files, [*files, tmp_path / "f"]):
        np.testing.assert_equal(traffic_of(trace), whole)
    summary = import_roads("noma", trace=tmp_path / "f").summary
    assert ("left out", "files such as README.txt: 1") in summary


def test_a_vehicle_goes_on_in_the_next_file_however_that_is_saved(tmp_path, whole):
    quoted = [[*(f'"{cell}"' for cell in row), '"a\nb"'] for row in ROWS[5:9]]
    written(tmp_path, text([HEADER, *ROWS[:5]]).rstrip(), "days/1.csv")
    written(tmp_path, text([[*HEADER, "note"], *quoted]), "days/2.csv")
    written(tmp_path, text([row[::-1] for row in [HEADER, *ROWS[9:]]], ";"), "days/3.csv")
    np.testing.assert_equal(traffic_of(tmp_path / "days"), whole)


def test_rows_stay_with_their_file_after_a_cell_of_two_lines(tmp_path, whole):
    for car, track in TRACKS.items():
        rows = [[*HEADER[1:], "note"], *([*row, '"a\nb"'] for row in track)]
        written(tmp_path, text(rows), f"f/{car}.csv")
    np.testing.assert_equal(traffic_of(tmp_path / "f", columns={"id": None}), whole)


def test_a_title_in_one_file_costs_the_next_no_row(tmp_path, whole):
    written(tmp_path, "Monday\n" + text(ROWS[:5]), "days/1.csv")
    written(tmp_path, text(ROWS[5:]), "days/2.csv")
    numbers = {"id": 1, "time": 2, "lat": 3, "lon": 4}
    np.testing.assert_equal(traffic_of(tmp_path / "days", columns=numbers), whole)


def test_files_of_one_name_in_different_folders_are_different_vehicles(tmp_path):
    for car, track in TRACKS.items():
        written(tmp_path, text([HEADER[1:], *track]), f"{car}/log.csv")
    assert traffic_of(tmp_path)["vehicle_ids"] == ("long/log", "middle/log", "short/log")


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("t,x,y\n0,500,600\n1,?,600\n", r"b\.csv: row 3, column 'x': '\?' is not a number"),
        ("t,x_ft,y_ft\n0,500,600\n", r"b\.csv: has other columns or units than .*a\.csv"),
        ("t_ms,x,y\n0,500,600\n", r"b\.csv: has other columns or units"),
        ("Bought in March\n", r"b\.csv: no header names a position"),
    ],
)
def test_a_fault_is_reported_with_its_own_file_and_row(tmp_path, second, message):
    for name, content in zip("abc", ["t,x,y\n0,500,600\n", second, "t,x,y\n0,5,6\n"], strict=True):
        written(tmp_path, content, f"{name}.csv")
    with pytest.raises(InputError, match=message):
        traffic_of(tmp_path)


def test_a_rare_second_place_at_one_time_is_left_out_and_counted(tmp_path):
    rows = [["id", "t", "x", "y"], *(["a", t, 500 + t, 0] for t in range(200)), ["a", 7, 9000, 0]]
    found = import_roads("noma", trace=written(tmp_path, text(rows)))
    assert found.roads.layout.traffic.position_m[7].tolist() == [507, 0]
    assert ("left out", "rows that put a vehicle in a second place at one time: 1") in found.summary


def test_slots_may_lie_in_another_region_than_most_of_the_trace(tmp_path):
    rows = [["a", t, 39.9 + t % 100 / 1e4, 116.4] for t in range(6)]
    rows += [["a", t, 31.2 + t % 100 / 1e4, 121.4] for t in range(1000, 1003)]
    found = positions(tmp_path, text([["id", "t", "lat", "lon"], *rows]), start=1000)
    np.testing.assert_allclose(found["a"], [[0, 0], [0, 11.09], [0, 22.17]], atol=0.02)


def test_each_file_shows_by_itself_what_its_commas_mean(tmp_path):
    written(tmp_path, "id,t,x,y\na,0,500.5,0\n", "f/1.csv")
    written(tmp_path, "id;t;x;y\na;1;510,5;0\n", "f/2.csv")
    assert traffic_of(tmp_path / "f")["position_m"].tolist() == [[500.5, 0], [510.5, 0]]
    written(tmp_path, 'id,t,x,y\na,2,"1,520",0\n', "f/3.csv")
    with pytest.raises(InputError, match=r"3\.csv: row 2.* or a thousands separator"):
        traffic_of(tmp_path / "f")


def test_a_stray_quote_is_reported_with_its_own_file_and_row(tmp_path):
    for name, row in zip("abc", ["a,1,5,0", '"b,1,5,0', "c,1,5,0"], strict=True):
        written(tmp_path, f"id,t,x,y\n{name},0,500,0\n{row}\n", f"{name}.csv")
    with pytest.raises(InputError, match=r"b\.csv: row 3: a stray quote"):
        traffic_of(tmp_path)
