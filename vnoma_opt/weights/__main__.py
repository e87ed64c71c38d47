"""Train the shipped `graph` policies again: python -m vnoma_opt.weights FOLDER

No training slot has more than 30 vehicles. Fewer subchannels and slower servers stand in for
the crowding of a larger fleet.
"""

from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import vnoma_opt
from vnoma_opt.cli.output import showing_progress

_FIRST_SEED = 5_000_000
"""Beyond those of studies' test, training and validation instances."""
_SLOTS = 4
_VALIDATION_INSTANCES = 25

Draw = Callable[[np.random.Generator, int], dict[str, Any]]


def _noma(rng: np.random.Generator, vehicles: int) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    if rng.random() < 0.5:
        settings |= {
            "stations": rng.integers(1, 6),
            "subchannels": (subchannels := rng.integers(1, 7)),
            "bandwidth_hz": 1e7 * subchannels,
            "max_per_subchannel": rng.choice([1, 2, 2, 2, 3]),
            "cache_bits": rng.uniform(2e7, 16e7),
        }
    if rng.random() < 0.15:
        settings |= {"cycles_per_bit": (30, 70), "vehicle_cpu_hz": (0.8e9, 1.2e9)}
    return settings


def _edge_cloud(rng: np.random.Generator, vehicles: int) -> dict[str, Any]:
    if rng.random() < 0.3:
        return {}
    slower = 2 ** rng.uniform(-0.7, 2)
    powers = {"rsu_power_w": (2, 8), "cloud_power_w": 20 * 2 ** rng.uniform(-8, 1)}
    return (powers if rng.random() < 0.3 else {}) | {
        "rsus": rng.integers(2, 7),
        "rsu_cpu_hz": 30e9 / slower,
        "cloud_cpu_hz": 100e9 / slower * 2 ** rng.uniform(-1, 1),
        "deadline_s": (max(slower, 1), 2 * max(slower, 1)),
    }


def _mec(rng: np.random.Generator, vehicles: int) -> dict[str, Any]:
    name = str(rng.choice(["weighted", *vnoma_opt.mec.FAMILIES]))
    if name in ("cells", "game", "sic", "mixed"):  # the teacher is slow on many tasks on channels
        vehicles = 8 + vehicles % 9
    servers = None if name == "game" else int(rng.integers(2, 7))
    settings = vnoma_opt.mec.family(name, vehicles, servers)
    settings["server_cpu_hz"] = np.multiply(settings["server_cpu_hz"], 2 ** rng.uniform(-1.5, 1.5))
    if rng.random() < 0.4:
        settings["time_weight"] = rng.uniform(0.05, 1)
    if rng.random() < 0.25:
        settings["scalable"] = True
    if rng.random() < 0.25:
        settings["server_power_w"] = (0, 2)
    return settings


_RECIPES: dict[str, tuple[Draw, int, int]] = {
    "noma": (_noma, 1200, 12_000),
    "edge-cloud": (_edge_cloud, 900, 9000),
    "mec": (_mec, 800, 8000),
}
"""The generator's settings, the number of instances, and the steps."""


def retrain(problem: str, folder: Path) -> None:
    (draw, count, steps), rng = _RECIPES[problem], np.random.default_rng(0)
    instances = []
    for n in range(_VALIDATION_INSTANCES + count):
        vehicles = int(rng.integers(8, 31))
        settings: dict[str, Any] = {"vehicles": vehicles, "slots": _SLOTS} | draw(rng, vehicles)
        instances.append(vnoma_opt.generate(problem, seed=_FIRST_SEED + n, **settings))
    with showing_progress() as progress:
        policy = vnoma_opt.train(
            "graph",
            instances[_VALIDATION_INSTANCES:],
            validation=instances[:_VALIDATION_INSTANCES],
            steps=steps,
            options={"validations": 4},
            checkpoint=folder / f"{problem}.npz.checkpoint",
            progress=progress,
        )
    policy.save(path := folder / f"{problem}.npz")
    print(f"{path}: {steps:,} steps in {policy.seconds:.0f} s")


if __name__ == "__main__":
    parser = ArgumentParser(prog="python -m vnoma_opt.weights", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--problem", choices=_RECIPES, help="default: all")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    for name in [given.problem] if given.problem else _RECIPES:
        retrain(name, given.folder)
