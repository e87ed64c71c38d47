"""What each instance is scored against: the optimum or its range, beside the CVXPY bound."""

from vnoma_opt.reporting import marks
from vnoma_opt.reporting.blocks import Section, Table
from vnoma_opt.reporting.part import Part, average, grouped
from vnoma_opt.reporting.text import BLANK, counted, number, percent, seconds

_LINES_SHOWN = 200


def optimum(part: Part) -> Section:
    every = part.split(lambda row: part.point_name(row.reference.case) or row.instance)
    groups = list(every.items())[:_LINES_SHOWN]
    heading = "Sweep point" if part.axes else "Instance"
    rest = []
    if len(every) > len(groups):
        rest = [f"These are the first {len(groups)} of {len(every):,}; results.csv has all."]
    lines = [{heading: name} | _figures(group) for name, group in groups]
    unit = part.with_unit(f"{part.noun} per instance")
    notes = [f"{unit}{', as a mean over those with a feasible run' if part.axes else ''}.", *rest]
    if part.built_in:
        notes.append("The CVXPY bound is that of the convex relaxation alone.")
    tables = [Table("optimum", f"The {part.best} and its bounds", lines, notes)]
    if not part.axes:
        lines = [
            # The space keeps a solver that is called "Instance" apart from the first column.
            {heading: name} | {f"{solver} ": _gap(group, solver) for solver in part.by_solver}
            for name, group in groups
        ]
        notes = [*marks.failure_notes(part), *marks.gap_notes(part), *marks.repair_notes(part)]
        tables.append(Table("instances", "Mean gap on each instance", lines, notes + rest))
    failures = (
        (kind, failure.message, each.case.name)
        for each in part.references
        for kind, record in (("exact solve", each.exact), ("relaxation", each.relaxation))
        if (failure := record.failure)
    )
    warnings = [
        f"The {kind} failed on {counted(len(found), 'instance')} "
        f"({', '.join(name for *_, name in found)}), so the other bound stands in: {message}"
        for (kind, message), found in grouped(failures, lambda each: each[:2]).items()
    ]
    return Section(f"The {part.best} and its bounds", warnings=warnings, tables=tables)


def _figures(group: Part) -> dict[str, str]:
    solved = [each for each in group.references if group.best_known(each) is not None]
    bounded = solved or group.references
    bound = average(each.verdict.bound for each in bounded)
    relaxed = average(each.cvxpy_bound for each in bounded)
    proven = sum(map(group.is_proven, group.references))
    infeasible = sum(each.verdict.status == "infeasible" for each in group.references)
    figures = {
        "Proven": f"{proven} of {len(group.references)}"
        + (f" ({infeasible} infeasible)" if infeasible else ""),
        "Best known": number(average(map(group.best_known, solved)), 6),
        "Bound": number(bound, 6),
        "CVXPY bound": number(relaxed, 6),
        "CVXPY / bound": percent(relaxed / bound if relaxed is not None and bound else None),
        "Exact time": seconds(average(each.exact.seconds for each in group.references)),
        "CVXPY time": seconds(average(each.relaxation.seconds for each in group.references)),
    }
    if group.built_in:
        return figures
    kept = {name: cell for name, cell in figures.items() if "CVXPY" not in name}
    return kept | {"The file's bound": figures["CVXPY bound"]}


def _gap(group: Part, solver: str) -> str:
    rows = group.ranked.get(solver)
    return marks.mean_gap(rows) if rows else BLANK
