"""The usual data sets as they are downloaded. The rows are made up, and so are known."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import xlsxwriter
from pyproj import Geod

from tests.roads.samples import imported, positions, text, written
from vnoma_opt import InputError, import_roads
from vnoma_opt.roads.layouts import LAYOUTS

START = datetime(2009, 5, 6, 7, 8, tzinfo=UTC)
EPOCH = int(START.timestamp())


def fixes(lon, lat, every_s):
    """Two vehicles, 500 m apart, drive east at 150 m a fix: (vehicle, time, lon, lat)."""
    earth = Geod(ellps="WGS84")
    for vehicle in (1, 2):
        for n in range(3):
            x, y, _ = earth.fwd(*earth.fwd(lon, lat, 0, 500 * vehicle)[:2], 90, 150 * n)
            yield vehicle, START + timedelta(seconds=n * every_s), f"{x:.7f}", f"{y:.7f}"


def date(time):
    return f"{time:%Y-%m-%d %H:%M:%S}"


def by_vehicle(name, row, place, start="", order=1):
    rows = list(fixes(*place, 30))[::order]
    return {
        name.format(vehicle): start + "".join(row(*fix) for fix in rows if fix[0] == vehicle)
        for vehicle in (1, 2)
    }


def lines(row, place, every_s=30):
    return "".join(row(*fix) for fix in fixes(*place, every_s))


def lengths(row, metres_a_unit=1.0):
    """The same movement on a plane. `row` takes the vehicle, the fix's number, x and y."""
    places = [(v, n, 150 * n + 100, 500 * v) for v in (1, 2) for n in range(3)]
    return "".join(row(v, n, x / metres_a_unit, y / metres_a_unit) for v, n, x, y in places)


def ngsim(separator, time="{}"):
    def row(v, n, x, y):
        cells = [v, 7 + n, 3, time.format(EPOCH * 1000 + 100 * n), f"{x:.3f}", f"{y:.3f}"]
        return text([[*cells, 6451000.5, 1873000.5, *[0] * 10]], separator)

    return lengths(row, 0.3048)


def porto(vehicle):
    points = ",".join(f"[{x},{y}]" for v, _, x, y in fixes(-8.6, 41.1, 15) if v == vehicle)
    return f'"9{vehicle}","C","","","{vehicle}","{EPOCH}","A","False","[{points}]"\n'


def gpx_point(_, time, x, y):
    return f'<trkpt lat="{y}" lon="{x}"><ele>3</ele><time>{time:%Y-%m-%dT%H:%M:%SZ}</time></trkpt>'


BEIJING, SHANGHAI = (116.4, 39.9), (121.4, 31.2)
GPX = (
    '<?xml version="1.0"?><gpx version="1.1"><metadata><time>2020-01-01T00:00:00Z</time></metadata>'
)
TRACKS = by_vehicle("{}.gpx", gpx_point, BEIJING, "<trk><name>a</name><trkseg>")
PLT = "Geolife trajectory\r\nWGS 84\r\nAltitude is in Feet\r\nReserved 3\r\n"
PLT += "0,2,255,T,0,0,2,84\r\n0\r\n"
NGSIM = "Vehicle_ID,Frame_ID,Total_Frames,Global_Time,Local_X,Local_Y,Global_X,Global_Y,v_Length,"
NGSIM += "v_Width,v_Class,v_Vel,v_Acc,Lane_ID,Preceding,Following,Space_Headway,Time_Headway\n"
PORTO = '"TRIP_ID","CALL_TYPE","ORIGIN_CALL","ORIGIN_STAND","TAXI_ID","TIMESTAMP","DAY_TYPE",'
PORTO += '"MISSING_DATA","POLYLINE"\n"90","C","","","1","1","A","False","[]"\n'
TELECOM = "month,date,start time,end time,location(latitude/lontitude),user id\n"
HIGHD = "frame,id,x,y,width,height,xVelocity,yVelocity\n"
HIGHD += lengths(lambda v, n, x, y: f"{n + 1},{v},{x},{y},4.5,2,30,0\n")
HASHES = ["1".zfill(32), "2".zfill(32)]

