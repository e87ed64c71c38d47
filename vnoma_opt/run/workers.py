"""A pool of warm workers on one machine."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from vnoma_opt.core.errors import InputError
from vnoma_opt.run.worker import CallFailed, Worker

T = TypeVar("T")

TOOLKIT = "the toolkit's own code"


class Workers:
    """A worker stays warm for the same code, and never runs another user's solver."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[tuple[str, Worker]] = []
        self._busy: set[Worker] = set()
        self._closed = False
        self.activity: str | None = None
        """What a long call last said of itself."""

    def call(self, code: str, function: Callable[..., T], *arguments: Any) -> T:
        try:
            return self._call(code, function, arguments)
        except CallFailed as failure:
            if (
                failure.refused and code == TOOLKIT
            ):  # a missing extra or a misfit policy is no result
                raise InputError(failure.message) from None
            if not failure.killed_from_outside:
                raise
        # It may have been anyone's `kill`, which says nothing of the solver. Twice is a crash.
        return self._call(code, function, arguments)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            workers = [*self._busy, *(worker for _, worker in self._idle)]
        for worker in workers:
            worker.close()

    def _call(self, code: str, function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
        worker = self._take(code)
        try:
            return worker.call(function, *arguments, progress=self._note)
        finally:
            with self._lock:
                self.activity = None
                self._busy.remove(worker)
                if not worker.closed:
                    self._idle.append((code, worker))

    def _take(self, code: str) -> Worker:
        with self._lock:
            if self._closed:
                raise InterruptedError("the study has stopped")
            warm = [each for each in self._idle if each[0] == code]
            if warm:
                self._idle.remove(warm[-1])
            elif self._idle:  # runs come solver by solver, so it would not be used again
                self._idle.pop(0)[1].close()
            worker = warm[-1][1] if warm else Worker()
            self._busy.add(worker)
            return worker

    def _note(self, activity: str, done: int, total: int) -> None:
        self.activity = f"{activity}, {done:,} of {total:,}"
