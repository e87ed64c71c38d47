"""Lists of what the toolkit offers: the solvers, and the JSON Schemas of the files."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import msgspec

from vnoma_opt.api.instances import PROBLEMS, ProblemLike, problem_named
from vnoma_opt.api.learners import learners
from vnoma_opt.api.solutions import solution_shape
from vnoma_opt.api.verdict import Status
from vnoma_opt.core.errors import InputError, unknown
from vnoma_opt.core.fields import FORMAT
from vnoma_opt.core.problem import Problem
from vnoma_opt.core.solver import Solver


@dataclass(frozen=True)
class SolverInfo:
    """A built-in solver of one problem, as `solvers` lists it."""

    name: str
    problem: str
    summary: str
    options: dict[str, Any]
    """Each option's default."""


def solver_named(problem: Problem[Any, Any], name: str) -> Solver:
    for solver in problem.solvers:  # the learners take longer to list
        if solver.name == name:
            return solver
    known = solvers_of(problem)
    if name.lower() not in known:
        raise InputError(unknown(f"{problem.name} solver", name, known))
    return known[name.lower()]


def solvers_of(problem: Problem[Any, Any]) -> dict[str, Solver]:
    return {each.name: each for each in problem.solvers + learners(problem)}


def solvers(problem: ProblemLike | None = None) -> list[SolverInfo]:
    """List the built-in solvers.

    Args:
        problem: Only those of this problem, which may be your own.

    Returns:
        One entry for each solver and problem, with the defaults of its options.
    """
    return [
        SolverInfo(solver.name, each.name, solver.summary, msgspec.structs.asdict(solver.options()))
        for each in (PROBLEMS.values() if problem is None else [problem_named(problem)])
        for solver in solvers_of(each).values()
    ]


def schema(problem: str, kind: Literal["instance", "solution"]) -> dict[str, Any]:
    """Give the JSON Schema of a file, made from the types that read it.

    Args:
        problem: `"noma"`, `"edge-cloud"` or `"mec"`.
        kind: `"instance"` or `"solution"`.

    Returns:
        The schema, in draft 2020-12.

    Raises:
        InputError: The problem or the kind is unknown.
    """
    if kind not in ("instance", "solution"):
        raise InputError(unknown("kind of file", str(kind), ("instance", "solution")))
    chosen = problem_named(problem)
    shape = (
        chosen.instance_file
        if kind == "instance"
        else solution_shape(chosen.has_tasks and chosen.decision_entry)
    )
    generated = msgspec.json.schema(shape)
    properties = generated["$defs"][shape.__name__]["properties"]
    properties |= {"format": {"const": FORMAT}, "problem": {"const": chosen.name}}
    if kind == "solution":
        figures = ("objective", "bound", "gap", "seconds", "best_known")
        least = {"minimum": 0} if chosen.has_tasks else {}
        properties |= {name: {"type": ["number", "null"], **least} for name in figures}
        properties |= {
            name: {"type": ["string", "null"]} for name in ("instance", "solver", "message")
        }
        properties["status"] = {"enum": list(get_args(Status))}
        violation = {"type": "object", "required": ["constraint", "slot", "index", "excess"]}
        properties["violations"] = {"type": "array", "items": violation}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **generated}
