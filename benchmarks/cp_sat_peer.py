"""Solve an exported 0-1 model with CP-SAT on one thread, and print the outcome as JSON.

    python benchmarks/cp_sat_peer.py MODEL.mps GAP SECONDS

OR-Tools cannot share a process with highspy, so this needs an environment of its own.
"""

import json
import sys

from ortools.linear_solver.python import model_builder

path, gap, seconds = sys.argv[1:]
model = model_builder.Model()
assert model.import_from_mps_file(path)
solver = model_builder.Solver("sat")
solver.set_solver_specific_parameters(
    f"num_workers: 1, relative_gap_limit: {gap}, max_time_in_seconds: {seconds}"
)
status = solver.solve(model).name.lower()
found = status in ("optimal", "feasible")
outcome = {
    "status": status,
    "objective": float(solver.objective_value) if found else None,
    "bound": float(solver.best_objective_bound) if found else None,
    "seconds": solver.wall_time,
}
print(json.dumps(outcome))
