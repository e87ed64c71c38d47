"""One slot on the map: the optimum, and each solver that misses it, with what it does otherwise."""

from typing import Any

import numpy as np

from vnoma_opt.api.decision_map import draw_map
from vnoma_opt.core.problem import ReportSpec
from vnoma_opt.reporting.blocks import Picture, Section
from vnoma_opt.reporting.canvas import RING, Canvas, short
from vnoma_opt.reporting.kinds import misses
from vnoma_opt.reporting.part import Part
from vnoma_opt.reporting.text import counted, listed, significant
from vnoma_opt.study.names import file_stem
from vnoma_opt.study.records import CaseInfo, RunRecord
from vnoma_opt.study.results import Reference, Row

_TITLE = "One slot on the map"
_MARK: dict[str, Any] = RING | {"color": "#b00020", "ms": 10.5}


def maps(part: Part, canvas: Canvas) -> Section | None:
    """Where there are no tasks or no decisions, the section before this one says so."""
    if not (part.built_in and any(map(part.best_run, part.references))):
        return None
    drawable = [x for x in part.references if x.case.task_position_m and part.best_run(x)]
    if not drawable:
        return Section(_TITLE, "No instance with a feasible run has a task in its first slot.")
    missing = [solver for solver, rows in part.by_solver.items() if misses(rows)]
    # The slot should show the most misses, the user's above all, and be at a middle sweep point.
    middle = len(drawable) // 2 if part.axes else 0
    runs = {each: _missing_runs(part, each) for each in drawable[middle:] + drawable[:middle]}
    reference = max(runs, key=lambda x: (len(runs[x].keys() & part.users), len(runs[x])))
    case, spec, best = reference.case, part.built_in.report_spec, part.best_run(reference)
    assert best
    name = (
        "best known"
        if not part.is_proven(reference)
        else part.style.labels.get("optimum", "optimum")
    )
    pictures = [_map(canvas, case, spec, best, None, name, "map-optimum")]
    for solver in missing:
        if row := runs[reference].get(solver):
            stem = file_stem(f"map-{row.config.label}")
            pictures.append(_map(canvas, case, spec, row.record, best, solver, stem))
    point = f" ({part.point_name(case)})" if part.axes else ""
    lead = (
        f"This is the first slot of {case.name}{point}. A line joins a task to the {spec.site} "
        f"that runs it. A red ring marks a task that is run in another way than in the {name}, "
        f"and a red diamond one that is only run at another {spec.site}."
    )
    if not np.isfinite(case.task_position_m + case.site_position_m).all():
        lead += " What has no position in the instance is placed only for the drawing."
    absent = [solver for solver in missing if solver not in runs[reference]]
    note = (
        f"Not drawn, for lack of a decision or of a miss here: {listed(absent)}." if absent else ""
    )
    return Section(_TITLE, lead, pictures=pictures, note=note)


def _missing_runs(part: Part, reference: Reference) -> dict[str, Row]:
    """Each solver's first run that is worse than the best one in the first slot."""
    best = part.best_run(reference)
    least = (best and best.outcomes[0].cost) or 0.0
    return {
        row.solver: row
        for row in reversed(part.by_instance[reference])
        if row.record.measures
        and row.status != "optimal"
        and (not (first := row.record.outcomes[0]).feasible or (first.cost or 0.0) > least)
    }


def _map(
    canvas: Canvas,
    case: CaseInfo,
    spec: ReportSpec,
    run: RunRecord,
    best: RunRecord | None,
    title: str,
    name: str,
) -> Picture:
    assert run.measures
    axes, sketch, first = canvas.axes(), run.measures.sketch, run.outcomes[0]
    kind, site = np.array(sketch.kind), np.array(sketch.site)
    positions = (np.reshape(each, (-1, 2)) for each in (case.task_position_m, case.site_position_m))
    legend, tasks, _ = draw_map(axes, spec, next(positions), next(positions), kind, site)
    axes.locator_params(nbins=4)
    verdict = f"{significant(first.cost)} {case.objective.unit}".strip()
    verdict = verdict if first.feasible else "breaks a limit"
    axes.set_title(f"{short(title)}: {verdict}")
    caption = [f"{title} in the first slot of {case.name}: {verdict}."]
    if best and best.measures:
        other_way = kind != best.measures.sketch.kind
        elsewhere = ~other_way & (site != best.measures.sketch.site)
        for marked, look, words in (
            (other_way, _MARK, "run another way"),
            (elsewhere, _MARK | {"marker": "D", "ms": 8.5}, f"at another {spec.site}"),
        ):
            if marked.any():
                legend.append((axes.plot(*tasks[marked].T, **look)[0], words))
        caption.append(
            f"Of {counted(int((kind >= 0).sum()), 'task')}, it runs {other_way.sum():,} in another "
            f"way, and {elsewhere.sum():,} at another {spec.site}."
        )
        if not (other_way | elsewhere).any():
            caption.append("It differs only in how it shares or uses the resources.")
    return canvas.picture(axes, name, caption, legend)
