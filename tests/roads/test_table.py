"""Tables as people and spreadsheets save them: the clean result, or a message with the cause."""

import numpy as np
import pytest

from tests.roads.samples import gps_rows, imported, positions, text
from vnoma_opt import InputError

HEADER, *ROWS = CLEAN = gps_rows()
COMMAS = [[cell.replace(".", ",") for cell in row] for row in CLEAN]
SAME = {
    "semicolons": text(CLEAN, ";"),
    "tabs and CRLF": text(CLEAN, "\t", "\r\n"),
    "old Mac line ends": text(CLEAN, end="\r"),
    "spaces": text([[cell.replace(" ", "T") for cell in row] for row in CLEAN], "  "),
    "spaces after commas": text(CLEAN, ", "),
    "decimal commas": text(COMMAS, ";"),
    "quoted decimal commas": text([[f'"{cell}"' for cell in row] for row in COMMAS]),
    "byte-order mark and capitals": "\ufeff" + text([[name.upper() for name in HEADER], *ROWS]),
    "words and units": text([["Vehicle ID", "GPS time", "Lat (deg)", "gpsLng"], *ROWS]),
    "columns reversed": text([row[::-1] for row in CLEAN]),
    "rows reversed": text([HEADER, *ROWS[::-1]]),
    "rows by vehicle": text([HEADER, *sorted(ROWS)]),
    "title and notes": "sep=,\nTaxis by lat/lon, March\n# id and time\n,,,\n\n" + text(CLEAN),
    "a title that names the columns": "Taxis (latitude, longitude)\n\n" + text(CLEAN, ";"),
    "a title with the same separator": "Exported: lat, lon\n" + text(CLEAN),
    "blank rows": text([HEADER, [], *ROWS[:3], [" "], [""] * 4, *ROWS[3:], [], [""] * 4]),
    "no last line break": text(CLEAN).rstrip(),
    "a separator after each row": text([HEADER, *([*row, ""] for row in ROWS)]),
    "an empty last column dropped": text([[*HEADER, "note"], *ROWS]),
    "two files joined": text([HEADER, *ROWS[:5], HEADER, *ROWS[5:]]),
    "a row number called id": text([["id", *HEADER], *([n, *row] for n, row in enumerate(ROWS))]),
    "a quote in a cell": text([[*HEADER, "note"], *([*row, '5" screen'] for row in ROWS)]),
    "a cell of two lines": text([[*HEADER, "note"], *([*row, '"a,\nb"'] for row in ROWS)]),
    "quotes after spaces": text([[f'"{cell}"' for cell in row] for row in CLEAN], ", "),
    "a Chinese header": text([["车牌号", "GPS时间", "纬度（度）", "经度（度）"], *ROWS]),
    "a row twice": text([*CLEAN, ROWS[4]]),
    "rows with no fix": text([*CLEAN, [*ROWS[0][:2], "", ""], [*ROWS[0][:2], "NaN", "NaN"]]),
    "a fix at 0, 0": text([*CLEAN, ["long", "2024-03-02 08:01:45.5", 0, 0]]),
    "Latin-1 in another column": text([[*r, "Straße"] for r in CLEAN]).encode("latin-1"),
}


@pytest.mark.parametrize("form", SAME)
def test_another_way_to_save_a_table_gives_the_clean_result(tmp_path, form):
    np.testing.assert_equal(positions(tmp_path, SAME[form]), positions(tmp_path, text(CLEAN)))


def with_row(*row):
    return text([HEADER, ROWS[0], row, *ROWS[2:]])


