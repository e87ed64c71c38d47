"""Each refusal's advice is followed, and must then give the right instance."""

import gzip
import re
import shlex
from pathlib import Path

import pytest

import vnoma_opt
from tests.roads.samples import gps_rows, sumo_csv, sumo_xml, text, written
from vnoma_opt.cli.main import main

HEADER, *ROWS = gps_rows()
GPS = text([HEADER, *ROWS])
SITES = "id,x,y\n东门,350,420\n西湖,900,270\n"
HIGHD = "frame,id,x,y,width,height,xVelocity\n" + text(
    [n, 1, 500 + n, 9, 4, 2, 9] for n in range(3)
)


def table(header, time=str, end=""):
    """Two vehicles in three slots."""
    rows = [[car, time(n), 500 + 9 * n, 300 * car] for car in (1, 2) for n in range(3)]
    return header + "\n" * bool(header) + text(rows, end=end + "\n")


PLAIN = table("id,t,x,y")
WIDE = text(
    [["id", "t", "x", "y"], *([car, t, 500, car] for car in range(25) for t in (0, 1, 99_000))]
)


@pytest.fixture
def generate(tmp_path, monkeypatch, capsys):
    """Returns the message of a refusal, or else the instance's (vehicles, slots, stations)."""
    monkeypatch.chdir(tmp_path)

    def run(flags, **files):
        for name, content in files.items():
            written(tmp_path, content, name)
        if main(["generate", "noma", "-o", "i.json", *shlex.split(flags)]):
            return capsys.readouterr().err
        slots = vnoma_opt.load("i.json").slots
        return len(slots[0].network.vehicle_ids), len(slots), len(slots[0].network.station_ids)

    return run


# The trace, the flags that are refused, and the vehicles and slots after the advice.
FLAGS = {
    "layout": (text(([t, c, 500 + t, c, 1] for t in range(3) for c in (1, 2)), " "), "", (2, 3)),
    "unused dates": (table("id,when,x,y", "2024-03-02 08:00:0{}".format), "", (2, 3)),
    "unused seconds": (table("id,sek,x,y"), "", (2, 3)),
    "unused numbers": (table(""), "--columns id=1,x=3,y=4", (2, 3)),
    "rival columns": (table("id,gps_time,x,y,upload_time", end=",9"), "", (2, 3)),
    "frames": (table("id,frame,x,y"), "", (2, 3)),
    "metres under latitude": (table("id,t,lon,lat"), "", (2, 3)),
    "nothing moves": ("x,y\n13.4,52.5\n13.41,52.51\n", "", (2, 1)),
    "day or month": (table("id,t,x,y", "02/03/2024 08:00:0{}".format), "", (2, 3)),
    "another pattern": (table("id,t,x,y", "02 03 2024 08:00:0{}".format), "", (2, 3)),
    "no separators": (table("id,t,x,y", "2024030208000{}".format), "", (2, 3)),
    "no separators or seconds": (table("id,t,x,y", "20240302080{}".format), "", (2, 3)),
    "no separators or date": (table("id,t,x,y", lambda n: f"08{n:02}59"), "", (2, 3)),
    "a day's seconds": (table("id,day,t,x,y", lambda n: f"{n // 2},{n}"), "", (2, 3)),
    "unused count": ("Zeit,x,y\n0,500,0\n1,510,0\n2,520,0\n", "", (1, 3)),
    "unused and falling": ("Zeit,x,y\n20,500,0\n10,510,0\n0,520,0\n", "", (1, 3)),
    "ids of rows": ("id,t,x,y\n1,0,500,0\n2,5,510,0\n3,10,520,0\n", "", (1, 3)),
    "serial dates": (table("id,t,x,y", lambda n: 45353.3 + n / 86400), "", (2, 3)),
    "GBK": (table("车牌号,时间,横坐标,纵坐标").encode("gbk"), "", (2, 3)),
    "UTF-16": (PLAIN.encode("utf-16"), "", (2, 3)),
    "start outside": (PLAIN, "--start 50", (2, 2)),
    "start unreadable": (GPS, "--start soon", (3, 5)),
    "start with no vehicle": (sumo_csv(), "--start 100 --slots 2", (3, 2)),
    "too many slots asked": (PLAIN, "--slots 9", (2, 3)),
    "too many vehicles asked": (PLAIN, "--vehicles 9", (2, 3)),
    "too many stations asked": (PLAIN, "--stations 9", (2, 3)),
    "too many slots": (WIDE, "--slot-seconds 0.1", (25, 20)),
    "too many tasks": (WIDE, "--max-gap 1e5", (20, 100)),
    "too many idle vehicles": (WIDE, "", (20, 100)),
    "nothing in range": (PLAIN, "--stations 1 --max-distance 2", (2, 3)),
}


