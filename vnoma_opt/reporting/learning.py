"""Learning curves, with the checkpoints that were scored, and the training budgets."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.score import relative_gap
from vnoma_opt.learn.policy import late_change
from vnoma_opt.reporting.blocks import Picture, Section, Table
from vnoma_opt.reporting.canvas import RING, Canvas, Legend, hidden_lines
from vnoma_opt.reporting.part import Part, average
from vnoma_opt.reporting.text import BLANK, listed, number, percent, seconds, span
from vnoma_opt.study.names import file_stem, point_tag
from vnoma_opt.study.records import Curve
from vnoma_opt.study.results import Row

_POINTS_DRAWN = 12
_SEEDS = "Lines are means over the seeds, and bands span the seeds."


def learning(part: Part, canvas: Canvas, named_sets: Mapping[str, Sequence[str]]) -> Section | None:
    if not (trained := [row for row in part.rows if row.training]):
        return None
    points = Part(trained, part.style).split(lambda row: part.point_name(row.reference.case))
    pictures = []
    for name, point in list(points.items())[:_POINTS_DRAWN]:
        for title, solvers in _sets(part, point, named_sets).items():
            curves = {solver: each for solver in solvers if (each := _curves(point.ranked[solver]))}
            stem = file_stem(f"learning {title}".strip() + point_tag(point.case.point)).lower()
            heading = ", ".join(filter(None, (title, name)))
            if curves:
                pictures.append(_validation(point, curves, canvas, f"{stem}-cost", heading))
            if len(points) == 1 and any(map(_has_reward, curves.values())):
                pictures.append(_reward(curves, canvas, f"{stem}-reward", heading))
    note = (
        "Learners train on one set of instances, pick their checkpoint on a second, and are scored "
        "on a third."
    )
    firsts = (rows[0] for rows in part.by_solver.values())
    if before := [row.solver for row in firsts if row.config.learned and not row.training]:
        note += f" Trained before this study, and so without a curve: {listed(before)}."
    if len(points) > 1:
        note += " curves.csv also has the training rewards."
    if len(points) > _POINTS_DRAWN:
        note += (
            f" Only the first {_POINTS_DRAWN} points are drawn; curves.csv has all {len(points)}."
        )
    return Section(
        "Learning",
        warnings=_without_curves(part),
        tables=[_budgets(part, points)],
        pictures=pictures,
        note=note,
        pictures_first=True,
    )


def _sets(part: Part, point: Part, named: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Learners that `[curves]` leaves out get a figure too."""
    labels = {s: rows[0].config.label for s, rows in part.by_solver.items() if s in point.ranked}
    sets = {title: [s for s in labels if labels[s] in chosen] for title, chosen in named.items()}
    return sets | {"": [s for s in labels if not any(s in each for each in sets.values())]}


def _curves(rows: Sequence[Row]) -> list[Curve]:
    return list({row.seed: row.curve for row in rows if row.curve}.values())


def _has_reward(curves: Sequence[Curve]) -> bool:
    return any(np.isfinite(curve.reward).any() for curve in curves)


def _without_curves(part: Part) -> list[str]:
    notes = []
    for solver, rows in part.by_solver.items():
        trainings = {id(row.training): row.training for row in rows if row.training}.values()
        if failed := sum(bool(each.failure) for each in trainings):
            notes.append(
                f"{failed} of {len(trainings)} trainings of {solver} failed, with no curve."
            )
        if any(not (each.failure or each.curves) for each in trainings):
            notes.append(
                f"{solver} reported no validation point, so it has no curve. For one, give its "
                "`train` the parameter `progress`, and call `progress(step, policy=...)`."
            )
    return notes


def _aligned(curves: Sequence[Curve], measure: str) -> tuple[Floats, Floats]:
    """The steps, and a row of values for each seed. A user's seeds may report at other steps."""
    steps = np.unique(np.concatenate([curve.steps for curve in curves]))
    values = np.array(
        [np.interp(steps, each.steps, getattr(each, measure), np.nan, np.nan) for each in curves]
    )
    return steps, np.where(np.isfinite(values), values, np.nan)


def _kept(curves: Sequence[Curve]) -> list[tuple[int, float]]:
    """Each seed's scored step, and the validation cost there."""
    return [
        (step, cost)
        for curve in curves
        for step, cost in zip(curve.steps, curve.validation_cost, strict=True)
        if step == curve.kept_step
    ]


def _bound(point: Part) -> tuple[float | None, str]:
    """Of the validation slots, whose optimum is not that of the test instances."""
    row = max(point.rows, key=lambda row: row.validation_bound is not None)
    optimum = "hindsight optimum" if point.case.objective.hindsight else "optimum"
    name = point.style.labels.get("optimum", optimum) if row.validation_proven else "bound"
    return row.validation_bound, name


