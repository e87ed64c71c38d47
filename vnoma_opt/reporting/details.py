"""Each solver's other scores, and the differences between solvers."""

from itertools import pairwise

from vnoma_opt.reporting import marks
from vnoma_opt.reporting.answer import INTERVALS
from vnoma_opt.reporting.blocks import Section, Table
from vnoma_opt.reporting.part import Part, average, feasible, gap_of, solvable
from vnoma_opt.reporting.text import interval, listed, number, percent, significant, value_of
from vnoma_opt.study.statistics import estimate, interquartile_mean, paired_difference, samples


def details(part: Part) -> Section:
    scored = [solver for solver, rows in part.ranked.items() if feasible(rows)]
    differences = [_differences(part, scored)] if len(scored) > 1 else []
    return Section("Scores in detail", tables=[_scores(part), _service(part), *differences])


def _scores(part: Part) -> Table:
    lines, partly = [], any(map(marks.some_failed, part.by_solver.values()))
    for solver, rows in part.by_solver.items():
        good = feasible(rows)
        middle = estimate(samples(rows if good else (), gap_of), interquartile_mean)
        cost = significant(average(row.objective for row in good))
        line = {"Solver": solver, part.with_unit(part.noun): marks.marked(cost, rows)}
        if partly:
            best = average(part.best_known(row.reference) for row in good)
            line[f"{part.best.capitalize()} of the same runs"] = significant(best)
        line[f"{part.noun} / bound"] = significant(average(row.cost_over_bound for row in good), 3)
        line["Interquartile mean gap"] = percent(value_of(middle))
        lines.append(line | {"95% interval": interval(middle)})
    notes = [
        *marks.failure_notes(part, "count as a gap of 100%, and are left out of the other means"),
        *marks.repair_notes(part),
        "The interquartile mean is that of the middle half of the runs.",
        *marks.gap_notes(part),
        INTERVALS,
    ]
    caption = f"{part.noun} per instance, and the interquartile mean gap"
    return Table("scores", caption, lines, notes, highlighted=part.users)


def _service(part: Part) -> Table:
    lines = []
    for solver, runs in part.by_solver.items():
        line, rows = {"Solver": solver}, solvable(runs)
        line["Feasible slots"] = percent(average(row.feasible_slot_share for row in rows))
        if part.built_in:
            delay = significant(average(row.mean_delay_s for row in feasible(rows)), 3)
            misses = [row.deadline_misses for row in rows if row.deadline_misses is not None]
            reward = significant(average(row.reward for row in rows), 3)
            line["Mean delay (s)"] = marks.marked(delay, rows)
            line["Deadline misses"] = number(sum(misses) if misses else None)
            line["Reward"] = "unknown" if marks.repair_unknown(rows) else reward
        lines.append(line)
    if not part.built_in:
        return Table(
            "slots", "Feasible slots", lines, marks.infeasible_notes(part), highlighted=part.users
        )
    notes = [
        *marks.failure_notes(part, "are left out of the delay"),
        "Deadline misses are counted over all runs, after any repair. The reward is the "
        "environments', as a mean over the slots, before repair. It is unknown for a solver that "
        "does not ask for the built-in repair, because it may have repaired its decisions itself.",
    ]
    return Table("slots", "Feasible slots, delay and reward", lines, notes, highlighted=part.users)


def _differences(part: Part, scored: list[str]) -> Table:
    users = [solver for solver in part.users if solver in scored]
    pairs = [
        (user, other)
        for at, user in enumerate(users)
        for other in scored
        if other not in users[: at + 1]
    ]
    if not users:
        pairs = [*((b, a) for a, b in pairwise(scored)), *((x, scored[0]) for x in scored[2:])]
        pairs.sort(key=lambda pair: scored.index(pair[0]))
    lines = []
    for solver, other in pairs:
        rows, theirs = part.ranked[solver], part.ranked[other]
        difference, verdict = paired_difference(rows, theirs, gap_of), "unclear"
        if difference and difference.low is not None and difference.high is not None:
            verdict = (
                "worse" if difference.low > 0 else "better" if difference.high < 0 else verdict
            )
        lines.append(
            {
                "Solver": solver,
                "Against": other,
                "Extra gap": marks.marked(percent(value_of(difference)), rows + theirs),
                "95% interval": interval(difference),
                "Verdict": verdict,
            }
        )
    notes = [
        "The extra gap is the solver's gap less the other's, paired by instance and seed. The "
        "verdict is unclear if the interval includes 0.",
        *marks.failure_notes(part),
        INTERVALS,
    ]
    if unscored := [solver for solver in part.by_solver if solver not in scored]:
        notes.append(f"Left out for lack of a feasible run: {listed(unscored)}.")
    return Table("differences", "Differences in gap between solvers", lines, notes, 2)
