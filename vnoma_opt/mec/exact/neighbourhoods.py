"""Large neighbourhood search: a few servers' tasks are placed again (docs/theory-mec.md, 10)."""

from collections.abc import Iterator

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints
from vnoma_opt.core.budget import count_work
from vnoma_opt.mec.exact.incumbent import Incumbent, SearchPart
from vnoma_opt.mec.exact.relaxation import Relaxation

_FIRST_SIZE = 14.0
_PATIENCE = 5


def neighbourhoods(incumbent: Incumbent, root: Relaxation, search: SearchPart) -> Iterator[float]:
    """They grow while they are searched in full. Without success, they get ever less time."""
    rng, size, failures = np.random.default_rng(0), _FIRST_SIZE, 0
    reduced = root.reduced_costs()
    while size < len(root.priced.least):
        before = incumbent.least
        part = search(_around(root, reduced, incumbent.best, int(size), rng))
        try:
            while True:
                next(part)
                yield 1 + (failures / (_PATIENCE + 0.1 * len(root.priced.least))) ** 2
        except StopIteration as end:
            size = size * 1.07 if end.value else max(size / 1.07, 5.0)
        failures = 0 if incumbent.least < before else failures + 1
        yield 1.0


def _around(
    root: Relaxation, reduced: Floats, best: Ints, size: int, rng: np.random.Generator
) -> Bools:
    """Servers between which tasks would like to move are added until they hold enough tasks."""
    task, server = root.task, root.table.options["server"]
    nowhere, on = len(root.table.rules) - 1, server[best]
    slack = max(root.proof.cutoff - root.bound, 0.0) / len(best) ** 0.5 + 1e-100
    appeal = np.where(server == on[task], np.inf, reduced + slack) * rng.exponential(size=len(task))
    is_open = np.arange(nowhere + 1) == on[rng.integers(len(on))]
    most = size / rng.uniform(2, 6)
    counts = np.minimum(np.bincount(on, minlength=nowhere + 1), most)
    while counts @ is_open < size:
        count_work(15 + 0.01 * len(task))
        crossing = np.where(is_open[on][task] != is_open[server], appeal, np.inf)
        if crossing[option := crossing.argmin()] == np.inf:
            break
        is_open[[server[option], on[task[option]]]] = True
    is_open[nowhere] = True
    first = root.table.first_option[:-1]
    eager = np.minimum.reduceat(np.where(is_open[server], appeal, np.inf), first)
    order = np.argsort(np.where(is_open[on], eager, np.inf))[: min(size, is_open[on].sum())]
    is_free = np.bincount(order, minlength=len(best)) > 0
    allowed = is_free[task] & is_open[server] & (reduced < np.inf)
    allowed[best] = True
    count_work(100 + 0.05 * len(task))
    return np.asarray(allowed)
