"""`mec` with one slot in each step, for TD3."""

from collections.abc import Sequence

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints, sum_by
from vnoma_opt.core.errors import InputError
from vnoma_opt.core.process import Observations, Outcome, squashed
from vnoma_opt.mec.evaluate import at
from vnoma_opt.mec.options import Options
from vnoma_opt.mec.rl.reward import ContinuousOptions, continuous_defaults
from vnoma_opt.mec.rl.slot_episodes import SlotEpisodes, State
from vnoma_opt.mec.shares import complete
from vnoma_opt.mec.types import DROP, LOCAL, Decision, Slot

_LINKS_SHOWN = 2


class Continuous(SlotEpisodes):
    """Observation: each task's costs when alone, on its device and on its best link, and how
    much of its deadline they take. `full` adds its drop cost and its two best links' servers and
    loads. Missing tasks are zeros.

    Action: `max_tasks` choice factors and, with `splits`, as many splits. A task's usable options
    divide 0 to 1 equally: local, its links from the cheapest when alone, and then dropped.

    Reward: minus the cost with the best clocks, powers and shares, less the penalties.
    """

    kind = "continuous"

    def __init__(self, horizons: Sequence[Sequence[Slot]], options: ContinuousOptions) -> None:
        super().__init__([slot for horizon in horizons for slot in horizon], options)
        self.options = continuous_defaults(self.slots, options)
        self.max_tasks = self.options.max_tasks or 1
        if self.width > self.max_tasks:
            raise InputError(
                f"a slot has {self.width} tasks, more than max_tasks={self.max_tasks}; "
                "train with a larger max_tasks"
            )
        self.action_size = self.max_tasks * (2 if self.options.splits else 1)
        self.menus = [_menu(table) for table in self.tables]
        self.observations = np.array(list(map(self._describe, self.tables)), dtype=np.float32)
        totals = [table.unit * max(table.slot.tasks, 1) for table in self.tables]
        self.typical_reward = float(np.mean(totals))

    def _describe(self, table: Options) -> Floats:
        slot, first = table.slot, table.first[:-1]
        cost = squashed(np.where(table.usable, table.alone, np.inf), table.unit)
        by_cost = np.lexsort((cost, table.link < 0, table.task))
        links = [
            np.where(rank < np.diff(slot.first_link), by_cost[first + rank], -1)
            for rank in range(_LINKS_SHOWN)
        ]
        haste = squashed(np.minimum(table.seconds, 1e30), slot.deadline_s[table.task])
        parts = [at(each, rows, 1) for rows in (first + 1, links[0]) for each in (cost, haste)]
        if self.options.observation == "full":
            server = (table.resource[0] + 1) / slot.servers
            loads = squashed(table.load**2 * slot.tasks / slot.servers, table.unit)
            parts += [cost[first], at(cost, links[1], 1)]
            parts += [at(each, rows) for rows in links for each in (server, *loads)]
        return np.pad(parts, ((0, 0), (0, self.max_tasks - slot.tasks))).ravel()

    def observe(self, state: State) -> tuple[Observations, None]:
        return self.observations[state.slot], None

    def step(self, state: State, actions: Floats, rngs: Sequence[np.random.Generator]) -> Outcome:
        rewards = np.zeros(len(actions))
        for row, index in enumerate(state.slot.tolist()):
            table, (menu, counts) = self.tables[index], self.menus[index]
            factors = actions[row].reshape(-1, self.max_tasks)[:, : table.slot.tasks].astype(float)
            rank = np.minimum((factors[0] * counts).astype(np.int64), counts - 1)
            split = np.where(table.slot.splittable, factors[1], 1.0) if self.options.splits else 1.0
            chosen = Decision.of(table.choice[menu[table.first[:-1] + rank]], split)
            rewards[row] = self.close(state, row, complete(table.slot, chosen))
        return Outcome(rewards, np.ones(len(rewards), dtype=bool), state.slot.copy())

    def action_for(self, state: State, row: int, decisions: Sequence[Decision]) -> Floats:
        table, wanted = self.tables[state.slot[row]], decisions[state.slot[row]]
        menu, counts = self.menus[state.slot[row]]
        rank = np.argsort(menu)[table.rows(wanted.choice)] - table.first[:-1]
        factors = [(np.where(rank < counts, rank, 0) + 0.5) / counts, wanted.split]
        padding = (0, 0), (0, self.max_tasks - table.slot.tasks)
        return np.pad(factors, padding).ravel()[: self.action_size]


def _menu(table: Options) -> tuple[Ints, Ints]:
    """The rows of the options in the order of their factors, and how many each task is offered."""
    kinds = table.choice != LOCAL, table.choice == DROP, ~table.usable, table.alone == np.inf
    counts = sum_by(table.task, table.usable, table.slot.tasks).clip(1).astype(np.int64)
    return np.lexsort((table.alone, *kinds, table.task)), counts
