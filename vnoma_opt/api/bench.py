"""`bench` and `report`. What they need is imported when they run, so other commands start fast."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import structs

from vnoma_opt.api.dispatch import SolverLike
from vnoma_opt.api.instances import InstanceLike, ProblemLike
from vnoma_opt.api.solve import Effort
from vnoma_opt.core.errors import InputError
from vnoma_opt.core.files import PathLike
from vnoma_opt.core.solver import Progress, silent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from vnoma_opt.study.results import Results

StudyLike = Mapping[str, Any] | InstanceLike | Iterable[InstanceLike]

_LATER_STUDY = (
    "This is the last study that was finished in this folder. A later one is unfinished: run its "
    "`bench` command again to finish it."
)


def bench(
    study: StudyLike,
    output: PathLike,
    *,
    problem: ProblemLike | None = None,
    solvers: Iterable[SolverLike] | Mapping[str, Any] = (),
    seeds: int | None = None,
    time_limit: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    reuse: Iterable[PathLike] = (),
    retry_failed: bool = False,
    fresh: bool = False,
    draw: bool = True,
    progress: Progress = silent,
) -> "Results":
    """Run a study, score every run against the optimum, and write the report.

    A run that is already stored in `output` is reused, unless a file that it used has changed.

    Args:
        study: A `.toml` file, a dictionary with the same keys, or one or more instances.
        output: The folder for the stored runs, results.csv and the report.
        problem: Your own problem's `.py` file, or a variant's, instead of the study's problem.
        solvers: Solvers to add to the study's own: names, `.py` files or functions. A dictionary
            gives each its label.
        seeds: How many runs each solver gets on each instance, instead of the study's number.
        time_limit: Seconds for one run, instead of the study's.
        jobs: How many worker processes to use. The default is one for each core.
        scheduler: The address of a Dask cluster on which to run instead.
        device: The torch device on which the built-in learners train.
        reuse: Other studies' folders, from which equal runs and trainings are copied.
        retry_failed: Whether to run again what crashed or timed out.
        fresh: Whether to run everything again, whatever is stored.
        draw: Whether to explain the optimum, and to write the page, the tables and the figures.
        progress: Called with the activity, the parts that are done, and their total.

    Returns:
        One row for each run. A run that fails is a row too.

    Raises:
        InputError: If the study is not valid, or a file of yours is in the way.
    """
    from vnoma_opt.reporting.data_files import data_files
    from vnoma_opt.reporting.folder import require_ours
    from vnoma_opt.study.request import plan_of
    from vnoma_opt.study.run import run_study
    from vnoma_opt.study.store import reading

    plan, folder = plan_of(study, solvers, seeds, time_limit, problem), Path(output)
    require_ours(folder)
    results = run_study(
        plan,
        folder,
        jobs=jobs,
        address=scheduler,
        device=device,
        reuse=reuse,
        retry_failed=retry_failed,
        fresh=fresh,
        explain=draw,
        progress=progress,
    )
    with reading(folder) as store:
        files = data_files(results, store)
    return _write(
        results, files, folder, Effort.checked(jobs=jobs).processes if draw else 0, progress
    )


def report(
    folder: PathLike, output: PathLike | None = None, *, progress: Progress = silent
) -> "Results":
    """Draw a study's report again from its stored results.

    It shows the last study that was finished in the folder or, if none was, the unfinished one.

    Args:
        folder: The output folder of `bench`. It may be read-only if `output` is given.
        output: Where to write the report. The default is `folder`.
        progress: Called with the activity, the parts that are done, and their total.

    Returns:
        One row for each run that has ended.

    Raises:
        InputError: If the folder holds no results, or a file of yours is in the way.
    """
    from vnoma_opt.reporting.data_files import data_files
    from vnoma_opt.study.results import collect
    from vnoma_opt.study.store import reading

    with reading(Path(folder)) as store:
        finished = store.last_finished()
        results = collect(finished or store)
        files = data_files(results, finished or store)
        later = [_LATER_STUDY] if finished and store.has_unfinished_study else []
    try:
        return _write(results, files, Path(output or folder), Effort().processes, progress, later)
    except InputError as error:
        if output or os.access(folder, os.W_OK):
            raise
        raise InputError(f"{folder}: is read-only; name a folder for the report with -o") from error


def figures(results: "Results | PathLike", **style: Any) -> dict[str, "Figure"]:
    """Make the report's figures as matplotlib objects, to show, change or save.

    Args:
        results: What `bench` or `report` returned, or the output folder of `bench`.
        **style: Keys of the study's `[report]` table, such as `labels`, `order` or `font_size`,
            to use instead of the study's own.

    Returns:
        Each figure by the name of its file in `figures/`, without the ending.

    Raises:
        InputError: If the folder holds no results, or a key of the style is not valid.
    """
    from vnoma_opt.reporting.page import sections
    from vnoma_opt.study.config import Style, checked
    from vnoma_opt.study.results import Results, collect
    from vnoma_opt.study.store import reading

    if not isinstance(results, Results):
        with reading(Path(results)) as store:
            results = collect(store.last_finished() or store)
    manifest = results.manifest
    chosen = checked(structs.asdict(manifest.style) | style, Style)
    chosen.require_known([each.label for each in manifest.solvers], manifest.cases[0].point)
    found, notes = sections(replace(results, manifest=structs.replace(manifest, style=chosen)))
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return {each.name: each.figure for section in found for each in section.pictures}


def _write(
    results: "Results",
    files: dict[str, bytes],
    folder: Path,
    drawing_jobs: int,
    progress: Progress,
    notes: Iterable[str] = (),
) -> "Results":
    from vnoma_opt.reporting.folder import write_files
    from vnoma_opt.reporting.rendering import report_files

    if drawing_jobs:
        progress("drawing the report", 0, 1)
        drawn, of_fonts = report_files(results, drawing_jobs, files)
        files, notes = files | drawn, (*notes, *of_fonts)
    results = replace(results, warnings=(*results.warnings, *notes, *write_files(folder, files)))
    for warning in results.warnings:
        warnings.warn(warning, stacklevel=3)
    return results
