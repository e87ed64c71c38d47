"""Each score along each sweep axis, as a figure and as a table, beside the optimum."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from vnoma_opt.reporting import answer, marks, scores
from vnoma_opt.reporting.blocks import Cell, Picture, Section, Table
from vnoma_opt.reporting.canvas import (
    BOUND,
    OPTIMUM,
    RING,
    Canvas,
    Legend,
    hidden_lines,
    short,
    ticks,
)
from vnoma_opt.reporting.part import Part, average, feasible, solvable
from vnoma_opt.reporting.scores import COST, GAP, SAVING, Score
from vnoma_opt.reporting.settings import Setting, as_text, is_number
from vnoma_opt.reporting.text import BLANK, interval, listed, percent, significant, value_of
from vnoma_opt.study.results import Reference, Row
from vnoma_opt.study.statistics import Estimate, estimate

Means = list[Estimate | None]
_POINTS_WITH_TICKS = 8


def sweep(part: Part, axis: Setting, canvas: Canvas) -> Section:
    points = list(part.split(lambda row: axis.shown(row.point[axis.name])).values())
    if all(is_number(point.case.point[axis.name]) for point in points):
        points.sort(key=lambda point: point.case.point[axis.name])
    # In a large fleet most tasks stay local even at the optimum, which flatters every gap.
    leading = (SAVING, COST, GAP) if axis.name == "vehicles" else (COST, GAP, SAVING)
    series = [
        _Series(part, axis, points, score)
        for score in (*leading, *scores.OTHERS)
        if score in (COST, GAP) or any(score.of_row(row) is not None for row in part.rows)
    ]
    return Section(
        f"Sweep: {axis.label}",
        tables=[_table(each) for each in series if each.score in leading],
        pictures=[_picture(each, canvas) for each in series],
        pictures_first=True,
    )


@dataclass(frozen=True)
class _Series:
    """One score at each point of one axis."""

    part: Part
    axis: Setting
    points: list[Part]
    score: Score

    @property
    def label(self) -> str:
        usual = self.score.label(self.part)
        return usual if self.score is COST else self.part.style.labels.get(self.score.name, usual)

    @property
    def values(self) -> list[Any]:
        return [point.case.point[self.axis.name] for point in self.points]

    def rows(self, solver: str) -> list[list[Row]]:
        return [point.ranked.get(solver, []) for point in self.points]

    @cached_property
    def of_solvers(self) -> dict[str, Means]:
        return {
            solver: [
                point.mean(solver, self.score.of_row) if feasible(rows) else None
                for point, rows in zip(self.points, self.rows(solver), strict=True)
            ]
            for solver in self.part.by_solver
        }

    @cached_property
    def of_references(self) -> dict[str, Means]:
        """The best decisions and, where they are unproven, the bound."""
        part, score = self.part, self.score
        found = {part.best: self.along(partial(score.of_best, part))}
        if score.of_bound and not (part.proven or part.unbounded):
            found["bound"] = self.along(score.of_bound)
        return found

    def along(self, value: Callable[[Reference], float | None]) -> Means:
        def mean(point: Part) -> Estimate | None:
            found = ((value(x), x) for x in point.references if x.verdict.status != "infeasible")
            return estimate((each, x.case.draw, 0) for each, x in found if each is not None)

        return list(map(mean, self.points))

    def failures(self) -> list[str]:
        """Each point at which a solver failed in only some runs."""
        found = []
        for solver in self.part.by_solver:
            for value, rows in zip(self.values, self.rows(solver), strict=True):
                if marks.some_failed(rows):
                    found.append(f"{solver} at {self.axis.shown(value)} {self.axis.unit}".strip())
                    found[-1] += f" in {marks.failures_of(rows)}"
                    if self.score is COST:
                        best = average(self.part.best_known(x.reference) for x in feasible(rows))
                        found[-1] += (
                            f", the rest having a mean {self.part.best} of {significant(best)}"
                        )
        return [f"Failed runs {self.score.if_failed}: {'; '.join(found)}."] if found else []

    def notes(self) -> list[str]:
        notes = marks.infeasible_notes(self.part)
        if others := [each.words for each in self.part.axes.values() if each != self.axis]:
            notes.append(f"Each point pools all values of {listed(others)}.")
        return notes


def _table(series: _Series) -> Table:
    part, score = series.part, series.score
    show = percent if score.is_share else significant
    show_ends = percent if score.is_share else partial(significant, digits=3)
    headings = [
        series.axis.shown(value) + "*" * (not point.proven and not part.unbounded)
        for value, point in zip(series.values, series.points, strict=True)
    ]

    def line(name: str, means: Means, rows: Iterable[Sequence[Row]]) -> dict[str, str | Cell]:
        cells = (
            Cell(marks.marked(show(value_of(mean)), runs), interval(mean, show_ends).strip(BLANK))
            for mean, runs in zip(means, rows, strict=False)
        )
        return {"Solver": name, **dict(zip(headings, cells, strict=True))}

    lines = [line(name, means, series.rows(name)) for name, means in series.of_solvers.items()]
    lines += [line(name, x, [()] * len(x)) for name, x in series.of_references.items()]
    notes = [f"{marks.SOME_FAILED} {each}" for each in series.failures()]
    if not (part.proven or part.unbounded):
        notes.append("* The optimum is unproven here, and lies between best known and bound.")
    if any(mean and mean.low is not None for each in series.of_solvers.values() for mean in each):
        notes.append("Under each mean is its 95% bootstrap interval over instances and seeds.")
    notes += {GAP: marks.gap_notes(part), SAVING: [answer.SAVING]}.get(score, [])
    return Table(
        f"{series.axis.name}-{score.name}",
        f"{series.label}, as a mean over the instances",
        lines,
        [*notes, *series.notes(), *marks.repair_notes(part)],
        over=series.axis.label,
        highlighted=part.users,
    )


def _picture(series: _Series, canvas: Canvas) -> Picture:
    part, score, axis = series.part, series.score, series.axis
    axes, numeric = canvas.axes(axis.label, series.label), all(map(is_number, series.values))
    xs = [axis.position(value) if numeric else at for at, value in enumerate(series.values)]
    lines, keys = _draw_solvers(axes, series, xs, canvas)
    lines += _draw_references(axes, series, xs, keys)
    if score.is_share:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        canvas.scale(axes, "y", score.name, show=lambda share: f"{100 * share:g}%")
    else:
        canvas.scale(axes, "y", score.name, [y for x, _ in lines for y in x.get_ydata()])
    if score is COST and part.built_in:
        relaxed = _plottable(series.along(lambda each: each.cvxpy_bound))
        if any(each > 0 for each in relaxed):
            style: dict[str, Any] = BOUND | {"color": "#999999", "ls": ":", "zorder": 2}
            lines.append((axes.plot(xs, relaxed, **style)[0], "CVXPY bound"))
    _mark_points(axes, series, xs, numeric, canvas)
    caption = [f"{series.label} against {axis.label}. Bands are 95% intervals."]
    caption += [*hidden_lines(axes, lines), *_absences(series), *series.failures(), *series.notes()]
    if score.name.endswith(("delay", "reward")):
        caption.append(f"For the {part.best}, this is the value of its decisions, and no bound.")
    return canvas.picture(axes, f"{axis.name}-{score.name}", caption, [*lines, *keys])


def _mark_points(
    axes: Axes, series: _Series, xs: list[float], numeric: bool, canvas: Canvas
) -> None:
    """A tick at each point if the labels have room. Otherwise round numbers, or slanted names."""
    axis = series.axis
    if numeric:
        canvas.scale(axes, "x", axis.name, () if axis.decibels else xs)
        axes.xaxis.set_major_formatter(ticks(as_text))
    labels = list(map(axis.shown, series.values))
    if canvas.has_room(axes, xs, labels):
        if len(xs) <= _POINTS_WITH_TICKS or not numeric:
            axes.set_xticks(xs, labels)
    elif not numeric:
        axes.set_xticks(xs, map(short, labels), rotation=40, ha="right", rotation_mode="anchor")


def _draw_solvers(
    axes: Axes, series: _Series, xs: list[float], canvas: Canvas
) -> tuple[Legend, Legend]:
    """The lines, and the legend's key to the marks on them."""
    lines, partly = [], list[tuple[float, float]]()
    for solver, means in series.of_solvers.items():
        if not any(means):
            continue
        look, ys = canvas.looks[solver], _plottable(means)
        lines.append((axes.plot(xs, ys, **look)[0], solver))
        low, high = _plottable(means, "low"), _plottable(means, "high")
        axes.fill_between(xs, low, high, color=look["color"], alpha=0.14, linewidth=0)
        for x, y, point, rows in zip(xs, ys, series.points, series.rows(solver), strict=True):
            partly += [(x, y)] * marks.some_failed(rows)
            if series.score is GAP and not point.proven and feasible(rows):
                least = average(row.gap_to_best_known for row in solvable(rows)) or 0.0
                axes.plot([x, x], [least, y], color=look["color"], linewidth=4, alpha=0.5)
    if not partly:
        return lines, []
    style: dict[str, Any] = RING | {"marker": "s", "color": "#b00020"}
    return lines, [(axes.plot(*zip(*partly, strict=True), **style)[0], "some runs failed")]


