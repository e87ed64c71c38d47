"""The edge-cloud paper's decision process, with one task in each step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints
from vnoma_opt.core.batch import Arrays, part_of, rows_of
from vnoma_opt.core.process import (
    NO_SLOT,
    Observations,
    Outcome,
    Process,
    allowed_or_first,
    features,
)
from vnoma_opt.edge_cloud.rl.action_transform import share_factors
from vnoma_opt.edge_cloud.rl.lone_costs import LoneCosts, lone_costs
from vnoma_opt.edge_cloud.rl.padding import by_weights, padded_batch, unpadded
from vnoma_opt.edge_cloud.rl.reward import DiscreteOptions, reward
from vnoma_opt.edge_cloud.types import Decision, Slot

_TINY = 1e-9
_WEIGHT, _COST_PER_WEIGHT, _ROOT_COST = range(3)


@dataclass(frozen=True, eq=False)
class State(Decision):
    """The decision so far, with weights in place of shares until the slot closes."""

    slot: Ints  # (B,)
    task: Ints  # (B,)
    paid: Floats  # (B,) the rewards so far
    loads: Floats  # (B, R + 1 CPUs and R bands, 3) sums over the tasks that share each
    server_order: Ints  # (B, R + 1)
    mask: Bools  # (B, actions)


class Discrete(Process):
    """Observation: each server's and RSU's capacity and load so far, the cost so far and the
    current task. `full` adds the work still to come at each RSU.

    Action: (server x cpu_levels + CPU level) x bandwidth_levels + bandwidth level. Servers are
    counted as in the paper's section 3.1: the task's own RSU, the others from the least loaded,
    then the cloud. One on which the task would be late even alone is masked.

    Reward: minus what the task adds to the cost of those placed so far. An episode is one slot,
    and its rewards sum to minus its cost, less a penalty for each late task.
    """

    kind = "discrete"

    def __init__(self, horizons: Sequence[Sequence[Slot]], options: DiscreteOptions) -> None:
        self.slots = slots = [slot for horizon in horizons for slot in horizon]
        self.options, self.episodes = options, len(slots)
        self.tasks = np.array([slot.tasks for slot in slots])
        self.last = np.maximum(self.tasks - 1, 0)  # an empty slot takes one idle step
        self.all_slots = padded_batch(slots, int(self.last.max()) + 1)
        self.alone = LoneCosts(*self.all_slots.table(lone_costs))
        self.servers = servers = slots[0].network.servers
        self.cpu_weights = np.geomspace(1, options.weight_ratio, options.cpu_levels)
        self.band_weights = np.geomspace(1, options.weight_ratio, options.bandwidth_levels)
        self.levels = options.cpu_levels * options.bandwidth_levels
        self.action_size = servers * self.levels
        self.typical_reward = float(self.alone.unit.mean())
        self.table_features = sorted({0, 1, servers - 1, servers, servers + 1})
        self._levels_of: dict[Decision, Floats] = {}

    def start(self, episodes: Ints) -> State:
        rows, shape = len(episodes), (len(episodes), self.alone.joules.shape[1])
        return State(
            server=np.zeros(shape, dtype=np.int64),
            cpu_hz=np.zeros(shape),
            bandwidth_hz=np.zeros(shape),
            slot=episodes.copy(),
            task=np.zeros(rows, dtype=np.int64),
            paid=np.zeros(rows),
            loads=np.zeros((rows, 2 * self.servers - 1, 3)),
            server_order=np.zeros((rows, self.servers), dtype=np.int64),
            mask=np.ones((rows, self.action_size), dtype=bool),
        )

    def observe(self, state: State) -> tuple[Observations, Bools]:
        alone, servers, row = self.alone, self.servers, np.arange(len(state.slot))[:, None]
        at = state.slot, np.minimum(state.task, self.last[state.slot])
        joules, loads = alone.joules[at], state.loads
        # What the task would pay for each CPU and band if all were shared by square roots.
        root = np.sqrt(joules)
        crowded = root * (root + loads[..., _ROOT_COST])
        order = np.lexsort((crowded[:, :servers], alone.tier[at]))
        state.server_order[:] = order
        state.mask[:] = alone.usable[at][row, order].repeat(self.levels, axis=1)

        both = np.concatenate([order, order[:, :-1] + servers], axis=1)
        crowded = crowded[row, both] / alone.unit[state.slot, None]
        contrast = (crowded[:, :servers] / (crowded[:, :2].sum(1, keepdims=True) / 2 + _TINY)) ** 2
        weights = loads[..., _WEIGHT] * root / (loads[..., _ROOT_COST] + _TINY)
        spent = -state.paid / (alone.unit * (self.last + 1))[state.slot]
        amounts = [
            contrast,
            alone.task[at],
            spent[:, None],
            crowded,
            alone.capacity[state.slot[:, None], both],
            weights[row, both],
            alone.haste[at][row, order],
        ]
        if self.options.observation == "full":
            amounts.append(alone.to_come[at][row, order[:, :-1]])
        return 1 - 1 / (1 + np.minimum(features(*amounts), 1e6)), state.mask.copy()

    def step(self, state: State, actions: Ints, rngs: Sequence[np.random.Generator]) -> Outcome:
        paid = state.paid.copy()
        for row, action in enumerate(allowed_or_first(actions, state.mask).tolist()):
            self._place(state, row, action)
        done = state.task > self.last[state.slot]
        if done.any():
            closing = self.all_slots.apply(self._close, state.slot[done], rows_of(state, done))
            state.paid[done], state.cpu_hz[done], state.bandwidth_hz[done] = closing
        return Outcome(state.paid - paid, done, np.where(done, state.slot, NO_SLOT))

    def _place(self, state: State, row: int, action: int) -> None:
        slot, task = state.slot[row], state.task[row]
        rank, levels = divmod(action, self.levels)
        cpu_level, band_level = divmod(levels, len(self.band_weights))
        state.server[row, task] = server = state.server_order[row, rank]
        state.cpu_hz[row, task] = cpu = self.cpu_weights[cpu_level]
        state.bandwidth_hz[row, task] = band = self.band_weights[band_level]
        added = self.alone.wire_joules[slot, task, server]
        for shared, weight in ((server, cpu), (self.servers + state.server_order[row, 0], band)):
            # With shares by weight, the sharers pay (sum of weights) x (sum of lone cost / weight).
            joules = self.alone.joules[slot, task, shared]
            weights, cost_per_weight, root_cost = state.loads[row, shared].tolist()
            added += joules + weight * cost_per_weight + weights * joules / weight
            state.loads[row, shared] = (
                weights + weight * (joules > 0),
                cost_per_weight + joules / weight,
                root_cost + joules**0.5,
            )
        state.paid[row] -= added
        state.task[row] += 1

    def _close(self, slot: Slot, weights: Decision) -> Arrays:
        decision = by_weights(slot, weights.server, weights.cpu_hz, weights.bandwidth_hz)
        return reward(slot, decision, self.options), decision.cpu_hz, decision.bandwidth_hz

    def decision(self, state: State, row: int) -> Decision:
        return unpadded(part_of(state, Decision, row), self.tasks[state.slot[row]])

    def action_for(self, state: State, row: int, decisions: Sequence[Decision]) -> int:
        slot, wanted = self.slots[state.slot[row]], decisions[state.slot[row]]
        task, possible = state.task[row], state.mask[row, :: self.levels]
        if not slot.tasks:
            return int(state.mask[row].argmax())
        if wanted not in self._levels_of:
            cpus, bands = len(self.cpu_weights), len(self.band_weights)
            cpu, band = share_factors(slot, wanted, self.options.weight_ratio, cpus, bands)
            self._levels_of[wanted] = np.rint(cpu * (cpus - 1) * bands + band * (bands - 1))
        rank = np.argmax(possible * (1 + (state.server_order[row] == wanted.server[task])))
        return int(rank * self.levels + self._levels_of[wanted][task])
