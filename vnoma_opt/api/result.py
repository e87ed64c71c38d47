"""A scored run, and the scoring that makes one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from vnoma_opt.api.decision_map import draw_map
from vnoma_opt.api.digests import checksums
from vnoma_opt.api.instances import only_slot, problem_of
from vnoma_opt.api.verdict import Outcome, Status, Verdict, finite, judge
from vnoma_opt.core.errors import InputError, ProblemError, unknown
from vnoma_opt.core.fields import FORMAT
from vnoma_opt.core.files import PathLike, write_json
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.score import Objective, Score, Violation, relative_gap
from vnoma_opt.core.solver import Answer
from vnoma_opt.optim.tolerances import CONTRADICTION

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


@dataclass(frozen=True, kw_only=True)
class Result:
    """A solver's decisions and their score. None stands for a value that does not exist.

    Every figure comes from the evaluator, never from the solver.

    Attributes:
        instance: The instance that was solved.
        solver: The solver's name; None for decisions given to `check`.
        seed: The solver's seed.
        status: `optimal`, `feasible`, `violated`, `infeasible`, `no_solution`, `crashed` or
            `timeout`.
        objective: The cost of all slots in the problem's unit, or your own problem's objective.
        bound: No feasible decisions are better than this.
        bound_source: What proved the bound, for your own problem.
        gap: |objective - bound| / max(|objective|, |bound|).
        seconds: The solver's wall time, without the reference solve.
        best_known: The best feasible objective that this run or the reference solve saw.
        repaired_slots: In how many slots the solver's own decision was violated, before repair.
            None if your own solver did not ask for `Repair`, since it may have repaired by itself.
        filled_in: The fields of the decisions, such as `cpu_hz`, in which values were left out
            and the toolkit chose the best ones.
        message: Why there is no feasible decision, or a caveat.
        traceback: Where a solver was when it crashed or was killed.
        violations: Each limit that the decisions break.
        decisions: Each slot's `Decision`, or its dictionary for your own problem.
        slot_costs: Each slot's objective.
        slot_bounds: Each slot's bound.
    """

    instance: Instance[Any] = field(repr=False)
    solver: str | None = None
    seed: int | None = None
    status: Status
    objective: float | None
    bound: float | None
    bound_source: str | None = None
    gap: float | None
    seconds: float | None = None
    best_known: float | None
    repaired_slots: int | None = 0
    filled_in: tuple[str, ...] = ()
    message: str | None = None
    traceback: str | None = field(default=None, repr=False)
    violations: tuple[Violation, ...] = field(repr=False)
    decisions: tuple[Any, ...] = field(repr=False)
    slot_costs: tuple[float | None, ...] = field(repr=False)
    slot_bounds: tuple[float | None, ...] = field(repr=False)

    @property
    def feasible(self) -> bool:
        """Whether every slot has a decision that breaks no limit."""
        return self.status in ("optimal", "feasible")

    @property
    def gap_to_best_known(self) -> float | None:
        """The gap that remains to be told where there is no bound."""
        if not self.feasible or self.objective is None or self.best_known is None:
            return None
        sign = problem_of(self.instance).objective.sign
        return relative_gap(sign * self.objective, sign * self.best_known)

    @property
    def slots(self) -> list[dict[str, Any] | None]:
        """The decisions as a solution file has them."""
        problem = problem_of(self.instance)
        written = (
            None if decision is None else problem.write_decision(slot, decision)
            for slot, decision in zip(self.instance.slots, self.decisions, strict=True)
        )
        return [{"tasks": each} if isinstance(each, list) else each for each in written]

    def to_pandas(self, by: Literal["task", "slot", "violation"] | None = None) -> "DataFrame":
        """Make a table of the result.

        Args:
            by: What a row stands for. The default is `"task"`, or `"slot"` for your own problem.

        Returns:
            A pandas DataFrame. A task has its `slot`, `task`, `kind`, `site`, `cost`, `seconds`
            and the fields of its decision. A slot has `feasible`, `objective`, `bound` and `gap`.
            A violation has the fields of a `Violation`.

        Raises:
            InputError: The result has no such rows.
        """
        from vnoma_opt.api import frames

        tables = {"task": frames.by_task} if problem_of(self.instance).has_tasks else {}
        tables |= {"slot": frames.by_slot, "violation": frames.by_violation}
        default = next(iter(tables))
        if (rows := str(by or default)) not in tables:
            raise InputError(f"by: {unknown('kind of row', rows, tables)}")
        return tables[rows](self)

    @property
    def infeasible_slot(self) -> int | None:
        """The index of the first slot that is proven to have no feasible decision, if any."""
        endless = problem_of(self.instance).objective.of(math.inf)
        return self.slot_bounds.index(endless) if endless in self.slot_bounds else None

    def plot(self, slot: int = 0, axes: "Axes | None" = None) -> "Axes":
        """Draw one slot's decision: each task, how it is run, and a line to where it runs.

        Your own problem is drawn by its `plot`, or else as the values of the decision's parts.

        Args:
            slot: The slot's index, from 0.
            axes: The matplotlib axes to draw on. By default, pyplot makes a new figure.

        Returns:
            The axes. `axes.figure.savefig(path)` saves the drawing.

        Raises:
            InputError: There is no such slot, or it has no decision.
        """
        problem, (shown,) = problem_of(self.instance), only_slot(self.instance, slot).slots
        if (decision := self.decisions[slot]) is None:
            raise InputError(f"slot {slot} has no decision to draw: the status is {self.status}")
        if axes is None:
            from matplotlib import pyplot

            axes = pyplot.figure(figsize=(6.4, 3.6), layout="constrained").subplots()
        if not problem.has_tasks:
            problem.plot(shown, decision, axes)
            return axes
        spec, cost = problem.report_spec, problem.objective.shown(self.slot_costs[slot] or 0.0, 4)
        drawn = draw_map(axes, spec, *spec.positions(shown), *spec.place(shown, decision))
        handles, labels = zip(*drawn.legend, strict=True)
        axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        broken = ", violated" if any(each.slot == slot for each in self.violations) else ""
        axes.set_title(f"{self.solver or 'Given'}, slot {slot}: {cost}{broken}", parse_math=False)
        return axes

    def to_document(self) -> dict[str, Any]:
        """Put the result in the form of a solution file.

        Returns:
            The file's content, as dictionaries and lists.
        """
        figures = ("solver", "seed", "status", "objective", "bound", "gap", "seconds", "best_known")
        return {
            "format": FORMAT,
            "problem": self.instance.problem,
            "instance": self.instance.name,
            **{name: getattr(self, name) for name in (*figures, "repaired_slots", "message")},
            **{n: text for n in ("bound_source", "traceback") if (text := getattr(self, n))},
            **({"filled_in": list(self.filled_in)} if self.filled_in else {}),
            "violations": [
                asdict(each) | {"excess": finite(each.excess)} for each in self.violations
            ],
            "instance_checksums": {k: f"{v:.10f}" for k, v in checksums(self.instance).items()},
            "slots": self.slots,
        }

    def save(self, path: PathLike) -> None:
        """Write the solution file, whole or not at all.

        Args:
            path: The file, which is gzipped if its name ends in `.gz`.

        Raises:
            InputError: The file cannot be written.
        """
        write_json(path, self.to_document())


def score(
    instance: Instance[Any],
    answers: Sequence[Answer],
    gap: float,
    reference: Sequence[Answer] | None = None,
    note: str | None = None,
    **about_the_run: Any,
) -> Result:
    """Evaluate a solver's answers, against the stronger of its own and the reference's bounds.

    `note` is the message if every slot has a decision. `about_the_run` holds fields of `Result`.
    """
    scores = evaluate(instance, answers)
    own = outcomes(answers, scores)
    others = [outcomes(reference, evaluate(instance, reference))] if reference else []
    objective = problem_of(instance).objective
    if instance.code:
        runs = dict(zip(("the solver", "the reference solve"), [own, *others], strict=False))
        require_no_better_than_bounds(instance.problem, objective, runs)
    verdict = judge(own, others, gap)
    costs = tuple(objective.of(outcome.cost) for outcome in own)
    message = infeasibility(instance, verdict.slot_bounds)
    if not message and None in costs:
        message = f"slot {costs.index(None)}: stopped before any feasible decision"
    return Result(
        instance=instance,
        **vars(as_stated(verdict, objective)),
        bound_source=bound_source([*answers, *(reference or ())]) if instance.code else None,
        filled_in=tuple(dict.fromkeys(name for each in answers for name in each.filled_in)),
        message=message or note,
        violations=()
        if all(each.feasible for each in own)
        else tuple(violations(instance, scores)),
        decisions=tuple(answer.decision for answer in answers),
        slot_costs=costs,
        **about_the_run,
    )


def as_stated(verdict: Verdict, objective: Objective) -> Verdict:
    """With the problem's own objective in the place of each cost."""
    if objective.sign > 0:
        return verdict
    figures = {n: objective.of(getattr(verdict, n)) for n in ("objective", "bound", "best_known")}
    return replace(verdict, **figures, slot_bounds=tuple(map(objective.of, verdict.slot_bounds)))  # type: ignore[arg-type]


