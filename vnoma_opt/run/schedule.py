"""Where jobs run: on this machine, or on a Dask cluster. Either way only their order differs."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol

from vnoma_opt.run.workers import Workers

Records = dict[str, Any]

_TICK_S = 0.5


class Job(Protocol):
    def execute(self, workers: Workers) -> Records: ...


@dataclass(frozen=True)
class Scheduler:
    submit: Callable[[Job], "Future[Records]"]
    window: int
    """Only so many jobs are made ahead, since each holds its instance."""
    activity: Callable[[], str | None]

    def results(self, jobs: Iterable[Job]) -> Iterator[Records | None]:
        """What each job gives to store, as it ends. None comes now and then while all are busy."""
        waiting, running = iter(jobs), set[Future[Records]]()
        while running := running | set(
            map(self.submit, islice(waiting, self.window - len(running)))
        ):
            done, running = wait(running, _TICK_S, FIRST_COMPLETED)
            # A job that raises stops the study, but only once those that ended well are kept.
            for future in sorted(done, key=lambda each: each.cancelled() or bool(each.exception())):
                yield future.result()
            if not done:
                yield None


@contextmanager
def on_this_machine(jobs: int) -> Iterator[Scheduler]:
    """The threads only wait for the worker processes, and score what those return."""
    workers, threads = Workers(), ThreadPoolExecutor(jobs)
    try:
        yield Scheduler(
            lambda job: threads.submit(job.execute, workers), 2 * jobs, lambda: workers.activity
        )
    finally:
        workers.close()
        threads.shutdown(cancel_futures=True)
