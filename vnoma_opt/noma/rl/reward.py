"""The NOMA paper's reward (equation 12), and the environments' options that weight it."""

from typing import Literal

import numpy as np

from vnoma_opt.core.arrays import Floats, safe_divide
from vnoma_opt.core.fields import Record
from vnoma_opt.core.limits import TOLERANCE
from vnoma_opt.core.process import Observed, Weight
from vnoma_opt.noma.evaluate import evaluate
from vnoma_opt.noma.physics import local_energy
from vnoma_opt.noma.types import Decision, Slot

Encoding = Literal["paper", "per-choice", "per-vehicle"]


class RewardWeights(Record, frozen=True):
    """ω1, ω2 and ω3 of equation 12."""

    energy_weight: Weight = 1.0
    late_weight: Weight = 1.0
    cache_weight: Weight = 0.25


class ContinuousOptions(RewardWeights, frozen=True):
    observation: Observed = "paper"
    encoding: Encoding = "paper"


class DiscreteOptions(RewardWeights, frozen=True):
    observation: Observed = "full"


def reward(slot: Slot, decision: Decision, weights: RewardWeights) -> Floats:
    """Minus the energy, the lateness and the cache overflow, each times its weight.

    A task late by its whole deadline (the cap), and an overflow of one mean task, each count as
    one `penalty_unit`. So a feasible decision's reward is minus its weighted cost.
    """
    score = evaluate(slot, decision)
    overflow = safe_divide(score.excess["C10"].sum(axis=-1), slot.data_bits.mean(axis=-1))
    lost = task_losses(slot, score.task_cost, score.excess["C1"], weights).sum(axis=-1)
    return np.asarray(-lost - weights.cache_weight * penalty_unit(slot) * overflow)


def task_losses(slot: Slot, joules: Floats, late_s: Floats, weights: RewardWeights) -> Floats:
    """Each task's part of the first two terms."""
    lateness = np.minimum(late_s / slot.deadline_s, 1.0) * penalty_unit(slot)[..., None]
    spent = np.minimum(joules, _most_joules(slot))
    return np.asarray(weights.energy_weight * spent + weights.late_weight * lateness)


def penalty_unit(slot: Slot) -> Floats:
    """The mean of the most that a punctual task can cost, or 1 J where nothing costs anything."""
    mean = _most_joules(slot).mean(axis=-1)
    return np.where(mean > 0, mean, 1.0)


def _most_joules(slot: Slot) -> Floats:
    sending = slot.network.tx_power_w * slot.deadline_s * (1 + TOLERANCE)
    return np.maximum(local_energy(slot), sending)
