import pytest

import vnoma_opt
from tests.roads.samples import gps_rows, sumo_xml, text, written
from vnoma_opt.cli.main import main


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path, sumo_xml(), "run.xml")
    written(tmp_path, text(gps_rows()[1:]), "bare.csv")


def test_the_command_prints_what_it_read_and_chose(capsys, tmp_path):
    flags = "--trace run.xml --stations 2 --map m.svg"
    assert main(f"generate edge-cloud {flags} -o i.json".split()) == 0
    printed = capsys.readouterr().out
    for fact in ("12 steps, 3 vehicles, 18 positions", "metres", "1.8 active", "2, placed"):
        assert fact in printed
    assert vnoma_opt.load("i.json").slots[0].network.rsus == 2
    assert "<svg" in (tmp_path / "m.svg").read_text()


def test_flags_reach_the_import():
    flags = "--columns id=1,time=2,LAT=3,lon=4 --start 2024-03-02T08:01:45 --slot-seconds 2"
    assert main(f"generate noma --trace bare.csv {flags} --vehicles 2 -o i.json".split()) == 0
    slots = vnoma_opt.load("i.json").slots
    assert (len(slots), slots[0].network.vehicle_ids) == (4, ("long", "middle"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--trace none.xml", "none.xml: cannot be read"),
        ("--trace *.gpx", "matches no file"),
        ("--trace . -o bare.csv", "would overwrite an input"),
        ("--trace run.xml --layout tdrve", "did you mean 't-drive'"),
        ("--trace bare.csv --encoding chinese-excel", "try utf-8 or gbk"),
        ("--trace run.xml --sites none.csv", "none.csv: cannot be read"),
        ("--trace run.xml --map m.doc", "a map's name ends in"),
        ("--trace run.xml --map none/m.png", "does not exist"),
        ("--trace run.xml -o run.xml", "would overwrite an input"),
        ("--trace bare.csv --columns lat", "expected ROLE=COLUMN"),
        ("--trace run.xml --slots 2 --set slots=3", "is given twice"),
        ("--start 3", "--start: needs --trace"),
        ("--map m.png", "need --trace or --sites"),
    ],
)
def test_bad_usage_exits_with_2_and_writes_nothing(capsys, tmp_path, flags, message):
    assert main(f"generate noma -o i.json {flags}".split()) == 2
    assert message in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {"run.xml", "bare.csv"}
