import re

import pytest

import vnoma_opt
from tests.cases import paper_noma
from vnoma_opt import InputError
from vnoma_opt.api.digests import content_digest
from vnoma_opt.api.instances import to_document
from vnoma_opt.cli.main import main
from vnoma_opt.core.units import in_base_units, with_prefix


@pytest.mark.parametrize(
    ("name", "number", "spellings"),
    [
        ("cache_bits", 8e7, "10MB|10 MB|80Mb|80Mbit|80mbits|10megabytes|1e4kB|1e4KB|.01GB|1e7B"),
        ("cache_bits", 8 * 2**20, "1MiB|1024KiB"),
        ("cpu_hz", 8.1e9, "8.1GHz|8.1ghz| 8100 MHz |8100mhz|8.1e9Hz|8.1 Gcycles/s"),
        ("backhaul_bps", 1e8, "100Mbps|100mbps|100Mb/s|100 Mbit/s|12.5MB/s|12.5MBps|1e5kbps"),
        ("tx_power_w", 0.1, "0.1W|100mW|100mw|20dBm|20 dbm|-10dBW|−10dBW"),
        ("deadline_s", 0.09, "90ms|0.09s|90000us|90000µs|90000μs|0.0015min"),
        ("slot_seconds", 7200, "2h|120 minutes"),
        ("cycles", 3e8, "300Mcycles|0.3Gcycles|300 megacycles"),
        ("cycles_per_bit", 50, "50cycles/bit|400 cycles/byte"),
        ("cell_radius_m", 400, "400m|0.4km"),
        ("speed_mps", 15, "15m/s|54km/h"),
        ("gain", 1e-9, "-90dB"),
        ("extra_j", 0.05, "50mJ|0.05J"),
        ("noise_dbm_per_hz", -174, "-174dBm/Hz"),
        ("data_bits", [1.6e7, 4e7], "2..5MB|2MB..5MB|2000kB .. 5 MB"),
    ],
)
def test_each_spelling_gives_exactly_the_number(name, number, spellings):
    for text in spellings.split("|"):
        assert in_base_units(name, text) == number, text


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("cache_bits=10mb", "write 10MB for bytes, or 10Mbit for bits"),
        ("cache_bits=500kb", "write 500kB for bytes, or 500kbit for bits"),
        ("backhaul_bps=100mb/s", "write 100MB/s for bytes, or 100Mbit/s for bits"),
        ("backhaul_bps=100MBPS", "can mean bytes or bits"),
        ("cache_bits=10M", "'M' is no unit for this; write it like 10MB"),
        ("cache_bits=8GHz", "'GHz' is no unit"),
        ("tx_power_w=23dB", "'dB' is no unit"),
        ("tx_power_w=200MW", "'MW' is no unit"),
        ("noise_dbm_per_hz=-174dBm", "write it like -174dBm/Hz"),
        ("deadline_s=2m", "'m' is no unit"),
        ("data_bits=1,5MB", "a decimal is written with a point"),
        ("data_bits=0,5MB", "a decimal is written with a point"),
        ("data_bits=2MB..5", "got '2MB..5'"),
        ("cache_bits=-1MB", ">= 0"),
        ("tx_power_w=1e9999dBm", "finite"),
        ("vehicles=10k", "got '10k'"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_by_name(tmp_path, capsys, setting, message):
    name, text = setting.split("=")
    assert main(["generate", "noma", "--set", setting, "-o", str(tmp_path / "i.json")]) == 2
    assert re.search(f"{name}.*{re.escape(message)}", capsys.readouterr().err)
    with pytest.raises(InputError, match=name):
        vnoma_opt.generate("noma", **{name: text})


def test_a_ratio_is_not_taken_for_what_its_name_ends_in():
    assert in_base_units("snr_per_w", "20dBm") == "20dBm"


def test_units_give_the_same_instance_in_python_and_on_the_command_line(tmp_path):
    typed = {"cache_bits": "20MB", "data_bits": "1..2MB", "station_cpu_hz": "4.1GHz"}
    plain = vnoma_opt.generate("noma", cache_bits=16e7, data_bits=(8e6, 16e6), station_cpu_hz=4.1e9)
    flags = [f"--set={name}={text}" for name, text in typed.items()]
    assert main(["generate", "noma", *flags, "-o", str(tmp_path / "i.json")]) == 0
    pair = typed | {"data_bits": ("1MB", "2MB")}
    for instance in (
        tmp_path / "i.json",
        *(vnoma_opt.generate("noma", **x) for x in (typed, pair)),
    ):
        assert content_digest(instance) == content_digest(plain)


def test_units_are_read_in_arrays_and_in_documents():
    typed = paper_noma(bandwidth_hz="2MHz", station_cpu_hz=["4GHz", "4GHz"], tx_power_w="30dBm")
    document = to_document(paper_noma())
    assert to_document(typed) == document
    document["slots"][0]["tasks"][1]["data_bits"] = "125kB"
    assert content_digest(document) == content_digest(typed)
    document["slots"][0]["tasks"][1]["data_bits"] = "125kb"
    with pytest.raises(InputError, match=re.escape("slots[0].tasks[1].data_bits: kb can mean")):
        vnoma_opt.load(document)


def test_a_shown_amount_can_be_typed_in_again():
    for name, unit, value in [
        ("cache_bits", "bit", 8.8e7),
        ("cpu_hz", "Hz", 250),
        ("a_s", "s", 0.2),
    ]:
        assert in_base_units(name, with_prefix(value, unit)) == value
