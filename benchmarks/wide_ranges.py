"""Time `exact` over the wide ranges of settings that papers use, on one core.

    python benchmarks/wide_ranges.py noma results.jsonl --earlier FOLDER   # run again to resume

    stated    one-slot draws from the problem's ranges, with 10 s each
    unseen    the same from other ranges, which no method was tuned to
    open      the slots in open_slots/, which release 0.2.0 leaves open, with 30 s each
    peers     the first of the stated draws, with 30 s each
    general   the general solvers on the slots of `open` and `peers`, to compare them with
    speed     proofs a second against the release unpacked in FOLDER, and `fast` against `exact`

Times and limits are CPU seconds, so other load matters little. Only HiGHS reads the
wall clock for its own limit. If it does not finish, it counts with the CPU time that it had.
"""

import argparse
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean, median

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads

import vnoma_opt

try:
    from vnoma_opt.core.clock import clock  # it leaves compiling out
except ImportError:  # in an earlier release
    clock = time.process_time

OPEN_SLOTS = Path(__file__).parent / "open_slots"
LIMIT_S, QUICK_S, WIDE_GAP = 10.0, 1.0, 1e-3
PEER_LIMIT_S, SLOW_PEER_S, BEHIND_S = 30.0, 5.0, 0.1
SLOTS_A_FILE = 100
MB, GHZ, MBPS = 8e6, 1e9, 1e6

