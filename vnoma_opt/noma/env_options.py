"""The options of the two `noma` environments."""

from typing import Literal

from vnoma_opt.core.fields import Record
from vnoma_opt.core.process import Observed, Weight

Encoding = Literal["paper", "per-choice"]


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
