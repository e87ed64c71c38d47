"""An `edge-cloud` decision as reports explain it."""

import numpy as np

from vnoma_opt.core.anatomy import NO_SITE, Anatomy
from vnoma_opt.core.arrays import Ints
from vnoma_opt.edge_cloud.instance import Decision, Slot


def place(slot: Slot, decision: Decision) -> tuple[Ints, Ints]:
    in_cloud = decision.server == slot.network.cloud
    kind = np.select([in_cloud, decision.server == slot.rsu], [2, 0], 1)
    return kind, np.where(in_cloud, NO_SITE, decision.server)


ANATOMY = Anatomy(
    kinds=("own RSU", "other RSU", "cloud"),
    site="RSU",
    deadline="E1",
    baseline_does_nothing=False,
    place=place,
    positions=lambda slot: (slot.position_m, slot.network.rsu_position_m),
)
