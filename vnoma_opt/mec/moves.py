"""What it costs to move one task, with the best clocks, powers and shares for all.

Only the tasks that the move can affect are computed, so a large network costs little more.
"""

from weakref import WeakKeyDictionary

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints
from vnoma_opt.mec.evaluate import chosen_links, limits_used
from vnoma_opt.mec.exact.allocation import AIR_LOAD, COLUMNS, RUN_LOAD, VALUE, costs_of
from vnoma_opt.mec.exact.incumbent import STRETCH
from vnoma_opt.mec.exact.records import FREE, UNSHARED, Table
from vnoma_opt.mec.exact.scale import widened
from vnoma_opt.mec.exact.table import option_index, table_of
from vnoma_opt.mec.shares import too_much
from vnoma_opt.mec.types import DROP, Slot
from vnoma_opt.optim.compiled import compiled, small_job

_SMALL_JOB = 12
_tables: WeakKeyDictionary[Slot, Table] = WeakKeyDictionary()


def move_costs(
    slot: Slot, choice: Ints, split: Floats, task: int, choices: Ints, splits: Floats, own: bool
) -> Floats:
    """The cost with the task at each of `choices`, less a constant. Infinite if it does not fit.

    Any task can be dropped here, at no cost. With `own`, only this task's cost is counted.
    """
    with small_job(slot.tasks <= _SMALL_JOB):
        table, enough = _table(slot), too_much(slot)
        chosen = option_index(table, choice)
        tries = table.first_option[task + (choices < 0)] + choices
        tasks = _affected(table, chosen, task, tries)
        members, parts = (each[None, tasks].repeat(len(tries), axis=0) for each in (chosen, split))
        members[:, 0], parts[:, 0] = tries, np.where(choices == DROP, 1.0, splits)
        rows = np.empty((len(tries), len(tasks), COLUMNS))
        costs = costs_of(table, members, parts, rows, enough)
    fits = costs < enough
    if own:
        costs[fits] = _first_cost(table, members[fits], rows[fits])
    if own and slot.item_cost.any():
        every = np.where(np.arange(slot.tasks) == task, choices[:, None], choice)
        costs += limits_used(slot, chosen_links(slot, every))[1][:, task]
    return np.where(fits, costs, np.inf)


def _table(slot: Slot) -> Table:
    """Its limits are half as wide as `complete` accepts, so rounding decides nothing."""
    if slot not in _tables:
        options = widened(table_of(slot).options, (1 + STRETCH) / 2)
        options["cost"][options["choice"] == DROP] = 0.0
        _tables[slot] = table_of(slot)._replace(options=options)
    return _tables[slot]


def _first_cost(table: Table, members: Ints, rows: Floats) -> Floats:
    """The first member's value, less the price of its shares: its load times the whole load."""
    cost = rows[:, 0, VALUE]
    for kind, column in (("radio", AIR_LOAD), ("server", RUN_LOAD)):
        resource, load = table.options[kind][members], rows[..., column]
        shared = (resource == resource[:, :1]) & (table.rules[resource] == FREE)
        cost = cost - load[:, 0] * (load * shared).sum(axis=1)
    return cost


@compiled
def _affected(table: Table, chosen: Ints, task: int, tries: Ints) -> Ints:
    """The task, and then all that a chain of shared resources and limits joins to its tries."""
    marked = np.zeros(len(table.rules) + len(table.room), np.bool_)
    for index in tries:
        _meets(table, index, marked, True)
    tasks, found = np.empty(len(chosen), np.int64), np.zeros(len(chosen), np.bool_)
    tasks[0], found[task], count, before = task, True, 1, 0
    while count > before:
        before = count
        for other in range(len(chosen)):
            if not found[other] and _meets(table, chosen[other], marked, False):
                _meets(table, chosen[other], marked, True)
                tasks[count], found[other], count = other, True, count + 1
    return tasks[:count]


@compiled
def _meets(table: Table, index: int, marked: Bools, mark: bool) -> bool:
    """Whether an option has a marked resource or limit, after marking its own if asked."""
    option, meets = table.options[index], False
    for resource in (option["radio"], option["server"]):
        marked[resource] |= mark and table.rules[resource] != UNSHARED
        meets |= marked[resource]
    for claim in range(option["first_claim"], option["end_claim"]):
        limit = len(table.rules) + table.claims[claim]["limit"]
        marked[limit] |= mark
        meets |= marked[limit]
    return meets
