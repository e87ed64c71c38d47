"""Figures of the whole study: each solver's gap, and gap against time."""

from statistics import median
from typing import Any

from matplotlib.ticker import PercentFormatter

from vnoma_opt.reporting import marks
from vnoma_opt.reporting.answer import median_seconds
from vnoma_opt.reporting.blocks import Picture
from vnoma_opt.reporting.canvas import OPTIMUM, Canvas, Legend, hidden_lines, name_rows
from vnoma_opt.reporting.part import Part, average, feasible, gap_of, solvable
from vnoma_opt.reporting.text import listed


def gap_bars(part: Part, canvas: Canvas) -> Picture:
    solvers = part.by_solver if part.style.order else part.ranked
    axes = canvas.axes(canvas.label("gap", f"Gap to {part.target}"), rows=max(3, len(solvers)))
    furthest = 1e-4
    for row, (solver, rows) in enumerate(solvers.items()):
        end, colour = 0.0, "#f0a875" if solver in part.users else "#7fa9c9"
        if feasible(rows) and (gap := part.mean(solver, gap_of)):
            least = min(average(x.gap_to_best_known for x in solvable(rows)) or 0.0, gap.value)
            if not part.proven:
                axes.barh(row, gap.value, 0.62, color="white", edgecolor=colour, hatch="////")
            axes.barh(row, gap.value if part.proven else least, 0.62, color=colour)
            end = gap.high or gap.value
            low = gap.value if gap.low is None else gap.low
            axes.plot([low, end], [row, row], color="black", marker="|")
        text = marks.mean_gap(rows)
        axes.annotate(text, (end, row), (4, 0), textcoords="offset points", va="center")
        furthest = max(furthest, end)
    name_rows(axes, list(solvers))
    axes.set_xlim(0, 1.25 * furthest)
    axes.set_xticks([tick for tick in axes.get_xticks() if tick <= min(1.0, 1.25 * furthest)])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    caption = [f"Mean gap to {part.target}, with its 95% interval."]
    if not (part.proven or part.unbounded):
        caption.append("The hatched part is what an unproven optimum leaves open.")
    return canvas.picture(axes, "gaps", caption + marks.failure_notes(part))


def gap_against_time(part: Part, canvas: Canvas) -> Picture:
    x_label = canvas.label("time", "Median time of a run (s)")
    axes = canvas.axes(x_label, canvas.label("gap", f"Gap to {part.target}"))
    legend: Legend = []
    look: dict[str, Any]
    times, absent = [], []
    for solver, rows in part.by_solver.items():
        if (time := median_seconds(rows)) is None or not feasible(rows):
            absent.append(solver)
            continue
        times.append(max(time, 1e-6))
        look = canvas.looks[solver] | {"linestyle": "", "markersize": 6}
        name = solver + marks.SOME_FAILED * marks.some_failed(rows)
        legend.append((axes.plot(times[-1], average(map(gap_of, rows)) or 0.0, **look)[0], name))
    solves = {row.reference for row in solvable(part.rows) if row.reference.exact.seconds}
    if solves and not part.unbounded:
        times.append(median(each.exact.seconds or 0.0 for each in solves))
        gap = average(each.verdict.gap for each in solves) or 0.0
        look = OPTIMUM | {"ls": "", "ms": 9}
        legend.append((axes.plot(times[-1], gap, **look)[0], "reference solve"))
    canvas.scale(axes, "x", "time", times)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    canvas.scale(axes, "y", "gap", show=lambda share: f"{100 * share:g}%")
    caption = ["Gap against decision time, without training.", *hidden_lines(axes, legend)]
    if absent:
        caption.append(f"Not drawn, for lack of a feasible run or a time: {listed(absent)}.")
    return canvas.picture(axes, "gap-time", caption + marks.failure_notes(part), legend)
