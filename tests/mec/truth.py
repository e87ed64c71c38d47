"""`mec` by trying every choice. It follows the problem's definition and imports no toolkit code.

Slots and decisions are the dictionaries of the files. The continuous values come from SciPy's SLSQP
on their logarithms, where the problem is convex for given splits; free splits get several starts.
Every cost returned is that of a decision within all limits, so no valid bound can be above it.
"""

import math
from collections import Counter
from functools import cache
from itertools import product

import numpy as np
from scipy.optimize import minimize

TOLERANCE = 1e-6
_SLSQP_ERROR = 2e-10
_RESOURCES = [
    ("cpu_hz", "server", "servers", "cycles"),
    ("bandwidth_hz", "band", "bands", "data_bits"),
]


class _Never(ArithmeticError):
    """Some work runs at rate 0."""


def _over(work, rate):
    if not np.any(work):
        return 0.0
    if not np.all(rate):
        raise _Never
    return work / rate


def link_of(slot, n, entry):
    return {} if isinstance(entry["choice"], str) else slot["tasks"][n]["links"][entry["choice"]]


def _split(entry):
    return 0.0 if isinstance(entry["choice"], str) else entry.get("split", 1.0)


def _is_free(resource):
    return resource.get("sharing", "free") == "free"


def _share(slot, entries, n, value, key, table, work):
    index = link_of(slot, n, entries[n])[key]
    resource = slot[table][index]
    users = [m for m, entry in entries.items() if link_of(slot, m, entry).get(key) == index]
    loads = {m: _split(entries[m]) * slot["tasks"][m][work] for m in users}
    match resource.get("sharing", "free"):
        case "free":
            return entries[n].get(value, 0.0)
        case "equal":
            return resource[value] / len(users)
        case "proportional":
            return resource[value] * _over(loads[n], sum(loads.values()))
    return resource[value]


def _rate(slot, entries, n, watts):
    link = link_of(slot, n, entries[n])
    if "rate_bps" in link:
        return link["rate_bps"]
    if "channel" in link:
        channel, at = slot["channels"][link["channel"]], link.get("receiver", link["server"])
        own, noise = link["snr_per_w"][at], 1.0
        for m, entry in entries.items():
            other = link_of(slot, m, entry)
            if m != n and other.get("channel") == link["channel"]:
                heard = other["snr_per_w"][at]
                if not channel.get("sic") or (heard, -m) < (own, -n):
                    noise += other["tx_power_w"] * heard
        return channel["bandwidth_hz"] * math.log1p(watts * own / noise) / math.log(2)
    width = _share(slot, entries, n, *_RESOURCES[1]) if "band" in link else link["bandwidth_hz"]
    return width * np.log1p(watts * link["snr_per_w"]) / math.log(2)


def offloaded(slot, entries, n):
    """The seconds and joules of the part of task n that leaves the device."""
    task, link, split = slot["tasks"][n], link_of(slot, n, entries[n]), _split(entries[n])
    if not link:
        return 0.0, 0.0
    watts, air = entries[n].get("tx_power_w", link.get("tx_power_w", 0.0)), 0.0
    if "rate_bps" in link or "snr_per_w" in link:
        air = _over(split * task["data_bits"], _rate(slot, entries, n, watts))
    run = _over(split * task["cycles"], _share(slot, entries, n, *_RESOURCES[0]))
    server_w = slot["servers"][link["server"]].get("power_w", 0.0)
    seconds = air + split * link.get("extra_s", 0.0) + run
    return seconds, watts * air + split * link.get("extra_j", 0.0) + server_w * run


def _item_cost(slot, entries):
    """Infinite if a limit is passed."""
    links = [link_of(slot, n, entry) for n, entry in entries.items()]
    items = [slot["items"][i] for i in {i for link in links for i in link.get("needs", [])}]
    uses = [(use["limit"], use["amount"]) for link in links for use in link.get("uses", [])]
    uses += [(item["limit"], item["size"]) for item in items]
    for index, limit in enumerate(slot.get("limits", [])):
        numbers = [limit["capacity"], *(amount for at, amount in uses if at == index)]
        whole = all(number % 1 == 0 for number in numbers)
        if sum(numbers[1:]) > limit["capacity"] * (1 if whole else 1 + 1e-9):
            return math.inf
    return sum(item.get("cost", 0.0) for item in items)


