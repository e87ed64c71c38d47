"""Beam searches of growing width, where all resources are free (docs/theory-mec.md, section 8)."""

from collections.abc import Iterator

import numpy as np

from vnoma_opt.core.budget import Budget, count_work
from vnoma_opt.mec.exact.beam_search import Layers, beam_search
from vnoma_opt.mec.exact.incumbent import Incumbent
from vnoma_opt.mec.exact.records import FREE, UNSHARED
from vnoma_opt.mec.exact.relaxation import Relaxation
from vnoma_opt.mec.exact.root import cheapest, polish
from vnoma_opt.optim.compiled import run_search

_FIRST_WIDTH = 32
_MOST_STATE_CELLS = 40_000_000
_TABLE_CELLS = 20_000_000
_LEEWAY = 50_000


def suits_beam(incumbent: Incumbent, root: Relaxation) -> bool:
    rules = root.table.rules
    is_free = ((rules == FREE) | (rules == UNSHARED)).all()
    return bool(is_free and not incumbent.stated_claims and not len(root.splittable))


def beam_searches(incumbent: Incumbent, root: Relaxation, budget: Budget) -> Iterator[float]:
    """Widen the beam for as long as its bound, at fixed prices, can close the gap."""
    proof, table, priced, task = incumbent.proof, incumbent.table, root.priced, root.task
    reduced, first = root.reduced_costs(), table.first_option[:-1]
    best, regret = cheapest(root)
    server, servers = table.options["server"].astype(np.int64), len(table.rules)
    is_server = np.bincount(server, minlength=servers) > 0
    number = is_server.cumsum() - 1
    width, merge, left, factor = _FIRST_WIDTH, True, np.inf, 1.0
    while (slack := proof.cutoff - root.bound) > 0:
        # Tasks with a clear best option go first, so that the states multiply as late as possible.
        free = regret < slack
        order = np.flatnonzero(free)[np.argsort(-regret[free], kind="stable")]
        rank = np.full(len(first), len(first))
        rank[order] = np.arange(len(order))
        kept = np.flatnonzero((reduced < slack) & free[task])
        kept = kept[np.argsort(rank[task[kept]], kind="stable")]
        placed = best[~free]
        start = (
            np.bincount(server[placed], priced.run_load[placed], servers) - root.prices[:servers]
        )
        edges = np.searchsorted(rank[task[kept]], np.arange(len(order) + 1))
        layers = Layers(
            edges,
            number[server[kept]],
            priced.run_load[kept],
            reduced[kept],
            regret[order] / 2,
            start[is_server],
        )
        widest = int(np.diff(edges).max(initial=1))
        cells = width * (len(order) + 2 * len(layers.start) + widest + 8)
        points = int(np.clip(min(_TABLE_CELLS // (len(kept) + 1), 64 + width // 2), 2, 512))
        work = 150 + 0.02 * width * len(kept) + 0.004 * points * len(kept) + 3 * len(order)
        if cells > _MOST_STATE_CELLS or work > budget.work_left + _LEEWAY:
            return
        trail, bounds = np.empty((len(order), width), np.int64), np.empty(width + 1)
        steps = np.array([width * len(kept)])
        count = run_search(
            beam_search, (layers, slack, width, points, merge, steps, trail, bounds), steps, budget
        )
        count_work(work)
        if count is None:
            return
        floor = root.bound + min(bounds[width], reduced[reduced >= slack].min(initial=np.inf))
        states = np.argsort(bounds[:count])
        found, checked = root.bound + bounds[states], root.bound + bounds[states]
        done, size = 0, 4
        while done < count and found[done] < proof.cutoff and (floor >= proof.cutoff or done < 20):
            at = states[done : done + size]
            chosen = np.tile(best, (len(at), 1))
            for depth in range(len(order) - 1, -1, -1):
                at, child = np.divmod(trail[depth, at], widest)
                chosen[:, order[depth]] = kept[edges[depth] + child]
            checked[done : done + size] = np.maximum(
                checked[done : done + size], incumbent.offer(chosen)
            )
            if not done and not proof.closed and floor < proof.cutoff:
                polish(incumbent, root, chosen[0], budget)
            done, size = done + size, min(4 * size, 50_000 // len(first) + 1)
            if done > 4:
                yield factor
        # A choice that was merged into a listed one is bounded by inequality (5) alone.
        least = (found if merge else checked).min(initial=np.inf)
        proof.raise_bound(min(floor, least))
        # A search that hardly narrows the gap gets ever less of the time.
        factor = 3 * factor if proof.cutoff - floor > 0.75 * left else max(factor / 3, 1.0)
        left = proof.cutoff - floor
        yield factor
        if merge and least < proof.cutoff:  # (5) is below the true costs, as where deadlines bind
            merge = False
        elif floor >= proof.cutoff:
            return
        else:
            width *= 4
