"""The reference cases of `mec`, and a slot with every feature that can be checked on paper."""

import gzip
import json

from tests.cases import REFERENCE
from vnoma_opt.api.instances import from_document

EXPECTED = json.loads((REFERENCE / "mec" / "expected.json").read_text())


def instance_path(name):
    return REFERENCE / "mec" / "instances" / f"{name}.json.gz"


def solution_path(name):
    return REFERENCE / "mec" / "solutions" / f"{name}.json.gz"


def document(name):
    return json.loads(gzip.decompress(instance_path(name).read_bytes()))


def paper_document():
    """Each task is 1 Mbit and 1 Gcycle, and takes 1 s and 1 J on its device.

    Alone, every upload sends 2 bits a hertz on 1 MHz, so it takes 0.5 s and 0.5 J.
    """

    def task():
        return {
            "data_bits": 1e6,
            "cycles": 1e9,
            "time_weight": 1,
            "energy_weight": 1,
            "local": {"cpu_hz": 1e9, "energy_coeff": 1e-27},
            "links": [
                {"server": 0, "tx_power_w": 1, "rate_bps": 2e6},
                {"server": 1, "tx_power_w": 1, "band": 0, "snr_per_w": 3},
                {"server": 1, "tx_power_w": 1, "channel": 0, "snr_per_w": [3, 1], "receiver": 0},
                {"server": 0, "needs": [0], "uses": [{"limit": 1, "amount": 1}]},
            ],
        }

    slot = {
        "servers": [{"cpu_hz": 8e9}, {"cpu_hz": 4e9, "sharing": "equal"}],
        "bands": [{"bandwidth_hz": 1e6}],
        "channels": [{"bandwidth_hz": 1e6}],
        "limits": [{"capacity": 2}, {"capacity": 1}],
        "items": [{"limit": 0, "size": 2, "cost": 0.25}],
        "tasks": [task(), task()],
    }
    return {"format": 1, "problem": "mec", "slots": [slot]}


def paper(changes=None):
    """With `changes` such as {"tasks.0.deadline_s": 2}, of which `...` removes a key."""
    content = paper_document()
    for path, value in (changes or {}).items():
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        entry = content["slots"][0]
        for step in steps:
            entry = entry[step]
        if value is ...:
            del entry[last]
        else:
            entry[last] = value
    return from_document(content)
