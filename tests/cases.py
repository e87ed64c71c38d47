"""The reference cases, and one instance of each problem that can be checked on paper."""

import json
from pathlib import Path

import vnoma_opt

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "tests" / "reference"
EXPECTED = json.loads((REFERENCE / "expected.json").read_text())


def instance_path(name):
    return REFERENCE / "instances" / f"{name}.json"


def solution_path(name):
    return REFERENCE / "solutions" / f"{name}.json"


def document(name):
    return json.loads(instance_path(name).read_text())


def paper_noma(**changes):
    """Noise is 1e-12 W on each 1 MHz subchannel, so a gain of g * 1e-12 gives an SNR of g.

    Each task is 1 Mbit and 1 Gcycle: 1 J and 1 s locally, and 0.5 s a hop.
    """
    snr = [[[6, 6], [1, 1]], [[1, 1], [3, 3]], [[1, 1], [0, 0]]]
    settings = {
        "gain": [[[g * 1e-12 for g in row] for row in task] for task in snr],
        "data_bits": 1e6,
        "cycles_per_bit": 1000,
        "deadline_s": 2,
        "station_cpu_hz": 4e9,
        "cache_bits": 1e6,
        "tx_power_w": 1,
        "bandwidth_hz": 2e6,
        "noise_dbm_per_hz": -150,
        "backhaul_bps": 2e6,
    }
    return vnoma_opt.noma.from_arrays(**settings | changes)


def paper_edge_cloud(**changes):
    """Tasks send 2 bits a hertz to RSU 0; a wire takes 0.1 s to RSU 1 and 0.5 s to the cloud."""
    settings = {
        "rsu": [0, 0],
        "rsu_cpu_hz": [2e9, 2e9],
        "rsu_bandwidth_hz": 2e6,
        "cloud_cpu_hz": 1e10,
        "gain": 3e-13,
        "tx_power_w": 1,
        "data_bits": 1e6,
        "cycles": 1e9,
        "deadline_s": 2,
        "rsu_link_bps": 1e7,
        "cloud_link_bps": 2e6,
    }
    return vnoma_opt.edge_cloud.from_arrays(**settings | changes)