def _budgets(part: Part, points: Mapping[str, Part]) -> Table:
    lines = [
        {"Solver": solver}
        | {axis.label: axis.shown(point.case.point[name]) for name, axis in part.axes.items()}
        | _budget(point.ranked[solver], _bound(point)[0])
        for solver in part.by_solver
        for point in points.values()
        if solver in point.ranked
    ]
    notes = [
        "The scored step is that of the weights that were tested, from the earliest seed to the "
        "latest. The validation gap is theirs, to the bound of the validation instances.",
        f"The late change is that of the mean validation {part.case.objective.noun} from the "
        "curve's third quarter to its last, and is negative if it improved. A flat curve does not "
        "show that a longer training would gain nothing: a learner that lowers its learning rate "
        "or its exploration flattens out at any budget. To find out, train for more steps.",
    ]
    return Table("training", "Training of each seed", lines, notes, highlighted=part.users)


def _budget(rows: Sequence[Row], bound: float | None) -> dict[str, str]:
    curves = _curves(rows)
    kept = _kept(curves)
    ends = list(dict.fromkeys(number(end(step for step, _ in kept)) for end in (min, max) if kept))
    cost = average(cost for _, cost in kept)
    gap = BLANK if cost is None or bound is None else percent(relative_gap(cost, bound))
    change = late_change(_aligned(curves, "validation_cost")[1].tolist()) if curves else None
    return {
        "Steps": number(max(row.train_steps or 0 for row in rows)),
        "Time": seconds(average(row.train_seconds for row in rows)),
        "Scored step": span(*ends) if ends[1:] else ends[0] if ends else BLANK,
        "Validation gap": "violated" if cost is not None and np.isnan(cost) else gap,
        "Late change": percent(change),
    }


def _draw(
    curves: Mapping[str, list[Curve]], measure: str, sign: int, label: str, canvas: Canvas
) -> tuple[Any, Legend, list[float]]:
    """The axes, the lines, and the bands' ends after the untrained start."""
    axes = canvas.axes(canvas.label("steps", "Training steps"), label)
    lines, drawn = [], []
    for solver, each in curves.items():
        steps, values = _aligned(each, measure)
        look, values = canvas.looks[solver], sign * values
        every = max(1, len(steps) // 6)
        lines.append((axes.plot(steps, values.mean(axis=0), **look, markevery=every)[0], solver))
        low, high = values.min(axis=0), values.max(axis=0)
        axes.fill_between(steps, low, high, color=look["color"], alpha=0.14, linewidth=0)
        drawn += values[np.isfinite(values) & (steps > 0)].tolist()
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    canvas.scale(axes, "x", "steps")
    return axes, lines, drawn


def _validation(
    point: Part, curves: Mapping[str, list[Curve]], canvas: Canvas, name: str, heading: str
) -> Picture:
    objective = point.case.objective
    label = point.with_unit(canvas.label("validation", f"Validation {objective.noun} per slot"))
    axes, lines, drawn = _draw(curves, "validation_cost", objective.sign, label, canvas)
    for solver, each in curves.items():
        kept = np.array(_kept(each)).reshape(-1, 2) * (1, objective.sign)
        axes.plot(*kept.T, color=canvas.looks[solver]["color"], **RING)
    keys: Legend = [(Line2D([], [], color="k", **RING), "scored checkpoint")]
    floor, floor_name = _bound(point)
    if (bound := objective.of(floor)) is not None:
        keys.insert(0, (axes.axhline(bound, color="black", linewidth=1.8), floor_name))
        drawn.append(bound)
    canvas.scale(axes, "y", "validation", drawn)
    # An untrained start far from the rest would flatten the curves.
    if drawn and axes.get_yscale() == "linear" and (reach := max(drawn) - min(drawn)):
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, min(drawn) - reach / 2), min(high, max(drawn) + reach / 2))
    caption = [f"{': '.join(filter(None, (heading, label)))}.", _SEEDS]
    caption.append("A ring marks each seed's scored checkpoint.")
    broken = [
        s for s, each in curves.items() if any(np.isnan(x.validation_cost).any() for x in each)
    ]
    if broken:
        caption.append(f"{listed(broken)}: no line where a validation slot broke a limit.")
    return canvas.picture(axes, name, caption + hidden_lines(axes, lines), lines + keys)


def _reward(curves: Mapping[str, list[Curve]], canvas: Canvas, name: str, heading: str) -> Picture:
    label = canvas.label("reward", "Training reward")
    reported = {solver: each for solver, each in curves.items() if _has_reward(each)}
    axes, lines, _ = _draw(reported, "reward", 1, label, canvas)
    canvas.scale(axes, "y", "reward")
    caption = [f"{': '.join(filter(None, (heading, label)))}.", _SEEDS, *hidden_lines(axes, lines)]
    if silent := [solver for solver in curves if solver not in reported]:
        caption.append(f"{listed(silent)} reported no reward.")
    return canvas.picture(axes, name, caption, lines)
