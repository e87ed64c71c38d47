"""A cut that charges the pooled CPU for the hops from crowded stations (docs/theory.md, 2.9)."""

from typing import NamedTuple

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints
from vnoma_opt.noma.exact.kernels.tables import LOCAL, Tasks
from vnoma_opt.noma.exact.master import Master, Relaxed
from vnoma_opt.noma.physics import least_cpu_hz
from vnoma_opt.optim.tolerances import ROUNDING

_ALL_SUBSETS_UP_TO = 8
_QUANTILES = np.linspace(0, 1, 7)


class Cut(NamedTuple):
    """Any values that are not negative give a valid cut."""

    crowded: Bools  # (I,)
    surcharge: float
    """The crowded stations' CPU counts this part more."""
    per_bit: float
    """What a bit in another station's cache counts, in hertz."""


class _Members(NamedTuple):
    column: Ints
    station: Ints  # -1 if cached
    bits: Floats
    need: Floats
    hop_need: Floats


def strongest_cut(master: Master, relaxed: Relaxed) -> Cut | None:
    """The cut that an LP solution comes nearest to breaking, if it is tighter than the CPU row."""
    tasks, columns, values = master.tasks, relaxed.columns, relaxed.values
    used = (master.table.mode[columns] != LOCAL) & (values > 0)
    members, stations = _members(master, columns[used]), len(tasks.cpu_hz)
    if stations == 1 or not len(members.need):
        return None
    weight = values[used][members.column]
    crowded = np.eye(stations, dtype=bool)
    if stations <= _ALL_SUBSETS_UP_TO:
        crowded = np.arange(1, 2**stations - 1)[:, None] >> np.arange(stations) & 1 > 0
    cached = members.station < 0
    hz_a_bit = np.median(members.need[cached] / members.bits[cached]) if cached.any() else 0.0
    best, most = None, weight @ members.need - tasks.pooled_hz
    for surcharge in np.quantile(np.minimum(members.hop_need / members.need - 1, 1), _QUANTILES):
        for per_bit in sorted({0.0, surcharge * hz_a_bit}):
            cuts = Cut(crowded, surcharge, per_bit)
            excess = _charged(members, cuts) @ weight - _capacity(tasks, cuts)
            if excess.max() > most:
                best, most = Cut(crowded[excess.argmax()], surcharge, per_bit), excess.max()
    return best


def set_cut(master: Master, columns: Ints, cut: Cut) -> None:
    """Write the columns' coefficients, as shares of the cut's right-hand side."""
    members, table = _members(master, columns), master.table
    charged = np.bincount(members.column, _charged(members, cut), len(columns))
    table.value[columns, table.entries[columns] - 1] = charged / _capacity(master.tasks, cut)


def _members(master: Master, columns: Ints) -> _Members:
    tasks, (vehicles, stations) = master.tasks, master.members(columns)
    at, place = np.nonzero(vehicles >= 0)
    m, station = vehicles[at, place], stations[at, place]
    upload_s = np.where(station >= 0, master.table.upload_s[columns[at], place * (station >= 0)], 0)
    need, hop_need = (
        least_cpu_hz(tasks.cycles[m], tasks.deadline_s[m], upload_s + hop_s, tolerance=0)
        for hop_s in (0, tasks.hop_s[m])
    )
    return _Members(at, station, tasks.bits[m], need, hop_need)


def _charged(members: _Members, cut: Cut) -> Floats:
    """The least that each member adds to the cut, wherever it is cached and run."""
    if_crowded = np.minimum(members.need * (1 + cut.surcharge), members.hop_need)
    sent = np.where(cut.crowded[..., members.station], if_crowded, members.need)
    cached = np.minimum(if_crowded, members.need + cut.per_bit * members.bits)
    return np.where(members.station < 0, cached, sent)


def _capacity(tasks: Tasks, cut: Cut) -> Floats:
    cpu_hz = tasks.pooled_hz + cut.surcharge * (cut.crowded @ tasks.cpu_hz)
    return np.asarray(cpu_hz + cut.per_bit * ROUNDING * (~cut.crowded @ tasks.cache_bits))