# Each setting is drawn on its own. A repeated value is that much likelier.
RANGES = {
    "noma": {
        "stated": {
            "vehicles": [10, 20, 30, 40, 60, 100],
            "stations": [1, 2, 3, 3, 5, 8],
            "subchannels": [2, 4, 4, 8, 16],
            "max_per_subchannel": [1, 2, 2, 3, 4],
            "cache_bits": [0, 5 * MB, 10 * MB, 20 * MB, 40 * MB],
            "station_cpu_hz": [8 * GHZ, 8 * GHZ, 4 * GHZ, 20 * GHZ],
            "deadline_s": [10, 10, (2, 4), (2, 2.5)],
            "fading": [True, True, False],
            "data_bits": [(2 * MB, 5 * MB)] * 3 + [3 * MB],
        },
        "unseen": {
            "vehicles": [15, 25, 35, 50, 80],
            "stations": [2, 4, 6, 7],
            "subchannels": [3, 5, 6, 12],
            "max_per_subchannel": [1, 2, 2, 3],
            "cache_bits": [3 * MB, 8 * MB, 15 * MB, 30 * MB, (5 * MB, 25 * MB)],
            "station_cpu_hz": [6 * GHZ, 12 * GHZ, (4 * GHZ, 16 * GHZ)],
            "deadline_s": [5, (3, 8), (2.5, 3.5)],
            "fading": [True, True, False],
            "data_bits": [(1 * MB, 4 * MB), (3 * MB, 5 * MB), 2 * MB],
            "cycles_per_bit": [50, (30, 60)],
            "tx_power_w": [0.2, (0.1, 0.5)],
            "cell_radius_m": [250, 400, 500],
            "backhaul_bps": [200 * MBPS, 1000 * MBPS],
        },
    },
    "edge-cloud": {
        "stated": {
            "vehicles": [10, 20, 30, 50, 80],
            "rsus": [2, 4, 4, 6, 10, 20],
            "rsu_cpu_hz": [30 * GHZ, 10 * GHZ, 5 * GHZ],
            "cloud_cpu_hz": [100 * GHZ, 20 * GHZ],
            "deadline_s": [(1, 2), (1, 2), (0.5, 1)],
            "rsu_link_bps": [100 * MBPS, 100 * MBPS, 1000 * MBPS],
        },
        "unseen": {
            "vehicles": [15, 25, 40, 60, 100],
            "rsus": [3, 5, 8, 12, 16],
            "rsu_cpu_hz": [20 * GHZ, 15 * GHZ, 8 * GHZ],
            "cloud_cpu_hz": [50 * GHZ, 200 * GHZ],
            "deadline_s": [(0.8, 1.5), (0.6, 2), (2, 3)],
            "rsu_link_bps": [50 * MBPS, 300 * MBPS],
            "rsu_power_w": [5, (3, 8)],
            "data_bits": [(2.4e6, 4e6), (1e6, 6e6)],
            "crowding": [0, 1, 2],
        },
    },
    "mec": {
        "stated": {
            "vehicles": [10, 20, 30, 50, 80, 100],
            "servers": [1, 2, 4, 4, 8, 12, 20],
            "reachable_servers": [1, 3, 3, 20],
            "server_cpu_hz": [(4 * GHZ, 8 * GHZ)] * 2 + [3 * GHZ, (10 * GHZ, 30 * GHZ)],
            "server_power_w": [0, 0, (2, 6)],
            "sharing": ["free", "free", "free", "equal", "proportional", "none"],
            "max_per_server": [None, None, None, 4, 10],
            "services": [0, 0, 0, 4, 10],
            "cloud_cpu_hz": [0, 0, 40 * GHZ],
            "time_weight": [(0.1, 0.9), (0.1, 0.9), 0.5, 1],
            "deadline_s": [None, None, (1.5, 3), (0.8, 1.6)],
            "drop_cost": [None, (3, 6)],
            "local": [True, True, True, 0.7],
            "scalable": [False, False, True],
            "radio": ["dedicated", "dedicated", "band"],
            "band_sharing": ["free", "free", "equal", "proportional"],
            "power_control": [False, False, True],
            "fading": [False, True],
        },
        "unseen": {
            "vehicles": [15, 25, 40, 60, 90],
            "servers": [3, 5, 6, 10, 16],
            "reachable_servers": [2, 4, 6],
            "server_cpu_hz": [5 * GHZ, (2 * GHZ, 12 * GHZ), 20 * GHZ],
            "server_power_w": [0, 1, (0.5, 3)],
            "sharing": ["free", "free", "equal", "proportional"],
            "max_per_server": [None, None, 6, 15],
            "services": [0, 0, 3, 6],
            "cloud_cpu_hz": [0, 15 * GHZ, 100 * GHZ],
            "data_bits": [(0.5e6, 2e6), (2e6, 6e6), 3e6],
            "cycles": [(2e8, 1e9), (5e8, 2e9), 1e9],
            "time_weight": [0.2, (0.3, 0.7), 0.8],
            "deadline_s": [None, 2, (1, 4)],
            "deadline_share": [True, 0.5],
            "drop_cost": [None, 4],
            "local": [True, True, 0.9],
            "scalable": [False, 0.5],
            "radio": ["dedicated", "band"],
            "band_hz": [20e6, (5e6, 15e6)],
            "band_sharing": ["free", "free", "equal"],
            "power_control": [False, True],
            "power_levels": [1, 1, 3],
            "fading": [False, True],
        },
    },
}
PEERS = {
    "noma": {"HiGHS": ("highs", {}), "SCIP": ("scip", {"form": "linear"})},
    "edge-cloud": {"SCIP": ("scip", {}), "HiGHS": ("highs", {})},
    "mec": {"SCIP": ("scip", {})},
}
SPEED_CASES = {problem: [{"vehicles": count} for count in (20, 30, 50)] for problem in RANGES}
SPEED_CASES["noma"] += [{"vehicles": count, "cache_bits": 40 * MB} for count in (30, 50)]


def draw(problem, ranges, seed):
    rng = random.Random(seed)
    settings = {name: rng.choice(values) for name, values in RANGES[problem][ranges].items()}
    if "subchannels" in settings:
        settings["bandwidth_hz"] = 10e6 * settings["subchannels"]
    if "rsus" in settings:  # crowded RSUs get longer deadlines
        stretch = max(settings["vehicles"] / (6 * settings["rsus"]), 1)
        settings["deadline_s"] = [stretch * each for each in settings["deadline_s"]]
    if problem == "mec":  # some settings have a meaning only beside another
        del settings["power_control" if settings["radio"] == "band" else "band_sharing"]
        if settings["radio"] != "band":
            settings.pop("band_hz", None)
        if settings.get("power_control"):
            settings["power_levels"] = 1
        if settings["deadline_s"] is None:
            settings |= {"deadline_share": True, "drop_cost": None}
    return vnoma_opt.generate(problem, seed=seed, **settings)


def solve(instance, limit_s, solver="exact", options=None):
    started = clock()
    result = vnoma_opt.solve(
        instance, solver, options=options, time_limit=limit_s, reference=False, jobs=1
    )
    outcome = {key: getattr(result, key) for key in ("status", "objective", "bound", "gap")}
    return outcome | {"seconds": clock() - started}


