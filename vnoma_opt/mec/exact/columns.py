"""Building the master from a node's columns (docs/theory-mec.md, section 6)."""

from math import inf

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.mec.exact.allocation import AIR_FLOOR, COLUMNS, RUN_FLOOR, VALUE, set_cost
from vnoma_opt.mec.exact.congestion import fits, row_of, take, terms_of
from vnoma_opt.mec.exact.master import ENTRY, Master
from vnoma_opt.mec.exact.records import PROPORTIONAL, Blocks, Records, Restriction, Table
from vnoma_opt.mec.exact.subproblem import solve_option
from vnoma_opt.optim.compiled import compiled


@compiled
def set_entries(
    table: Table,
    node: Restriction,
    blocks: Blocks,
    prices: Floats,
    block_of: Ints,
    sets: Ints,
    enough: float,
) -> tuple[Floats, Records]:
    """Solve each set, with its block's decided options. Returns their constants and entries.

    A constant is infinite if the set is infeasible. The sets come in the order of their blocks.
    """
    options, levels, tasks = table.options, prices.copy(), len(node.decided)
    first_decided = np.zeros(len(blocks.free_rows) + 1, np.int64)
    for index in node.decided:
        if index >= 0 and blocks.home[index] >= 0:
            first_decided[blocks.home[index]] += 1
    total = 0
    for row in range(len(sets)):
        total += first_decided[block_of[row]]
        for index in sets[row]:
            total += index >= 0
    constants, entries = np.full(len(sets), inf), np.empty(total, ENTRY)
    members, ones, rows = np.empty(tasks, np.int64), np.ones(tasks), np.empty((tasks, COLUMNS))
    used, holders = np.zeros(len(table.room)), np.zeros(table.items, np.int64)
    decided = filled = 0
    for row in range(len(sets)):
        block = block_of[row]
        if row == 0 or block != block_of[row - 1]:
            decided = 0
            for index in blocks.members[
                blocks.first_member[block] : blocks.first_member[block + 1]
            ]:
                if node.decided[options[index]["task"]] == index:
                    members[decided], decided = index, decided + 1
        size, constant = decided, 0.0
        for index in sets[row]:
            if index >= 0:
                members[size], size = index, size + 1
        used[:], holders[:] = 0.0, 0
        for index in members[:size]:
            if not fits(options[index], blocks.claims, used, holders, table.room):
                constant = inf
            constant += take(options[index], blocks.claims, used, holders)
        if constant == inf:
            continue
        free = blocks.rows[blocks.first_row[block] :][: blocks.free_rows[block]]
        chosen = members[:size]
        cost = set_cost(
            table, node.delays, chosen, ones, free, blocks.free_row, levels, rows, enough
        )
        if cost >= enough:
            continue
        for at in range(size):
            option, entry = options[members[at]], entries[filled]
            entry["option"], entry["column"], entry["split"] = members[at], row, 1.0
            entry["air_level"], entry["run_level"] = (
                levels[option["radio"]],
                levels[option["server"]],
            )
            entry["air_floor"], entry["run_floor"] = rows[at, AIR_FLOOR], rows[at, RUN_FLOOR]
            entry["air_air"] = rows[at, VALUE]  # `assemble` need not solve it again
            cost, filled = cost - rows[at, VALUE], filled + 1
        constants[row] = constant + cost
    return constants, entries[:filled]


