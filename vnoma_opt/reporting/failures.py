"""Every failed run, by its cause. Crashes come first, so that no other failure can bury one."""

import re
from collections.abc import Sequence

from vnoma_opt.reporting.blocks import Listing, Section, Table
from vnoma_opt.reporting.part import Part, grouped, solvable
from vnoma_opt.reporting.text import counted, listed, printable
from vnoma_opt.study.results import Row

_WORST_FIRST = ("crashed", "timeout", "no_solution", "violated", "infeasible")
_INSTANCES_IN_A_CELL = 3
_MEANINGS = {
    "crashed": "it raised an error, exited, or returned a malformed decision",
    "timeout": "it was killed for overrunning its time limit",
    "no_solution": "it gave no decision for some slot",
    "violated": "a decision breaks a limit",
    "infeasible": "it is proven that no decision can keep all limits",
}


def failures(parts: Sequence[Part]) -> Section:
    rows = [row for part in parts for row in part.rows]
    if not (failed := [row for row in rows if not row.feasible]):
        return Section("Failures", f"None of the {counted(len(rows), 'run')} failed.")
    failed.sort(key=lambda row: (_WORST_FIRST.index(row.status), row.config.built_in))
    lines, listings = [], []
    for (solver, status, _), runs in grouped(
        failed, lambda r: (r.solver, r.status, _kind(r))
    ).items():
        instances = grouped(runs, lambda row: row.instance)
        named, more = list(instances)[:_INSTANCES_IN_A_CELL], len(instances) - _INSTANCES_IN_A_CELL
        others = len(set(map(_cause, runs))) - 1
        lines.append(
            {
                "Solver": solver,
                "Status": status,
                "Cause": _cause(runs[0]) + (f" (and {others:,} like it)" if others else ""),
                "Instances": listed([*named, f"{more:,} more"] if more > 0 else named),
                "Runs": f"{len(runs):,}",
            }
        )
        if (failure := runs[0].record.failure) and failure.traceback:
            summary = f"Traceback of {solver} on {runs[0].instance}, seed {runs[0].seed}"
            listings.append(Listing(summary, failure.traceback))
        if more > 0 or others:
            each = (
                printable(f"{name}, seed {listed(str(row.seed) for row in alike)}: {message}")
                for (name, message), alike in grouped(
                    runs, lambda r: (r.instance, r.message)
                ).items()
            )
            listings.append(Listing(f"Every run of {solver}: {_cause(runs[0])}", "\n".join(each)))
    statuses = dict.fromkeys(row.status for row in failed)
    notes = [*_rules(parts), *(f"“{each}” means that {_MEANINGS[each]}." for each in statuses)]
    table = Table("failures", "Failures by cause", lines, notes, 4)
    lead = f"{len(failed):,} of {counted(len(rows), 'run')} failed."
    return Section("Failures", lead, tables=[table], listings=listings)


def _cause(row: Row) -> str:
    if row.record.measures:
        where = "" if solvable([row]) else ", on an instance that has no feasible decision"
        return f"breaks {', '.join(sorted(row.record.measures.violations))}{where}"
    return row.message or ""


def _kind(row: Row) -> str:
    """What the failures of one cause share: where they were raised, or the words but no numbers."""
    traceback = (row.record.failure and row.record.failure.traceback) or ""
    if row.status == "crashed" and (frames := re.findall(r'File ".*', traceback)):
        # A solver that died has its innermost frame first, and an exception has it last.
        errors = re.findall(r"(?m)^[\w.]+(?=:|$)", traceback)
        return " ".join([frames[0], frames[-1], *errors])
    return _cause(row) if row.record.measures else re.sub(r"[-+\d.e]*\d", "", _cause(row))


def _rules(parts: Sequence[Part]) -> list[str]:
    """The key to the names of the broken constraints."""
    rules = {
        name: part.built_in.report_spec.constraints.get(name)
        for part in parts
        for row in part.rows
        if part.built_in and row.record.measures
        for name in row.record.measures.violations
    }
    return [f"{name} is the rule that {words}." for name, words in sorted(rules.items()) if words]
