"""The learners, as solvers of any problem."""

from typing import Any

from vnoma_opt.core.problem import Problem
from vnoma_opt.core.solver import Solver


def learners(problem: Problem[Any, Any]) -> tuple[Solver, ...]:
    return ()
