"""The cause of a slot's infeasibility and its remedies, found by solving changed slots."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from vnoma_opt.api.explanation import AMPLE, Conflict, LimitsAt
from vnoma_opt.api.instances import problem_of
from vnoma_opt.api.result import score
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.limit_spec import Limit, LimitSpec
from vnoma_opt.core.solver import Request, silent

T = TypeVar("T")
Places = list[tuple[Limit, int]]

_FACTORS = [power * x for power in (1, 10, 100) for x in (2, 2.5, 3, 4, 5, 6, 8, 10, 12, 15)]
_STEPS = (
    0.01,
    0.02,
    0.05,
    0.1,
    0.15,
    0.2,
    0.3,
    0.5,
    0.75,
    *(x - 1 for x in _FACTORS if x <= AMPLE),
)
"""The shares by which a remedy may raise a limit."""
_SHARES_OF_ONE_TEST = (0.1, 0.5)
"""Of a stage's time that is left. Slots that are only just infeasible can be slow to prove."""


def find_conflict(
    instance: Instance[Any], index: int, spec: LimitSpec, request: Request
) -> Conflict:
    """For a slot that is proven infeasible. Time that is left over goes to more patient tests."""
    quick, patient = (
        _Search(instance, instance.slots[index], spec, request, each)
        for each in _SHARES_OF_ONE_TEST
    )
    found = _conflict(quick, index)
    if found.minimal or not (again := _conflict(patient, index)).minimal:
        return found
    return again


def _conflict(search: "_Search", index: int) -> Conflict:
    """Shared limits are removed before tasks, since fewer tasks compete for those that remain."""
    remedies = {limit: search.remedy(limit) for limit in search.limits}
    likely_last = sorted(search.limits, key=lambda limit: remedies[limit] is not None)
    of_tasks = [limit for limit in likely_last if limit.place == "task"]
    shared = [search.places(limit) for limit in likely_last if limit not in of_tasks]
    own = [*chain.from_iterable(map(search.places, of_tasks))]

    tasks = search.problem.hopeless_tasks(search.slot)[:1] or search.tasks
    kept = search.fewest(shared, lambda some: search.conflicts(some + own, tasks))
    tasks = search.fewest([tasks], lambda some: search.conflicts(kept + own, some))
    own = [(limit, task) for limit, task in own if task in tasks]
    kept = search.fewest([kept, own], lambda some: search.conflicts(some, tasks))
    others = np.setdiff1d(search.tasks, tasks).tolist()
    leave_out = search.fewest([others, tasks], search.is_feasible_without)
    return Conflict(
        slot=index,
        tasks=tuple(tasks) if search.problem.has_tasks else (),
        limits=tuple(
            search.described(each, at) for each in search.limits if (at := _of(each, kept))
        ),
        remedies=tuple(filter(None, remedies.values())),
        leave_out=tuple(sorted(leave_out)) if len(leave_out) < len(search.tasks) else (),
        minimal=search.minimal,
    )


def _of(limit: Limit, places: Places) -> list[int]:
    return [index for each, index in places if each is limit]


class _Search:
    """A test that runs out of time confirms nothing, so it can only leave a set too large."""

    def __init__(
        self, instance: Instance[Any], slot: Any, spec: LimitSpec, request: Request, share: float
    ) -> None:
        self.instance, self.slot, self.spec, self.request = instance, slot, spec, request
        self.problem, self.share_of_one_test = problem_of(instance), share
        self.tasks = list(range(self.problem.task_count(slot)))
        self.limits = [each for each in spec.limits if each.with_capacity and self.places(each)]
        self.minimal = True
        self._stage, self._stages, self._budget = 0, 2 * len(self.limits) + 4, request.budget

    def places(self, limit: Limit) -> Places:
        return [
            (limit, at) for at in np.flatnonzero(np.isfinite(limit.capacity(self.slot))).tolist()
        ]

    def described(self, limit: Limit, at: list[int], raised: Sequence[float] = ()) -> LimitsAt:
        capacity = tuple(limit.capacity(self.slot)[at].tolist())
        return LimitsAt(limit.name, limit.place, tuple(at), limit.unit, capacity, tuple(raised))

    def remedy(self, limit: Limit) -> LimitsAt | None:
        """The least step that helps, and then the fewest places that need it."""
        everywhere = _of(limit, self.places(limit))

        def helps(more: float, at: Sequence[int] = everywhere) -> bool:
            return bool(at and self._is_feasible(limit.raise_in(self.slot, more, at), self.tasks))

        self._begin_stage()
        if not helps(_STEPS[-1]):
            self._begin_stage()
            return None
        more = _STEPS[bisect_left(_STEPS, True, hi=len(_STEPS) - 1, key=helps)]
        at = self.fewest([everywhere], lambda some: helps(more, some))
        return self.described(limit, at, limit.raised(self.slot, more)[at].tolist())

    def conflicts(self, kept: Places, tasks: list[int]) -> bool:
        """Whether these tasks are proven infeasible when all other limits are removed."""
        slot = self.slot
        for limit in self.limits:
            others = np.setdiff1d(_of(limit, self.places(limit)), _of(limit, kept)).tolist()
            slot = limit.raise_in(slot, AMPLE - 1, others)
        return self._is_feasible(slot, tasks) is False

    def is_feasible_without(self, tasks: list[int]) -> bool:
        return bool(
            tasks and self._is_feasible(self.slot, np.setdiff1d(self.tasks, tasks).tolist())
        )

    def fewest(self, blocks: list[list[T]], holds: Callable[[list[T]], bool]) -> list[T]:
        """A deletion filter: drop each block in turn if `holds` can do without it, or halve it."""
        self._begin_stage()
        kept, waiting = [*chain.from_iterable(blocks)], [block for block in blocks if block]
        while waiting and not self._budget.spent:
            dropped = set(block := waiting.pop(0))
            if holds(rest := [each for each in kept if each not in dropped]):
                kept = rest
            elif half := len(block) // 2:
                waiting += [block[half:], block[:half]]
        self.minimal &= not waiting
        return kept

    def _begin_stage(self) -> None:
        self.request.progress("finding the cause", self._stage, self._stages)
        self._budget = self.request.budget.share(min(2 / (self._stages - self._stage + 1), 1))
        self._stage += 1

    def _is_feasible(self, slot: Any, tasks: list[int]) -> bool | None:
        """With only these tasks. None if the time runs out first."""
        if not tasks:
            return True
        if not self._budget.spent:
            changed = replace(self.instance, slots=(self.spec.only_tasks(slot, np.array(tasks)),))
            budget = self._budget.share(self.share_of_one_test)
            request = replace(self.request, gap=1.0, budget=budget, progress=silent)  # any decision
            result = score(changed, self.problem.exact.run(changed, request), 1.0)
            if result.feasible or result.infeasible_slot is not None:
                return result.feasible
        self.minimal = False
        return None