@pytest.mark.parametrize("case", FLAGS)
def test_the_first_flags_that_a_refusal_advises_work(generate, case):
    content, flags, right = FLAGS[case]
    message = generate(f"--trace t {flags}", t=content)
    advice = re.search(
        r'(?:give|try|as in|such as)((?: --[a-z-]+ (?:"[^"]*"|[^\s;]*[^\s;,]))+)', message
    )
    assert generate(f"--trace t {flags} {advice[1]}")[:2] == right


# The trace, the flags that are refused, the advice, and what a user makes of it.
CHOICES = [
    (table(""), "", "x=N,y=N, with id=N,time=N", "--columns x=3,y=4,id=1,time=2", (2, 3)),
    (table("plate,t,x,y"), "", "--columns id=NAME", "--columns id=plate", (2, 3)),
    ("t,x,y,v\n0,500,0,1\n1,510,0,1\n", "", "id=null if each file", "--columns id=null", (1, 2)),
    (table("id,sek,x,y"), "--columns id=null", "time=null", "--columns id=null,time=null", (6, 1)),
    ("id,x,y\na,500,0\na,600,0\n", "", "id=null,time=null", "--columns id=null,time=null", (2, 1)),
    ("id,t,x,y\n1,0,500,0\n2,5,510,0\n3,10,520,0\n", "", "id=NAME", "--columns id=id", (3, 3)),
    (GPS, "--frame-rate 25", "drop --frame-rate", "", (3, 10)),
    (table("id,t_ms,x,y"), "--frame-rate 25", "drop --frame-rate", "", (2, 3)),
    (PLAIN, "--frame-rate 25 --time-format s", "drop --time-format", "--frame-rate 25", (2, 3)),
    (GPS, "--time-format %d.%m.%Y", "change the pattern", "--time-format '%F %T'", (3, 10)),
    (PLAIN, "--encoding utf-16", "drop --encoding", "", (2, 3)),
    (PLAIN.encode("utf-16-le"), "--encoding utf-16", "utf-16-le", "--encoding utf-16-le", (2, 3)),
    (PLAIN, "--encoding gkb", "try utf-8", "--encoding utf-8", (2, 3)),
    (GPS, "--coordinates metres", "drop --coordinates metres", "", (3, 10)),
    (sumo_xml(), "--columns id=1", "drop --columns", "", (3, 10)),
    ("x,y\n500,600\n", "--slots 3", "drop --start and --slots", "", (1, 1)),
    (
        table("id,t,x,y", lambda n: 10**15 + n * 10**6),
        "--time-format s",
        "us or",
        "--time-format us",
        (2, 3),
    ),
    (PLAIN.replace("\n1,", "\nJosé,").encode("cp1252"), "", "cp1252", "--encoding cp1252", (2, 3)),
]


@pytest.mark.parametrize(
    ("content", "flags", "advice", "then", "right"), CHOICES, ids=range(len(CHOICES))
)
def test_advice_that_leaves_a_choice_works(generate, content, flags, advice, then, right):
    assert advice in generate(f"--trace t {flags}", t=content)
    assert generate(f"--trace t {then}")[:2] == right


MIDNIGHT = ["23:59:59", "00:00:00", "00:00:01"]
SWAPPED = (
    table("id,t,lat,lon")
    .replace(",5", ",144.96")
    .replace(",300", ",-37.8")
    .replace(",600", ",-37.81")
)
# The trace, the advice, and the edit that follows it.
EDITS = [
    (PLAIN + "Total,3,3054,2700\n", "delete it", lambda t: t[: t.index("Total")]),
    (PLAIN + "Source: ours\n", "delete the row", lambda t: t[: t.index("Source")]),
    (PLAIN.replace("y\n", "y\n-,s,m,m\n"), "holds units", lambda t: t.replace("-,s,m,m\n", "")),
    (PLAIN.replace("1,1,509,", "1,1,509 "), "add the missing ','", lambda t: t.replace(" ", ",")),
    (PLAIN.replace("509,3", "509,5,3"), "needs quotes", lambda t: t.replace("509,5", '"509,5"')),
    (PLAIN.replace("\n1,1", '\n"1,1'), "close or delete it", lambda t: t.replace('"', "")),
    (PLAIN.replace("\n1,1", "\n,1"), "fill it in", lambda t: t.replace("\n,", "\n1,")),
    (PLAIN.replace("509", '"1,509.5"'), "without thousands", lambda t: t.replace('"1,5', '"15')),
    (PLAIN.replace("509", '"1,509"'), "decimal points", lambda t: t.replace('"1,5', '"1.5')),
    (
        PLAIN.replace("509", '"9,5"').replace("518", "8.5"),
        "one decimal mark",
        lambda t: t.replace("9,5", "9.5"),
    ),
    (PLAIN + "2,3,5", "delete that row", lambda t: t[:-5]),
    (PLAIN.replace("y\n", "y,note\n")[:-1], "end it with a line break", lambda t: t + "\n"),
    (
        table("id,date,t,x,y", lambda n: f"2024-03-0{1 + n},0"),
        "write them as HH:MM:SS",
        lambda t: t.replace(",0,", ",00:00:00,"),
    ),
    (SWAPPED, "exchange their names", lambda t: t.replace("lat,lon", "lon,lat")),
    (
        table("id,t,x,y", MIDNIGHT.__getitem__),
        "add a column named date",
        lambda t: (
            t.replace(",t,", ",date,t,")
            .replace(",23:", ",2024-03-01,23:")
            .replace(",00:", ",2024-03-02,00:")
        ),
    ),
]


