"""The NOMA paper's decision process: one slot in each step, through the action transformation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints, safe_divide
from vnoma_opt.core.batch import Arrays, SlotBatch, arrays_of, part_of
from vnoma_opt.core.process import NO_SLOT, Observations, Outcome, Process, features, squashed
from vnoma_opt.noma import physics
from vnoma_opt.noma.rl.action_transform import Factors, action_size, decide, next_cache
from vnoma_opt.noma.rl.inverse_transform import action_for
from vnoma_opt.noma.rl.reward import ContinuousOptions, penalty_unit, reward
from vnoma_opt.noma.types import Decision, Slot

_OPENING = -1


@dataclass(frozen=True, eq=False)
class State(Decision):
    """The last decision, and where each episode stands."""

    horizon: Ints  # (B,)
    position: Ints  # (B,) the slot to play, or _OPENING
    cache_factors: Floats  # (B, M, 1 or I)
    cache_in_place: Bools  # (B, M, I)


class Continuous(Process):
    """Observation: the next slot's standardised sizes (equation 11) and the cache factors in
    place. `full` adds this slot's sizes, work, deadlines and links, and both slots' room in the
    caches.

    Action: AT's factors. Reward: equation 12 on the raw decision.

    An episode is one horizon. Its first step only fills slot 0's cache, for no reward. It is
    truncated after the last slot, whose "next" slot is the first again.
    """

    kind = "continuous"
    terminates = False

    def __init__(self, horizons: Sequence[Sequence[Slot]], options: ContinuousOptions) -> None:
        self.options, self.network = options, horizons[0][0].network
        self.action_size = action_size(self.network, options.encoding)
        self.episodes = len(horizons)
        self.lengths = np.array([len(horizon) for horizon in horizons])
        self.firsts = self.lengths.cumsum() - self.lengths
        self.slots = [slot for horizon in horizons for slot in horizon]
        self.all_slots = SlotBatch(self.slots)
        self.as_next, self.as_current, unit = self.all_slots.table(self._describe)
        self.typical_reward = float(unit.mean()) * self.network.vehicles

    def _describe(self, slot: Slot) -> Arrays:
        least = slot.data_bits.min(axis=1, keepdims=True)
        sizes = safe_divide(slot.data_bits - least, np.ptp(slot.data_bits, axis=1, keepdims=True))
        if self.options.observation == "paper":
            return features(sizes), features(sizes[:, :0]), penalty_unit(slot)
        network = slot.network
        room = squashed(network.cache_bits, slot.data_bits.sum(axis=1, keepdims=True))
        current = features(
            sizes,
            room,
            squashed(physics.local_seconds(slot), slot.deadline_s),
            squashed(slot.deadline_s, slot.deadline_s.mean(axis=1, keepdims=True)),
            squashed(physics.lone_upload_seconds(slot), slot.deadline_s[..., None, None] / 10),
        )
        return features(sizes, room), current, penalty_unit(slot)

    def start(self, episodes: Ints) -> State:
        nothing = np.zeros((len(episodes), self.action_size))
        factors = Factors.of(nothing, self.network, self.options.encoding)
        blank = Decision.all_local(self.all_slots.batch(self.firsts[episodes]))
        return State(
            **vars(blank),
            horizon=episodes.copy(),
            position=np.full(len(episodes), _OPENING),
            cache_factors=factors.cache.copy(),
            cache_in_place=blank.cached_at.copy(),
        )

    def _slots(self, state: State, ahead: int = 0) -> Ints:
        position = (state.position + ahead) % self.lengths[state.horizon]
        return np.asarray(self.firsts[state.horizon] + position)

    def observe(self, state: State) -> tuple[Observations, None]:
        current = self.as_current[self._slots(state)] * (state.position != _OPENING)[:, None]
        return features(self.as_next[self._slots(state, 1)], state.cache_factors, current), None

    def step(self, state: State, actions: Floats, rngs: Sequence[np.random.Generator]) -> Outcome:
        encoding, slots = self.options.encoding, self._slots(state)
        factors = Factors.of(actions, self.network, encoding)
        lots = np.array([rng.random(self.network.vehicles) for rng in rngs])
        rewards, *decided = self.all_slots.apply(
            self._play, slots, factors, state.cache_in_place, lots
        )
        for kept, values in zip(arrays_of(state).values(), decided, strict=False):
            kept[:] = values
        state.cache_factors[:] = factors.cache
        state.cache_in_place[:] = next_cache(factors, self.network.stations, encoding)
        played = state.position != _OPENING
        state.position[:] += 1
        done = state.position == self.lengths[state.horizon]
        return Outcome(np.where(played, rewards, 0.0), done, np.where(played, slots, NO_SLOT))

    def _play(self, slot: Slot, factors: Factors, cached_at: Bools, lots: Floats) -> Arrays:
        decision = decide(slot, factors, cached_at, lots, self.options.encoding)
        return reward(slot, decision, self.options), *vars(decision).values()

    def decision(self, state: State, row: int) -> Decision:
        return part_of(state, Decision, row)

    def action_for(self, state: State, row: int, decisions: Sequence[Decision]) -> Floats:
        now, ahead = self._slots(state)[row], self._slots(state, 1)[row]
        slot, cache = self.slots[now], decisions[ahead].cached_at
        wanted = Decision.all_local(slot) if state.position[row] == _OPENING else decisions[now]
        return action_for(slot, wanted, cache, self.options.encoding)
