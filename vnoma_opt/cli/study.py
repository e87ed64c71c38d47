"""The commands `bench` and `report`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from vnoma_opt.api.bench import bench, report
from vnoma_opt.cli import arguments
from vnoma_opt.cli.output import print_json, print_table, showing_progress
from vnoma_opt.reporting.text import counted

if TYPE_CHECKING:
    from vnoma_opt.study.results import Results


def add_report(parser: ArgumentParser) -> None:
    """Draw a study's report again from its stored results."""
    parser.set_defaults(run=_report)
    parser.add_argument("folder", type=Path, metavar="DIR", help="the output of `bench`")
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", help="write here, not in DIR")
    arguments.add_json(parser)


def _report(given: Namespace) -> int:
    with showing_progress() as progress:
        results = report(given.folder, given.output, progress=progress)
    return _show(results, given.output or given.folder, given.json, drawn=True)


def _show(results: "Results", folder: Path, as_json: bool, drawn: bool) -> int:
    """Failed runs are results too, so the exit code is 0."""
    from vnoma_opt.reporting.answer import answer
    from vnoma_opt.reporting.part import parts_of
    from vnoma_opt.reporting.text import printable
    from vnoma_opt.study.columns import of_runs

    files = {"results": str(folder / "results.csv")}
    files |= {"report": str(folder / "index.html")} if drawn else {}
    if as_json:
        counts = {"runs": len(results.rows), "failed": results.failed, "missing": results.missing}
        named, lines = of_runs(results)
        rows = [dict(zip(dict(named), line, strict=True)) for line in lines]
        print_json(
            counts
            | {"jobs_done": results.jobs_done, "reused": results.reused}
            | files
            | {"rows": rows}
        )
        return 0
    for section in map(answer, parts_of(results)):
        table = section.tables[0]
        print_table([table.headings, *([cell.text for cell in row] for row in table.rows)])
        print("", *map(printable, [section.lead, *table.warnings]), "", sep="\n")
    missing = f", {results.missing:,} missing" if results.missing else ""
    print(f"{counted(len(results.rows), 'run')}, {results.failed:,} failed{missing}")
    if results.reused:
        print(f"{results.reused:,} of them were reused from storage; --fresh runs them again")
    if died := [row for row in results.rows if row.status in ("crashed", "timeout")]:
        print(printable(f"{died[0].solver}: {died[0].status}: {died[0].message}"))
        print("failed runs are kept until their solver changes, or `bench` gets --retry-failed")
    if any(row.record.log or (row.training and row.training.log) for row in results.rows):
        print(f"what your code printed is in {folder / 'logs'}")
    print(f"wrote {' and '.join(files.values())}")
    return 0


def add_bench(parser: ArgumentParser) -> None:
    """Run solvers on a study's instances, score them against the optimum, and write a report."""
    parser.set_defaults(run=_bench)
    add = parser.add_argument
    add("study", nargs="+", metavar="STUDY.toml|INSTANCE", help="one study file, or instances")
    add("-o", "--output", required=True, metavar="DIR", help="only the runs it lacks are done")
    arguments.add_problem(parser)
    add("--solver", action="append", default=[], metavar="NAME|FILE.py", help="add a solver")
    add("--seeds", type=int, metavar="N", help="runs of each (default: the study's, or 1)")
    seconds = arguments.quantity("time_limit_s")
    add(
        "--time-limit",
        type=seconds,
        metavar="S",
        help="seconds a run (default: the study's, or 60)",
    )
    add("--jobs", type=int, metavar="N", help="worker processes (default: every core)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")
    add("--device", default="cpu", help="where the learners train, such as cuda (default: cpu)")
    add("--reuse", action="append", default=[], metavar="DIR", help="copy equal runs from here")
    add("--retry-failed", action="store_true", help="run again what crashed or timed out")
    add("--fresh", action="store_true", help="run everything again, whatever DIR has stored")
    add("--no-report", dest="draw", action="store_false", help="write only the CSV files")
    add("--dry-run", action="store_true", help="list the runs and write DIR/instances/ only")
    arguments.add_json(parser)


def _bench(given: Namespace) -> int:
    if given.dry_run:
        return _dry_run(given)
    with showing_progress() as progress:
        results = bench(
            given.study,
            given.output,
            problem=given.problem,
            solvers=given.solver,
            seeds=given.seeds,
            time_limit=given.time_limit,
            jobs=given.jobs,
            scheduler=given.scheduler,
            device=given.device,
            reuse=given.reuse,
            retry_failed=given.retry_failed,
            fresh=given.fresh,
            draw=given.draw,
            progress=progress,
        )
    return _show(results, Path(given.output), given.json, given.draw)


def _dry_run(given: Namespace) -> int:
    from vnoma_opt.study.request import plan_of
    from vnoma_opt.study.solution_files import write_instances

    plan = plan_of(given.study, given.solver, given.seeds, given.time_limit, given.problem)
    folder = Path(given.output, "instances")
    files = write_instances(plan.cases, folder)
    runs = [
        {
            "instance": plan.cases[run.case].name,
            "solver": plan.solvers[run.solver].info.label,
            "seed": run.seed,
            "file": str(files[run.case]),
        }
        for run in plan.runs
    ]
    if given.json:
        print_json({"trainings": len(plan.trainings), "runs": runs})
        return 0
    print_table([list(runs[0]), *([str(cell) for cell in run.values()] for run in runs)])
    trainings = counted(len(plan.trainings), "training")
    print(f"\n{counted(len(runs), 'run')} and {trainings}; the instances are in {folder}")
    return 0