@pytest.mark.parametrize(("content", "advice", "edit"), EDITS, ids=[each[1] for each in EDITS])
def test_an_advised_edit_works(generate, content, advice, edit):
    assert re.search(advice, generate("--trace t", t=content))
    assert generate("--trace t", t=edit(content))[:2] == (2, 3)


def test_advice_about_several_files_works(generate):
    assert "give --trace a" in generate("--trace a --trace b", a=HIGHD, b=HIGHD)
    assert generate("--trace a")[:2] == (1, 3)
    same_id = {name: f"id,t,x,y\n1,0,{x},0\n1,1,{x},9\n" for name, x in (("a", 500), ("b", 900))}
    assert "--columns id=null for a vehicle a file" in generate("--trace a b", **same_id)
    assert generate("--trace a --trace b --columns id=null")[:2] == (2, 2)


def test_advice_about_pixels_works(generate):
    assert "under x_m and y_m" in generate("--trace t --columns x=3,y=4", t=table("id,t,x_px,y_px"))
    assert generate("--trace t --columns x=3,y=4", t=table("id,t,x_m,y_m"))[:2] == (2, 3)


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ("<fcd-export>", "<!DOCTYPE a><fcd-export>", "delete it"),
        (' x="312.00"', "", "lacks 'x'; add it"),
        ('"103"', '""', "correct it"),
        ("</fcd-export>", "", "write or download it again"),
        ("fcd-export", "routes", "give SUMO's --fcd-output"),
    ],
)
def test_advice_about_xml_works(generate, old, new, advice):
    assert advice in generate("--trace t", t=sumo_xml().replace(old, new))
    assert generate("--trace t", t=sumo_xml())[:2] == (3, 10)


def test_advice_about_a_list_of_sites_as_a_whole_works(generate):
    assert "drop --sites" in generate("--trace t --sites s", t=PLAIN, s="x,y\n9000,9000\n")
    assert generate("--trace t")[:2] == (2, 3)
    assert "give it as --trace" in generate("--sites t", t=sumo_xml())
    assert generate("--trace t")[:2] == (3, 10)
    assert "give one list" in generate("--sites a b", a=SITES, b="lat,lon\n52.5,13.4\n")
    assert generate("--sites a")[2] == 2


def test_advice_about_a_packed_file_works(generate):
    assert "end its name with .gz" in generate("--trace t", t=gzip.compress(PLAIN.encode()))
    Path("t").rename("t.gz")
    assert generate("--trace t.gz")[:2] == (2, 3)


@pytest.mark.parametrize(
    ("trace", "sites", "advice", "flags", "edited", "stations"),
    [
        (PLAIN, SITES.encode("gbk"), "--encoding gbk", "--encoding gbk", None, 2),
        (
            PLAIN,
            "7 350 420\n8 900 270\n",
            "--site-columns lat=N,lon=N or x=N",
            "--site-columns x=2,y=3",
            None,
            2,
        ),
        (table("id,t,x_ft,y_ft"), SITES, "give --coordinates feet", "--coordinates feet", None, 2),
        (table("id,t,x_ft,y_ft"), SITES, "x_m and y_m", "", SITES.replace("x,y", "x_m,y_m"), 2),
        (GPS, "lon,lat\n52.504,13.405\n", "exchange", "", "lat,lon\n52.504,13.405\n", 1),
        (GPS, SITES, "as latitude and longitude", "", "latitude,longitude\n52.504,13.405\n", 1),
        (PLAIN, "lat,lon\n52.504,13.405\n", "as x and y", "", SITES, 2),
    ],
    ids=range(7),
)
def test_advice_about_sites_works(generate, trace, sites, advice, flags, edited, stations):
    assert advice in generate("--trace t --sites s", t=trace, s=sites)
    assert generate(f"--trace t --sites s {flags}", s=edited or sites)[2] == stations