class _Group:
    """The continuous problem of tasks that have made their choices.

    A task's time is a variable, and a scalable clock that is left out just fills that time.
    """

    def __init__(self, slot, entries, free_splits, tolerance):
        self.slot, self.entries, self.wider = slot, entries, 1 + tolerance
        self.tops = {}
        for n, entry in entries.items():
            task, link = slot["tasks"][n], link_of(slot, n, entry)
            for value, key, table, work in _RESOURCES:
                resource = slot[table][link[key]] if key in link else {"sharing": None}
                if _is_free(resource) and task[work] * _split(entry):
                    self.tops[n, value] = resource[value] * self.wider
            if link.get("power_control"):
                self.tops[n, "tx_power_w"] = link["tx_power_w"] * self.wider
            if free_splits and link and task.get("splittable") and task["local"]["cpu_hz"]:
                self.tops[n, "split"] = 1.0
        self.tops = {(n, key): top for (n, key), top in self.tops.items() if key not in entries[n]}

    def values(self, logs):
        entries = {n: dict(entry) for n, entry in self.entries.items()}
        for ((n, key), top), log in zip(self.tops.items(), logs, strict=False):
            entries[n][key] = top * np.exp(log)
        return entries

    def _device(self, n, entry):
        """Its cycles, the highest clock, and whether that may be lowered."""
        task = self.slot["tasks"][n]
        local = task.get("local", {"cpu_hz": 0.0})
        lowers = local.get("scalable", False) and "local_hz" not in entry
        top = local["cpu_hz"] * self.wider if lowers else entry.get("local_hz", local["cpu_hz"])
        return (1 - _split(entry)) * task["cycles"], top, lowers

    def least_times(self, entries):
        return [
            max(_over(*self._device(n, entry)[:2]), offloaded(self.slot, entries, n)[0])
            for n, entry in entries.items()
        ]

    def cost_and_loads(self, entries, times):
        """Each load must be at most 1. A scalable clock is written into `entries`."""
        cost, loads, taken = 0.0, [], Counter()
        for (n, entry), time in zip(entries.items(), times, strict=True):
            task, link = self.slot["tasks"][n], link_of(self.slot, n, entry)
            (cycles, hz, lowers), (seconds, joules) = (
                self._device(n, entry),
                offloaded(self.slot, entries, n),
            )
            loads += [_over(_over(cycles, hz), time), _over(seconds, time)]
            if lowers:
                hz = entry["local_hz"] = _over(cycles, time)
            joules = joules + task.get("local", {}).get("energy_coeff", 0.0) * cycles * hz**2
            cost = cost + task["time_weight"] * time + task["energy_weight"] * joules
            for value, key, table, _ in _RESOURCES:
                if value in entry and key in link and _is_free(self.slot[table][link[key]]):
                    capacity = self.slot[table][link[key]][value] * self.wider
                    taken[key, link[key]] += _over(entry[value], capacity)
        return cost, loads + list(taken.values())

    def solve(self):
        splits = [at for at, (_, key) in enumerate(self.tops) if key == "split"]
        starts = product([0.9, 0.1], repeat=len(splits)) if len(self.entries) > 1 else []
        best = (math.inf, None)
        for start in {*starts, (0.5,) * len(splits)}:
            logs = np.full(len(self.tops), -math.log(len(self.entries)))
            logs[splits] = np.log(start)
            try:
                best = min(best, self._descend(logs), key=lambda found: found[0])
            except _Never:
                break
        return best

    def _descend(self, logs):
        count, tasks = len(logs), [self.slot["tasks"][n] for n in self.entries]
        deadlines = np.array([task.get("deadline_s", math.inf) for task in tasks]) * self.wider
        units = np.minimum(self.least_times(self.values(logs)), deadlines)
        scale = self.cost_and_loads(self.values(logs), units)[0] or 1.0
        with np.errstate(all="ignore"):
            longest = np.fmin(np.log(deadlines / units), 25)

        @cache
        def with_slopes(*point):
            """Slopes by a complex step, which has no cancellation."""
            x = np.array(point)[:, None] + 1e-30j * np.eye(len(point))
            cost, loads = self.cost_and_loads(self.values(x), units[:, None] * np.exp(x[count:]))
            rows = np.array(np.broadcast_arrays(cost / scale + 1e-9, *loads, x[0])[:-1], complex)
            rows[0], rows[1:] = np.log(rows[0]), 1 - np.sqrt(rows[1:] + 1e-3) / math.sqrt(1.001)
            return rows[:, 0].real.copy(), rows.imag * 1e30

        x, best = np.append(logs, np.zeros(len(units))), (math.inf, None)
        # A restart forgets a poor estimate of the curvature. In a narrow space it needs a margin.
        for margin in _SLSQP_ERROR * np.array([1, 1, 50]):
            found = minimize(
                lambda x: (with_slopes(*x)[0][0], with_slopes(*x)[1][0].copy()),
                x,
                jac=True,
                bounds=[(-25, 0)] * count + [(-25, most - _SLSQP_ERROR) for most in longest],
                constraints={
                    "type": "ineq",
                    "fun": lambda x, margin=margin: with_slopes(*x)[0][1:] - margin * bool(count),
                    "jac": lambda x: with_slopes(*x)[1][1:],
                },
                method="SLSQP",
                options={"ftol": 1e-12, "maxiter": 100},
            )
            x, entries = found.x, self.values(found.x)
            times = np.maximum(self.least_times(entries), units * np.exp(x[count:]))
            cost, loads = self.cost_and_loads(entries, times)
            if (times <= deadlines).all() and max(loads) <= 1 + 1e-15 and cost < best[0]:
                best = (float(cost), entries)
            if (found.success and best[1]) or max(*loads, *(times / (deadlines + 1e-300))) > 1.01:
                break
        return best


