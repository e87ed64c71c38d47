"""Why the optimum is what it is: how full each limit is, and what more of it would save."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, structs

from vnoma_opt.api.conflict import find_conflict
from vnoma_opt.api.explanation import Explanation, LimitUse
from vnoma_opt.api.instances import InstanceLike, ProblemLike, load, only_slot, problem_of
from vnoma_opt.api.result import Result, score
from vnoma_opt.api.solve import Effort
from vnoma_opt.api.verdict import finite
from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.budget import stopping_on_interrupt
from vnoma_opt.core.errors import InputError
from vnoma_opt.core.fields import Record, validate
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.limit_spec import Limit, LimitSpec
from vnoma_opt.core.limits import DEFAULT_GAP, DEFAULT_TIME_LIMIT_S, TOLERANCE
from vnoma_opt.core.solver import Answer, Progress, Request, silent

_SHARE_OF_THE_FIRST_SOLVE = 0.4
_MOST_PLACES_RAISED = 30
"""Of each kind of limit. The fullest are taken."""


class _Step(Record, frozen=True):
    more: Annotated[float, Meta(gt=0, le=1000)]


def explain(
    instance: InstanceLike | Result,
    *,
    problem: ProblemLike | None = None,
    slot: int | None = None,
    more: float = 0.1,
    each: bool = True,
    gap: float = DEFAULT_GAP,
    time_limit: float = DEFAULT_TIME_LIMIT_S,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Explanation:
    """Tell how full each limit is at the optimum, and what raising it would save.

    Each saving comes from solving again with all else equal. If a slot is infeasible, this finds
    a small set of tasks and limits that causes it, and changes that would help.

    Args:
        instance: An instance as for `solve`, or a `Result`. The optimum is explained in either
            case, and a result of `exact` saves solving for it.
        problem: Your own problem's `.py` file, or a variant's, as for `solve`.
        slot: The one slot to explain. By default, the savings are summed over all slots.
        more: The share by which each limit is raised. A count is raised by at least 1.
        each: Whether to raise each station, server or task alone too. This needs a single slot.
        gap: The relative gap to which each optimum is proven.
        time_limit: Seconds for all the solves together. Ctrl-C ends them early too.
        jobs: How many processes may work on the slots. The default is one for each core.
        progress: Called with the activity, the parts that are done, and their total.

    Returns:
        The figures, which read as a table and a few sentences when printed.

    Raises:
        InputError: An argument is not valid, or your own problem's file has no `LIMIT_USE`.
    """
    effort = Effort.checked(gap=gap, time_limit=time_limit, jobs=jobs)
    more, request = validate({"more": more}, _Step).more, effort.request(progress)
    given = instance if isinstance(instance, Result) else None
    whole = load(instance.instance if isinstance(instance, Result) else instance, problem)
    chosen, spec = whole if slot is None else only_slot(whole, slot), limit_spec_of(whole)
    with stopping_on_interrupt(request.budget):
        answers = _known_answers(given, whole, slot) or _solved(
            chosen, request, _SHARE_OF_THE_FIRST_SOLVE
        )
        best = score(chosen, answers, effort.gap)
        found = Explanation(
            status=best.status,
            objective=best.objective,
            bound=best.bound,
            unit=problem_of(whole).objective.unit,
            maximised=problem_of(whole).objective.sign < 0,
        )
        if best.infeasible_slot is not None:
            index = best.infeasible_slot + int(slot or 0)
            return structs.replace(found, conflict=find_conflict(whole, index, spec, request))
        if not best.feasible or best.objective is None:
            return structs.replace(found, objective=None)
        resolution = 2 * max(effort.gap, TOLERANCE) * abs(best.objective)
        limits = _Savings(best, more, resolution, request).of(spec, each and not chosen.slots[1:])
    return structs.replace(found, resolution=resolution, limits=tuple(limits))


def limit_spec_of(instance: Instance[Any]) -> LimitSpec:
    if not (spec := problem_of(instance).limit_spec):
        raise InputError(
            f"{instance.problem} does not say which numbers of a slot are limits, so it cannot be "
            "explained. Name each in its file, with how much of it a decision uses, as in "
            'LIMIT_USE = {"server_hz": lambda slot, decision: slot["hz"] @ decision["offload"]}'
        )
    return spec


def _known_answers(
    result: Result | None, instance: Instance[Any], slot: int | None
) -> list[Answer]:
    """If they are the best that `exact` could do for these slots."""
    if not (result and result.solver == "exact" and result.instance is instance):
        return []
    as_cost = problem_of(instance).objective.of
    answers = list(map(Answer, result.decisions, map(as_cost, result.slot_bounds)))
    if slot is None:
        return answers
    stopped_at_another_slot = result.infeasible_slot is not None and answers[slot].bound != math.inf
    return [] if stopped_at_another_slot else [answers[slot]]


def _solved(instance: Instance[Any], request: Request, share: float) -> Sequence[Answer]:
    request = replace(request, budget=request.budget.share(share), progress=silent)
    return problem_of(instance).exact.run(instance, request)


def _use(limit: Limit, place: str | None, used: Floats, capacity: Floats) -> LimitUse:
    shares = used[capacity > 0] / capacity[capacity > 0]
    return LimitUse(
        limit=limit.name,
        place=place,
        unit=limit.unit,
        used=float(used.mean()),
        capacity=float(capacity.mean()),
        share=float(used.sum() / capacity.sum()) if shares.size else None,
        fullest=float(shares.max()) if shares.size else None,
    )


class _Savings:
    def __init__(self, best: Result, more: float, resolution: float, request: Request) -> None:
        self.best, self.more, self.resolution, self.request = best, more, resolution, request
        self.slots = best.instance.slots
        self.is_built_in = not best.instance.code
        """A user's own limits or cost may depend on a capacity, so more may even cost more."""

    def of(self, spec: LimitSpec, each: bool) -> list[LimitUse]:
        """Whole kinds come first, since they matter most and can settle their single places."""
        kinds = {limit: use for limit in spec.limits if (use := self._kind(limit))}
        for done, (limit, use) in enumerate(kinds.items()):
            self.request.progress("raising each kind of limit", done, len(kinds))
            kinds[limit] = self._with_saving(use, limit, None, 1 / (len(kinds) - done + each))
        places = {limit: self._places(limit) if each else {} for limit in kinds}
        waiting = []
        for limit, uses in places.items():
            high = _or(kinds[limit].saving_high, math.inf)
            if self.is_built_in and high <= self.resolution:  # one place cannot save more than all
                raised = limit.raised(self.slots[0], self.more).tolist()
                for at, use in uses.items():
                    uses[at] = structs.replace(
                        use, raised=raised[at], saving=0.0, saving_low=0.0, saving_high=high
                    )
            elif limit.with_capacity:
                fullest = np.argsort([-_or(use.share, 1.0) for use in uses.values()], stable=True)
                waiting += [(limit, at) for at in np.array([*uses])[fullest[:_MOST_PLACES_RAISED]]]
        for done, (limit, at) in enumerate(waiting):
            self.request.progress("raising single limits", done, len(waiting))
            share = 1 / (len(waiting) - done)
            places[limit][at] = self._with_saving(places[limit][at], limit, [at], share)
        return [use for limit in kinds for use in (kinds[limit], *places[limit].values())]

    def _kind(self, limit: Limit) -> LimitUse | None:
        capacity = np.concatenate([limit.capacity(slot) for slot in self.slots])
        if not (exists := np.isfinite(capacity)).any():
            return None
        used = np.concatenate(list(map(limit.used, self.slots, self.best.decisions)))
        return _use(limit, None, used[exists], capacity[exists])

    def _places(self, limit: Limit) -> dict[int, LimitUse]:
        (slot,), (decision,) = self.slots, self.best.decisions
        capacity, used = limit.capacity(slot), limit.used(slot, decision)
        return {
            at: _use(limit, f"{limit.place} {at}", used[[at]], capacity[[at]])
            for at in np.flatnonzero(np.isfinite(capacity)).tolist()
            if limit.place and len(capacity) > 1
        }

    def _with_saving(
        self, use: LimitUse, limit: Limit, places: list[int] | None, share: float
    ) -> LimitUse:
        if not limit.with_capacity:
            return use
        raised = np.concatenate([limit.raised(slot, self.more) for slot in self.slots])
        mean = raised[np.isfinite(raised) if places is None else places].mean()
        use = structs.replace(use, raised=float(mean))
        if self.request.budget.spent:
            return use
        before = self.best
        slots = tuple(limit.raise_in(slot, self.more, places) for slot in self.slots)
        instance = replace(before.instance, slots=slots)
        answers = _solved(instance, self.request, share)
        # The space of an own problem's decisions may change with a capacity.
        old = list(map(Answer, before.decisions)) if problem_of(instance).has_tasks else None
        after, as_cost = (
            score(instance, answers, self.request.gap, old),
            problem_of(instance).objective.of,
        )
        cost, new_cost = (_or(as_cost(each.best_known), math.inf) for each in (before, after))
        bound, new_bound = (_or(as_cost(each.bound), -math.inf) for each in (before, after))
        least = 0.0 if self.is_built_in else -math.inf
        return structs.replace(
            use,
            saving=finite(max(cost - new_cost, least)),
            saving_low=finite(max(bound - new_cost, least)),
            saving_high=finite(max(cost - new_bound, least)),
        )


def _or(value: float | None, default: float) -> float:
    return default if value is None else value
