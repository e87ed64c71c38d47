"""The options of the two `noma` environments."""

from typing import Literal

from vnoma_opt.core.fields import Amount, Record
from vnoma_opt.core.process import Observed

Encoding = Literal["paper", "per-choice"]


class RewardWeights(Record, frozen=True):
    """ω1, ω2 and ω3 of equation 12."""

    energy_weight: Amount = 1.0
    late_weight: Amount = 1.0
    cache_weight: Amount = 0.5


class ContinuousOptions(RewardWeights, frozen=True):
    observation: Observed = "paper"
    encoding: Encoding = "paper"


class DiscreteOptions(RewardWeights, frozen=True):
    observation: Observed = "full"
