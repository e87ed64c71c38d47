"""A scored run, and the scoring that makes one."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from vnoma_opt.core.errors import ToolkitFault
from vnoma_opt.core.fields import FORMAT
from vnoma_opt.core.files import PathLike, write_json
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.score import Violation, relative_gap, within
from vnoma_opt.core.solver import Answer
from vnoma_opt.run.instances import PROBLEMS

Status = Literal[
    "optimal", "feasible", "violated", "infeasible", "no_solution", "crashed", "timeout"
]

_BELOW_BOUND = 1e-5


@dataclass(frozen=True, kw_only=True)
class Result:
    """Every figure comes from the evaluator. None stands for a value that does not exist."""

    instance: Instance[Any] = field(repr=False)
    solver: str | None = None
    seed: int | None = None
    status: Status
    objective: float | None
    bound: float | None
    gap: float | None
    seconds: float | None = None
    best_known: float | None
    """The cheapest feasible cost seen, by this run or the reference solve."""
    repaired_slots: int = 0
    """In how many slots the solver's own decision was violated, before repair."""
    message: str | None = None
    violations: tuple[Violation, ...] = field(repr=False)
    decisions: tuple[Any, ...] = field(repr=False)
    slot_costs: tuple[float | None, ...] = field(repr=False)
    slot_bounds: tuple[float | None, ...] = field(repr=False)

    @property
    def feasible(self) -> bool:
        return self.status in ("optimal", "feasible")

    @property
    def slots(self) -> list[dict[str, Any] | None]:
        """The decisions as a solution file has them."""
        write = PROBLEMS[self.instance.problem].write_decision
        return [
            None if decision is None else {"tasks": write(slot, decision)}
            for slot, decision in zip(self.instance.slots, self.decisions, strict=True)
        ]

    def to_document(self) -> dict[str, Any]:
        figures = ("solver", "seed", "status", "objective", "bound", "gap", "seconds", "best_known")
        return {
            "format": FORMAT,
            "problem": self.instance.problem,
            "instance": self.instance.name,
            **{name: getattr(self, name) for name in (*figures, "repaired_slots", "message")},
            "violations": [
                asdict(each) | {"excess": _finite(each.excess)} for each in self.violations
            ],
            "slots": self.slots,
        }

    def save(self, path: PathLike) -> None:
        write_json(path, self.to_document())


def score(
    instance: Instance[Any],
    answers: Sequence[Answer],
    gap: float,
    reference: Sequence[Answer] | None = None,
) -> Result:
    """Evaluate a solver's answers, against the stronger of its own and the reference's bounds."""
    problem = PROBLEMS[instance.problem]
    costs: list[float | None] = []
    bounds: list[float | None] = []
    violations: list[Violation] = []
    best_known = 0.0
    for index, (slot, answer) in enumerate(zip(instance.slots, answers, strict=True)):
        witnesses = [answer, reference[index]] if reference else [answer]
        scores = [
            None if w.decision is None else problem.evaluate(slot, w.decision) for w in witnesses
        ]
        best = min((float(s.cost) for s in scores if s and s.feasible), default=math.inf)
        bound = max((w.bound for w in witnesses if w.bound is not None), default=None)
        if bound is not None and best < bound * (1 - _BELOW_BOUND):
            raise ToolkitFault(
                f"slot {index} has a feasible decision of cost {best!r}, below its bound {bound!r}"
            )
        bounds.append(None if bound is None else min(bound, best))
        costs.append(float(scores[0].cost) if scores[0] else None)
        best_known += best
        for name, excess in scores[0].excess.items() if scores[0] else ():
            violations += [
                Violation(name, index, problem.violation_index(slot, name, at), float(excess[at]))
                for at in np.flatnonzero(excess).tolist()
            ]

    objective, bound = _total(costs), _total(bounds)
    message = infeasibility(instance, bounds)
    status: Status
    if objective is None:
        status, run_gap = "infeasible" if message else "no_solution", 1.0
        message = message or f"slot {costs.index(None)}: stopped before any feasible decision"
    elif violations:
        status, run_gap = "violated", 1.0
    else:
        run_gap = math.inf if bound is None else relative_gap(objective, bound)
        status = "optimal" if within(run_gap, gap) else "feasible"
    return Result(
        instance=instance,
        status=status,
        objective=_finite(objective),
        bound=_finite(bound),
        gap=_finite(run_gap),
        best_known=_finite(best_known),
        message=message,
        violations=tuple(violations),
        decisions=tuple(answer.decision for answer in answers),
        slot_costs=tuple(costs),
        slot_bounds=tuple(bounds),
    )


def infeasibility(instance: Instance[Any], bounds: Sequence[float | None]) -> str | None:
    """Name the first slot whose bound proves it infeasible, and a task that alone causes it."""
    if math.inf not in bounds:
        return None
    index = bounds.index(math.inf)
    message = f"slot {index} has no feasible decision"
    if tasks := PROBLEMS[instance.problem].hopeless_tasks(instance.slots[index]):
        others = f" (nor can {len(tasks) - 1} more)" if len(tasks) > 1 else ""
        message += f": task {tasks[0]} cannot meet its deadline even alone{others}"
    return message


def _total(values: Sequence[float | None]) -> float | None:
    return None if None in values else sum(value for value in values if value is not None)


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
