"""Working on several slots' proofs at once, in worker processes."""

import math
import time
from collections.abc import Iterator
from functools import partial

from vnoma_opt.core.budget import Budget
from vnoma_opt.core.clock import clock
from vnoma_opt.core.errors import ToolkitFault
from vnoma_opt.optim.proof import Improve, Proof
from vnoma_opt.parallel.pool import TOOLKIT, Pool, on_this_machine
from vnoma_opt.parallel.serve import start_clock, stop_requested
from vnoma_opt.parallel.worker import CallFailed


def improve_in_workers(
    proofs: dict[int, Proof], improve: Improve, budget: Budget, jobs: int
) -> Iterator[tuple[int, Proof, bool]]:
    """Yield each improved proof under its key, and whether its share of the time ran out."""

    def job(done: int, key: int, pool: Pool) -> tuple[int, Proof, bool]:
        share = 1 / math.ceil((len(proofs) - done) / jobs)
        ends_at = budget.ends_at - clock() + time.monotonic()  # which all processes share
        try:
            return key, *pool.call(TOOLKIT, _work, improve, proofs[key], ends_at, share)
        except CallFailed as failure:
            raise ToolkitFault(f"the worker process on slot {key}: {failure.message}") from None

    waiting = (partial(job, done, key) for done, key in enumerate(proofs) if not budget.spent)
    with on_this_machine(jobs, pool := Pool()) as scheduler:
        for result in scheduler.results(waiting):
            if result:
                yield result
            if budget.interrupt.is_set():
                pool.request_stop()


def _work(improve: Improve, proof: Proof, ends_at: float, share: float) -> tuple[Proof, bool]:
    start_clock(math.inf)
    budget = Budget(ends_at - time.monotonic() + clock(), stop_requested).share(share)
    if not budget.spent:
        improve(proof, budget)
    return proof, budget.spent
