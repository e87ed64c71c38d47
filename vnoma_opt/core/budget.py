"""The time a search may take, and Ctrl-C as a request to stop with what it has."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol


class Flag(Protocol):
    def is_set(self) -> bool: ...
    def set(self) -> None: ...


@dataclass(frozen=True)
class Budget:
    ends_at: float
    interrupt: Flag = field(default_factory=threading.Event)

    @classmethod
    def of(cls, seconds: float) -> "Budget":
        return cls(time.monotonic() + seconds)

    @property
    def seconds_left(self) -> float:
        return 0.0 if self.interrupt.is_set() else max(self.ends_at - time.monotonic(), 0.0)

    @property
    def spent(self) -> bool:
        return self.seconds_left == 0

    def share(self, fraction: float) -> "Budget":
        """A part of the time left, which the same Ctrl-C ends."""
        return Budget(time.monotonic() + self.seconds_left * min(fraction, 1.0), self.interrupt)

    def at_most(self, seconds: float) -> "Budget":
        return Budget(min(self.ends_at, time.monotonic() + seconds), self.interrupt)


@contextmanager
def stopping_on_interrupt(budget: Budget) -> Iterator[None]:
    """Let the first Ctrl-C end the budget. A second one raises `KeyboardInterrupt` as usual."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def stop(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        budget.interrupt.set()

    previous = signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
