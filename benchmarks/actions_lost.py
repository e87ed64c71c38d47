"""What the environments' actions lose of an optimum: python benchmarks/actions_lost.py [mec]"""

import sys

import numpy as np
from solver_quality import SEED, print_header, print_row

import vnoma_opt

SLOTS = 100
FINE = {"cpu_levels": 8, "bandwidth_levels": 8, "weight_ratio": 3}
CASES = [
    ("noma", {}, "discrete", {}),
    ("noma", {}, "continuous", {}),
    ("noma", {}, "continuous", {"encoding": "per-vehicle"}),
    ("edge-cloud", {}, "discrete", {}),
    ("edge-cloud", {}, "discrete", FINE),
    ("edge-cloud", {}, "continuous", {}),
    ("edge-cloud", {}, "continuous", {"weight_ratio": 100}),
    ("mec", {}, "discrete", {}),
    ("mec", {}, "continuous", {}),
    ("mec", {"splittable": True}, "discrete", {}),
    ("mec", {"splittable": True}, "discrete", {"split_levels": 32}),
    ("mec", {"splittable": True}, "continuous", {}),
]


def main(problems):
    print_header("environment", "slots at the optimum", "violated", "extra cost of the others")
    for problem, settings, kind, options in CASES:
        if problems and problem not in problems:
            continue
        instance = vnoma_opt.generate(problem, seed=SEED, slots=SLOTS, vehicles=20, **settings)
        best = vnoma_opt.solve(instance, jobs=1)
        extra = vnoma_opt.demonstrate(instance, best.decisions, kind, options).extra_cost
        relative = extra / (best.objective / SLOTS)
        lossy = relative[(relative > 1e-6) & np.isfinite(relative)]
        given = "".join(f", `{key}={value}`" for key, value in (settings | options).items())
        counts = (relative <= 1e-6).sum(), np.isinf(relative).sum()
        print_row(
            f"`{problem}`, {kind}{given}", *counts, f"{lossy.mean():.2%}" if len(lossy) else ""
        )


if __name__ == "__main__":
    main(sys.argv[1:])
