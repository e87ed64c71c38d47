"""The commands `solve`, `check`, `bound`, `export` and `solvers`."""

import textwrap
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from contextlib import nullcontext

import vnoma_opt
from vnoma_opt.api.explain import limit_spec_of
from vnoma_opt.api.instances import only_slot, problem_of
from vnoma_opt.cli import arguments
from vnoma_opt.cli.output import print_json, print_table, showing_progress
from vnoma_opt.cli.summary import show
from vnoma_opt.core.files import replacing, require_writable, to_json
from vnoma_opt.reporting.text import counted


def add_solve(parser: ArgumentParser) -> None:
    """Find the best decision with a proof, or score another solver against it."""
    parser.set_defaults(run=_solve)
    arguments.add_instance(parser)
    parser.add_argument(
        "--solver",
        default="exact",
        metavar="NAME|FILE.py",
        help="one of `solvers` (default: exact), or your own file",
    )
    parser.add_argument("--policy", metavar="FILE", help="a learner's policy, from `train`")
    arguments.add_set(parser, "a solver option; see `solvers`")
    arguments.add_seed(parser)
    arguments.add_scoring(parser)
    parser.add_argument("-o", "--output", metavar="FILE", help="write the solution file")
    parser.add_argument("--plot", metavar="FILE", help="draw the decision: .png, .svg or .pdf")
    parser.add_argument(
        "--explain",
        action="store_true",
        help="show what more of each limit would save, or why a slot is infeasible",
    )
    parser.add_argument("--slot", type=int, metavar="T", help="the slot to draw or to explain")


def _solve(given: Namespace) -> int:
    inputs = (given.instance, given.solver, given.policy, given.problem)
    for output in filter(None, (given.output, given.plot)):
        require_writable(output, inputs=tuple(filter(None, inputs)))
    if given.plot and not given.plot.lower().endswith((".png", ".svg", ".pdf")):
        raise vnoma_opt.InputError(f"{given.plot}: the name must end in .png, .svg or .pdf")
    instance = vnoma_opt.load(given.instance, given.problem)
    if given.explain:
        limit_spec_of(instance)
    if given.slot is not None:
        if not (given.explain or given.plot):
            raise vnoma_opt.InputError("--slot: needs --explain or --plot")
        only_slot(instance, given.slot)
    with showing_progress() as progress:
        result = vnoma_opt.solve(
            instance,
            given.solver,
            policy=given.policy,
            options=arguments.settings(given.set),
            seed=given.seed,
            gap=given.gap,
            time_limit=given.time_limit,
            reference=given.reference,
            jobs=given.jobs,
            progress=progress,
        )
    if given.output:
        result.save(given.output)
    exit_code = show(result, given.json, given.gap, _explain(result, given))
    if given.plot and result.decisions[given.slot or 0] is not None:
        _plot(result, given.slot or 0, given.plot)
    return exit_code


def _explain(result: vnoma_opt.Result, given: Namespace) -> vnoma_opt.Explanation | None:
    if not given.explain:
        return None
    effort = {key: vars(given)[key] for key in ("slot", "gap", "time_limit", "jobs")}
    with showing_progress() as progress:
        return vnoma_opt.explain(result, progress=progress, **effort)


def _plot(result: vnoma_opt.Result, slot: int, path: str) -> None:
    from vnoma_opt.reporting.figure import Fonts, PaperFigure, drawing

    fonts = Fonts.for_text(result.solver or "", None, 10)
    # A problem file's own `plot` keeps matplotlib's settings, such as math in labels.
    with drawing(fonts) if problem_of(result.instance).has_tasks else nullcontext():
        figure = PaperFigure((6.4, 3.6), layout="constrained")
        figure.fonts = fonts
        result.plot(slot, figure.subplots())
    with replacing(path) as draft:
        figure.savefig(draft)


