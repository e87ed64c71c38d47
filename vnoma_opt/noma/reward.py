"""The NOMA paper's reward (equation 12), in joules and always finite."""

import numpy as np

from vnoma_opt.core.arrays import Floats, per
from vnoma_opt.core.limits import TOLERANCE
from vnoma_opt.noma.env_options import RewardWeights
from vnoma_opt.noma.evaluate import evaluate
from vnoma_opt.noma.instance import Decision, Slot
from vnoma_opt.noma.physics import local_energy


def reward(slot: Slot, decision: Decision, weights: RewardWeights) -> Floats:
    """Minus the energy, the lateness and the cache overflow, each times its weight.

    A task late by its whole deadline (the cap), and an overflow of one mean task, each count as
    one `penalty_unit`. So a feasible decision's reward is minus its weighted cost.
    """
    score = evaluate(slot, decision)
    overflow = per(score.excess["C10"].sum(axis=-1), slot.data_bits.mean(axis=-1))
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
