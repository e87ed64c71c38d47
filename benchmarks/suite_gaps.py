"""Every built-in solver's gap on the published suite, as the tables of docs/suite.md.

    python benchmarks/suite_gaps.py results.jsonl      # run again to resume

Gaps are to the published bounds. Learners train on the instance's recipe under other seeds.
"""

import argparse
import json
from functools import cache
from pathlib import Path

import vnoma_opt
from vnoma_opt.core.score import relative_gap
from vnoma_opt.suite import list_suite

TIME_LIMIT_S = 5
TRAINING_STEPS = {"td3o": 1500, "ddpgo": 1500, "dqn": 3000, "q-learning": 3000}
TRAINING_INSTANCES = 10


@cache
def other_seeds(name: str) -> list[vnoma_opt.Instance]:
    (entry,) = list_suite(name)
    return [entry.recipe.generate(seed) for seed in range(1 + TRAINING_INSTANCES)]


def run(name: str, solver: str) -> dict:
    policy = None
    try:
        if solver in TRAINING_STEPS:
            validation, *training = other_seeds(name)
            policy = vnoma_opt.train(
                solver,
                training,
                validation=validation,
                steps=TRAINING_STEPS[solver],
                options={"validations": 4},
                reference=False,
            )
        result = vnoma_opt.solve(
            name, solver, policy=policy, time_limit=TIME_LIMIT_S, reference=False, jobs=1
        )
    except vnoma_opt.InputError as refusal:
        return {"status": "refused", "message": str(refusal)}
    return {key: getattr(result, key) for key in ("status", "objective", "bound", "seconds")}


def cell(record: dict, best) -> str:
    if record["status"] not in ("optimal", "feasible"):
        return {"no_solution": "none"}.get(record["status"], record["status"])
    if record["objective"] < best.bound * (1 - 1e-5):
        raise SystemExit(f"a solution is below the published bound: {record}")
    if (record["bound"] or 0) > best.objective * (1 + 1e-5):
        raise SystemExit(f"a bound is above the published solution: {record}")
    gap = 100 * relative_gap(record["objective"], best.bound)
    text = f"{gap:.2f}" if gap < 1 else f"{gap:.1f}"
    return f"**{text}**" if record["status"] == "optimal" else text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", type=Path)
    log = parser.parse_args().results
    lines = log.read_text().splitlines() if log.exists() else []
    done = {(record["name"], record["solver"]): record for record in map(json.loads, lines)}
    solvers = vnoma_opt.solvers()
    for problem in dict.fromkeys(solver.problem for solver in solvers):
        names = [solver.name for solver in solvers if solver.problem == problem]
        print(f"\n| `{problem}-` | {' | '.join(names)} |\n|---{'|--:' * len(names)}|")
        for entry in list_suite(f"{problem}-*"):
            for solver in names:
                if (key := (entry.name, solver)) not in done:
                    done[key] = {"name": entry.name, "solver": solver} | run(*key)
                    with log.open("a") as file:
                        print(json.dumps(done[key]), file=file)
            cells = " | ".join(cell(done[entry.name, solver], entry.best) for solver in names)
            print(f"| `{entry.name.removeprefix(f'{problem}-')}` | {cells} |", flush=True)


if __name__ == "__main__":
    main()
