"""`mec` with one task in each step, for DQN and Q-learning."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints, safe_divide
from vnoma_opt.core.process import NO_SLOT, Observations, Outcome, allowed_or_first
from vnoma_opt.mec.plan import Plan
from vnoma_opt.mec.rl import slot_episodes
from vnoma_opt.mec.rl.reward import DiscreteOptions, discrete_defaults
from vnoma_opt.mec.types import DROP, Decision, Slot

_LARGE, _TINY = 1e6, 1e-9
_DROP = 1


@dataclass(frozen=True, eq=False)
class State(slot_episodes.State):
    task: Ints  # (B,)
    paid: Floats  # (B,) the rewards so far
    offered: Ints  # (B, actions) the choice that each action now stands for
    added: Floats  # (B, actions) what it would add to the cost, or infinity


class Discrete(slot_episodes.SlotEpisodes):
    """Observation: the tasks left, and for each option of the current task its cost when alone and
    the loads that it would meet. `full` adds what each action would add to the cost.

    Action: 0 runs locally, 1 drops, and 2 + rank x `split_levels` + level takes a link, with the
    split 1 - level / `split_levels`. Links are ranked from the cheapest: by what they would add
    with `full`, and otherwise by their cost when alone. An action that breaks a limit is masked.

    Reward: minus what the task adds to the cost of those placed so far, with the best clocks,
    powers and shares. An episode's rewards sum to its slot's reward.
    """

    kind = "discrete"
    table_features = (0, 1, 2, 3)

    def __init__(self, horizons: Sequence[Sequence[Slot]], options: DiscreteOptions) -> None:
        super().__init__([slot for horizon in horizons for slot in horizon], options)
        options = discrete_defaults(self.slots, options)
        self.links, self.levels = options.max_links or 1, options.split_levels or 1
        self.full = options.observation == "full"
        self.splits = np.append([0, 0], np.tile(np.linspace(1, 0, self.levels, False), self.links))
        self.action_size = len(self.splits)
        self.typical_reward = float(np.mean([table.unit for table in self.tables]))

    def start(self, episodes: Ints) -> State:
        shape = len(episodes), self.action_size
        return State(
            **vars(super().start(episodes)),
            task=np.zeros(len(episodes), dtype=np.int64),
            paid=np.zeros(len(episodes)),
            offered=np.full(shape, DROP),
            added=np.full(shape, np.inf),
        )

    def _plan(self, state: State, row: int) -> Plan:
        table = self.tables[state.slot[row]]
        tasks = table.slot.tasks
        return Plan(table, state.choice[row, :tasks], state.split[row, :tasks])

    def observe(self, state: State) -> tuple[Observations, Bools]:
        amounts = np.zeros((len(state.slot), 8 + 3 * self.links + self.full * self.action_size))
        state.added[:] = np.inf
        for row, task in enumerate(state.task.tolist()):
            if task < len((plan := self._plan(state, row)).choice):
                amounts[row] = self._offer(plan, task, state.offered[row], state.added[row])
        return (1 - 1 / (1 + amounts.clip(0, _LARGE))).astype(np.float32), _masks(state)

    def _offer(self, plan: Plan, task: int, offered: Ints, added: Floats) -> Floats:
        """Fill in `offered` and `added`, and return what is observed, each from 0 to infinity."""
        table, totals, levels = plan.options, plan.totals(), self.levels
        slot, rows = table.slot, table.of_task(task)
        links = rows[2:][table.usable[rows[2:]]]
        estimate = table.crowded(links, totals) if self.full else table.alone[links]
        rows = np.append(rows[[1, 0]], links[np.argsort(estimate, kind="stable")[: self.links]])
        actions = np.arange(2 + levels * (len(rows) - 2))
        row_of = np.where(actions < 2, actions, 2 + (actions - 2) // levels)
        offered[actions] = table.choice[rows[row_of]]
        tried = actions[(self.splits[actions] % 1 == 0) | slot.splittable[task]]
        costs = plan.costs(task, offered[tried], self.splits[tried])
        added[tried] = costs - costs[_DROP]
        added[_DROP] = slot.drop_cost[task]

        worth = np.where(table.usable[rows], table.alone[rows], np.inf)
        if self.full:
            by_link = added[2 : len(actions)].reshape(-1, levels)
            order = np.argsort(by_link.min(axis=1), kind="stable")
            by_link[:], rows[2:] = by_link[order], rows[2:][order]
            offered[actions] = table.choice[rows[row_of]]
            worth = np.append(added[:2], by_link.min(axis=1))
        worth = np.append(worth / table.unit, [np.inf, np.inf]).clip(_TINY, _LARGE)
        local, dropped, best, second = worth[:4]
        of_links = np.full((3, self.links), np.inf)
        of_links[:, : len(rows) - 2] = table.alone[rows[2:]], *table.crowding(rows[2:], totals)
        of_task = [
            (slot.tasks - task - 1) / (task + 1),
            (best / local) ** 3,
            (min(best, local) / dropped) ** 3,
            (second / best - 1) * 4,
            table.alone[rows[0]] / table.unit,
            slot.drop_cost[task] / table.unit,
            safe_divide(min(table.seconds[rows[0]], 1e30), slot.deadline_s[task]),
            (slot.tasks - task - 1) / slot.servers / 4,
        ]
        relative = np.append(of_links, added if self.full else []) / table.unit
        return np.append(np.array(of_task), relative)

    def step(self, state: State, actions: Ints, rngs: Sequence[np.random.Generator]) -> Outcome:
        paid, done = state.paid.copy(), np.zeros(len(actions), dtype=bool)
        for row, action in enumerate(allowed_or_first(actions, _masks(state)).tolist()):
            plan, task = self._plan(state, row), state.task[row]
            if state.added[row, action] < np.inf:
                plan.choice[task], plan.split[task] = (
                    state.offered[row, action],
                    self.splits[action],
                )
                state.paid[row] -= state.added[row, action]
            if task + 1 >= len(plan.choice):
                state.paid[row], done[row] = self.close(state, row, plan.decision()), True
        state.task[:] += 1
        return Outcome(state.paid - paid, done, np.where(done, state.slot, NO_SLOT))

    def action_for(self, state: State, row: int, decisions: Sequence[Decision]) -> int:
        wanted, task, added = decisions[state.slot[row]], state.task[row], state.added[row]
        if not np.isfinite(added).any():
            return 0
        is_other = state.offered[row] != wanted.choice[task]
        # A split that is nearer to 0 than to any level is best matched by running locally.
        is_other[0] &= wanted.choice[task] < 0 or wanted.split[task] > 0.5 / self.levels
        error = np.where(is_other, np.inf, abs(self.splits - wanted.split[task]))
        return int(np.lexsort((added, error, added == np.inf))[0])


def _masks(state: State) -> Bools:
    """If nothing fits, action 0 is left, and the task is given its quickest option at the end."""
    masks = np.isfinite(state.added)
    masks[:, 0] |= ~masks.any(axis=1)
    return masks
