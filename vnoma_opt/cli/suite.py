"""The command `suite`."""

from argparse import ArgumentParser, Namespace

from vnoma_opt.api.instances import PROBLEMS
from vnoma_opt.cli import arguments
from vnoma_opt.cli.output import print_json, print_table, showing_progress
from vnoma_opt.reporting.text import counted


def add_suite(parser: ArgumentParser) -> None:
    """List, recheck or rebuild the published instances, which every command takes by name."""
    parser.set_defaults(run=_suite)
    parser.add_argument(
        "patterns", nargs="*", metavar="NAME", help="such as 'noma-*' (default: all)"
    )
    action = parser.add_mutually_exclusive_group().add_argument
    action("--names", action="store_true", help="print only the names, to hand them to `bench`")
    action("--check", action="store_true", help="recheck recipes and solutions, without solving")
    action("--rebuild", metavar="DIR", help="generate and solve into DIR, and compare; resumable")
    arguments.add_time_limit(parser, "to rebuild one instance")
    parser.add_argument("--jobs", type=int, metavar="N", help="processes (default: every core)")
    arguments.add_json(parser)


def _suite(given: Namespace) -> int:
    return _verify(given) if given.check or given.rebuild is not None else _list(given)


def _list(given: Namespace) -> int:
    from dataclasses import asdict

    from vnoma_opt.suite import list_suite

    entries = list_suite(*given.patterns)
    if given.json:
        files = ("instance_file", "solution_file")
        print_json([asdict(e) | {key: str(getattr(e, key)) for key in files} for e in entries])
    elif given.names:
        print(*(entry.name for entry in entries), sep="\n")
    else:
        rows = [["name", "tasks", "slots", "best", "bound", "status", "about"]]
        for entry in entries:
            best = entry.best
            status = "optimal" if best.status == "optimal" else f"open, {best.gap:.2%}"
            costs = map(
                PROBLEMS[entry.recipe.problem].objective.shown, (best.objective, best.bound)
            )
            sizes = str(best.tasks), str(best.slots)
            rows.append([entry.name, *sizes, *costs, status, entry.recipe.about])
        print_table(rows)
    return 0


def _verify(given: Namespace) -> int:
    from vnoma_opt.suite import rebuild, recheck

    reports = []
    with showing_progress() as progress:
        effort = {"time_limit": given.time_limit, "jobs": given.jobs, "progress": progress}
        outcomes = (
            recheck(given.patterns)
            if given.check
            else rebuild(given.rebuild, given.patterns, **effort)
        )
        for outcome in outcomes:
            result = outcome.result
            figures = {key: getattr(result, key, None) for key in ("status", "objective", "bound")}
            reports.append({"name": outcome.name, **figures, "faults": outcome.faults})
            if given.json:
                continue
            if result and not outcome.faults:
                shown = PROBLEMS[result.instance.problem].objective.shown
                cost, bound = shown(result.objective or 0.0), shown(result.bound or 0.0)
                verdict = f"{result.status}, {cost}, bound {bound}"
            else:
                verdict = f"FAULT: {'; '.join(outcome.faults)}"
            print(f"{outcome.name}: {verdict}", flush=True)
    faulty = sum(bool(report["faults"]) for report in reports)
    if given.json:
        print_json(reports)
    else:
        print(f"{counted(len(reports), 'instance')}, {faulty} with a fault")
    return 1 if faulty else 0
