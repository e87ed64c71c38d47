"""A `noma` decision as reports explain it."""

import numpy as np

from vnoma_opt.core.anatomy import IDLE, Anatomy
from vnoma_opt.core.arrays import Ints
from vnoma_opt.noma.evaluate import uploads
from vnoma_opt.noma.instance import NONE, Decision, Slot


def place(slot: Slot, decision: Decision) -> tuple[Ints, Ints]:
    cases = [slot.data_bits == 0, decision.executes_at == NONE, ~uploads(decision)]
    return np.select(cases, [IDLE, 0, 1], 2), decision.executes_at


ANATOMY = Anatomy(
    kinds=("local", "cached", "uploaded"),
    site="station",
    deadline="C1",
    baseline_does_nothing=True,
    place=place,
    positions=lambda slot: (slot.position_m, slot.network.station_position_m),
)
