"""Small `noma` slots with all their decisions, and all columns as docs/theory.md defines them."""

import math
from functools import cache, cached_property
from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import linprog

import vnoma_opt
from tests.cases import paper_noma
from tests.enumeration import WIDER, noma_decisions, noma_upload_timer
from vnoma_opt.noma.exact.master import Master
from vnoma_opt.noma.exact.tasks import tasks_of
from vnoma_opt.noma.physics import most_cost

LOCAL, UPLOAD, CACHED = range(3)
SHAPES = [(4, 2, 2), (5, 2, 1), (4, 3, 1), (6, 1, 2)]  # vehicles, stations, subchannels
SEEDS = [0, 1, 3, 4, 8, 10, 12, 14, 17, 21, 22, 23, 24, 25, 33, 39, 49, 58, 60, 61, 65, 73, 80, 81]
"""Chosen so that pooling often loses something, and so that the decisions are not too many."""
_ONE_TASK_HZ = 5e8 / WIDER**2 * (1 + 1e-13)
_NO_LINKS = {"gain": np.zeros((3, 1, 1))}
_LINKS = {"cache_bits": 0, "station_cpu_hz": 1e10, "bandwidth_hz": 2e7, "tx_power_w": 4}
_SLOW_HOPS = {**_LINKS, "tx_power_w": 0.2, "backhaul_bps": 1e3}
CORNERS = {
    100: {**_NO_LINKS, "cache_bits": 1e6, "station_cpu_hz": _ONE_TASK_HZ},
    101: {**_NO_LINKS, "cache_bits": 3e6, "station_cpu_hz": 2 * _ONE_TASK_HZ},
    102: {**_NO_LINKS, "cache_bits": 0.6, "data_bits": [0.3, 0.2, 0.1], "cycles_per_bit": 5e9},
    103: {**_NO_LINKS, "cache_bits": 1e6, "station_cpu_hz": 0},
    104: {**_LINKS, "gain": np.random.default_rng(0).uniform(1e-11, 1e-10, (2, 1, 2))},
    105: {**_LINKS, "gain": np.random.default_rng(1).uniform(1e-11, 1e-10, (4, 2, 2))},
    106: {"gain": np.zeros((4, 3, 1)), "data_bits": [3e5, 4e5, 5e5, 6e5], "cache_bits": 7e5},
    107: {**_SLOW_HOPS, "gain": np.array([[[1e-10], [1e-11]]]), "station_cpu_hz": [1, 1e10]},
}
"""Limits met with 1e-13 of the tolerance to spare, no CPU, no cache, equal caches, and a best
link that leads to no CPU."""
SEEDS = [*CORNERS, *SEEDS]
each_slot = pytest.mark.parametrize("seed", SEEDS)


def drawn_slot(seed):
    """Scarce caches and CPUs. Every third slot has round numbers: ties, zeros and exact fits."""
    rng, shape = np.random.default_rng(seed), SHAPES[seed % 4]
    vehicles, stations, subchannels = shape
    bit = 2.0**-30 if seed % 7 == 1 else 1.0  # some slots have tasks of less than one bit

    def draw(size, values):
        return rng.choice(values, size) * (rng.uniform(0.8, 1.2, size) if seed % 3 else 1)

    return vnoma_opt.noma.from_arrays(
        gain=draw(shape, [1e-10, 1e-11, 1e-11, 1e-12, 1e-12, 1e-13, 0]),
        data_bits=draw(vehicles, [1e7, 2e7, 3e7] * 5 + [0]) * bit,
        cycles_per_bit=draw(vehicles, [30, 50] * 7 + [0]) / bit,
        deadline_s=draw(vehicles, [1.25, 2, 2, 2.5, 4]),
        station_cpu_hz=draw(stations, [1e9, 1.5e9, 2e9, 3e9, 2e10]) * 1.2 / stations,
        cache_bits=draw(stations, [0, 2e7, 3e7, 3e7, 4e7]) * bit,
        tx_power_w=draw(vehicles, [0.1, 0.2, 0.8]),
        bandwidth_hz=1e7 * subchannels * bit,
        noise_dbm_per_hz=-174 - 10 * np.log10(bit),
        max_per_subchannel=int(rng.choice([1, 2, 2, 3, 3])),
        backhaul_bps=rng.choice([3e7, 1e8, 1e9]) * bit,
    ).slots[0]


