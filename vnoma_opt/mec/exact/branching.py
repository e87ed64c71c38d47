"""What a node is divided on (docs/theory-mec.md, section 9)."""

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats
from vnoma_opt.mec.exact.records import PROPORTIONAL, Table
from vnoma_opt.mec.exact.relaxation import Relaxation

_NARROWEST_SPLITS = 1e-9
_ITEM_PRIOR = 4.0
_PREFERENCE = 1.0, 0.5, 0.1
"""For a task's options on one server, for those on one radio, and for one option."""


class Subsets:
    """Subsets of a task's options that it can be held to or kept from, with their pseudocosts.

    The items are numbered after them, from `size` on.
    """

    def __init__(self, table: Table) -> None:
        options, resources = table.options, len(table.rules)
        self.task, count = options["task"].astype(np.int64), len(options)
        keys = [self.task * resources + options[kind] for kind in ("server", "radio")]
        numbers = [np.unique(key, return_inverse=True)[1] for key in (*keys, np.arange(count))]
        if (np.bincount(numbers[0])[numbers[0]] == 1)[options["choice"] >= 0].all():
            numbers = numbers[-1:]  # no task has two links to one server
        self.number = np.array(numbers) + count * np.arange(len(numbers))[:, None]
        """For each kind, each option's subset."""
        self.size = self.number.size
        self.owner, self.prior = (
            np.zeros(self.size, np.int64),
            np.full(self.size + table.items, _ITEM_PRIOR),
        )
        run_s = options["run_s"] * (options["run_s"] < 1e50)
        weight = np.sqrt((run_s + 1e-100) / (run_s.mean() + 1e-100)) + 0.3
        for number, liking in zip(self.number, _PREFERENCE, strict=False):
            self.owner[number], self.prior[number] = self.task, weight * liking**0.5
        self.rises = np.zeros((2, 2, len(self.prior)))
        """By side, the sum of the bound's rises for each unit of weight, and their number."""

    def learn(self, subset: int, side: int, moved: float, rise: float) -> None:
        self.rises[side, :, subset] += rise / max(moved, 0.05), 1

    def choose(self, allowed: Bools, weights: Floats, items: Floats) -> tuple[int, float] | None:
        """The one with the largest product of expected rises, and its weight."""
        number = self.number[:, allowed].ravel()
        counts = np.bincount(number, minlength=self.size)
        left = np.bincount(self.task[allowed])
        proper = np.flatnonzero((counts > 0) & (counts < left[self.owner]))
        if not len(proper):
            return None
        weight = np.bincount(number, np.tile(weights[allowed], len(self.number)), self.size)[proper]
        fractional = np.flatnonzero((items > 0.02) & (items < 0.98))
        proper, weight = (
            np.append(proper, self.size + fractional),
            np.append(weight, items[fractional]),
        )
        weight, known = weight.clip(1e-4, 1 - 1e-4), self.rises.sum(axis=2)
        mean = (known[:, 0] + 1e-100) / (known[:, 1] + 1)
        sums, tried = self.rises[:, 0, proper], self.rises[:, 1, proper]
        rise = (sums / mean[:, None] + self.prior[proper]) / (tried + 1)
        best = (rise[0] * weight * rise[1] * (1 - weight)).argmax()
        return int(proper[best]), float(weight[best])

    def sides(self, allowed: Bools, subset: int) -> tuple[Bools, Bools]:
        """What is allowed if the task is kept from the subset, and if it is held to it."""
        inside = self.number[subset // len(allowed)] == subset
        return allowed & ~inside, allowed & (inside | (self.task != self.owner[subset]))


def split_halves(relaxed: Relaxation, splits: Floats) -> list[Floats]:
    """With every option decided: two halves of one task's splits, or none if all are narrow."""
    decided = relaxed.node.decided
    options, mean = relaxed.table.options[decided], relaxed.mean_split[decided]
    (low, high), rules = splits, (options["server_rule"], options["radio_rule"])
    # Under `proportional`, the others are slowed only by a task's least split.
    hidden = (mean - low) * ((rules[0] == PROPORTIONAL) | (rules[1] == PROPORTIONAL))
    score = relaxed.split_spread[decided] + hidden + 1e-6 * (high - low)
    score *= options["splittable"] & (high - low > _NARROWEST_SPLITS)
    if not score.any():
        return []
    n = score.argmax()
    below, above, width = splits.copy(), splits.copy(), high[n] - low[n]
    cut = mean[n] - hidden[n] / 3
    below[1, n] = above[0, n] = np.clip(cut, low[n] + 0.05 * width, high[n] - 0.05 * width)
    return [above, below]