def _groups(slot, entries):
    """Splits the tasks that are not dropped into sets with no server, band or channel in common."""
    groups = []
    for n, entry in entries.items():
        if entry["choice"] != "drop":
            link = link_of(slot, n, entry)
            places = {(key, link[key]) for key in ("server", "band", "channel") if key in link}
            tasks = {n}
            for other in [group for group in groups if group[0] & places]:
                groups.remove(other)
                places, tasks = places | other[0], tasks | other[1]
            groups.append((places, tasks))
    return [sorted(tasks) for _, tasks in groups]


class Truth:
    """One slot. The limits are widened by `tolerance`, which is by default the evaluator's."""

    def __init__(self, slot, tolerance=TOLERANCE):
        self.slot, self.tolerance, self._solved = slot, tolerance - 1e-13, {}
        if not tolerance:  # a limit that is met exactly must survive rounding
            self.tolerance = 10 * _SLSQP_ERROR

    def options(self, n):
        task = self.slot["tasks"][n]
        others = ["local"] * ("local" in task) + ["drop"] * ("drop_cost" in task)
        return [*others, *range(len(task["links"]))]

    def fill_in(self, entries, free_splits=False):
        """The least cost with these entries (by task, perhaps only some), and all their values."""
        cost, filled = _item_cost(self.slot, entries), dict(entries)
        dropped = [n for n, entry in entries.items() if entry["choice"] == "drop"]
        cost += sum(self.slot["tasks"][n]["drop_cost"] for n in dropped)
        for tasks in _groups(self.slot, entries):
            if cost == math.inf:
                break
            group = {n: entries[n] for n in tasks}
            if (key := (repr(group), free_splits)) not in self._solved:
                self._solved[key] = _Group(self.slot, group, free_splits, self.tolerance).solve()
            cost += self._solved[key][0]
            filled |= self._solved[key][1] or {}
        return cost, filled if cost < math.inf else None

    def cost(self, choices, free_splits=True):
        """Of the first tasks' choices."""
        return self.fill_in({n: {"choice": c} for n, c in enumerate(choices)}, free_splits)[0]

    def optimum(self):
        """The least cost, and a decision that has it: infinity and None if there is none."""
        tasks = range(len(self.slot["tasks"]))
        alone = [{} for _ in tasks]
        for n in tasks:
            for choice in self.options(n):
                entries = {n: {"choice": choice}}
                cost = self.fill_in(entries, True)[0]
                if cost < math.inf:
                    alone[n][choice] = cost - _item_cost(self.slot, entries)
        best = [math.inf, None]

        def extend(entries, so_far):
            """A further task never lowers the cost of others, and costs no less than alone."""
            n = len(entries)
            if n == len(tasks):
                best[:] = self.fill_in(entries, True)
                return
            later = sum(min(each.values()) for each in alone[n + 1 :])
            for choice in sorted(alone[n], key=alone[n].get):
                if so_far + alone[n][choice] + later < best[0]:
                    more = entries | {n: {"choice": choice}}
                    if (cost := self.fill_in(more, True)[0]) + later < best[0]:
                        extend(more, cost)

        if all(alone):
            extend({}, 0.0)
        return best[0], best[1] and [best[1][n] for n in tasks]