@cache
def truth(seed):
    return Truth(
        paper_noma(**CORNERS[seed]).slots[0] if seed in CORNERS else drawn_slot(seed), seed
    )


class Truth:
    """The decisions that offload no task which is free to run locally, cheapest first."""

    def __init__(self, slot, seed):
        self.slot, self.seed, net = slot, seed, slot.network
        self.local_j = net.energy_coeff * slot.cycles * net.vehicle_cpu_hz**2
        self.can_stay = slot.cycles <= net.vehicle_cpu_hz * slot.deadline_s * WIDER
        self.may_leave = ~self.can_stay | (self.local_j > 0)
        found = sorted(noma_decisions(slot), key=lambda each: each[1])
        self.optimum = found[0][1] if found else math.inf
        found = [each for each in found if self.may_leave[[bool(way) for way in each[0]]].all()]
        self.ways, self.costs = [ways for ways, _ in found], np.array([cost for _, cost in found])
        modes = [
            [LOCAL if w is None else CACHED if w[2] is None else UPLOAD for w in ways]
            for ways in self.ways
        ]
        self.modes = np.array(modes, dtype=int).reshape(-1, net.vehicles)
        counted = [self.modes != LOCAL, self.modes == UPLOAD, self.modes == CACHED]
        self.counts = np.sum(counted, axis=2).T
        self.columns = {patterns: Columns(self, patterns) for patterns in (False, True)}

    def master(self):
        return Master(tasks_of(self.slot, most_cost(self.slot)))

    def best(self, counts):
        inside = ((counts[0] <= self.counts) & (self.counts <= counts[1])).all(axis=1)
        return self.costs[inside].min(initial=math.inf)

    def some_counts(self):
        """The limits of the root, and tighter ones."""
        rng, root = np.random.default_rng(self.seed), self.master().counts
        tighter = root.copy()
        tighter[1, rng.integers(3)], at = 2, rng.integers(3)
        tighter[0, at] = min(rng.integers(1, 3), tighter[1, at])
        return [root, tighter]

    @property
    def incumbents(self):
        """Costs for an incumbent: just above the optimum, and far above it."""
        return [self.optimum * 1.02 + 1e-3, self.optimum * 1.6 + 0.317]


