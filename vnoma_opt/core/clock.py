"""The clock of time limits and timings. It stands still while compiled code is made or loaded."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Literal

Event = Literal["clock stopped", "clock restarted", "compiling"]


class _Stops:
    """Stops can overlap, as in several threads. Time that they share is taken off once."""

    def __init__(self) -> None:
        self.lock, self.open = threading.Lock(), 0
        self.state: tuple[float, float | None] = 0.0, None
        """The seconds taken off so far, and the reading if it is stopped. Replaced as a whole."""
        self.listener: Callable[[Event], None] | None = None


_stops = _Stops()


def clock() -> float:
    """Seconds since an arbitrary moment. Other processes have other readings."""
    stopped_s, reading = _stops.state
    return time.monotonic() - stopped_s if reading is None else reading


@contextmanager
def clock_stopped() -> Iterator[None]:
    with _stops.lock:
        _stops.open += 1
        if _stops.open == 1:
            _stops.state = _stops.state[0], clock()
            _tell("clock stopped")
    try:
        yield
    finally:
        with _stops.lock:
            _stops.open -= 1
            if not _stops.open:
                _stops.state = time.monotonic() - clock(), None
                _tell("clock restarted")


@cache
def announce_compiling() -> None:
    """Say, once in a process, why the user has to wait."""
    _tell("compiling")
    if not _stops.listener:
        print(
            "Compiling the solver, which can take a minute. Later runs load it from disk. "
            "The wait does not count against time limits or timings.",
            file=sys.stderr,
            flush=True,
        )


def report_to(listener: Callable[[Event], None]) -> None:
    """Pass every event on, as a worker does to its parent."""
    _stops.listener = listener


def _tell(event: Event) -> None:
    if _stops.listener:
        _stops.listener(event)
