"""Time `exact` against general solvers on the tight reference cases and ten fresh draws of each.

    python benchmarks/hard_cases.py results.jsonl --ortools PYTHON    # an hour; run again to resume

A peer gets 200 s on a reference case. On a draw it is stopped at 100 times `exact`'s time, unless
`--patient` is given, and on any case once another peer was quicker. Stopping a peer early can
only understate a ratio.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

import vnoma_opt
from vnoma_opt.core.limits import DEFAULT_GAP
from vnoma_opt.reporting.text import number

HERE = Path(__file__).parent
REFERENCE = HERE.parent / "tests" / "reference" / "instances"
DRAWS, PEER_LIMIT_S, AIM, LEAST_LIMIT_S = 10, 200.0, 100, 3.0

SCARCE = {"cache_bits": 64e6, "backhaul_bps": 1e8, "cycles_per_bit": (30, 50), "deadline_s": (2, 3)}
TINY = {"vehicles": 4, "stations": 2, "subchannels": 2, "bandwidth_hz": 2e7}
TINY |= {"station_cpu_hz": (0.85e9, 1.2e9), "cache_bits": (19e6, 23e6)}
TINY |= {"vehicle_cpu_hz": (1e9, 1.5e9), "tx_power_w": (0.05, 0.4)}
FAMILIES = {
    "noma-tiny-tight": SCARCE | TINY,
    "noma-8-tight": SCARCE | {"vehicles": 8, "station_cpu_hz": 1.25e9},
    "edge-cloud-tiny-tight": {
        "vehicles": 5,
        "rsus": 2,
        "rsu_cpu_hz": 8e9,
        "deadline_s": (0.17, 0.42),
    },
    "edge-cloud-10-tight": {"vehicles": 10, "deadline_s": (0.14, 0.32)},
    "edge-cloud-20-tight": {"vehicles": 20, "deadline_s": (0.27, 0.6)},
    "noma-12-tight": SCARCE | {"vehicles": 12, "station_cpu_hz": 1.8e9},
    "noma-20-tight": SCARCE | {"vehicles": 20, "station_cpu_hz": 2.5e9},
}
PEERS = {
    "noma": {"CP-SAT": None, "HiGHS": ("highs", {}), "SCIP": ("scip", {"form": "linear"})},
    "edge-cloud": {"SCIP": ("scip", {}), "HiGHS": ("highs", {})},
}


def by_toolkit(instance, limit_s, solver="exact", options=None):
    result = vnoma_opt.solve(instance, solver, options=options, time_limit=limit_s, reference=False)
    return {key: getattr(result, key) for key in ("status", "objective", "bound", "seconds")}


def by_cp_sat(instance, limit_s, python):
    with tempfile.TemporaryDirectory() as folder:
        vnoma_opt.export(instance, model := f"{folder}/model.mps")
        command = [python, HERE / "cp_sat_peer.py", model, str(DEFAULT_GAP), str(limit_s)]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def proven(outcome):
    return outcome["status"] in ("optimal", "infeasible")


def measure(instance, patient, python):
    runs = [by_toolkit(instance, 60) for _ in range(3)]
    ours = sorted(runs, key=lambda run: run["seconds"])[1]
    enough_s = min(max(AIM * ours["seconds"], LEAST_LIMIT_S), PEER_LIMIT_S)
    limit_s, peers = PEER_LIMIT_S if patient else enough_s, {}
    for name, solver in PEERS[instance.problem].items():
        if solver:
            peers[name] = theirs = by_toolkit(instance, limit_s, *solver)
        else:
            peers[name] = theirs = by_cp_sat(instance, limit_s, python)
        if proven(theirs):
            assert theirs["status"] == ours["status"], "one of the two proofs is wrong"
            limit_s = min(limit_s, theirs["seconds"])
        if ours["objective"]:
            assert (theirs["bound"] or 0) <= ours["objective"] * (1 + 1e-5), "a bound is wrong"
            assert (theirs["objective"] or 1e99) >= ours["bound"] * (1 - 1e-5), "a bound is wrong"
    return {"exact": ours, "peers": peers, "best_peer_s": limit_s}


def ratio(row):
    return row["best_peer_s"] / row["exact"]["seconds"]


def finished(row):
    return any(map(proven, row["peers"].values()))


def print_tables(rows):
    print("| reference case | `exact` | best peer | ratio |\n|---|---|---|---|")
    for row in (row for row in rows if row["seed"] is None):
        done = {name: each["seconds"] for name, each in row["peers"].items() if proven(each)}
        best = f"{min(done, key=done.get)}, " if done else "none proves it in "
        times = ("" if done else "over ") + number(ratio(row), 2)
        print(
            f"| `{row['family']}` | {row['exact']['seconds']:.2g} s "
            f"| {best}{row['best_peer_s']:.3g} s | {times}x |"
        )
    print(
        "\n| ten draws of | proven | median | worst | a peer finished | none within 1 s | ratio |"
    )
    print("|---|---|---|---|---|---|---|")
    for family in FAMILIES:
        if draws := [row for row in rows if row["family"] == family and row["seed"] is not None]:
            seconds = [row["exact"]["seconds"] for row in draws]
            slow = [ratio(row) for row in draws if row["best_peer_s"] > 1]
            print(
                f"| `{family}` | {sum(proven(row['exact']) for row in draws)} "
                f"| {statistics.median(seconds):.2g} s | {max(seconds):.2g} s "
                f"| {sum(map(finished, draws))} | {len(slow)} "
                f"| {f'at least {min(slow):.0f}x' if slow else ''} |"
            )


def warm_up():
    """Imports and the compiled search are start-up."""
    vnoma_opt.solve(REFERENCE / "noma-12-tight.json")
    for problem, peers in PEERS.items():
        for solver in (("exact",), *filter(None, peers.values())):
            by_toolkit(vnoma_opt.generate(problem, vehicles=2), 10, *solver)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="where finished rows are kept")
    parser.add_argument("--ortools", required=True, metavar="PYTHON", help="one with OR-Tools")
    parser.add_argument("--seed", type=int, default=31_000, help="the first of ten")
    parser.add_argument("--patient", action="store_true", help="200 s on the draws too")
    parser.add_argument("--only", nargs="+", choices=FAMILIES, default=FAMILIES)
    given = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    given.path.touch()
    rows = [json.loads(line) for line in given.path.read_text().splitlines()]
    warm_up()
    for family in given.only:
        reference = vnoma_opt.load(REFERENCE / f"{family}.json")
        for seed in (None, *range(given.seed, given.seed + DRAWS)):
            key, instance = {"family": family, "seed": seed}, reference
            if not any(key.items() <= row.items() for row in rows):
                if seed is not None:
                    instance = vnoma_opt.generate(reference.problem, seed=seed, **FAMILIES[family])
                rows.append(key | measure(instance, given.patient or seed is None, given.ortools))
                with given.path.open("a") as kept:
                    print(json.dumps(rows[-1]), file=kept)
    print_tables(rows)


if __name__ == "__main__":
    main()
