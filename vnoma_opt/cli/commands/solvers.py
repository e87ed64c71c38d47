"""List the solvers, their problems and their options."""

import textwrap
from argparse import ArgumentParser, Namespace
from collections import defaultdict

import vnoma_opt
from vnoma_opt.cli import arguments
from vnoma_opt.cli.output import print_json, print_table
from vnoma_opt.core.files import to_json


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_json(parser)


def run(given: Namespace) -> int:
    if given.json:
        print_json(vnoma_opt.solvers())
        return 0
    problems = defaultdict(list)
    for solver in vnoma_opt.solvers():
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
