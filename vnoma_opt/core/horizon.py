"""Proving every slot of an instance within one time limit, on as many cores as pay off."""

import math
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import as_completed
from contextlib import ExitStack
from typing import Any

from vnoma_opt.core.budget import Budget, Flag
from vnoma_opt.core.proof import Proof
from vnoma_opt.core.solver import Answer, Request

Improve = Callable[[Proof, Budget], None]
"""Works on a proof until it closes or the budget ends. It tries a quick decision regardless."""

_WORTH_STARTING_WORKERS_S = 1.5
_FIRST_ANSWERS_GRACE_S = 2.0
_ROUNDS = 3
_worker_interrupt: Flag


def prove_all(
    proofs: list[Proof], improve: Improve, request: Request, decisions_first: bool = True
) -> list[Answer]:
    """Close the proofs. With `decisions_first`, all slots get a decision before any a proof."""
    with ExitStack() as stack:
        crew = _Crew(proofs, improve, request, stack)
        if decisions_first:
            for proof in proofs:
                proof.gap = 1.0  # any feasible decision is within this of the bound 0
            crew.first_answers()
            crew.close("finding decisions")
            for proof in proofs:
                proof.gap = request.gap
        if not any(math.isinf(proof.bound) for proof in proofs):
            crew.close("proving")
    return [Answer(proof.decision, proof.bound) for proof in proofs]


class _Crew:
    def __init__(
        self, proofs: list[Proof], improve: Improve, request: Request, stack: ExitStack
    ) -> None:
        self.proofs, self.improve, self.request, self.stack = proofs, improve, request, stack
        self.pool: Any = None

    def first_answers(self) -> None:
        """Quick decisions only. They run a little past the budget rather than leave a slot bare."""
        give_up_at = self.request.budget.ends_at + _FIRST_ANSWERS_GRACE_S
        for done, proof in enumerate(self.proofs):
            self.request.progress("finding decisions", done, len(self.proofs))
            now = time.monotonic()
            if self.request.budget.spent:
                give_up_at = min(give_up_at, now + _FIRST_ANSWERS_GRACE_S)
            if now < give_up_at:
                self.improve(proof, Budget.of(0))

    def close(self, activity: str) -> None:
        """Share the time among the open slots; those cut short then share what others left."""
        waiting = [index for index, proof in enumerate(self.proofs) if not proof.closed]
        for _ in range(_ROUNDS):
            cut_short = []
            total = len(self.proofs)
            self.request.progress(activity, total - len(waiting), total)
            for done, (index, ran_out) in enumerate(self._round(waiting), start=1):
                if ran_out and not self.proofs[index].closed:
                    cut_short.append(index)
                self.request.progress(activity, total - len(waiting) + done - len(cut_short), total)
            waiting = sorted(cut_short)

    def _round(self, waiting: list[int]) -> Iterator[tuple[int, bool]]:
        budget, started = self.request.budget, time.monotonic()
        for done, index in enumerate(waiting):
            if budget.spent:
                return
            left = len(waiting) - done
            # The first slot shows how long the others may take, so it must not run long alone.
            may_share = self.request.jobs > 1 and left > 1
            share = budget.share(1 / left)
            if may_share and share.seconds_left > _WORTH_STARTING_WORKERS_S:
                share = Budget(time.monotonic() + _WORTH_STARTING_WORKERS_S, budget.interrupt)
            if may_share and self.pool:
                yield from self._in_workers(waiting[done:])
                return
            self.improve(self.proofs[index], share)
            if may_share and share.spent and not self.proofs[index].closed:
                yield from self._in_workers(waiting[done:])
                return
            yield index, share.spent
            expected_s = (time.monotonic() - started) / (done + 1) * (left - 1)
            if may_share and expected_s > _WORTH_STARTING_WORKERS_S and done >= 2:
                self._start_workers()

    def _start_workers(self) -> None:
        # Unlike multiprocessing's spawn, loky does not run the caller's script again.
        from loky import ProcessPoolExecutor
        from loky.backend import get_context

        context = get_context("loky")
        self.interrupt = context.Event()
        self.pool = ProcessPoolExecutor(
            min(self.request.jobs, len(self.proofs)),
            context=context,
            timeout=10,  # so that workers end even if this process is killed
            initializer=_start_worker,
            initargs=(self.interrupt,),
            env={"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        )
        self.stack.callback(self.pool.shutdown, kill_workers=True)

    def _in_workers(self, waiting: list[int]) -> Iterator[tuple[int, bool]]:
        from loky import BrokenProcessPool

        budget, jobs = self.request.budget, self.request.jobs
        if budget.spent:
            return
        if not self.pool:
            self._start_workers()
        running = {}
        try:
            for done, index in enumerate(waiting):
                turns = -(-(len(waiting) - done) // jobs)
                job = (self.improve, self.proofs[index], budget.ends_at, 1 / turns)
                running[self.pool.submit(_work, *job)] = index
            while running:
                if budget.interrupt.is_set():
                    self.interrupt.set()
                try:
                    for future in as_completed(running, timeout=0.1):
                        index = running.pop(future)
                        self.proofs[index], ran_out = future.result()
                        yield index, ran_out
                except TimeoutError:
                    continue
        except BrokenProcessPool:
            # Ctrl-C kills a worker that is still starting. The proofs held here stay valid.
            if not budget.interrupt.is_set():
                raise


def _start_worker(interrupt: Flag) -> None:
    global _worker_interrupt
    _worker_interrupt = interrupt
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _work(improve: Improve, proof: Proof, ends_at: float, fraction: float) -> tuple[Proof, bool]:
    budget = Budget(ends_at, _worker_interrupt).share(fraction)
    if not budget.spent:
        improve(proof, budget)
    return proof, budget.spent
