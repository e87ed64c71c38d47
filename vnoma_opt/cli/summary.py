"""A result, as a person wants to read it."""

import sys
from textwrap import shorten
from typing import Any

import numpy as np

from vnoma_opt import Explanation, Result, solve
from vnoma_opt.api.catalogue import solver_named
from vnoma_opt.api.instances import problem_of
from vnoma_opt.cli.output import print_json, print_table
from vnoma_opt.core.gains import dead_links
from vnoma_opt.core.limit_spec import Limit, LimitSpec
from vnoma_opt.core.score import relative_gap, within
from vnoma_opt.learn.learners import LEARNERS
from vnoma_opt.reporting.text import counted

_SLOTS_SHOWN = 4
_VIOLATIONS_SHOWN = 20
_PLACES_SHOWN = 24
_CELL_WIDTH = 24


def show(
    result: Result, as_json: bool, asked_gap: float, explanation: Explanation | None = None
) -> int:
    """Print a result, and return the command's exit code."""
    problem, slots = problem_of(result.instance), result.instance.slots
    notes = dead_links(problem.task_gains(slots)) + problem.notes(slots)
    if as_json:
        print_json(result.to_document() | ({"explanation": explanation} if explanation else {}))
        sys.stderr.writelines(f"note: {note}\n" for note in notes)
    else:
        print_table(_figures(result, asked_gap) + [("note", note) for note in notes])
        if result.violations:
            _print_violations(result)
        elif result.feasible and problem.has_tasks:
            _print_placement(result)
        elif result.feasible:
            _print_decision(result.decisions[0])
        if explanation:
            print(f"\n{explanation}")
        elif problem.limit_spec:
            _print_limits(result, problem.limit_spec)
    return 0 if result.feasible else 1


def _figures(result: Result, asked_gap: float) -> list[tuple[str, str]]:
    instance, slots = result.instance, counted(len(result.instance.slots), "slot")
    problem = problem_of(instance)
    objective, tasks = problem.objective, max(map(problem.task_count, instance.slots))
    size = (
        f"{instance.problem}, {counted(tasks, 'task') + ', ' if problem.has_tasks else ''}{slots}"
    )
    rows = [("instance", f"{instance.name} ({size})")]
    if result.solver:
        rows.append(("solver", result.solver))
    status: str = result.status
    if status == "optimal" and instance.code and result.bound_source != "enumeration":
        status += " for your model"
    rows.append(("status", status + (f" ({result.message})" if result.message else "")))
    if result.objective is not None:
        rows.append((objective.noun, objective.shown(result.objective)))
    if result.bound is not None:
        source = f" (from {result.bound_source})" if result.bound_source else ""
        name = "hindsight bound" if objective.hindsight else "bound"
        rows.append((name, objective.shown(result.bound) + source))
    elif instance.code and result.feasible and result.best_known is not None:
        rows.append(("bound", "none"))
        rows.append(("best known", objective.shown(result.best_known)))
        rows.append(("gap to best known", f"{result.gap_to_best_known:.4%}"))
    if result.feasible and result.gap is not None:
        rows.append(("gap", _gap(result, asked_gap)))
    if result.seconds is not None:
        rows.append(("time", f"{result.seconds:.3g} s"))
    if result.repaired_slots or result.solver in LEARNERS:
        rows.append(
            ("repair", f"the raw decision was violated in {result.repaired_slots} of {slots}")
        )
    if result.filled_in:
        names = ", ".join(result.filled_in)
        rows.append(("filled in", f"the best values of {names}, where the decisions gave none"))
    baseline = problem.baseline
    if result.feasible and baseline and result.solver != baseline:
        rows.append(("saving", _saving(result, baseline)))
    return rows


def _gap(result: Result, asked_gap: float) -> str:
    text = f"{result.gap:.4%}"
    cost, bound, best = result.objective, result.bound, result.best_known
    if result.status == "optimal" or cost is None or bound is None or best is None:
        return text
    objective = problem_of(result.instance).objective
    if bound > 0:
        text += f" ({objective.noun} / bound = {cost / bound:.4g})"
    if not within(relative_gap(objective.sign * best, objective.sign * bound), asked_gap):
        text += "; the optimum is not proven"
        if result.gap_to_best_known:
            text += f", and the gap to the best known solution is {result.gap_to_best_known:.4%}"
    return text