def bound_source(answers: Sequence[Answer]) -> str | None:
    sources = (each.source for each in answers if each.source and each.bound is not None)
    return " and ".join(dict.fromkeys(sources)) or None


def require_no_better_than_bounds(
    name: str, objective: Objective, runs: Mapping[str, Sequence[Outcome]]
) -> None:
    """For a user's problem, whose bound is only as good as its model."""
    for index, witnesses in enumerate(zip(*runs.values(), strict=True)):
        bound = max((each.bound for each in witnesses if each.bound is not None), default=-math.inf)
        for who, each in zip(runs, witnesses, strict=True):
            if each.feasible and each.cost < bound * (1 - math.copysign(CONTRADICTION, bound)):
                claim = f"better than {objective.shown(objective.sign * bound, 9)}"
                raise ProblemError(
                    f"{name}, slot {index}: the evaluator and the bound disagree. {who} found a "
                    f"feasible decision with {objective.shown(objective.sign * each.cost, 9)}, but "
                    f"by the bound none is {'feasible' if math.isinf(bound) else claim}. Look for "
                    "a limit that only the model has, or lower TOLERANCE"
                )


def evaluate(instance: Instance[Any], answers: Sequence[Answer]) -> list[Score | None]:
    evaluator, scores = problem_of(instance).evaluate, list[Score | None]()
    for slot, answer in zip(instance.slots, answers, strict=True):
        if answer.decision is None:
            scores.append(None)
        elif answer.evaluation and answer.evaluation.is_of(evaluator, slot, answer.decision):
            scores.append(answer.evaluation.score)
        else:
            scores.append(evaluator(slot, answer.decision))
    return scores


