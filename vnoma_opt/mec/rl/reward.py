"""The reward of `mec`, and the environments' options."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta, structs

from vnoma_opt.core.arrays import Floats, safe_divide, sum_by
from vnoma_opt.core.fields import Record
from vnoma_opt.core.limits import MAX_VEHICLES
from vnoma_opt.core.process import Observed, Weight
from vnoma_opt.mec.evaluate import evaluate
from vnoma_opt.mec.options import Options
from vnoma_opt.mec.types import Decision, Slot

Size = Annotated[int, Meta(ge=1, le=MAX_VEHICLES)]
_MOST_UNITS = 10
_SPLIT_LEVELS = 8


class RewardWeights(Record, frozen=True):
    late_weight: Weight = 2.0
    limit_weight: Weight = 2.0


class ContinuousOptions(RewardWeights, frozen=True):
    observation: Observed = "full"
    max_tasks: Size | None = None
    splits: bool | None = None


class DiscreteOptions(RewardWeights, frozen=True):
    observation: Observed = "full"
    max_links: Size | None = None
    split_levels: Annotated[int, Meta(ge=1, le=1000)] | None = None


def continuous_defaults(slots: Sequence[Slot], options: ContinuousOptions) -> ContinuousOptions:
    return structs.replace(
        options,
        max_tasks=options.max_tasks or max(1, *(slot.tasks for slot in slots)),
        splits=_can_split(slots) if options.splits is None else options.splits,
    )


def discrete_defaults(slots: Sequence[Slot], options: DiscreteOptions) -> DiscreteOptions:
    links = max(int(np.diff(slot.first_link).max(initial=1)) for slot in slots)
    return structs.replace(
        options,
        max_links=options.max_links or min(links, MAX_VEHICLES),
        split_levels=options.split_levels or (_SPLIT_LEVELS if _can_split(slots) else 1),
    )


def _can_split(slots: Sequence[Slot]) -> bool:
    return any(slot.splittable.any() for slot in slots)


def reward(slot: Slot, decision: Decision, weights: RewardWeights) -> Floats:
    """Minus the cost, less penalties in units of a task's typical cost.

    A late task's own cost is capped, but never below its drop cost, so that dropping is better.
    """
    score = evaluate(slot, decision)
    if score.feasible.all():
        return -score.cost
    unit, excess = Options.of(slot).unit, dict(score.excess)
    failed = excess.pop("deadline") + excess.pop("choice") > 0
    least = np.where(slot.drop_cost < np.inf, slot.drop_cost, 0.0)
    capped = np.maximum(np.minimum(score.task_cost, _MOST_UNITS * unit), least)
    spent = np.where(failed, capped + weights.late_weight * unit, score.task_cost).sum(axis=-1)
    overflow = np.minimum(safe_divide(excess.pop("limit"), _mean_amounts(slot)), slot.tasks)
    broken = overflow.sum(axis=-1) + sum((each > 0).sum(axis=-1) for each in excess.values())
    return np.asarray(-spent - weights.limit_weight * unit * broken)


def _mean_amounts(slot: Slot) -> Floats:
    """What a link or an item usually takes of each limit."""
    limit, limits = np.concatenate([slot.use_limit, slot.item_limit]), len(slot.limit_capacity)
    amount = np.concatenate([slot.use_amount, slot.item_size])
    return safe_divide(sum_by(limit, amount, limits), sum_by(limit, 1.0, limits))
