"""Why the optimum is what it is, and why an instance has none."""

from vnoma_opt.reporting.blocks import Section, Table
from vnoma_opt.reporting.part import Part
from vnoma_opt.reporting.text import counted
from vnoma_opt.study.results import Reference


def limits(part: Part) -> Section:
    """Of the instances that the study explained."""
    title = "What limits the optimum"
    if not (part.built_in or part.case.explained):
        return Section(title, "To see this, list the limits as `LIMIT_USE` in the problem's file.")
    if not (explained := {each: each.explained for each in part.references if each.explained}):
        lead = (
            "This was not worked out. It needs a reference solve that found a decision or proved "
            "that there is none, and a `bench` command without `--no-report`."
        )
        return Section(title, lead)
    lines, said, points, warnings = [], dict[str, list[str]](), [], []
    for reference, record in explained.items():
        name = _name(part, reference)
        if not record.why:
            warnings.append(f"{name}: {record.failure.message if record.failure else 'unknown'}")
        elif not record.why.table:
            points.append(f"{reference.case.name}: {' '.join(record.why.sentences)}")
        else:
            header, *rows = record.why.table
            headings = ["Sweep point" if part.axes else "Instance", *map(str.capitalize, header)]
            lines += [dict(zip(headings, [name, *row], strict=True)) for row in rows]
            said[name] = record.why.sentences
    # What holds for every instance is said once.
    common = [x for x in next(iter(said.values()), ()) if all(x in each for each in said.values())]
    notes = common + [
        f"{name}: {own}"
        for name, each in said.items()
        if (own := " ".join(x for x in each if x not in common))
    ]
    lead = ""
    if lines:
        which = "instance of each sweep point" if part.axes else "instance"
        lead = f"These figures are for one slot: the first of the first solved {which}."
    left = [x for x in part.references if x.verdict.status == "infeasible" and x not in explained]
    if left:
        warnings.append(
            f"The causes of {counted(len(left), 'more infeasible instance')} were not looked for. "
            "`vnoma_opt.explain` finds them."
        )
    shown = {part.point_name(each.case) for each in explained}
    if rest := {part.point_name(each.case) for each in part.references} - shown:
        warnings.append(f"Not worked out for {counted(len(rest), 'sweep point')}.")
    caption = "How full each limit is, and what more of it would save"
    tables = [Table("limits", caption, lines, [lead, *notes], 2)] if lines else []
    return Section(title, points=points, warnings=warnings, tables=tables)


def _name(part: Part, reference: Reference) -> str:
    return part.point_name(reference.case) or reference.case.name
