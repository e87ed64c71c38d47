"""Whether a learning curve has levelled off."""

from collections.abc import Sequence

import numpy as np

LEVEL_WITHIN = 0.02


def late_change(curves: Sequence[Sequence[float | None]]) -> float | None:
    """The relative change in the seeds' mean cost from the curves' third quarter to their last."""
    cost = np.array(curves, dtype=float).mean(axis=0) if curves else np.empty(0)
    quarter = len(cost) // 4
    if not quarter or not np.isfinite(cost[-2 * quarter :]).all():
        return None
    before = cost[-2 * quarter : -quarter].mean()
    return float(cost[-quarter:].mean() / before - 1) if before else 0.0


def is_level(change: float | None) -> bool:
    return change is not None and abs(change) <= LEVEL_WITHIN
