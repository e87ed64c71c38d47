"""Bound the optimum from below with the CVXPY relaxation."""

from argparse import ArgumentParser, Namespace

import vnoma_opt
from vnoma_opt.cli import arguments
from vnoma_opt.cli.output import print_json, print_table, showing_progress


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_instance(parser)
    arguments.add_time_limit(parser)
    arguments.add_json(parser)


def run(given: Namespace) -> int:
    with showing_progress() as progress:
        found = vnoma_opt.bound(given.instance, time_limit=given.time_limit, progress=progress)
    if given.json:
        print_json(vars(found) | {"status": "infeasible" if found.infeasible else "bounded"})
    else:
        value = "infeasible" if found.infeasible else f"{found.bound:.7g} J"
        print_table(
            [
                ("instance", f"{found.instance} ({found.problem})"),
                ("bound", value + (f" ({found.message})" if found.message else "")),
                ("time", f"{found.seconds:.3g} s"),
            ]
        )
    return int(found.infeasible)