def proven(outcome):
    return outcome["status"] in ("optimal", "infeasible")


def assert_agree(one, other):
    for bounding, deciding in ((one, other), (other, one)):
        bound = math.inf if bounding["status"] == "infeasible" else bounding["bound"] or 0
        if deciding["objective"] is not None and deciding["status"] != "violated":
            assert bound <= deciding["objective"] * (1 + 1e-5), "a bound is wrong"


def general_solvers(instance):
    """A peer is stopped once another has been quicker."""
    peers, limit_s = {}, PEER_LIMIT_S
    for name, solver in PEERS[instance.problem].items():
        try:
            peers[name] = theirs = solve(instance, limit_s, *solver)
        except vnoma_opt.InputError:  # the general model is too large to build
            continue
        if proven(theirs):
            limit_s = min(limit_s, 2 * theirs["seconds"])
    return {"peers": peers}


def speeds(problem, settings, seed, earlier):
    instance = vnoma_opt.generate(problem, slots=SLOTS_A_FILE, seed=seed, **settings)
    row = {solver: solve(instance, 600, solver) for solver in ("exact", "fast")}
    if earlier and problem != "mec" and "cache_bits" not in settings:  # those take it minutes
        with tempfile.TemporaryDirectory() as folder:
            vnoma_opt.save(instance, file := f"{folder}/instance.json")
            command = [sys.executable, __file__, problem, file, "--child"]
            environment = os.environ | {"PYTHONPATH": str(earlier.resolve())}
            output = subprocess.run(command, env=environment, check=True, capture_output=True)
        row["earlier"] = json.loads(output.stdout)
        assert_agree(row["exact"], row["earlier"])
    return row


def time_earlier_release(file):
    """The child process. A first run on a few slots loads what it needs."""
    instance = vnoma_opt.load(file)
    solve(replace(instance, slots=instance.slots[:3]), 600)
    print(json.dumps(solve(instance, 600)))


