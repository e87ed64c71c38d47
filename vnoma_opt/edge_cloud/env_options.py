"""The options of the two `edge-cloud` environments."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, structs

from vnoma_opt.core.fields import Record
from vnoma_opt.core.limits import MAX_VEHICLES
from vnoma_opt.core.process import Observed, Weight
from vnoma_opt.edge_cloud.instance import Slot

Levels = Annotated[int, Meta(ge=1, le=32)]
WeightRatio = Annotated[float, Meta(ge=1, le=1e6)]
"""The largest CPU or bandwidth weight over the smallest."""


class RewardWeights(Record, frozen=True):
    late_weight: Weight = 2.0


class ContinuousOptions(RewardWeights, frozen=True):
    observation: Observed = "full"
    weight_ratio: WeightRatio = 2.0
    max_tasks: Annotated[int, Meta(ge=1, le=MAX_VEHICLES)] | None = None


class DiscreteOptions(RewardWeights, frozen=True):
    observation: Observed = "paper"
    weight_ratio: WeightRatio = 1.6
    cpu_levels: Levels = 2
    bandwidth_levels: Levels = 2


def with_max_tasks(slots: Sequence[Slot], options: ContinuousOptions) -> ContinuousOptions:
    largest = max(1, *(slot.tasks for slot in slots))
    return structs.replace(options, max_tasks=options.max_tasks or largest)
