"""`edge-cloud` with one slot in each step, for TD3. The paper has no such process."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints, safe_divide
from vnoma_opt.core.batch import Arrays, part_of
from vnoma_opt.core.errors import InputError
from vnoma_opt.core.process import Observations, Outcome, Process, features, squashed
from vnoma_opt.edge_cloud.evaluate import air_hz_seconds
from vnoma_opt.edge_cloud.rl.action_transform import decide, server_factors, share_factors
from vnoma_opt.edge_cloud.rl.padding import padded_batch, unpadded
from vnoma_opt.edge_cloud.rl.reward import (
    ContinuousOptions,
    busy,
    penalty_unit,
    relative,
    reward,
    with_max_tasks,
)
from vnoma_opt.edge_cloud.types import Decision, Slot


@dataclass(frozen=True, eq=False)
class State(Decision):
    slot: Ints  # (B,)


class Continuous(Process):
    """Observation: each server's CPU and each RSU's bandwidth. `full` adds each task's RSU, work,
    size, air time and deadline, padded with zeros to `max_tasks`.

    Action: `max_tasks` server factors, then as many CPU and bandwidth factors.

    Reward: minus the cost, less a penalty for each late task. Nothing carries over to the next
    slot, so each step ends its episode.
    """

    kind = "continuous"

    def __init__(self, horizons: Sequence[Sequence[Slot]], options: ContinuousOptions) -> None:
        self.slots = slots = [slot for horizon in horizons for slot in horizon]
        self.options = with_max_tasks(slots, options)
        self.tasks = np.array([slot.tasks for slot in slots])
        self.width = self.options.max_tasks or 1
        if self.tasks.max() > self.width:
            raise InputError(
                f"a slot has {self.tasks.max()} tasks, more than max_tasks={self.width}; "
                "train with a larger max_tasks"
            )
        self.all_slots = padded_batch(slots, self.width)
        self.episodes, self.action_size = len(slots), 3 * self.width
        self.observations, unit = self.all_slots.table(self._describe)
        self.typical_reward = float((unit * np.maximum(self.tasks, 1)).mean())

    def _describe(self, slot: Slot) -> Arrays:
        parts = [
            squashed(capacity, capacity.mean(axis=1, keepdims=True))
            for capacity in (slot.server_cpu_hz, slot.rsu_bandwidth_hz)
        ]
        if self.options.observation == "full":
            bandwidth_hz = np.take_along_axis(slot.rsu_bandwidth_hz, slot.rsu, axis=1)
            fair_cpu_hz = slot.server_cpu_hz.sum(axis=1, keepdims=True) / self.width
            parts += [
                busy(slot) * (slot.rsu + 1) / slot.network.rsus,
                squashed(relative(slot, slot.cycles)),
                squashed(relative(slot, slot.data_bits)),
                squashed(
                    safe_divide(air_hz_seconds(slot), bandwidth_hz), slot.deadline_s / self.width
                ),
                squashed(safe_divide(slot.cycles, fair_cpu_hz), slot.deadline_s),
            ]
        return features(*parts), penalty_unit(slot)

    def start(self, episodes: Ints) -> State:
        shape = len(episodes), self.width
        return State(np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape), episodes.copy())

    def observe(self, state: State) -> tuple[Observations, None]:
        return self.observations[state.slot], None

    def step(self, state: State, actions: Floats, rngs: Sequence[np.random.Generator]) -> Outcome:
        rewards, *decided = self.all_slots.apply(self._play, state.slot, actions)
        state.server[:], state.cpu_hz[:], state.bandwidth_hz[:] = decided
        return Outcome(rewards, np.ones(len(rewards), dtype=bool), state.slot.copy())

    def _play(self, slot: Slot, actions: Floats) -> Arrays:
        decision = decide(slot, actions, self.options.weight_ratio)
        return reward(slot, decision, self.options), *vars(decision).values()

    def decision(self, state: State, row: int) -> Decision:
        return unpadded(part_of(state, Decision, row), self.tasks[state.slot[row]])

    def action_for(self, state: State, row: int, decisions: Sequence[Decision]) -> Floats:
        slot, wanted = self.slots[state.slot[row]], decisions[state.slot[row]]
        factors = [
            server_factors(slot, wanted.server),
            *share_factors(slot, wanted, self.options.weight_ratio),
        ]
        return np.pad(factors, ((0, 0), (0, self.width - slot.tasks))).ravel()
