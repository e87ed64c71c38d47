"""What both environments of `mec` share: an episode is one slot, of any size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vnoma_opt.core.arrays import Ints
from vnoma_opt.core.batch import part_of, rows_of
from vnoma_opt.core.process import Process
from vnoma_opt.mec.options import Options
from vnoma_opt.mec.rl.reward import RewardWeights, reward
from vnoma_opt.mec.types import DROP, Decision, Slot


@dataclass(frozen=True, eq=False)
class State(Decision):
    """The decision so far, padded to the largest slot."""

    slot: Ints  # (B,)


class SlotEpisodes(Process):
    def __init__(self, slots: Sequence[Slot], weights: RewardWeights) -> None:
        self.slots, self.weights, self.episodes = slots, weights, len(slots)
        self.tables = [Options.of(slot) for slot in slots]
        self.width = max(1, *(slot.tasks for slot in slots))

    def start(self, episodes: Ints) -> State:
        blank = Decision.of(np.full((len(episodes), self.width), DROP))
        return State(**vars(blank), slot=episodes.copy())

    def close(self, state: State, row: int, decision: Decision) -> float:
        """Keep a slot's finished decision, and return its reward."""
        for name, values in vars(decision).items():
            getattr(state, name)[row, : len(values)] = values
        return float(reward(self.slots[state.slot[row]], decision, self.weights))

    def decision(self, state: Any, row: int) -> Decision:
        return rows_of(part_of(state, Decision, row), np.arange(self.slots[state.slot[row]].tasks))
