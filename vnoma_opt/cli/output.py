"""Printing for people and for programs. Results go to standard output, progress to the other."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from vnoma_opt.core.files import to_json
from vnoma_opt.core.solver import Progress
from vnoma_opt.core.text import aligned
from vnoma_opt.reporting.text import printable

_QUIET_S = 1.0
_LOG_EVERY_S = 5.0


def print_json(document: Any) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(to_json(document))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Left-aligned columns. Control characters in users' text are shown, never obeyed."""
    for line in aligned([list(map(printable, row)) for row in rows]):
        print(line)


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """A bar on a terminal, and a line every few seconds elsewhere. Quick jobs show nothing."""
    next_at = time.monotonic() + _QUIET_S
    bar: Any = None

    def show(activity: str, done: int, total: int) -> None:
        nonlocal bar, next_at
        if time.monotonic() < next_at:
            return
        if not sys.stderr.isatty():
            print(f"{activity}: {done:,} of {total:,}", file=sys.stderr)
            next_at = time.monotonic() + _LOG_EVERY_S
            return
        if bar is None:
            bar = stack.enter_context(_progress_bar())
            bar.add_task(activity)
        bar.update(bar.task_ids[0], description=activity, completed=done, total=total)

    with ExitStack() as stack:
        yield show


def _progress_bar() -> Any:
    from rich import console, progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
