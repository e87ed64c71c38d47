"""Each block's most profitable sets of options (docs/theory-mec.md, section 7)."""

from math import log1p

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.mec.exact.congestion import deadline_row
from vnoma_opt.mec.exact.records import EQUAL, Blocks, Records, Restriction, Table
from vnoma_opt.mec.exact.set_search import BestSets, Effort, search_sets
from vnoma_opt.optim.compiled import compiled

_WORK_BEFORE_BOXES = 10_000
_WORK_A_BOX = 1500
_MOST_BOXES = 2000


@compiled
def price_blocks(
    table: Table,
    node: Restriction,
    blocks: Blocks,
    first: int,
    prices: Floats,
    profit: Floats,
    effort: Effort,
    enough_work: int,
    sets: Ints,
    values: Floats,
    bounds: Floats,
) -> tuple[int, int]:
    """From the `first` block on, fill in the best `sets`, their `values`, and the `bounds`.

    It pauses after `enough_work`. Returns the next block, and the work.
    """
    work, levels, (window, tolerance, ceiling, most_work) = 0, prices.copy(), effort
    while first < len(sets) and work < enough_work:
        ruled = blocks.rows[
            blocks.first_row[first] + blocks.free_rows[first] : blocks.first_row[first + 1]
        ]
        while len(ruled) and ruled[-1] >= len(table.rules):
            ruled = ruled[:-1]
        found = BestSets(sets[first], values[first], np.full(values.shape[1], -1.0))
        plain = Effort(
            window,
            tolerance,
            ceiling,
            _WORK_BEFORE_BOXES + most_work // 8 if len(ruled) else most_work,
        )
        bound, more = search_sets(
            table, node, blocks, first, levels, profit, plain, np.zeros(0), found
        )
        if len(ruled) and more >= plain.most_work:
            bound, boxed = _search_boxes(
                table, node, blocks, first, ruled, levels, profit, effort, bound, found
            )
            more += boxed
        bounds[first], work, first = bound, work + more, first + 1
    return first, work


@compiled
def _search_boxes(
    table: Table,
    node: Restriction,
    blocks: Blocks,
    block: int,
    ruled: Ints,
    levels: Floats,
    profit: Floats,
    effort: Effort,
    known: float,
    found: BestSets,
) -> tuple[float, int]:
    """Bisect the sets' total sizes at the `ruled` resources, the box with the least bound first.

    A box's least sizes set the delays, so that within it the costs merely add up.
    """
    options, (window, tolerance, ceiling, most_work) = table.options, effort
    own = blocks.members[blocks.first_member[block] : blocks.first_member[block + 1]]
    low, high = np.zeros((_MOST_BOXES, len(ruled))), np.zeros((_MOST_BOXES, len(ruled)))
    for index in own:
        for row in range(len(ruled)):
            on_air = options[index]["radio"] == ruled[row]
            if node.allowed[index] and (on_air or options[index]["server"] == ruled[row]):
                high[0, row] += deadline_row(options[index], on_air)[0]
    delays = node.delays.copy()
    boxed = Restriction(node[0], node[1], node[2], node[3], delays, node[5], node[6])
    bounds, tried, count, work = np.full(_MOST_BOXES, known), np.zeros(_MOST_BOXES, np.int64), 1, 0
    while work < most_work:
        box = bounds[:count].argmin()
        if bounds[box] >= min(found.values.min(), ceiling) - 1.001 * tolerance:
            break
        row, widest = 0, 0.0
        for other in range(len(ruled)):
            width = 1 - low[box, other] / (high[box, other] + 1e-200) if high[box, other] else 0.0
            row, widest = (other, width) if width > widest else (row, widest)
        if tried[box] and widest > 1e-7 and count < _MOST_BOXES:
            for other in range(len(ruled)):
                low[count, other], high[count, other] = low[box, other], high[box, other]
            low[count, row] = high[box, row] = (low[box, row] + high[box, row]) / 2
            if table.rules[ruled[row]] == EQUAL:
                high[box, row] = np.floor(high[box, row])
                low[count, row] = high[box, row] + 1
            bounds[count], tried[box], count = bounds[box], 0, count + 1
            continue
        for index in own:
            _delay(options[index], node.delays[index], ruled, low[box], delays[index])
        allowed = _WORK_A_BOX * 4 ** tried[box] if widest < 0.02 else 0
        trial = Effort(window, tolerance, ceiling, min(allowed, most_work))
        bound, more = search_sets(
            table, boxed, blocks, block, levels, profit, trial, high[box], found
        )
        bounds[box], tried[box], work = max(bounds[box], bound), tried[box] + 1, work + more + 100
    return bounds[:count].min(), work


@compiled
def _delay(option: Records, known: Floats, ruled: Ints, sizes: Floats, delays: Floats) -> None:
    """Raise an unsplit option's `known` delays to those at these total sizes."""
    air_s, run_s = known[0] + known[1], known[2] + known[3]
    for row in range(len(ruled)):
        if ruled[row] == option["server"] and option["run_s"] > 0:
            run_s = max(
                run_s, sizes[row] * (option["run_s"] if option["server_rule"] == EQUAL else 1)
            )
        if ruled[row] == option["radio"] and option["air_s"] > 0:
            each_s = option["air_s"] if option["radio_rule"] == EQUAL else 1 / log1p(option["snr"])
            air_s = max(air_s, sizes[row] * each_s)
    delays[0], delays[1], delays[2], delays[3] = air_s, 0.0, run_s, 0.0
