"""The one call into CVXPY."""

import warnings
from typing import Any

import clarabel
import cvxpy as cp
import numpy as np
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones
from scipy import sparse

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.core.budget import Budget


def totals(group: Ints, groups: int, weight: Floats | float = 1.0) -> Any:
    """The sparse matrix that adds weighted entries up by their group. Group -1 is left out."""
    kept = np.flatnonzero(group >= 0)
    weights = np.broadcast_to(weight, group.shape)[kept]
    return sparse.csr_array((weights, (group[kept], kept)), shape=(groups, len(group)))


def solve_for_duals(problem: cp.Problem, budget: Budget) -> bool:
    """Solve a problem with a linear objective by Clarabel, and say whether there are duals.

    Their accuracy is never trusted: callers put them into a Lagrangian, which bounds the optimum
    whatever they are. So neither `problem.value` nor an inaccurate status can reach a bound.
    """
    if budget.spent:
        return False
    # `problem.solve` cannot pass Clarabel a callback, and without one Python never sees Ctrl-C.
    data, chain, inverse = problem.get_problem_data(cp.CLARABEL, solver_opts={})
    if budget.spent:
        return False
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.time_limit = False, budget.seconds_left
    no_quadratic, cones = (
        sparse.csc_array((len(data["c"]),) * 2),
        dims_to_solver_cones(data["dims"]),
    )
    solver = clarabel.DefaultSolver(no_quadratic, data["c"], data["A"], data["b"], cones, settings)
    solver.set_termination_callback(lambda _: budget.interrupt.is_set())
    solution = solver.solve()
    if budget.interrupt.is_set():
        return False
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        try:
            problem.unpack_results(solution, chain, inverse)
        except cp.SolverError:
            return False
    return problem.status in cp.settings.SOLUTION_PRESENT