def add_check(parser: ArgumentParser) -> None:
    """Score a decision made anywhere: its cost, each violation, and its gap."""
    parser.set_defaults(run=_check)
    arguments.add_instance(parser)
    parser.add_argument("solution", metavar="SOLUTION", help="a solution file; `slots` is enough")
    parser.add_argument(
        "--any-instance",
        action="store_true",
        help="score the decisions even if they were made for another instance",
    )
    arguments.add_scoring(parser)


def _check(given: Namespace) -> int:
    with showing_progress() as progress:
        result = vnoma_opt.check(
            given.instance,
            given.solution,
            problem=given.problem,
            any_instance=given.any_instance,
            gap=given.gap,
            time_limit=given.time_limit,
            reference=given.reference,
            jobs=given.jobs,
            progress=progress,
        )
    return show(result, given.json, given.gap)


def add_bound(parser: ArgumentParser) -> None:
    """Bound the optimum from below with the CVXPY relaxation."""
    parser.set_defaults(run=_bound)
    arguments.add_instance(parser)
    arguments.add_time_limit(parser)
    arguments.add_json(parser)


def _bound(given: Namespace) -> int:
    instance = vnoma_opt.load(given.instance, given.problem)
    with showing_progress() as progress:
        found = vnoma_opt.bound(instance, time_limit=given.time_limit, progress=progress)
    if given.json:
        print_json(vars(found) | {"status": "infeasible" if found.infeasible else "bounded"})
    else:
        value = (
            "infeasible" if found.infeasible else problem_of(instance).objective.shown(found.bound)
        )
        print_table(
            [
                ("instance", f"{found.instance} ({found.problem})"),
                ("bound", value + (f" ({found.message})" if found.message else "")),
                ("time", f"{found.seconds:.3g} s"),
            ]
        )
    return int(found.infeasible)


def add_compare(parser: ArgumentParser) -> None:
    """Test your own problem's model against its evaluator, on optimal and random decisions."""
    parser.set_defaults(run=_compare)
    arguments.add_instance(parser)
    parser.add_argument(
        "--decisions", type=int, default=40, metavar="N", help="for each slot (default: 40)"
    )
    arguments.add_seed(parser)
    arguments.add_time_limit(parser)


def _compare(given: Namespace) -> int:
    with showing_progress() as progress:
        count = vnoma_opt.compare(
            given.instance,
            problem=given.problem,
            decisions=given.decisions,
            seed=given.seed,
            time_limit=given.time_limit,
            progress=progress,
        )
    print(f"the model and the evaluator agree on {counted(count, 'decision')}")
    return 0


def add_export(parser: ArgumentParser) -> None:
    """Write the general Pyomo model for any other solver."""
    parser.set_defaults(run=_export)
    arguments.add_instance(parser)
    parser.add_argument("--slot", type=int, metavar="T", help="only this slot (default: all)")
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help=".lp or .mps for the 0-1 model, .nl for the MINLP",
    )


def _export(given: Namespace) -> int:
    require_writable(given.output, inputs=(given.instance,))
    vnoma_opt.export(given.instance, given.output, slot=given.slot, problem=given.problem)
    print(f"wrote {given.output}")
    return 0


def add_solvers(parser: ArgumentParser) -> None:
    """List the solvers, their problems and their options."""
    parser.set_defaults(run=_solvers)
    arguments.add_problem(parser)
    arguments.add_json(parser)


def _solvers(given: Namespace) -> int:
    if given.json:
        print_json(vnoma_opt.solvers(given.problem))
        return 0
    problems = defaultdict(list)
    for solver in vnoma_opt.solvers(given.problem):
        pairs = (
            f"{key}={to_json(value).decode().strip()}" for key, value in solver.options.items()
        )
        problems[solver.name, solver.summary, " ".join(pairs).replace('"', "")].append(
            solver.problem
        )
    rows = [("solver", "problems", "what it does; options and their defaults")]
    for (name, summary, options), names in problems.items():
        rows.append((name, ", ".join(names), summary))
        rows += [("", "", f"  {line}") for line in textwrap.wrap(options, 66)]
    print_table(rows)
    return 0