def outcomes(answers: Sequence[Answer], scores: Sequence[Score | None]) -> list[Outcome]:
    bounds = (None if answer.bound is None else float(answer.bound) for answer in answers)
    return [
        Outcome(float(each.cost), bool(each.feasible), bound) if each else Outcome(bound=bound)
        for bound, each in zip(bounds, scores, strict=True)
    ]


def violations(instance: Instance[Any], scores: Sequence[Score | None]) -> list[Violation]:
    name_of = problem_of(instance).violation_index
    return [
        Violation(constraint, index, name_of(slot, constraint, at), float(excess[at]))
        for index, (slot, each) in enumerate(zip(instance.slots, scores, strict=True))
        if each
        for constraint, excess in each.excess.items()
        for at in np.flatnonzero(excess).tolist()
    ]


def infeasibility(instance: Instance[Any], bounds: Sequence[float | None]) -> str | None:
    """Name the first slot whose bound proves it infeasible, and a task that alone causes it."""
    if math.inf not in bounds:
        return None
    index = bounds.index(math.inf)
    message = f"slot {index} has no feasible decision"
    problem, slot = problem_of(instance), instance.slots[index]
    if tasks := problem.hopeless_tasks(slot):
        others = f" (nor can {len(tasks) - 1} more)" if len(tasks) > 1 else ""
        message += f": task {tasks[0]} cannot meet its deadline even alone{others}"
    elif problem.has_tasks and (count := problem.task_count(slot)) > 1:
        message += f": its {count:,} tasks together need more than the limits allow"
    return message
