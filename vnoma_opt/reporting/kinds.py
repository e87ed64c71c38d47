"""Where each solver's gap comes from: the ways in which it runs tasks, beside the optimum's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.problem import IDLE, ReportSpec
from vnoma_opt.reporting import marks
from vnoma_opt.reporting.blocks import Picture, Section, Table
from vnoma_opt.reporting.canvas import Canvas, name_rows
from vnoma_opt.reporting.part import Part, feasible, solvable
from vnoma_opt.reporting.text import listed, number, percent, significant
from vnoma_opt.study.records import RunRecord
from vnoma_opt.study.results import Row

_TITLE = "Where the gap comes from"
_FILLS = (("white", ""), ("#5b9bc9", ""), ("#f3cf8e", "////"), ("#d55e00", "...."), ("#666", ""))
_ROUNDING = 1e-9


@dataclass(frozen=True)
class _Usage:
    """Means over some feasible runs, for each kind of task."""

    share: Floats
    cost: Floats
    shared_cost: float
    """What belongs to no one task, such as a variant's cost term."""

    @classmethod
    def of(cls, runs: Sequence[RunRecord]) -> "_Usage":
        measures = [run.measures for run in runs if run.measures]
        tasks = np.sum([each.tasks_by_kind for each in measures], axis=0)
        cost = np.mean([each.cost_by_kind for each in measures], axis=0)
        total = sum(each.cost or 0.0 for run in runs for each in run.outcomes) / len(runs)
        rest = total - cost.sum()
        return cls(tasks / (tasks.sum() or 1), cost, rest * (abs(rest) > _ROUNDING * abs(total)))


def misses(rows: Sequence[Row]) -> bool:
    return any(row.status != "optimal" for row in solvable(rows))


def sources(part: Part, canvas: Canvas) -> Section:
    if not part.built_in:
        reason = "The report cannot split a gap by tasks, or draw a map, for a problem of your own."
        return Section(_TITLE, reason)
    if not (best := list(filter(None, map(part.best_run, part.references)))):
        return Section(_TITLE, "No run is feasible, so there are no decisions to compare or map.")
    spec, solvers = part.built_in.report_spec, part.by_solver.items()
    usage = {f"({part.best})": _Usage.of(best)} | {
        marks.marked(solver, rows): _Usage.of([row.record for row in feasible(rows)])
        for solver, rows in solvers
        if feasible(rows)
    }
    notes = [*marks.failure_notes(part, "are left out"), *_meanings(spec)]
    if absent := [solver for solver, rows in solvers if not feasible(rows)]:
        notes.append(f"Left out for lack of a feasible run: {listed(absent)}.")
    shares = {name: each.share for name, each in usage.items()}
    costs, kinds = {name: each.cost for name, each in usage.items()}, spec.kinds
    if any(each.shared_cost for each in usage.values()):
        costs = {name: np.append(each.cost, each.shared_cost) for name, each in usage.items()}
        kinds = (*kinds, "no task")
    cost_label = part.with_unit(f"{part.noun} per instance")
    lines = [
        {"Solver": name}
        | {f"Tasks: {k}": percent(x) for k, x in zip(spec.kinds, shares[name], strict=True)}
        | {f"{part.noun}: {k}": significant(x, 3) for k, x in zip(kinds, costs[name], strict=True)}
        for name in usage
    ]
    table = Table(
        "kinds",
        "How tasks are run, and what each way costs",
        lines,
        [f"{cost_label}.", *notes, *marks.repair_notes(part)],
        highlighted=part.users,
    )
    optimal = [solver for solver, rows in solvers if feasible(rows) and not misses(rows)]
    return Section(
        _TITLE,
        " ".join(_meanings(spec)),
        [_difference(part, solver, spec) for solver, rows in solvers if misses(rows)]
        + ([f"No gap to explain: {listed(optimal)}."] if optimal else []),
        tables=[table],
        pictures=[
            _stacks(canvas, shares, spec.kinds, "tasks-by-kind", "Share of tasks", notes),
            _stacks(canvas, costs, kinds, "cost-by-kind", cost_label, notes),
        ],
        pictures_first=True,
    )


def _meanings(spec: ReportSpec) -> list[str]:
    meanings = zip(spec.kinds, spec.kind_meanings, strict=False)
    return [
        f"“{kind[:1].upper()}{kind[1:]}” means that a task {words}." for kind, words in meanings
    ]


def _difference(part: Part, solver: str, spec: ReportSpec) -> str:
    """From the best decisions of the very instances on which the solver was feasible."""
    rows, name = part.ranked[solver], f"the {part.best}"
    pairs = [(row.record, run) for row in feasible(rows) if (run := part.best_run(row.reference))]
    if not pairs:
        return f"{solver} has no feasible run; see the failures."
    own, best = (_Usage.of(runs) for runs in zip(*pairs, strict=True))
    extra = np.append(own.cost - best.cost, own.shared_cost - best.shared_cost)
    failed = f" It failed in {marks.failures_of(rows)}." if marks.some_failed(rows) else ""
    if extra.sum() <= 0 or all(row.status == "optimal" for row in feasible(rows)):
        return f"{solver} matches {name} wherever it is feasible.{failed}"

    def amount(cost: float) -> str:
        return f"{number(cost)} {part.case.objective.unit}".strip()

    kind = int(extra.argmax())
    if kind == len(spec.kinds):
        cause = f"Costs that belong to no one task add the most, {amount(extra[kind])}."
    else:
        ours, theirs = percent(own.share[kind]), percent(best.share[kind])
        against = f"as in {name}" if ours == theirs else f"against {theirs} in {name}"
        cause = (
            f"Its “{spec.kinds[kind]}” tasks add the most, {amount(extra[kind])}; they are {ours} "
            f"of its tasks, {against}."
        )
    return (
        f"{solver} costs {amount(extra.sum())} more per instance than {name}. {cause} In the "
        f"instances' first slots, {percent(_other_kind(pairs))} of its tasks run in another way."
        + failed
    )


def _other_kind(pairs: Sequence[tuple[RunRecord, RunRecord]]) -> float | None:
    own, best = (
        np.concatenate([run.measures.sketch.kind for run in runs if run.measures])
        for runs in zip(*pairs, strict=True)
    )
    return float((own != best)[best != IDLE].mean()) if (best != IDLE).any() else None


def _stacks(
    canvas: Canvas,
    values: Mapping[str, Floats],
    kinds: Sequence[str],
    name: str,
    label: str,
    notes: Sequence[str],
) -> Picture:
    axes = canvas.axes(label, rows=len(values))
    widths = np.array(list(values.values()))
    starts, legend = widths.cumsum(axis=1) - widths, []
    for index, (kind, (colour, hatch)) in enumerate(zip(kinds, cycle(_FILLS))):
        style: dict[str, Any] = {"color": colour, "hatch": hatch, "edgecolor": "#333333", "lw": 0.6}
        bars = axes.barh(range(len(values)), widths[:, index], 0.66, starts[:, index], **style)
        legend.append((bars, kind))
    name_rows(axes, list(values))
    if name.startswith("tasks"):
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return canvas.picture(axes, name, [f"{label}, by how the tasks are run.", *notes], legend)