# Each case's layout, its files, and the seconds between its fixes.
DOWNLOADS = {
    "t-drive": (
        by_vehicle("log/{}.txt", lambda v, t, x, y: f"{v},{date(t)},{x},{y}\r\n", BEIJING)
        | {"log/0.txt": "", "log/3.txt": "", "user_guide.pdf": "%PDF", "06.zip": "PK\3\4"}
        | {"log/.ipynb_checkpoints/1.txt": f"7,{date(START)},116.4,39.9\n"},
        30,
    ),
    "shanghai-taxi": (
        by_vehicle("Taxi_{}", lambda v, t, x, y: f"{v},{date(t)},{x},{y},  0, 45,0\n", SHANGHAI),
        30,
    ),
    "cabspotting": (
        by_vehicle(
            "new_{}.txt",
            lambda _, t, x, y: f"{y} {x} 1 {t.timestamp():.0f}\n",
            (-122.4, 37.7),
            order=-1,
        )
        | {"_cabs.txt": '<cab id="1" updates="3"/>\n', "README": "Cab traces\n"},
        30,
    ),
    "rome": (
        {"feb.txt": lines(lambda v, t, x, y: f"{v};{date(t)}.5+01;POINT({y} {x})\n", (12.5, 41.9))},
        30,
    ),
    "porto": ({"train.csv": PORTO + porto(1) + porto(2)}, 15),
    "geolife": (
        by_vehicle(
            "Data/{}/Trajectory/2009.plt",
            lambda _, t, x, y: f"{y},{x},0,92,39939.3,{t:%Y-%m-%d,%H:%M:%S}\r\n",
            BEIJING,
            PLT,
        )
        | {"Data/1/labels.txt": "Start Time\tEnd Time\n", "Data/2/Trajectory/none.plt": PLT},
        30,
    ),
    "didi": (
        {
            "gps_20090506": lines(
                lambda v, t, x, y: f"{HASHES[v - 1]},{'a' * 32},{t.timestamp():.0f},{x},{y}\n",
                (104.1, 30.7),
                3,
            )
        },
        3,
    ),
    "shanghai-telecom": (
        {
            "d.csv": TELECOM
            + lines(lambda v, t, x, y: f"5,6,{date(t)},{date(t)},{y}/{x},{v}\n", SHANGHAI)
        },
        30,
    ),
    "ngsim": ({"t.csv": NGSIM + ngsim(",")}, 0.1),
    "ngsim with thousands separators": ({"t.csv": NGSIM + ngsim(",", '"{:,}"')}, 0.1),
    "ngsim under a title, with words": (
        {"t.csv": "sep=,\nUS-101\n" + NGSIM.replace("_", " ") + ngsim(",")},
        0.1,
    ),
    "ngsim with decimal commas": (
        {"t.csv": NGSIM.replace(",", ";") + ngsim(";").replace(".", ",")},
        0.1,
    ),
    "ngsim with times of ten digits": (
        {"t.csv": NGSIM + ngsim(",").replace(str(EPOCH)[:5], "12")},
        0.1,
    ),
    "ngsim as text": ({"t.txt": "   " + ngsim("   ").replace("\n2", "\n   2")}, 0.1),
    "highd": ({"01_tracks.csv": HIGHD, "01_tracksMeta.csv": "id,width\n", "01.png": "PNG"}, 0.04),
    "cologne": ({"koln.tr": lengths(lambda v, n, x, y: f"{21600 + n} {v} {x} {y} 9.5\n")}, 1),
    "ns2": (
        {
            "m.tcl": "# nodes: 2\n"
            + "".join(f"$node_({v}) set X_ 100\n$node_({v}) set Y_ {500 * v}\n" for v in (1, 2))
            + "".join(f'$ns_ at 0.0 "$node_({v}) setdest 400 {500 * v} 150"\n' for v in (1, 2))
        },
        1,
    ),
    "gpx": ({name: f"{GPX}{track}</trkseg></trk></gpx>" for name, track in TRACKS.items()}, 30),
}


def require_true_movement(found, every_s):
    traffic = found.roads.layout.traffic
    assert (traffic.slots, found.roads.window.every_ms) == (3, every_s * 1000)
    moved_m = traffic.position_m - traffic.position_m[0]
    np.testing.assert_allclose(
        moved_m, [(150 * n, y) for n in range(3) for y in (0, 500)], atol=0.1
    )


@pytest.mark.parametrize("case", DOWNLOADS)
def test_a_downloaded_folder_gives_its_true_times_and_distances(tmp_path, case):
    (files, every_s), layout = DOWNLOADS[case], case.split()[0]
    for name, content in files.items():
        written(tmp_path, content, name)
    for given in {layout, layout if layout == "cologne" else None}:
        found = import_roads("noma", trace=tmp_path, layout=given)
        require_true_movement(found, every_s)
        assert [each.lstrip("0") for each in found.roads.layout.traffic.vehicle_ids] == ["1", "2"]
        assert dict(found.summary)["trace"].startswith(LAYOUTS[layout].title)


def test_the_tracks_of_one_gpx_file_are_separate_vehicles(tmp_path):
    content = GPX + "".join(f"{track}</trkseg></trk>" for track in TRACKS.values()) + "</gpx>"
    require_true_movement(imported(tmp_path, content, "both.gpx"), 30)


def test_a_workbook_is_read_from_all_its_sheets_of_data(tmp_path):
    options = {"remove_timezone": True, "default_date_format": "yyyy/m/d h:mm"}
    with xlsxwriter.Workbook(tmp_path / "data.xlsx", options) as book:
        book.add_worksheet().write(0, 0, "About this data")
        sheets = {vehicle: book.add_worksheet() for vehicle in (1, 2)}
        for row, (vehicle, time, x, y) in enumerate(fixes(*SHANGHAI, 30)):
            sheets[vehicle].write_row(
                0, 0, ["start time", "end time", "latitude", "longitude", "user id"]
            )
            sheets[vehicle].write_row(row + 1, 0, [time, time, float(y), float(x), vehicle])
    require_true_movement(import_roads("noma", trace=tmp_path / "data.xlsx"), 30)
    assert len(import_roads("noma", sites=tmp_path / "data.xlsx").roads.sites.ids) == 6


