"""A result as pandas tables."""

from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import inspect
from pandas import DataFrame, array

from vnoma_opt.api.instances import problem_of
from vnoma_opt.core.problem import IDLE, NO_SITE
from vnoma_opt.core.score import relative_gap

if TYPE_CHECKING:
    from vnoma_opt.api.result import Result


def by_task(result: "Result") -> DataFrame:
    problem, rows = problem_of(result.instance), []
    kinds = dict(enumerate(problem.report_spec.kinds)) | {IDLE: "idle"}
    for index, (slot, decision) in enumerate(
        zip(result.instance.slots, result.decisions, strict=True)
    ):
        if decision is None:
            continue
        score = problem.evaluate(slot, decision)
        kind, site = (each.tolist() for each in problem.report_spec.place(slot, decision))
        for task, entry in enumerate(problem.write_decision(slot, decision)):
            scores = {"cost": score.task_cost[task], "seconds": score.task_seconds[task]}
            where = {
                "kind": kinds[kind[task]],
                "site": None if site[task] == NO_SITE else site[task],
            }
            rows.append({"slot": index, "task": task} | where | scores | entry)
    names = ["slot", "task", "kind", "site", "cost", "seconds"]
    frame = _frame(rows, [*names, *problem.decision_entry.__struct_fields__])
    return frame.astype(dict.fromkeys(_fields_with_words(problem.decision_entry), str))


def _fields_with_words(entry: Any) -> list[str]:
    """They are text in every result, whether or not it has a word such as "cloud" in them."""
    described: Any = inspect.type_info(entry)
    options = {field.name: getattr(field.type, "types", ()) for field in described.fields}
    return [name for name in options if inspect.StrType in map(type, options[name])]


def by_slot(result: "Result") -> DataFrame:
    problem, rows = problem_of(result.instance), []
    sign, broken = problem.objective.sign, {each.slot for each in result.violations}
    for index, (cost, bound) in enumerate(zip(result.slot_costs, result.slot_bounds, strict=True)):
        feasible, gap = cost is not None and index not in broken, None
        if feasible and cost is not None and bound is not None:
            gap = relative_gap(sign * cost, sign * bound)
        row = {"slot": index, "feasible": feasible, "objective": cost, "bound": bound, "gap": gap}
        own = {} if problem.has_tasks else result.decisions[index] or {}
        rows.append(row | {f"decision_{name}": value for name, value in own.items()})
    frame = DataFrame(rows)
    return frame.astype(dict.fromkeys(("objective", "bound", "gap"), float))


def by_violation(result: "Result") -> DataFrame:
    rows = [vars(each) for each in result.violations]
    return _frame(rows, ["slot", "constraint", "index", "excess"])


def _frame(rows: list[dict[str, Any]], names: list[str]) -> DataFrame:
    return DataFrame({name: _column([row.get(name) for row in rows]) for name in names})


def _column(values: list[Any]) -> Any:
    """Of one type: indices stay whole where some are missing, and become text beside words."""
    types = {type(value) for value in values if value is not None}
    if str in types:
        return [None if value is None else str(value) for value in values]
    if list in types:
        return [tuple(value or ()) for value in values]
    if values and types <= {int}:
        return array(values, "Int64") if None in values else np.array(values, np.int64)
    return np.array(values, float)
