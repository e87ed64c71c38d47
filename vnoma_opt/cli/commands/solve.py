"""Find the best decision with a proof, or score another solver against it."""

from argparse import ArgumentParser, Namespace

import vnoma_opt
from vnoma_opt.cli import arguments
from vnoma_opt.cli.output import showing_progress
from vnoma_opt.cli.summary import show
from vnoma_opt.core.files import require_writable


def add_arguments(parser: ArgumentParser) -> None:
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


def run(given: Namespace) -> int:
    if given.output:
        inputs = (given.instance, given.solver, given.policy)
        require_writable(given.output, inputs=tuple(filter(None, inputs)))
    with showing_progress() as progress:
        result = vnoma_opt.solve(
            given.instance,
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
    return show(result, given.json, given.gap)