REFUSED = [
    (text(COMMAS), "row 2: expected 4 cells, got 6; .*decimal comma"),
    (text([*CLEAN, COMMAS[3]], ";"), "row 4.*one decimal mark|row 2.*one decimal mark"),
    (with_row(*ROWS[1][:3], "#DIV/0!"), "row 3, column 'longitude': '#DIV/0!' is not a number"),
    (with_row(*ROWS[1][:3], ""), "row 3, column 'longitude': an empty cell"),
    (with_row(*ROWS[1][:3], "inf"), "'inf' is not a number"),
    (with_row("", *ROWS[1][1:]), "row 3, column 'taxi_id': an empty cell names no vehicle"),
    (with_row("long", "noon", *ROWS[1][2:]), "row 3, column 'time': 'noon' is not a time"),
    (with_row("long", "12", *ROWS[1][2:]), "row 3.* '12' is not a time like the others"),
    (with_row(*ROWS[1][:3]), "row 3: expected 4 cells, got 3"),
    ('id,latlon\na,"52,5/13,4"\n', "'52,5/13,4' is not a number"),
    (with_row(*ROWS[1], "more"), "row 3: expected 4 cells, got 5"),
    (with_row(";".join(ROWS[1])), "row 3: expected 4 cells, got 1"),
    (with_row('"long', *ROWS[1][1:]), "row 3: a stray quote"),
    (with_row(*ROWS[0][:2], 52.51, 13.4), "'long' is in two places .* at 2024-03-02T08:01:42"),
    ("id,x,y\na,500,600\nb,700,800\nTotal,1200,1400\n", "'Total,1200,1400' is a row of totals"),
    ("x;y\n1.234,5;600\n", "without thousands separators"),
    ("x;y\n1,234;600\n987;2,500\n", "'1,234' may have a decimal comma or a thousands separator"),
    (text([["plate", *HEADER[1:]], *ROWS]), "--columns id=NAME"),
    (text([[HEADER[0], "wann", *HEADER[2:]], *ROWS]), "--columns time=wann"),
    (
        "pickup_lat,pickup_lon,drop_lat,drop_lon\n1,2,3,4\n",
        "'pickup_lon' and 'drop_lon' could each",
    ),
    ("x (px),y (px)\n1,2\n", "no header names a position"),
    (text(ROWS), "no header names a position"),
    (text([HEADER]), "holds no vehicle"),
    ("\n\n", "is empty"),
    (text(CLEAN).encode("utf-16"), "--encoding utf-16"),
    (b"PK\x03\x04rest", "unpack it, or save it as CSV"),
    (bytes(range(256)) * 4, "is not UTF-8 text"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[each for _, each in REFUSED])
def test_a_faulty_or_ambiguous_table_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"trace\.csv: .*({message})"):
        positions(tmp_path, content)


def test_a_last_number_with_most_of_its_digits_cut_off_is_refused(tmp_path):
    rows = np.random.default_rng(0).uniform((52.5, 13.4), (52.51, 13.41), (30, 2)).tolist()
    content = text([["lat", "lon"], *rows])
    assert len(positions(tmp_path, content[:-1])) == 30
    with pytest.raises(InputError, match="is truncated"):
        positions(tmp_path, content[:-12])


def test_one_number_settles_what_a_comma_means(tmp_path):
    found = positions(tmp_path, "x_m;y_m\n1,234;600\n987;2,5\n")
    np.testing.assert_equal(found, {"0": [[1.23, 600]], "1": [[987, 2.5]]})


def test_columns_may_be_chosen_by_name_or_by_number(tmp_path):
    clean = positions(tmp_path, text(CLEAN))
    names = {"id": "Wer", "time": "wann", "lat": "breite", "lon": "länge"}
    renamed = text([["wer", "wann", "breite", "länge"], *ROWS])
    np.testing.assert_equal(positions(tmp_path, renamed, columns=names), clean)
    numbers = {"id": 1, "time": 2, "lat": 3, "lon": 4}
    np.testing.assert_equal(positions(tmp_path, text(ROWS), columns=numbers), clean)
    np.testing.assert_equal(positions(tmp_path, renamed, columns=numbers), clean)
    with pytest.raises(InputError, match="unknown column 'taxi'"):
        positions(tmp_path, text(CLEAN), columns={"id": "taxi"})
    with pytest.raises(InputError, match="unknown role 'latt'; did you mean 'lat'"):
        positions(tmp_path, text(CLEAN), columns={"latt": 3})


def test_positions_with_no_time_are_one_slot_with_a_vehicle_a_row(tmp_path):
    rows = [[300 + n, 400] for n in range(1100)]
    (slot,) = imported(tmp_path, text([["X", "Y"], *rows])).instance.slots
    np.testing.assert_equal(slot.position_m, rows)


def test_an_id_is_one_vehicle_however_its_accents_and_spaces_are_stored(tmp_path):
    found = positions(tmp_path, "id,t,x,y\nJos\u00e9,0,500,0\n Jose\u0301 ,1,510,0\n")
    np.testing.assert_equal(found, {"Jos\u00e9": [[500, 0], [510, 0]]})
