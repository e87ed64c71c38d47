"""From a point of the unit box to an `edge-cloud` decision. The paper has no such encoding."""

import numpy as np
from numpy.typing import ArrayLike

from vnoma_opt.core.arrays import Floats, Ints, safe_divide, sum_by
from vnoma_opt.core.fields import validate
from vnoma_opt.core.process import unit_action
from vnoma_opt.edge_cloud.rl.padding import by_weights
from vnoma_opt.edge_cloud.rl.reward import ContinuousOptions
from vnoma_opt.edge_cloud.types import Decision, Slot

_SHIFTS = np.array([0, -1, 1, -2, 2, -3, 3, -4, 4])[:, None] / 8


def transform(
    slot: Slot, action: ArrayLike, weight_ratio: float = ContinuousOptions().weight_ratio
) -> Decision:
    """Turn an action into a decision, which meets every constraint but E1.

    Args:
        slot: The slot to decide, with N tasks.
        action: N server factors, N CPU factors and N bandwidth factors, each from 0 to 1. The
            servers that are up divide that range equally, the cloud last.
        weight_ratio: A CPU or bandwidth factor x gives its task the weight `weight_ratio`^x.

    Returns:
        The decision, with shares in proportion to the weights.

    Raises:
        InputError: An argument has the wrong shape or range.
    """
    checked = validate({"weight_ratio": weight_ratio}, ContinuousOptions)
    return decide(slot, unit_action(action, 3 * slot.tasks), checked.weight_ratio)


def decide(slot: Slot, actions: Floats, weight_ratio: float) -> Decision:
    """`transform` over any batch axes."""
    place, cpu, bandwidth = np.split(actions, 3, axis=-1)
    up_so_far = (slot.server_cpu_hz > 0).cumsum(axis=-1)
    up = up_so_far[..., -1:]
    rank = np.minimum((place * up).astype(np.int64), up - 1)
    server = (up_so_far[..., None, :] <= rank[..., None]).sum(axis=-1)
    return by_weights(slot, server, weight_ratio**cpu, weight_ratio**bandwidth)


def server_factors(slot: Slot, server: Ints) -> Floats:
    """The middle of each server's part of the range."""
    up = slot.server_cpu_hz > 0
    return safe_divide((up.cumsum()[server] - 0.5).clip(0), max(up.sum(), 1))


def share_factors(
    slot: Slot, decision: Decision, ratio: float, cpu_levels: int = 0, bandwidth_levels: int = 0
) -> tuple[Floats, Floats]:
    """The CPU and bandwidth factors that come nearest to a decision's shares."""
    cpu_hz = decision.cpu_hz * (slot.cycles > 0)
    bandwidth_hz = decision.bandwidth_hz * (slot.data_bits > 0)
    return (
        _weight_factors(decision.server, cpu_hz, ratio, cpu_levels),
        _weight_factors(slot.rsu, bandwidth_hz, ratio, bandwidth_levels),
    )


def _weight_factors(owner: Ints, shares: Floats, ratio: float, levels: int) -> Floats:
    """Factors whose weights are most nearly in proportion to the shares of each owner.

    Only an owner's ratios matter, so several scales are tried. With `levels`, a factor is one of
    so many even steps from 0 to 1.
    """
    if ratio == 1 or levels == 1 or not shares.any():
        return np.zeros(len(owner))
    owners, used = owner.max() + 1, shares > 0
    wanted = np.log(np.where(used, shares, 1.0)) / np.log(ratio)
    low, high = np.full(owners, wanted.max()), np.full(owners, wanted.min())
    np.minimum.at(low, owner[used], wanted[used])
    np.maximum.at(high, owner[used], wanted[used])
    factors = (wanted - (low + high)[owner] / 2 + 0.5 + _SHIFTS).clip(0, 1) * used
    if levels:
        factors = np.round(factors * (levels - 1)) / (levels - 1)
    group, error = np.broadcast_to(np.where(used, owner, -1), factors.shape), factors - wanted
    error -= safe_divide(sum_by(group, error, owners), sum_by(group, 1.0, owners))[:, owner]
    best = sum_by(group, error**2, owners).round(12).argmin(axis=0)
    return np.asarray(factors[best[owner], np.arange(len(owner))])
