"""What it costs to move one task, with the best clocks, powers and shares for all.

Only the tasks that the move can affect are computed, so a large network costs little more.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints, runs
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


class _Prepared(NamedTuple):
    table: Table
    first: Ints
    """Of each option's entries in `shared`, and then their number."""
    shared: Ints
    """The resources, and after them the limits, on which an option meets other tasks."""


_prepared: WeakKeyDictionary[Slot, _Prepared] = WeakKeyDictionary()


def move_costs(
    slot: Slot, choice: Ints, split: Floats, task: int, choices: Ints, splits: Floats, own: bool
) -> Floats:
    """The cost with the task at each of `choices`, less a constant. Infinite if it does not fit.

    Any task can be dropped here, at no cost. With `own`, only this task's cost is counted.
    """
    with small_job(slot.tasks <= _SMALL_JOB):
        if slot not in _prepared:
            _prepared[slot] = _prepare(slot)
        (table, first, shared), enough = _prepared[slot], too_much(slot)
        chosen = option_index(table, choice)
        tries = table.first_option[task + (choices < 0)] + choices
        tasks = _affected(first, shared, len(table.rules) + len(table.room), chosen, task, tries)
        members = chosen[None, tasks].repeat(len(tries), axis=0)
        parts = split[None, tasks].repeat(len(tries), axis=0)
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


def _prepare(slot: Slot) -> _Prepared:
    # Half of the tolerance that `complete` accepts, so that rounding decides nothing.
    table = table_of(slot)
    options = widened(table.options, (1 + STRETCH) / 2)
    options["cost"][options["choice"] == DROP] = 0.0
    resource = np.concatenate([options["radio"], options["server"]])
    is_shared = table.rules[resource] != UNSHARED
    claimant, claim = runs(options["first_claim"], options["end_claim"] - options["first_claim"])
    owner = np.append(np.flatnonzero(is_shared) % len(options), claimant)
    shared = np.append(resource[is_shared], len(table.rules) + table.claims["limit"][claim])
    order = np.argsort(owner, kind="stable")
    first = np.searchsorted(owner[order], np.arange(len(options) + 1))
    return _Prepared(table._replace(options=options), first, shared[order].astype(np.int64))


def _first_cost(table: Table, members: Ints, rows: Floats) -> Floats:
    """The first member's value, less the price of its shares: its load times the whole load."""
    cost = rows[:, 0, VALUE]
    for kind, column in (("radio", AIR_LOAD), ("server", RUN_LOAD)):
        resource, load = table.options[kind][members], rows[..., column]
        shared = (resource == resource[:, :1]) & (table.rules[resource] == FREE)
        cost = cost - load[:, 0] * (load * shared).sum(axis=1)
    return cost


@compiled
def _affected(first: Ints, shared: Ints, count: int, chosen: Ints, task: int, tries: Ints) -> Ints:
    """The task, and then all that a chain of shared resources and limits joins to its tries."""
    marked = np.zeros(count, np.bool_)
    for index in tries:
        for at in range(first[index], first[index + 1]):
            marked[shared[at]] = True
    tasks, found = np.empty(len(chosen), np.int64), np.zeros(len(chosen), np.bool_)
    tasks[0], found[task], size, before = task, True, 1, 0
    while size > before:
        before = size
        for other in range(len(chosen)):
            start, end, meets = first[chosen[other]], first[chosen[other] + 1], False
            for at in range(start, end):
                meets |= marked[shared[at]]
            if meets and not found[other]:
                tasks[size], found[other], size = other, True, size + 1
                for at in range(start, end):
                    marked[shared[at]] = True
    return tasks[:size]
