"""Make an instance from a seed."""

from argparse import ArgumentParser, Namespace

import vnoma_opt
from vnoma_opt.cli import arguments
from vnoma_opt.cli.output import counted
from vnoma_opt.core.files import require_writable
from vnoma_opt.run.instances import PROBLEMS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("problem", metavar="|".join(PROBLEMS))
    parser.add_argument("--vehicles", type=int, metavar="N")
    parser.add_argument("--slots", type=int, metavar="T")
    arguments.add_seed(parser)
    arguments.add_set(parser, "a generator setting; LOW,HIGH is a uniform range")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help=".json or .json.gz")
    parser.epilog = " ".join(
        f"Settings of {name}: {', '.join(problem.settings.__struct_fields__)}."
        for name, problem in PROBLEMS.items()
    )


def run(given: Namespace) -> int:
    require_writable(given.output)
    sizes = [f"{key}={n}" for key in ("vehicles", "slots") if (n := vars(given)[key]) is not None]
    settings = arguments.settings(sizes + given.set)
    if reserved := settings.keys() & {"seed", "problem"}:
        raise vnoma_opt.InputError(f"--set {reserved.pop()}: is an argument, not a setting")
    instance = vnoma_opt.generate(given.problem, seed=given.seed, **settings)
    vnoma_opt.save(instance, given.output)
    print(f"wrote {given.output}: {instance.name}, {counted(len(instance.slots), 'slot')}")
    return 0