class Columns:
    """All columns of one master. A name is (mode, subchannel class or cache size, members).

    A member is a vehicle and the station that it uploads to, or -1.
    """

    def __init__(self, truth, patterns):
        self.truth, self.patterns, net = truth, patterns, truth.slot.network
        gains = [truth.slot.gain[:, :, k].tolist() for k in range(net.subchannels)]
        distinct = [gain for k, gain in enumerate(gains) if gains.index(gain) == k]
        self.class_of = [distinct.index(gain) for gain in gains]
        self.sizes, caches = np.unique(net.cache_bits, return_counts=True)
        stations = [net.subchannels] * net.stations
        self.first_class = net.vehicles + 6 + net.stations
        self.first_size = self.first_class + len(distinct)
        self.limit = np.array(
            [*[1] * net.vehicles, 0, 0, 0, 1, 1, 1, *stations, *np.bincount(self.class_of), *caches]
        )
        self.names, cost, entries = zip(*self._all(), strict=True)
        self.cost, self.matrix = np.array(cost), np.array(entries).T
        self.index = {name: index for index, name in enumerate(self.names)}
        self.place = np.array([place for _, place, _ in self.names])

    def _column(self, mode, place, members, cost=0.0, upload_s=0.0):
        slot, net, entries = self.truth.slot, self.truth.slot.network, np.zeros(len(self.limit))
        tasks, vehicles = [m for m, _ in members], net.vehicles
        entries[tasks] = 1
        if mode != LOCAL:
            left_s = slot.deadline_s[tasks] * WIDER - upload_s
            if (slot.cycles[tasks] > left_s * net.station_cpu_hz.max() * WIDER).any():
                return
            entries[[vehicles, vehicles + mode]] = len(tasks)
            entries[vehicles + 3] = sum(slot.cycles[tasks] / left_s) / sum(
                net.station_cpu_hz * WIDER
            )
            if place < 0:
                entries[vehicles + 4] = slot.data_bits[tasks].sum() / net.cache_bits.sum()
            else:
                entries[place] = 1
            for _, i in members:
                entries[vehicles + 6 + i] += i >= 0
        yield (mode, place, tuple(members)), cost, entries

    def _all(self):
        truth, slot, net = self.truth, self.truth.slot, self.truth.slot.network
        upload_seconds = noma_upload_timer(slot)
        for m in np.flatnonzero(truth.can_stay).tolist():
            yield from self._column(LOCAL, -1, [(m, -1)], truth.local_j[m])
        busy = np.flatnonzero(truth.may_leave).tolist()
        sets = [tasks for size in range(len(busy)) for tasks in combinations(busy, size + 1)]
        for kind, tasks in product(set(self.class_of), sets):
            fits = len(tasks) <= min(net.max_per_subchannel, net.stations * net.subchannels)
            for stations in product(range(net.stations), repeat=len(tasks)) if fits else ():
                members, k = list(zip(tasks, stations, strict=True)), self.class_of.index(kind)
                seconds = np.array([upload_seconds(m, i, k, tasks) for m, i in members])
                if np.isfinite(seconds).all():
                    cost = net.tx_power_w[list(tasks)] @ seconds
                    yield from self._column(UPLOAD, self.first_class + kind, members, cost, seconds)
        for tasks in sets:
            bits, members = sum(slot.data_bits[list(tasks)].tolist()), [(m, -1) for m in tasks]
            if self.patterns:
                for size in np.flatnonzero(bits <= self.sizes * (1 + 1e-12)).tolist():
                    yield from self._column(CACHED, self.first_size + size, members)
            elif len(tasks) == 1 and bits <= self.sizes[-1]:
                yield from self._column(CACHED, -1, members)

    def of(self, ways):
        """The indices of the columns that stand for a decision."""
        room, together = self.truth.slot.network.cache_bits, {}
        for m, way in enumerate(ways):
            if way is None:
                key, station = (LOCAL, -1, m), -1
            elif way[2] is not None:
                key, station = (UPLOAD, self.first_class + self.class_of[way[2]], way[2]), way[0]
            elif self.patterns:
                size = self.sizes.tolist().index(room[way[0]])
                key, station = (CACHED, self.first_size + size, way[0]), -1
            else:
                key, station = (CACHED, -1, m), -1
            together.setdefault(key, []).append((m, station))
        return [self.index[*key[:2], tuple(members)] for key, members in together.items()]

    @cached_property
    def decisions(self):
        """For each decision, whether it takes each column."""
        taken = np.zeros((len(self.truth.ways), len(self.names)), dtype=np.int8)
        for row, ways in zip(taken, self.truth.ways, strict=True):
            row[self.of(ways)] = 1
        return taken

    def found(self, master, columns):
        """The indices of a master's columns, and their entries as the master has them."""
        table, entries, indices = master.table, np.zeros((len(self.limit), len(columns))), []
        for at, (column, *members) in enumerate(
            zip(columns, *master.members(columns), strict=True)
        ):
            used = slice(table.entries[column])
            np.add.at(entries[:, at], table.row[column, used], table.value[column, used])
            places = self.first_class + np.flatnonzero(entries[self.first_class :, at])
            members = sorted(each for each in zip(*members, strict=True) if each[0] >= 0)
            indices.append(self.index[table.mode[column], max(places, default=-1), tuple(members)])
        return np.array(indices, dtype=int), entries

    def lp(self, counts):
        """The LP's optimum, and duals: optimal ones if there are any."""
        vehicles, upper = self.truth.slot.network.vehicles, self.limit.astype(float)
        counted = slice(vehicles, vehicles + 3)
        upper[counted] = counts[1]
        rows = np.vstack([self.matrix[vehicles:], -self.matrix[counted]])
        limits = np.concatenate([upper[vehicles:], -counts[0]])
        lp = linprog(self.cost, rows, limits, self.matrix[:vehicles], np.ones(vehicles))
        if not lp.success:
            return math.inf, np.zeros(len(upper))
        duals = np.concatenate([lp.eqlin.marginals, lp.ineqlin.marginals[:-3]])
        duals[counted] -= lp.ineqlin.marginals[-3:]
        return lp.fun, duals

    def some_duals(self, counts):
        """Optimal ones, some near them, and some far from them. Only the CPU's has a fixed sign."""
        rng, best = np.random.default_rng(self.truth.seed), self.lp(counts)[1]
        noise = rng.uniform(-1, 1, (3, len(best))) * [[0], [0.02], [0.4]]
        noise[:, self.truth.slot.network.vehicles + 3] = 0, -0.01, -0.3
        return best + noise