def _saving(result: Result, solver: str) -> str:
    problem, name = problem_of(result.instance), "all local"
    if not problem.report_spec.baseline_does_nothing:
        name = f'the baseline "{solver_named(problem, solver).summary}"'
    baseline = solve(result.instance, solver, reference=False)
    if not baseline.feasible:
        return f"unknown, because {name} is not feasible"
    if not baseline.objective or result.objective is None:
        return f"none is possible, because {name} costs nothing"
    saved = 1 - result.objective / baseline.objective
    cost = problem.objective.shown(baseline.objective, 5)
    return f"{saved:.1%} compared with {name} ({cost})"


def _print_violations(result: Result) -> None:
    shown = result.violations[:_VIOLATIONS_SHOWN]
    rows = [(x.constraint, str(x.slot), str(x.index), f"{x.excess:.6g}") for x in shown]
    print()
    print_table([("constraint", "slot", "index", "excess"), *rows])
    _print_rest(len(result.violations) - _VIOLATIONS_SHOWN, "more violation")
    broken = {each.constraint for each in result.violations}
    for name, rule in problem_of(result.instance).report_spec.constraints.items():
        if name in broken:
            print(f"{name} requires that {rule}.")


def _print_placement(result: Result) -> None:
    placement = problem_of(result.instance).placement
    shown = list(map(placement, result.instance.slots[:_SLOTS_SHOWN], result.decisions))
    places = [place for place in shown[0] if any(slot[place] for slot in shown)]
    if not places:
        return
    rows = [[place, *(_tasks(slot[place]) for slot in shown)] for place in places[:_PLACES_SHOWN]]
    print()
    print_table([["tasks run at", *(f"slot {index}" for index in range(len(shown)))], *rows])
    _print_rest(len(places) - _PLACES_SHOWN, "more place")
    _print_rest(len(result.decisions) - _SLOTS_SHOWN, "more slot")


def _print_limits(result: Result, spec: LimitSpec) -> None:
    """How full each is, which needs no further solve."""
    if result.status == "infeasible":
        print("\nTo see which tasks and limits cause this, and what would help, add --explain.")
    if not result.feasible:
        return
    shown = list(zip(result.instance.slots[:_SLOTS_SHOWN], result.decisions, strict=False))
    rows = [[limit.name, *(_fullness(limit, *pair) for pair in shown)] for limit in spec.limits]
    if rows := [row for row in rows if set(row[1:]) != {"-"}]:
        print()
        print_table([["limits in use", *(f"slot {index}" for index in range(len(shown)))], *rows])
        if result.solver == "exact":
            print("To see what more of each would save, add --explain.")


def _fullness(limit: Limit, slot: Any, decision: Any) -> str:
    """From the emptiest place to the fullest."""
    capacity = limit.capacity(slot)
    if not (exists := np.isfinite(capacity) & (capacity > 0)).any():
        return "-"
    shares = limit.used(slot, decision)[exists] / capacity[exists]
    return " to ".join(dict.fromkeys(f"{share:.0%}" for share in (shares.min(), shares.max())))


def _print_decision(decision: dict[str, Any]) -> None:
    rows = [
        (name, " ".join(f"{number:.4g}" for number in np.ravel(part)[:80]))
        for name, part in decision.items()
    ]
    print()
    print_table([("slot 0", "decision"), *((name, shorten(text, 80)) for name, text in rows)])


def _tasks(tasks: list[int]) -> str:
    text = " ".join(map(str, tasks)) or "-"
    return text if len(text) <= _CELL_WIDTH else f"({counted(len(tasks), 'task')})"


def _print_rest(count: int, noun: str) -> None:
    if count > 0:
        print(f"... and {counted(count, noun)}; --json has everything")
