from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from tests.roads.samples import gps_rows, positions, text
from vnoma_opt import InputError
from vnoma_opt.roads.times import milliseconds

# The samples' seconds 102 to 111 pass midnight, and the end of a month.
ORIGIN = datetime(2024, 1, 31, 23, 58, 14, tzinfo=UTC)


def dated(pattern, origin=ORIGIN):
    return gps_rows(lambda t: (origin + timedelta(seconds=t)).strftime(pattern))


def renamed(rows, name):
    return [[rows[0][0], name, *rows[0][2:]], *rows[1:]]


EPOCH = int(ORIGIN.timestamp())
SERIAL = gps_rows(lambda t: f"{(EPOCH + t) / 86400 + 25569:.10f}")
EITHER_ORDER = dated("%d/%m/%Y %H:%M:%S", ORIGIN + timedelta(days=1))
SAME = {
    "ISO with a zone": (dated("%Y-%m-%dT%H:%M:%SZ"), None),
    "UTC in words": (dated("%Y-%m-%d %H:%M:%S UTC"), None),
    "zones that change": (gps_rows(lambda t: f"2024-03-02T0{t % 2}:01:{t - 60}+0{t % 2}:00"), None),
    "year first": (dated("%Y/%m/%d %H:%M:%S"), None),
    "dots": (dated("%d.%m.%Y %H:%M:%S"), None),
    "day first": (dated("%d/%m/%Y %H:%M:%S"), None),
    "month first": (dated("%m/%d/%Y %I:%M:%S %p"), None),
    "a date column": (renamed(dated("%Y-%m-%d,%H:%M:%S"), "date,time"), None),
    "only a date column": (renamed(dated("%Y-%m-%d %H:%M:%S"), "date"), None),
    "epoch seconds": (gps_rows(lambda t: EPOCH + t), None),
    "epoch milliseconds": (gps_rows(lambda t: (EPOCH + t) * 1000), None),
    "epoch nanoseconds": (gps_rows(lambda t: (EPOCH + t) * 10**9), None),
    "a unit in the header": (renamed(gps_rows(lambda t: t * 1000), "time (ms)"), None),
    "a unit given": (SERIAL, "days"),
    "a pattern given": (EITHER_ORDER, "%d/%m/%Y %H:%M:%S"),
    "a pattern with no date": (gps_rows(lambda t: f"{t // 60}:{t % 60}.0"), "%M:%S.%f"),
    "some with a fraction": (
        gps_rows(lambda t: f"2024-03-02 08:01:{t - 60}{'.0' * (t % 2)}"),
        None,
    ),
    "a fraction after a comma": (dated('"%Y-%m-%d %H:%M:%S,0"'), None),
    "digits in two columns": (renamed(dated("%Y%m%d,%H%M%S"), "date,time"), "%H%M%S"),
    "Chinese": (dated("%Y年%m月%d日 %H:%M:%S"), None),
    "a year of two digits": (dated("%m/%d/%y %H:%M:%S"), None),
    "microseconds in the header": (renamed(gps_rows(lambda t: t * 10**6), "time_us"), None),
    "no separators": (dated("%Y%m%d%H%M%S"), "%Y%m%d%H%M%S"),
}


@pytest.mark.parametrize("form", SAME)
def test_every_way_to_write_times_gives_the_same_slots(tmp_path, form):
    rows, time_format = SAME[form]
    found = positions(tmp_path, text(rows), time_format=time_format)
    np.testing.assert_equal(found, positions(tmp_path, text(gps_rows(str))))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (EITHER_ORDER, 'or the month first; give --time-format "%d/%m/%Y %H:%M:%S" or'),
        (SERIAL, "seconds or a spreadsheet's date"),
        (dated("%Y%m%d%H%M%S"), "a time without separators"),
        (gps_rows(lambda t: f"18{t * 7 // 60:02}{t * 7 % 60:02}"), "without separators"),
        (dated("%H:%M:%S"), "both sides of midnight"),
        (dated("%M:%S"), "is not a time; give its pattern"),
    ],
)
def test_ambiguous_times_are_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        positions(tmp_path, text(rows))


def test_sumo_writes_days_before_the_hours():
    assert milliseconds("1:02:03:04.5") == (86400 + 2 * 3600 + 3 * 60 + 4.5) * 1000
    assert milliseconds("nan") is None
