"""A pool of warm worker processes on one machine, and the scheduling of jobs over it."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from vnoma_opt.core.errors import InputError
from vnoma_opt.parallel.watch import Access, read_accesses
from vnoma_opt.parallel.worker import CallFailed, Worker

T = TypeVar("T")

TOOLKIT = "the toolkit's own code"
_TICK_S = 0.1
_log = ContextVar[Callable[[bytes], None] | None]("log", default=None)


@contextmanager
def logging_to(log: Callable[[bytes], None]) -> Iterator[None]:
    """Give `log` what workers print during this thread's calls."""
    token = _log.set(log)
    try:
        yield
    finally:
        _log.reset(token)


class Pool:
    """A worker stays warm for the same code, and never runs another user's solver."""

    def __init__(self, *, echo: bool = False) -> None:
        """With `echo`, what the workers print is passed on to standard error."""
        self._echo, self._closed, self._lock = echo, False, threading.Lock()
        self._idle: list[tuple[str, Worker]] = []
        self._busy: set[Worker] = set()
        self.activity: str | None = None
        """What a long call last said of its progress."""

    def call(
        self,
        code: str,
        function: Callable[..., T],
        *arguments: object,
        accesses: list[Access] | None = None,
    ) -> T:
        """Call `function` in a worker. The files that it reports are added to `accesses`."""

        def listen(kind: str, value: Any) -> None:
            if kind == "progress":
                self.activity = "{}, {:,} of {:,}".format(*value)
            elif accesses is not None:
                accesses.extend(read_accesses(value))

        def attempt() -> T:
            log = _log.get()
            with self._worker(code) as worker, worker.logging(log) if log else nullcontext():
                return worker.call(function, *arguments, listen=listen)

        try:
            return attempt()
        except CallFailed as failure:
            # A missing extra or a policy that does not fit is bad input, not a result.
            if failure.refused and code == TOOLKIT:
                raise InputError(failure.message) from None
            if not failure.killed_from_outside:
                raise
        # It may have been anyone's `kill`, which says nothing of the solver. Twice is a crash.
        return attempt()

    def request_stop(self) -> None:
        """Ask the running calls to end early with what they have."""
        with self._lock:
            workers = list(self._busy)
        for worker in workers:
            worker.request_stop()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            workers = [*self._busy, *(worker for _, worker in self._idle)]
        for worker in workers:
            worker.close()

    @contextmanager
    def _worker(self, code: str) -> Iterator[Worker]:
        with self._lock:
            if self._closed:
                raise InterruptedError("the pool has been closed")
            warm = [each for each in self._idle if each[0] == code]
            if warm:
                self._idle.remove(warm[-1])
            elif self._idle:  # runs come solver by solver, so it would not be used again
                self._idle.pop(0)[1].close()
            worker = warm[-1][1] if warm else Worker(echo=self._echo)
            self._busy.add(worker)
        try:
            yield worker
        finally:
            with self._lock:
                self.activity = None
                self._busy.remove(worker)
                if not worker.closed:
                    self._idle.append((code, worker))


@dataclass(frozen=True)
class Scheduler:
    """Runs jobs here or on a cluster. A job is a function of the pool of the machine it is on."""

    submit: Callable[[Callable[[Pool], Any]], "Future[Any]"]
    window: int
    """Only so many jobs are made ahead, since each holds its instance."""
    activity: Callable[[], str | None]

    def results(self, jobs: Iterable[Callable[[Pool], T]]) -> Iterator[T | None]:
        """What each job returns, as it ends. None comes now and then while all are busy."""
        waiting, running = iter(jobs), set[Future[T]]()
        while running := running | set(
            map(self.submit, islice(waiting, self.window - len(running)))
        ):
            done, running = wait(running, _TICK_S, FIRST_COMPLETED)
            # A job that raises stops the rest, but only once those that ended well are kept.
            for future in sorted(done, key=lambda each: each.cancelled() or bool(each.exception())):
                yield future.result()
            if not done:
                yield None


@contextmanager
def on_this_machine(jobs: int, pool: Pool | None = None) -> Iterator[Scheduler]:
    """The threads only wait for the worker processes, and score what those return."""
    pool, threads = pool or Pool(), ThreadPoolExecutor(jobs)
    try:
        yield Scheduler(lambda job: threads.submit(job, pool), 2 * jobs, lambda: pool.activity)
    finally:
        pool.close()
        threads.shutdown(cancel_futures=True)