@compiled
def assemble(
    table: Table,
    node: Restriction,
    blocks: Blocks,
    singles: Ints,
    splits: Floats,
    set_blocks: Ints,
    set_constants: Floats,
    members: Records,
) -> tuple[Master, Ints]:
    """The master, and each of its columns' place among the singles and then the sets.

    A single that belongs to a block stands for leaving its task to the blocks.
    """
    options, claims, resources = table.options, table.claims, len(table.rules)
    first_task, tasks = resources + len(table.room), len(node.decided)
    given, terms = len(singles) + len(set_blocks), 0
    for at in range(len(singles) + len(members)):
        option = options[singles[at] if at < len(singles) else members[at - len(singles)]["option"]]
        terms += 3 + option["end_claim"] - option["first_claim"]
    first_column, source = (
        np.empty(tasks + len(blocks.first_row), np.int64),
        np.empty(given, np.int64),
    )
    constant, first_term = np.zeros(given), np.zeros(given + 1, np.int64)
    unknown, slope = np.empty(terms, np.int64), np.zeros(terms)
    entries = np.empty(len(singles) + len(members), ENTRY)
    groups = columns = terms = filled = member = 0
    last_group = -1
    for place in range(given):
        row = place - len(singles)
        cost, first_entry, is_single = 0.0 if row < 0 else set_constants[row], filled, row < 0
        group = options[singles[place]]["task"] if is_single else tasks + set_blocks[row]
        if is_single and blocks.home[singles[place]] >= 0:
            unknown[terms], slope[terms], terms, is_single = (
                first_task + group,
                1.0,
                terms + 1,
                False,
            )
        while is_single or (
            row >= 0 and member < len(members) and members[member]["column"] == row
        ):
            if is_single:
                entry, index = entries[filled], singles[place]
                entry["option"], entry["split"] = index, splits[place]
                floors = terms_of(row_of(node.delays, index), splits[place], 0.0, 0.0)
                entry["air_floor"], entry["run_floor"] = floors.air_floor, floors.run_floor
                entry["air_level"] = entry["run_level"] = 0.0
                value = solve_option(options[index], splits[place], floors).value
            else:
                entries[filled], member = members[member], member + 1
                entry = entries[filled]
                value = entry["air_air"]
            option = options[entry["option"]]
            entry["column"], entry["air_term"], entry["run_term"] = columns, -1, -1
            if option["radio_rule"] <= PROPORTIONAL and not blocks.owned[option["radio"]]:
                entry["air_term"], unknown[terms], terms = terms, option["radio"], terms + 1
            if option["server_rule"] <= PROPORTIONAL and not blocks.owned[option["server"]]:
                entry["run_term"], unknown[terms], terms = terms, option["server"], terms + 1
            if max(entry["air_term"], entry["run_term"]) >= 0 and value < inf:
                filled += 1
            else:
                cost += value
            for at in range(option["first_claim"], option["end_claim"]):
                claim = claims[at]
                if not blocks.owned[resources + claim["limit"]]:
                    cost += claim["cost"] * node.claim_share[at]
                    amount = claim["amount"] * node.claim_share[at] * node.per_unit[claim["limit"]]
                    if amount > 0:
                        unknown[terms] = resources + claim["limit"]
                        slope[terms], terms = amount, terms + 1
            if not is_single and node.decided[option["task"]] < 0:
                unknown[terms], slope[terms], terms = first_task + option["task"], -1.0, terms + 1
            is_single = False
        if cost == inf:
            terms, filled = first_term[columns], first_entry
            continue
        if group != last_group:
            first_column[groups], groups, last_group = columns, groups + 1, group
        constant[columns], source[columns], first_term[columns + 1] = cost, place, terms
        columns += 1
    first_column[groups] = columns

    number, price_index = np.full(first_task + tasks, -1), np.empty(first_task + tasks, np.int64)
    for term in range(terms):
        number[unknown[term]] = 0
    size = levels = limits = 0
    for place in range(len(number)):
        at = place if place < first_task else first_task + blocks.order[place - first_task]
        if number[at] == 0:
            number[at], price_index[size], size = size, at, size + 1
            levels, limits = levels + (at < resources), limits + (resources <= at < first_task)
    for term in range(terms):
        unknown[term] = number[unknown[term]]
    master = Master(
        first_column[: groups + 1],
        constant[:columns],
        first_term[: columns + 1],
        unknown[:terms],
        slope[:terms],
        entries[:filled],
        price_index[:size],
        levels,
        limits,
    )
    return master, source[:columns]
