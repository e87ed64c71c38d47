"""The numerical margins of the proofs. docs/theory.md, section 5, says what each one covers."""

import numpy as np
from numpy.typing import ArrayLike

from vnoma_opt.core.arrays import Floats

DUAL_MARGIN = 1e-13
"""The part of each term of a dual objective that is given up, for cancellation."""

LEAST_GAP = 5e-10
"""`noma`'s search keeps its cutoff this part below the incumbent, even for a gap of 0."""

ROUNDING = 1 + 1e-12
"""Capacities and deadlines are widened by this, so that rounding never cuts a decision off."""

SHARE_MARGIN = 1e-9
"""CPU shares that add up to within this of a whole server may fit or not after rounding."""

CUTOFF_SCALED = 1e4
"""Costs are scaled so that the cutoff is this: HiGHS's absolute tolerances then hardly matter."""

BOUND_MARGIN = 5e-6
"""Taken off HiGHS's scaled bound for those tolerances."""

SHARE_GRID = 2.0**-14
"""A MIP's shares are rounded down to multiples of this. HiGHS can call a feasible MIP infeasible
if some columns overfill a row by about its tolerance of 1e-6, and on the grid none do."""

MERGE_RESOLUTION = 1e-12
"""The beam search treats deviations as equal within this part of the largest."""

CONTRADICTION = 1e-5
"""A feasible decision that is this part below a bound shows a fault in the toolkit."""


def on_share_grid(shares: ArrayLike) -> Floats:
    return np.asarray(np.floor(np.divide(shares, SHARE_GRID)) * SHARE_GRID)
