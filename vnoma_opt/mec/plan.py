"""Building or changing a feasible `mec` decision, one task at a time."""

from dataclasses import dataclass

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints
from vnoma_opt.core.budget import UNLIMITED, Budget
from vnoma_opt.mec.moves import move_costs
from vnoma_opt.mec.options import Options
from vnoma_opt.mec.shares import complete
from vnoma_opt.mec.types import DROP, Decision

_FIRST_TRIED = 32
"""Of a task's options, so many are tried: more only if none of them fits."""
_SPLITS = np.array([1.0, 0.75, 0.5])
_SPLIT_STEPS = np.array([0, -1, -0.4, -0.12, 0.12, 0.4, 1])
_SPLIT_ACCURACY = 1e-4
_SPLIT_ROUNDS = 30
_ORDERS = 8
_WORTH_MOVING = 1e-7


@dataclass(frozen=True, eq=False)
class Plan:
    """The choices and splits so far, which are always feasible. Methods change them in place.

    A task that has no place yet counts as dropped.
    """

    options: Options
    choice: Ints
    split: Floats

    @classmethod
    def empty(cls, options: Options) -> "Plan":
        return cls(options, np.full(options.slot.tasks, DROP), np.zeros(options.slot.tasks))

    @property
    def unplaced(self) -> Bools:
        return np.asarray((self.choice == DROP) & (self.options.slot.drop_cost == np.inf))

    def totals(self) -> Floats:
        return self.options.totals(self.options.rows(self.choice), np.sqrt(self.split))

    def costs(self, task: int, choices: Ints, splits: Floats, own: bool = False) -> Floats:
        return move_costs(self.options.slot, self.choice, self.split, task, choices, splits, own)

    def place(self, task: int, allowed: Bools, split: float | None = None) -> bool:
        """Give a task its cheapest allowed option that fits, and say whether there was one."""
        return self._take_best(task, allowed, split, own=False, may_stay=False)

    def improve(self, task: int, allowed: Bools | None = None, own: bool = False) -> None:
        """Move a task to the allowed option that lowers the total cost most, or its `own`."""
        self._take_best(task, allowed, None, own, may_stay=True)

    def _take_best(
        self, task: int, allowed: Bools | None, split: float | None, own: bool, may_stay: bool
    ) -> bool:
        options, rows = self.options, self.options.of_task(task)
        rows = rows[options.usable[rows] & (True if allowed is None else allowed[rows])]
        if len(rows) > _FIRST_TRIED:
            estimate = options.crowded(rows, self.totals()) * (options.link[rows] >= 0)
            rows = rows[np.argsort(estimate, kind="stable")]
        for first in range(0, len(rows), _FIRST_TRIED):
            choices, splits = self._tries(task, rows[first : first + _FIRST_TRIED], split)
            costs = self.costs(task, choices, splits, own)
            costs[choices == DROP] += options.slot.drop_cost[task]
            costs[0] = costs[0] * (1 - _WORTH_MOVING) if may_stay else np.inf
            if costs[best := costs.argmin()] < np.inf:
                self.choice[task], self.split[task] = choices[best], splits[best]
                return True
        return False

    def _tries(self, task: int, rows: Ints, split: float | None) -> tuple[Ints, Floats]:
        """The task's present choice and split, and then those to compare it with."""
        choices = self.options.choice[rows]
        splits = (choices >= 0) * (1.0 if split is None else split)
        if split is None and self.options.slot.splittable[task]:
            links = rows[choices >= 0]
            even = self.options.even_split[links, None]
            parts = np.hstack([(1 + even) / 2, even * _SPLITS])
            choices = np.append(choices, self.options.choice[links].repeat(parts.shape[1]))
            splits = np.append(splits, parts)
        return np.append(self.choice[task], choices), np.append(self.split[task], splits)

    def tune_splits(self, budget: Budget = UNLIMITED) -> None:
        """A pattern search on each split in turn, whose step shrinks where it finds nothing."""
        step = 0.25 * (self.options.slot.splittable & (self.choice >= 0))
        for _ in range(_SPLIT_ROUNDS):
            for task in np.flatnonzero(step > _SPLIT_ACCURACY).tolist():
                if budget.spent:
                    return
                splits = (self.split[task] + step[task] * _SPLIT_STEPS).clip(0, 1)
                best = self.costs(task, np.full(len(splits), self.choice[task]), splits).argmin()
                self.split[task] = splits[best]
                step[task] *= max(2 * abs(_SPLIT_STEPS[best]), 0.12)

    def decision(self) -> Decision:
        """A task without a place takes its quickest option, which may break a limit."""
        options, unplaced = self.options, self.unplaced
        choice, split = self.choice.copy(), self.split
        if unplaced.any():
            quickest = options.choice[options.cheapest(options.seconds)]
            choice, split = np.where(unplaced, quickest, choice), np.where(unplaced, 1.0, split)
        return complete(options.slot, Decision.of(choice, split))


def inserted(
    options: Options,
    wanted: Bools | None = None,
    splits: Floats | None = None,
    budget: Budget = UNLIMITED,
) -> Plan:
    """Each task in turn takes a wanted option if one fits, and otherwise its cheapest that does.

    The tasks with most to gain go first. Those that find no place go first in a new attempt.
    When the budget is spent, the remaining tasks stay off the network.
    """
    order = options.by_saving()
    hopeless = ~options.usable[options.cheapest(options.alone)]
    off_network = options.link < 0
    for _ in range(_ORDERS):
        plan = Plan.empty(options)
        for task in order.tolist():
            split = None if splits is None else splits[task]
            if budget.spent:
                plan.place(task, off_network)
            elif wanted is None or not plan.place(task, wanted, split):
                plan.improve(task)
        if budget.spent or not (urgent := plan.unplaced & ~hopeless).any():
            break
        order = order[np.argsort(~urgent[order], kind="stable")]
    return plan
