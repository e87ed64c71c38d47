"""The rows that share out a server or a band, for each sharing rule."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import permutations
from typing import Any

from pyomo.environ import Binary, quicksum


@dataclass(frozen=True, eq=False)
class User:
    """A link at one server or band."""

    task: int
    chosen: Any
    split: Any
    """The same variable as `chosen`, unless the task is splittable."""
    time: Any
    """In multiples of `whole_s`."""
    whole_s: float
    most_time: float
    work: float
    """Its task's cycles, or on a radio its bits."""


def _by_task(users: list[User]) -> list[list[User]]:
    tasks = defaultdict(list)
    for user in users:
        tasks[user.task].append(user)
    return list(tasks.values())


def share_equally(rows: Any, helpers: Any, users: list[User]) -> None:
    """A copy of each link for each number of users: the convex hull of one resource's choices."""
    tasks = _by_task(users)
    counts = range(1, len(tasks) + 1)
    has = {count: helpers.add() for count in counts}
    copies: dict[int, list[Any]] = {count: [] for count in counts}
    for links in tasks:
        own = defaultdict(list)
        for user in links:
            whole = user.split is user.chosen
            chosen = {k: helpers.add() for k in counts if k <= user.most_time or not whole}
            split = chosen if whole else {k: helpers.add() for k in counts}
            rows.add(user.chosen == quicksum(chosen.values()))
            if not whole:
                rows.add(user.split == quicksum(split.values()))
            if user.whole_s:
                rows.add(user.time >= quicksum(k * each for k, each in split.items()))
            for k, each in chosen.items():
                own[k].append(each)
                if not whole:
                    rows.add(split[k] <= each)
        for k, each in own.items():
            rows.add(quicksum(each) <= has[k])
            copies[k] += each
    for count in counts:
        has[count].domain = Binary
        rows.add(quicksum(copies[count]) == count * has[count])
    rows.add(quicksum(has.values()) <= 1)


def share_in_proportion(rows: Any, helpers: Any, users: list[User]) -> None:
    """Every task ends when the whole load is done, so it waits for each other task's work."""
    waits: dict[User, list[Any]] = {user: [] for user in users}
    for links, others in permutations(_by_task(users), 2):
        for user in links:
            both = helpers.add()
            rows.add(both >= user.chosen + quicksum(other.split for other in others) - 1)
            waits[user].append(others[0].work / user.work * both)
    for user, terms in waits.items():
        rows.add(user.time >= user.split + quicksum(terms))