def test_a_workbook_may_have_dates_and_times_of_day_in_two_columns(tmp_path):
    options = {"remove_timezone": True, "default_date_format": "h:mm:ss"}
    with xlsxwriter.Workbook(tmp_path / "data.xlsx", options) as book:
        (sheet := book.add_worksheet()).write_row(
            0, 0, ["车辆编号", "日期", "时间", "经度", "纬度"]
        )
        for row, (vehicle, time, x, y) in enumerate(fixes(*SHANGHAI, 30), start=1):
            sheet.write_row(row, 0, [vehicle, time.date(), time.time(), float(x), float(y)])
    require_true_movement(found := import_roads("noma", trace=tmp_path / "data.xlsx"), 30)
    assert found.roads.window.start_ms == EPOCH * 1000


def test_a_telecom_user_stays_at_a_station_for_the_session_and_no_longer(tmp_path):
    sessions = [
        ("00", "25", "31.2/121.4"),
        ("40", "59", "31.21/121.4"),
        ("50", "59", "31.22/121.4"),
    ]
    rows = [
        [5, 6, f"2009-05-06 07:{a}:00", f"2009-05-06 07:{b}:00", at, "u"] for a, b, at in sessions
    ]
    content = TELECOM + text([*rows, [*rows[0][:4], "", "u"]])
    north_m = positions(tmp_path, content, start="2009-05-06T07:10:00", slot_seconds=600)["u"][:, 1]
    np.testing.assert_allclose(north_m, [-1108.7, -1108.7, np.nan, 0, 1108.7], atol=0.1)


def test_an_ns2_node_waits_turns_on_its_way_and_jumps(tmp_path):
    script = """
        $node_(0) set X_ 100
        $node_(0) set Y_ 100
        $god_ set-dist 0 1 2
        $ns_ at 3 "$node_(0) setdest 120 115 10"
        $ns_ at 1 "$node_(0) setdest 900 100 10"
        $ns_ at 6 "$node_(0) set X_ 500"
        $ns_ at 6 "$node_(0) set Y_ 600"
        $ns_ at 6 "$node_(0) setdest 500 605 5"
    """
    path = [(100, 100), (100, 100), (110, 100), (120, 100), (120, 110), (120, 115), (500, 600)]
    np.testing.assert_equal(positions(tmp_path, script), {"0": [*path, (500, 605)]})
    with pytest.raises(InputError, match=r"line 9: .* is no whole ns-2 movement"):
        positions(tmp_path, script.replace('605 5"', ""))


@pytest.mark.parametrize(
    ("header", "metres_a_unit", "options", "every_s"),
    [
        ("id,time,x (ft),y (ft)", 0.3048, {}, 1),
        ("id,time,x_km,y_km", 1000, {}, 1),
        ("id,time (milliseconds),x [mm],y [mm]", 0.001, {}, 0.001),
        ("id,time_millis,x_meters,y_meters", 1, {}, 0.001),
        ("id,minutes,x,y", 1, {"columns": {"time": 2}}, 60),
        ("Vehicle_ID,Frame_ID,Global_X,Global_Y", 0.3048, {"columns": {"x": 3, "y": 4}}, 0.1),
        ("编号,时间(毫秒),X坐标(米),Y坐标(米)", 1, {}, 0.001),
        ("id,time,x,y", 0.3048, {"coordinates": "feet"}, 1),
        ("trackId,frame,xCenter,yCenter", 1, {"frame_rate": 20}, 0.05),
        ("id,time,x,y", 1, {"frame_rate": 20}, 0.05),
        ("Vehicle_ID,Frame_ID,Local_X,Local_Y", 0.3048, {}, 0.1),
        ("Vehicle_ID,Frame_ID,Local_X,Local_Y", 1, {"coordinates": "metres"}, 0.1),
        ("id,time,longitude,latitude", 1, {"coordinates": "metres"}, 1),
    ],
)
def test_units_come_from_the_header_or_the_options(
    tmp_path, header, metres_a_unit, options, every_s
):
    rows = lengths(lambda *cells: text([cells]), metres_a_unit)
    require_true_movement(imported(tmp_path, f"{header}\n{rows}", **options), every_s)


def test_a_faulty_first_row_of_a_data_set_is_refused_and_not_passed_over(tmp_path):
    with pytest.raises(InputError, match="row 2, column 'Local_X': 'n/a' is not a number"):
        imported(tmp_path, NGSIM + ngsim(",").replace("328.084", "n/a", 1))


def test_a_frame_number_is_neither_the_id_nor_the_time_beside_a_timestamp(tmp_path):
    rows = lengths(lambda v, n, x, y: f"{n},{v},{100 * n},{x},{y}\n")
    require_true_movement(imported(tmp_path, f"frame_id,agent_id,timestamp_ms,x,y\n{rows}"), 0.1)
