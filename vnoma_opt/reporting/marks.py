"""The marks and notes by which a score says that it includes failed or repaired runs."""

from collections import Counter
from collections.abc import Sequence

from vnoma_opt.reporting.part import Part, average, feasible, gap_of, solvable
from vnoma_opt.reporting.text import BLANK, counted, listed, percent
from vnoma_opt.study.results import Row

SOME_FAILED = "‡"


def failure_word(rows: Sequence[Row]) -> str | None:
    """What stands in the place of a score if no run is feasible."""
    if feasible(rows) or not rows:
        return None
    statuses = {row.status for row in solvable(rows)} or {"infeasible"}
    return statuses.pop().replace("_", " ") if len(statuses) == 1 else "failed"


def some_failed(rows: Sequence[Row]) -> bool:
    return 0 < len(feasible(rows)) < len(solvable(rows))


def marked(score: str, rows: Sequence[Row]) -> str:
    """So that a failure never passes for a score."""
    return failure_word(rows) or score + SOME_FAILED * (some_failed(rows) and score != BLANK)


def mean_gap(rows: Sequence[Row]) -> str:
    return marked(percent(average(map(gap_of, rows))), rows)


def failures_of(rows: Sequence[Row]) -> str:
    """Such as "2 of 8 runs (crashed)"."""
    statuses = Counter(row.status for row in solvable(rows) if not row.feasible)
    kinds = listed(status.replace("_", " ") for status in statuses)
    return f"{statuses.total():,} of {counted(len(solvable(rows)), 'run')} ({kinds})"


def failure_notes(part: Part, rule: str = "count as a gap of 100%") -> list[str]:
    notes = []
    if partly := [(s, rows) for s, rows in part.by_solver.items() if some_failed(rows)]:
        each = "; ".join(f"{solver} failed in {failures_of(rows)}" for solver, rows in partly)
        notes.append(f"{SOME_FAILED} Failed runs {rule}: {each}.")
    return notes + infeasible_notes(part)


def infeasible_notes(part: Part) -> list[str]:
    if not (count := sum(each.verdict.status == "infeasible" for each in part.references)):
        return []
    instances = f"{count:,} of {counted(len(part.references), 'instance')}"
    return [f"Left out, since no decision can be feasible there: {instances}."]


def repair_notes(part: Part) -> list[str]:
    shares = [
        f"{solver} {percent(share)}"
        for solver, rows in part.by_solver.items()
        if (share := repaired_share(rows))
    ]
    words = "Scores are after repair. The share of slots in which a solver's own decision"
    return [f"{words} broke a limit: {', '.join(shares)}."] if shares else []


def repaired_share(rows: Sequence[Row]) -> float | None:
    return average(row.repaired_slot_share for row in solvable(rows) if row.record.measures)


def repair_unknown(rows: Sequence[Row]) -> bool:
    return any(row.record.measures and row.repaired_slot_share is None for row in rows)


def gap_notes(part: Part) -> list[str]:
    """What a gap is, and how much of it an unproven optimum leaves open."""
    objective = part.case.objective
    to, noun = part.target.removeprefix("the "), objective.noun
    notes = [f"Gap = ({noun} − {to}) / {noun}."]
    if part.case.own:
        sense = "minimised" if objective.sign > 0 else "maximised"
        notes = [f"The {noun} is {sense}. Gap = |{noun} − {to}| / max(|{noun}|, |{to}|)."]
    if not (part.proven or part.unbounded):
        unproven = sum(not part.is_proven(each) for each in part.references)
        notes.append(
            f"The optimum is unproven on {unproven:,} of "
            f"{counted(len(part.references), 'instance')}. The true gap is at most the gap to the "
            "bound, and at least the gap to the best known solution."
        )
        if any(row.gap is None for row in part.rows):
            notes.append("An instance without a bound has its gap to the best known solution.")
    return notes
