"""The time and work that a search may take, and Ctrl-C as a request to stop with what it has."""

import math
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Protocol

from vnoma_opt.core.clock import clock

WORK_PER_SECOND = 1_000_000
"""Each step of a search counts about its microseconds on one core, estimated from its size."""


class Flag(Protocol):
    def is_set(self) -> bool: ...
    def set(self) -> None: ...


class _Flag:
    """Nothing waits for it, so it needs none of the locks of a `threading.Event`."""

    _raised = False

    def is_set(self) -> bool:
        return self._raised

    def set(self) -> None:
        self._raised = True


class _WorkCounter(threading.local):
    done = 0


_work = _WorkCounter()


def count_work(amount: float) -> None:
    """Advance this thread's work counter: a clock that reads the same on every run."""
    _work.done += math.ceil(amount)


def work_done() -> int:
    return _work.done


@dataclass(frozen=True)
class Budget:
    ends_at: float
    interrupt: Flag = field(default_factory=_Flag)
    time_limit_s: float = math.inf
    """The limit as it was asked for. Unlike the time left, it does not depend on the clock."""
    work_ends_at: float | None = None
    """If set, `share` divides the work, so the clock can stop a search but never steer it."""

    @classmethod
    def of(cls, seconds: float) -> "Budget":
        return cls(clock() + seconds, time_limit_s=seconds)

    @property
    def seconds_left(self) -> float:
        return 0.0 if self.interrupt.is_set() else max(self.ends_at - clock(), 0.0)

    @property
    def work_left(self) -> float:
        return math.inf if self.work_ends_at is None else max(self.work_ends_at - _work.done, 0)

    @property
    def spent(self) -> bool:
        return self.work_left == 0 or self.seconds_left == 0

    def share(self, fraction: float) -> "Budget":
        """A part of what is left, which the same Ctrl-C ends."""
        if self.work_ends_at is None:
            return self.at_most(self.seconds_left * fraction)
        return self.at_most_work(self.work_left * fraction)

    def at_most(self, seconds: float) -> "Budget":
        return replace(self, ends_at=min(self.ends_at, clock() + seconds))

    def at_most_work(self, work: float) -> "Budget":
        work = min(self.work_left, work)  # whole numbers add up exactly, whatever was done before
        return replace(self, work_ends_at=_work.done + int(work) if work < math.inf else work)


UNLIMITED = Budget(math.inf)


@contextmanager
def stopping_on_interrupt(budget: Budget) -> Iterator[None]:
    """Let the first Ctrl-C end the budget. A second one raises `KeyboardInterrupt` as usual.

    The program's own Python handler is called too. SIGINT is left alone if it is ignored or is
    handled outside Python, as by a host that embeds the interpreter.
    """
    previous = signal.getsignal(signal.SIGINT)
    handling = callable(previous)

    def stop(number: int, frame: FrameType | None) -> None:
        signal.signal(signal.SIGINT, previous)
        budget.interrupt.set()
        if callable(previous) and previous is not signal.default_int_handler:
            previous(number, frame)

    try:
        if handling:
            signal.signal(signal.SIGINT, stop)
    except ValueError:  # only the main interpreter's main thread may set a handler
        handling = False
    try:
        yield
    finally:
        if handling:
            signal.signal(signal.SIGINT, previous)