def jobs(given):
    """Yields the part, the case and what measures it."""
    problem, seeds = given.problem, range(given.seed, given.seed + given.draws)
    for ranges in ("stated", "unseen"):
        for seed in seeds:
            yield ranges, seed, lambda r=ranges, s=seed: solve(draw(problem, r, s), LIMIT_S)
    for seed in range(given.seed, given.seed + given.slots // SLOTS_A_FILE):
        for settings in SPEED_CASES[problem]:
            case = [settings, seed]
            yield "speed", case, lambda case=case: speeds(problem, *case, given.earlier)
    files = sorted(OPEN_SLOTS.glob(f"{problem}-*"))
    compared = [("open", file.name, partial(vnoma_opt.load, file)) for file in files]
    compared += [
        ("peers", s, partial(draw, problem, "stated", s)) for s in seeds[: given.peer_draws]
    ]
    for part, case, make in compared:
        yield part, case, lambda make=make: solve(make(), PEER_LIMIT_S)
        yield "general", case, lambda make=make: general_solvers(make())


def print_draws(part, rows):
    seconds = [row["seconds"] for row in rows if proven(row)]
    gaps = {row["case"]: row["gap"] or 1.0 for row in rows if not proven(row)}
    print(
        f"{part}: of {len(rows)} draws, {len(seconds)} are proven in {LIMIT_S:g} s and "
        f"{sum(each <= QUICK_S for each in seconds)} in {QUICK_S:g} s. The median takes "
        f"{median(row['seconds'] for row in rows):.2g} s. "
        f"{sum(gap > WIDE_GAP for gap in gaps.values())} have a gap over {WIDE_GAP:.1%}."
    )
    for case, gap in gaps.items():
        print(f"  seed {case} is open, with a gap of {gap:.3%}")


def print_peers(part, rows):
    behind, ratios, finished = [], [], 0
    for ours in rows:
        peers = ours["peers"].values()
        for theirs in peers:
            assert_agree(ours, theirs)
        done = [each["seconds"] for each in peers if proven(each)]
        had_s = min(max((each["seconds"] for each in peers), default=0), PEER_LIMIT_S)
        best_s, finished = min(done, default=had_s), finished + bool(done)
        if done and (not proven(ours) or ours["seconds"] > best_s + BEHIND_S):
            behind.append(f"{ours['case']}: {ours['seconds']:.2f} s against {best_s:.2f} s")
        if best_s > SLOW_PEER_S:
            ratios.append(best_s / ours["seconds"] if proven(ours) else 0)
    print(
        f"{part}: of {len(rows)} slots, `exact` proves {sum(map(proven, rows))} "
        f"and the peers {finished}. It is behind by over {BEHIND_S:g} s on {len(behind)}. On the "
        f"{len(ratios)} that take the best peer over {SLOW_PEER_S:g} s, it is at least "
        f"{median(ratios or [0]):,.0f}x faster at the median."
    )
    for line in behind:
        print(f"  behind on {line}")


def print_speeds(_, rows):
    print("| case | slots | earlier | `exact` | ratio | `fast` | ratio | `fast`'s excess |")
    print("|---|---|---|---|---|---|---|---|")
    for settings in dict.fromkeys(json.dumps(row["case"][0]) for row in rows):
        files = [row for row in rows if json.dumps(row["case"][0]) == settings]
        assert all(proven(row["exact"]) for row in files), "a slot was left open"
        earlier, exact, fast = (
            mean(row[name]["seconds"] if name in row else math.nan for row in files) / SLOTS_A_FILE
            for name in ("earlier", "exact", "fast")
        )
        least, found = (sum(row[name]["objective"] for row in files) for name in ("exact", "fast"))
        excess = found / least - 1 if least else found
        print(
            f"| {settings} | {len(files) * SLOTS_A_FILE} | {earlier * 1e3:.3g} ms "
            f"| {exact * 1e3:.3g} ms | {earlier / exact:.1f}x "
            f"| {fast * 1e3:.3g} ms | {exact / fast:.1f}x | {excess:.3%} |"
        )


PARTS = {
    "stated": print_draws,
    "unseen": print_draws,
    "speed": print_speeds,
    "open": print_peers,
    "peers": print_peers,
    "general": None,
}


def use_cpu_clocks(with_scip):
    time.monotonic = time.process_time  # the toolkit's clock
    if with_scip:
        import pyscipopt

        class Model(pyscipopt.Model):
            def __init__(self):
                super().__init__()
                self.setParam("timing/clocktype", 1)

        pyscipopt.Model = Model


def warm_up(problem, with_peers):
    """Imports, and loading compiled code, are start-up."""
    vnoma_opt.solve(vnoma_opt.generate(problem, vehicles=20, slots=20), jobs=1)
    for seed in range(10):
        solve(draw(problem, "stated", seed), 0.3)
    for solver in PEERS[problem].values() if with_peers else ():
        solve(vnoma_opt.generate(problem, vehicles=2), LIMIT_S, *solver)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("problem", choices=RANGES)
    parser.add_argument("path", type=Path, help="where finished rows are kept")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS, help="none: just print")
    parser.add_argument("--earlier", type=Path, metavar="FOLDER", help="an earlier release")
    parser.add_argument("--seed", type=int, default=140_000, help="one that nothing was tuned on")
    parser.add_argument("--draws", type=int, default=300)
    parser.add_argument("--peer-draws", type=int, default=40)
    parser.add_argument("--slots", type=int, default=1000, help="of each case of `speed`")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    use_cpu_clocks("general" in given.parts)
    if given.child:
        return time_earlier_release(given.path)
    given.path.touch()
    rows = [json.loads(line) for line in given.path.read_text().splitlines()]
    rows = [row for row in rows if row["problem"] == given.problem]
    if given.parts:
        warm_up(given.problem, "general" in given.parts)
    for part, case, measure in jobs(given):
        key = {"problem": given.problem, "part": part, "case": case}
        if part in given.parts and not any(key.items() <= row.items() for row in rows):
            rows.append(key | measure())
            with given.path.open("a") as kept:
                print(json.dumps(rows[-1]), file=kept)
    general = {row["case"]: row for row in rows if row["part"] == "general"}
    for part, show in PARTS.items():
        done = [row for row in rows if row["part"] == part]
        if show is print_peers:
            done = [general[row["case"]] | row for row in done if row["case"] in general]
        if show and done:
            show(part, done)


if __name__ == "__main__":
    main()
