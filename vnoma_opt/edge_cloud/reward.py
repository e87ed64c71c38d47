"""The edge-cloud paper's reward, in joules and always finite."""

import numpy as np

from vnoma_opt.core.arrays import Floats, energy, per
from vnoma_opt.core.limits import TOLERANCE
from vnoma_opt.edge_cloud.env_options import RewardWeights
from vnoma_opt.edge_cloud.evaluate import air_hz_seconds, evaluate
from vnoma_opt.edge_cloud.instance import Decision, Slot


def reward(slot: Slot, decision: Decision, weights: RewardWeights) -> Floats:
    """Minus the cost, less `late_weight` times `penalty_unit` for each late task."""
    score = evaluate(slot, decision)
    late = np.count_nonzero(score.excess["E1"], axis=-1)
    spent = np.minimum(score.task_cost, most_joules(slot)).sum(axis=-1)
    return np.asarray(-spent - weights.late_weight * penalty_unit(slot) * late)


def most_joules(slot: Slot) -> Floats:
    """The cap on each task's cost, which no punctual task reaches."""
    network = slot.network
    power_w = max(*network.server_power_w, network.rsu_link_power_w, network.cloud_link_power_w)
    return np.asarray(np.maximum(slot.tx_power_w, power_w) * slot.deadline_s * (1 + TOLERANCE))


def penalty_unit(slot: Slot) -> Floats:
    """A task's mean cost if all CPU and bandwidth were pooled and shared equally, or else 1 J."""
    tasks = busy(slot).sum(axis=-1, keepdims=True)
    cpu_hz = slot.server_cpu_hz.sum(axis=-1, keepdims=True)
    power_w = per((slot.server_cpu_hz * slot.network.server_power_w).sum(-1, keepdims=True), cpu_hz)
    air_s = per(air_hz_seconds(slot), per(slot.rsu_bandwidth_hz.sum(-1, keepdims=True), tasks))
    joules = energy(power_w, per(slot.cycles * tasks, cpu_hz)) + energy(slot.tx_power_w, air_s)
    mean = per(np.minimum(joules, most_joules(slot)).sum(axis=-1), tasks[..., 0])
    return np.where(mean > 0, mean, 1.0)


def busy(slot: Slot) -> Floats:
    """1 for each task that has anything to do, so 0 for padding."""
    return ((slot.cycles > 0) | (slot.data_bits > 0)).astype(float)


def relative(slot: Slot, amounts: Floats) -> Floats:
    """Each task's amount over the mean of the slot's."""
    tasks = busy(slot).sum(axis=-1, keepdims=True)
    return per(amounts, per(amounts.sum(axis=-1, keepdims=True), tasks))
