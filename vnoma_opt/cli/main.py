"""The `vnoma-opt` command."""

import argparse
import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence

from vnoma_opt import InputError, ToolkitFault, __version__
from vnoma_opt.cli import convert, generate, solve, study, suite, train

_COMMANDS = (
    solve.add_solve,
    solve.add_check,
    solve.add_bound,
    solve.add_compare,
    generate.add_generate,
    convert.add_convert,
    solve.add_export,
    solve.add_solvers,
    train.add_train,
    study.add_bench,
    study.add_report,
    suite.add_suite,
)
"""Each adds its arguments and what to run. Its docstring is its help."""


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="vnoma-opt",
        description="Proven optima and optimality gaps for vehicular edge-computing offloading.",
    )
    parser.add_argument("--version", action="version", version=f"vnoma-opt {__version__}")
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for add in _COMMANDS:
        name = add.__name__.removeprefix("add_")
        add(choices.add_parser(name, help=add.__doc__, description=add.__doc__))
    parsed = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_: f"vnoma-opt: warning: {message}\n"
    atexit.register(gc.freeze)  # collecting Numba's objects at the end only wastes time
    try:
        exit_code: int = parsed.run(parsed)
        sys.stdout.flush()
        return exit_code
    except InputError as error:
        print(f"vnoma-opt: error: {error}", file=sys.stderr)
        return 2
    except ToolkitFault as error:
        print(f"vnoma-opt: FAULT IN THE TOOLKIT, please report it: {error}", file=sys.stderr)
        return 3
    except KeyboardInterrupt:
        print("vnoma-opt: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as in `vnoma-opt solve ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
