"""From the graph network's probabilities to a `mec` decision."""

import numpy as np

from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.graph import roundings
from vnoma_opt.mec.options import Options
from vnoma_opt.mec.plan import Plan, inserted
from vnoma_opt.mec.rl.graph import place_of
from vnoma_opt.mec.types import Decision, Slot


def decode(slot: Slot, log_probability: Floats, candidates: int) -> Decision:
    """Each task in turn takes its cheapest option that fits at its rounded place.

    Each further candidate is a likely (task, place) pair: the task moves there if that is cheaper.
    """
    options = Options.of(slot)
    if not slot.tasks:
        return Plan.empty(options).decision()
    task, place = options.task, place_of(options)
    size = np.maximum.reduceat(options.load[0], options.first[:-1]) + 1e-30
    (rounded,) = roundings(
        log_probability, np.broadcast_to(size[:, None], log_probability.shape), 1
    )
    plan = inserted(options, place == rounded[task])
    others = np.flatnonzero(options.usable & (place != place[options.rows(plan.choice)][task]))
    pairs = np.unique(np.ravel_multi_index((task[others], place[others]), log_probability.shape))
    likeliest = pairs[np.argsort(-log_probability.flat[pairs], kind="stable")[: candidates - 1]]
    for moved, to in zip(*np.unravel_index(likeliest, log_probability.shape), strict=True):
        plan.improve(int(moved), place == to)
    plan.tune_splits()
    return plan.decision()