def _draw_references(axes: Axes, series: _Series, xs: list[float], keys: Legend) -> Legend:
    if series.part.unbounded and series.score is not COST:
        return []
    drawn = {name: _plottable(means) for name, means in series.of_references.items() if any(means)}
    lines = [
        (axes.plot(xs, ys, **(OPTIMUM if name == series.part.best else BOUND))[0], name)
        for name, ys in drawn.items()
    ]
    if len(drawn) == 2:
        axes.fill_between(xs, *drawn.values(), color="black", alpha=0.2, linewidth=0)  # type: ignore[arg-type]
    unproven = [at for at, point in enumerate(series.points) if not point.proven]
    if unproven and series.part.best in drawn and not series.part.unbounded:
        best = drawn[series.part.best]
        keys.append((axes.plot(xs, best, color="k", markevery=unproven, **RING)[0], "unproven"))
    return lines


def _absences(series: _Series) -> list[str]:
    notes = []
    if series.score is GAP and not (series.part.proven or series.part.unbounded):
        notes.append("A vertical bar reaches down to the gap to the best known solution.")
    reasons = defaultdict(list)
    for solver, means in series.of_solvers.items():
        rows = series.rows(solver)
        if absent := [at for at, mean in enumerate(means) if not mean]:
            runs = [row for at in absent for row in rows[at]]
            why = "a value" if feasible(runs) else "a feasible run"
            if series.score.name.endswith("reward") and marks.repair_unknown(runs):
                why = "a known reward before repair"
            where = listed(series.axis.shown(series.values[at]) for at in absent)
            at = f" at {where} {series.axis.unit}".rstrip() if any(means) else ""
            reasons[why].append(solver + at)
    return notes + [f"Not drawn, for lack of {why}: {'; '.join(x)}." for why, x in reasons.items()]


def _plottable(means: Means, end: str = "value") -> list[float]:
    values = (getattr(each, end, None) for each in means)
    return [math.nan if value is None else value for value in values]
