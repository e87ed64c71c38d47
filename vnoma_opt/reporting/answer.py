"""The opening of a report: who is how far from the optimum, and how often feasible."""

from collections.abc import Sequence
from statistics import median

from vnoma_opt.reporting import marks
from vnoma_opt.reporting.blocks import Section, Table
from vnoma_opt.reporting.part import Part, average, feasible, gap_of, solvable
from vnoma_opt.reporting.text import BLANK, counted, interval, listed, percent, seconds
from vnoma_opt.study.results import Row

INTERVALS = "Intervals are 95% bootstrap intervals over instances and seeds."
SAVING = "Share of saving = (all local − cost) / (all local − bound), and 0 if a run fails."


def answer(part: Part) -> Section:
    instances = counted(len(part.references), f"{part.problem} instance")
    solved = [each for each in part.references if each.verdict.status != "infeasible"]
    lead = f"The optimum is proven on {sum(map(part.is_proven, solved)):,} of {instances}."
    if len(solved) < len(part.references):
        lead += f" No decision can be feasible on {len(part.references) - len(solved):,}."
    if part.unbounded:
        lead = "There is no bound, so all gaps are to the best known solution."
    elif sources := sorted({s for each in part.references if (s := each.exact.bound_source)}):
        lead += f" The bound is from {', and '.join(sources)}, and holds for that model."
    note = "The optimum knows each slot whole, so it also bounds any policy that knows less."
    if part.case.objective.hindsight:
        note = (
            "Gaps to the hindsight optimum count against a solver that cannot know an episode "
            "whole, so even the best online policy may have one."
        )
    return Section(
        f"Distance from {part.target}",
        f"{_headline(part)} {lead}",
        tables=[_standings(part)],
        note="" if part.unbounded else note,
    )


def median_seconds(rows: Sequence[Row]) -> float | None:
    times = [row.seconds for row in rows if row.seconds is not None]
    return median(times) if times else None


def _standings(part: Part) -> Table:
    solvers = part.by_solver if part.style.order else part.ranked
    names = {s: s + " †" * any(row.flags for row in rows) for s, rows in solvers.items()}
    saves = any(row.saving_share is not None for row in part.rows)
    lines = []
    for solver, rows in solvers.items():
        good, unknown = feasible(rows), marks.repair_unknown(rows)
        line = {
            "Solver": names[solver],
            "Gap": marks.mean_gap(rows),
            "Feasible runs": f"{len(good):,} of {len(solvable(rows)):,}",
            "Repaired slots": "unknown" if unknown else percent(marks.repaired_share(rows)),
            "Gap, 95% interval": interval(part.mean(solver, gap_of) if good else None),
        }
        if any(map(marks.some_failed, solvers.values())):
            line["Gap if feasible"] = percent(average(map(gap_of, good)))
        if not (part.proven or part.unbounded):
            gaps = (row.gap_to_best_known for row in solvable(rows) if good)
            line["Gap to best known"] = percent(average(gaps))
        if saves:
            line["Share of saving"] = percent(average(row.saving_share for row in rows if good))
        own_clock = " (self-reported)" * rows[0].seconds_self_reported
        time = median_seconds(rows)
        lines.append(line | {"Time": BLANK if time is None else seconds(time) + own_clock})
    warnings, notes = [*marks.failure_notes(part), *_flags(part)], []
    if any(map(marks.repaired_share, solvers.values())):
        warnings.append(
            "In a repaired slot the solver's own decision broke a limit. Its gap and its feasible "
            "runs are those of the repaired decision."
        )
    if any(map(marks.repair_unknown, solvers.values())):
        notes.append("Repair is unknown for a solver that does not ask for the built-in one.")
    notes += [*marks.gap_notes(part), *[SAVING] * saves, INTERVALS]
    notes.append("Time is the median of a run, without training.")
    users = [names[solver] for solver in part.users]
    return Table(
        "gaps", f"Mean gap to {part.target}", lines, notes, highlighted=users, warnings=warnings
    )


def _flags(part: Part) -> list[str]:
    return [
        f"† {solver}: {flag} in {sum(flag in row.flags for row in rows):,} of "
        f"{counted(len(rows), 'run')}."
        for solver, rows in part.by_solver.items()
        for flag in sorted({flag for row in rows for flag in row.flags.split("; ") if flag})
    ]


def _headline(part: Part) -> str:
    """The user's solvers, those that are always optimal, and the best of the others."""
    if not feasible(part.rows):
        return "No solver gave a feasible answer."
    optimal = [
        solver
        for solver, rows in part.by_solver.items()
        if {row.status for row in solvable(rows)} == {"optimal"}
    ]
    sentences = [_standing(part, solver) for solver in part.users if solver not in optimal]
    sentences += [f"Optimal on every run: {listed(optimal)}."] if optimal else []
    others = [s for s, rows in part.ranked.items() if s not in optimal and feasible(rows)]
    if others and others[0] not in part.users:
        rank = "" if len(part.ranked) == 1 else "next best, " if optimal else "nearest, "
        sentences.append(_standing(part, others[0], rank))
    return " ".join(sentences)


def _standing(part: Part, solver: str, rank: str = "") -> str:
    rows = part.ranked[solver]
    if not feasible(rows):
        return f"{solver} has no feasible run."
    words = f"{solver} is {rank}{percent(average(map(gap_of, feasible(rows))))} from {part.target}"
    if marks.some_failed(rows):
        return f"{words} where it is feasible, and failed in {marks.failures_of(rows)}."
    return words + " after repair" * bool(marks.repaired_share(rows)) + "."
