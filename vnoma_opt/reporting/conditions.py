"""What each solver is and was given, and the machine, versions and limits."""

from collections.abc import Sequence

from vnoma_opt.api.catalogue import solvers_of
from vnoma_opt.api.dispatch import with_grace
from vnoma_opt.learn.learners import LEARNERS
from vnoma_opt.reporting.blocks import Section, Table
from vnoma_opt.reporting.part import Part, grouped
from vnoma_opt.reporting.text import number
from vnoma_opt.study.records import SOLUTION_FILES, SolverRecord
from vnoma_opt.study.results import Results, Row


def solvers(parts: Sequence[Part]) -> Section:
    """The key to the solvers' names."""
    by_solver = {solver: (part, rows) for part in parts for solver, rows in part.by_solver.items()}
    lines = [
        {
            "Solver": solver,
            "What it is": _description(part, rows[0].config),
            "What it knows": _knows(rows[0].config),
            "Repair": _repair(rows[0].config, rows),
        }
        for solver, (part, rows) in by_solver.items()
    ]
    users = [solver for part in parts for solver in part.users]
    notes = ["With repair on, a decision that breaks a limit is mended before it is scored."]
    table = Table("solvers", "What each solver is and knows", lines, notes, 4, highlighted=users)
    return Section("The solvers", tables=[table] if lines else [])


def conditions(results: Results) -> Section:
    manifest = results.manifest
    options = [
        {
            "Solver": manifest.style.labels.get(each.label, each.label),
            "Options": each.options or "none",
            "Limit (s)": number(each.time_limit_s),
            "Killed at (s)": number(with_grace(each.time_limit_s)),
        }
        for each in manifest.solvers
    ]
    machines = {
        "Runs": {row.record.machine for row in results.rows},
        "Reference solves": {each.exact.machine for each in results.references},
        "Explanations": {each.explained.machine for each in results.references if each.explained},
        "Training": {row.training.machine for row in results.rows if row.training},
    }
    uses = grouped(
        ((use, machine) for use, found in machines.items() for machine in sorted(found)),
        lambda each: each[1],
    )
    settings = [
        ("Instances", f"{len(manifest.cases):,}" + (f": {manifest.data}" if manifest.data else "")),
        ("Seeds", f"{manifest.seeds}"),
        ("Optimal means", f"a gap of at most {manifest.gap:g}"),
        ("Reference limit", f"{number(manifest.reference_time_limit_s)} s per instance"),
        ("Threads", "one for each worker"),
        *((", ".join(use for use, _ in each), machine) for machine, each in uses.items()),
    ]
    tables = [
        Table("options", "Each solver's options and time limit", options, text_columns=2),
        Table("setup", "The study", [{"Setting": k, "Value": v} for k, v in settings], (), 2),
    ]
    return Section("Machine, versions and limits", tables=tables)


def _description(part: Part, solver: SolverRecord) -> str:
    if solver.description:
        return solver.description
    if not solver.built_in:
        return "decisions made elsewhere" if solver.use == SOLUTION_FILES else f"your {solver.use}"
    known = solvers_of(part.built_in) if part.built_in else LEARNERS
    if solver.use not in known:
        return f"the built-in {solver.use}"
    summary = known[solver.use].summary.replace("`", "")
    return summary if solver.use == solver.label else f"{solver.use}: {summary}"


def _knows(solver: SolverRecord) -> str:
    if solver.declared:
        return f"{solver.knows} (declared{'; no later slot or step, enforced' * solver.online})"
    return f"{solver.knows} (enforced)" if solver.online else solver.knows


def _repair(solver: SolverRecord, rows: list[Row]) -> str:
    if solver.built_in:
        return {True: "on", False: "off", None: "none"}[solver.repair]
    asked = [row.record.raw_decisions_seen for row in rows if row.record.measures]
    return "on" if solver.repair or (asked and all(asked)) else "unknown"
