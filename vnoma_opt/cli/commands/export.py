"""Write the general Pyomo model for any other solver."""

from argparse import ArgumentParser, Namespace

import vnoma_opt
from vnoma_opt.cli import arguments
from vnoma_opt.core.files import require_writable


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_instance(parser)
    parser.add_argument("--slot", type=int, metavar="T", help="only this slot (default: all)")
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help=".lp or .mps for the 0-1 model, .nl for the MINLP",
    )


def run(given: Namespace) -> int:
    require_writable(given.output, inputs=(given.instance,))
    vnoma_opt.export(given.instance, given.output, slot=given.slot)
    print(f"wrote {given.output}")
    return 0
