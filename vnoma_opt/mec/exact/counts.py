"""Dividing a slot by the number of tasks on a server (docs/theory-mec.md, section 10)."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace

import numpy as np

from vnoma_opt.core.arrays import Bools, runs
from vnoma_opt.mec.exact.incumbent import Incumbent, Side
from vnoma_opt.mec.exact.records import CLAIM, Table
from vnoma_opt.mec.exact.relaxation import Relaxation
from vnoma_opt.mec.exact.root import root_relaxation

_SERVERS_TRIED = 5
_LEAST_RISE = 0.08
"""Of the bound on both sides, as a part of what is left of the gap."""


def by_count(
    incumbent: Incumbent, root: Relaxation, stages: Callable[[Incumbent], Iterator[None]]
) -> Iterator[float]:
    """If a count raises the prices' bound on both of its sides, run the `stages` on each."""
    sides = [Side(incumbent, table) for table in (yield from _best_division(root))]
    running = {side: stages(side) for side in sides}
    while running:
        side = min(running, key=lambda side: side.proof.bound)
        side.take_incumbent()
        if side.proof.bound >= side.proof.cutoff or side.proof.closed or next(running[side], True):
            del running[side]
        incumbent.proof.raise_bound(min(side.proof.bound for side in sides))
        yield 0.15  # the undivided searches now have little chance


def _best_division(root: Relaxation) -> Generator[float, None, list[Table]]:
    """Among the dearest servers on which the weights put a fractional number of tasks."""
    table, tasks, server = root.table, len(root.priced.least), root.table.options["server"]
    counts = np.bincount(server, root.weights, len(table.rules))
    levels = root.prices[: len(counts)] * (np.abs(counts % 1 - 0.5) < 0.47)
    best, highest = [], root.bound + _LEAST_RISE * (root.proof.cutoff - root.bound)
    for tried in np.argsort(-levels)[: min(_SERVERS_TRIED, np.count_nonzero(levels))]:
        most = int(counts[tried])
        tables = [
            with_limit(table, server == tried, most),
            with_limit(table, server != tried, tasks - most - 1),
        ]
        least = np.inf
        for side in tables:
            if least > highest and (priced := root_relaxation(replace(root.proof), side)):
                for _ in priced.solve(0.02):
                    yield 1.0
                least = min(least, priced.bound)
        if least > highest:
            best, highest = tables, least
    return best


def with_limit(table: Table, is_counted: Bools, most: int) -> Table:
    """At most so many tasks may take one of these options."""
    options, added = table.options.copy(), np.zeros(is_counted.sum(), CLAIM)
    added["amount"], added["limit"], added["item"] = 1.0, len(table.room), -1
    counts = options["end_claim"] - options["first_claim"]
    kept = table.claims[runs(options["first_claim"], counts)[1]]
    ends = (counts + is_counted).cumsum()
    options["first_claim"], options["end_claim"] = ends - counts - is_counted, ends
    claims = np.insert(kept, counts.cumsum()[is_counted], added)
    return table._replace(options=options, claims=claims, room=np.append(table.room, float(most)))
