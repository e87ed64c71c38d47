"""The master's rows, pricing, the Lagrangian bound and the hop cut, against every column."""

import math
from itertools import product

import numpy as np
import pytest

import vnoma_opt
from tests.proofs.harness import SMALLEST_CAPS, ample, assert_valid, patched
from tests.proofs.noma_truth import CACHED, LOCAL, each_slot, truth
from vnoma_opt.noma.exact.hop_cut import Cut, set_cut
from vnoma_opt.noma.exact.kernels.generation import generate
from vnoma_opt.noma.exact.kernels.groups import Request
from vnoma_opt.noma.exact.kernels.tables import CPU_ROW, CUT_ROW
from vnoma_opt.noma.exact.master import Branch, Master
from vnoma_opt.noma.exact.tasks import tasks_of

ERROR_J = 1e-9
ALL = {"most": 500, "varied": False, "width": 99, "work": 1e9}
SHORT_LISTS = [{"most": 1}, {"most": 3}, {"width": 1}, {"work": 0.0}, {"work": 1500.0}]
each_master = pytest.mark.parametrize("patterns", [False, True])


def master_of(known):
    with patched("noma", {"master._LARGEST_PATTERN": 99}):
        return known.master()


def all_columns(master, patterns):
    listed, _ = master.price(np.zeros(master.rows), patterns, Request(1e9, **ALL))
    singles = master.rows + np.flatnonzero(master.is_open[CACHED] & (not patterns))
    return np.concatenate([np.flatnonzero(master.is_open[LOCAL]), singles, listed])


@each_slot
@each_master
def test_the_master_has_every_column_and_every_decision(seed, patterns):
    known, true = truth(seed), truth(seed).columns[patterns]
    columns = all_columns(master := master_of(known), patterns)
    index, entries = true.found(master, columns)
    assert sorted(index) == list(range(len(true.names)))
    assert np.array_equal(master.table.limit, true.limit)
    assert np.allclose(master.table.cost[columns], true.cost[index], 1e-12, 0)
    # Rounding may make a column use less of a capacity than it does, and never more.
    shares, exact = (
        slice(master.vehicles + CPU_ROW, master.vehicles + CUT_ROW),
        true.matrix[:, index],
    )
    assert np.allclose(entries, exact, 1e-10, 0)
    assert (entries[shares] <= exact[shares] * (1 - 1e-13)).all()
    used, limit = true.decisions[:, index] @ entries.T, true.limit.copy()
    limit[master.vehicles : master.vehicles + CPU_ROW] = master.counts[1]
    assert (used <= limit).all()
    assert (used[:, : master.vehicles] == 1).all()
    assert not master.counts[0].any()
    assert np.allclose(true.decisions @ true.cost, known.costs)


@each_slot
@each_master
def test_listed_columns_are_priced_rightly_and_the_floor_covers_the_rest(seed, patterns):
    known, true = truth(seed), truth(seed).columns[patterns]
    master = master_of(known)
    for duals, below in zip(true.some_duals(master.counts), (0.3, 0.05, -0.05), strict=True):
        reduced = np.where(true.place >= 0, true.cost - duals @ true.matrix, np.inf)
        for short in [{}, *SHORT_LISTS]:
            columns, floor = master.price(duals, patterns, Request(below, **ALL | short))
            index, _ = true.found(master, columns)
            assert len(set(index)) == len(index)
            assert np.allclose(master.table.reduced[columns], reduced[index], 0, ERROR_J)
            assert (reduced[index] < below + ERROR_J).all()
            assert floor <= min(np.delete(reduced, index).min(initial=np.inf) + ERROR_J, below)
            assert short or floor == below


@pytest.mark.parametrize("seed", range(4))
def test_large_groups_are_listed_down_to_any_threshold(seed):
    settings = {"vehicles": 6, "stations": 2, "subchannels": 2, "max_per_subchannel": 4}
    (slot,) = vnoma_opt.generate("noma", seed=seed, deadline_s=1e3, **settings).slots
    master = Master(tasks_of(slot, 1e3))
    duals = np.zeros(master.rows)
    duals[:6] = np.random.default_rng(seed).uniform(0, 30, 6)
    everything = Request(1e9, **ALL)
    columns, _ = master.price(duals, False, everything)
    reduced = np.sort(master.table.reduced[columns])
    for count in (1, 5, 20, 60):
        ask = everything._replace(below=reduced[count - 1 : count + 1].mean())
        assert len(master.price(duals, False, ask)[0]) == count


@each_slot
@each_master
def test_the_bound_is_the_lagrangian_of_any_duals_or_less(seed, patterns):
    known, true = truth(seed), truth(seed).columns[patterns]
    master, counts = master_of(known), known.some_counts()[seed % 2]
    master.enter(Branch(counts, patterns))
    counted = slice(master.vehicles, master.vehicles + CPU_ROW)
    for duals, short in product(true.some_duals(counts), [{}, *SHORT_LISTS]):
        reduced = np.minimum(true.cost - duals @ true.matrix, 0)
        expected = duals @ true.limit + (duals[counted] * counts).min(axis=0).sum()
        expected += 1.001 * reduced[true.place < 0].sum()
        expected -= 1.001 * (duals.clip(0) * true.limit)[master.vehicles :].sum()
        for place in set(true.place) - {-1}:
            expected += true.limit[place] * reduced[true.place == place].min()
        master.lp.duals[:], ask = duals, Request(0.0, **ALL | {"most": 4, "varied": True} | short)
        if not duals[counted.stop]:  # the CPU's dual is to be read as 0 if it has the wrong sign
            master.lp.duals[counted.stop] = 0.5
        given = master.tasks, master.table, master.lp, master.is_open, patterns, master.end
        bound = generate(*given, ask, 1.0, False)[1]
        assert_valid(bound, known.best(counts))
        assert bound <= expected + ERROR_J
        assert "width" in short or "work" in short or bound >= expected - ERROR_J


@each_slot
@each_master
def test_column_generation_reaches_the_lp_over_all_columns(seed, patterns):
    known = truth(seed)
    with patched("noma", SMALLEST_CAPS["noma"] if seed % 2 else {}):
        master = master_of(known)
        for counts in known.some_counts()[::-1]:
            bound = master.relax(Branch(counts, patterns), 100.0, 0.0, ample()).bound
            optimum = known.columns[patterns].lp(counts)[0]
            assert (
                bound >= 100 if optimum == math.inf else bound == pytest.approx(optimum, abs=1e-6)
            )
            assert_valid(bound, known.best(counts))


@each_slot
@each_master
def test_no_decision_breaks_a_hop_cut(seed, patterns):
    known, rng, true = truth(seed), np.random.default_rng(seed), truth(seed).columns[patterns]
    columns = all_columns(master := master_of(known), patterns)
    taken = true.decisions[:, true.found(master, columns)[0]]
    offloading = columns >= master.rows
    hz_a_bit = known.slot.cycles_per_bit.max() / 2
    for _ in range(12 * offloading.any() * known.slot.network.station_cpu_hz.any()):
        surcharge = rng.choice([0.01, 0.3, 5, 100])
        crowded = rng.random(known.slot.network.stations) < 0.5
        cut = Cut(crowded, surcharge, surcharge * hz_a_bit * rng.choice([0, 0.3, 1, 10]))
        set_cut(master, columns[offloading], cut)
        row = master.table.value[columns, master.table.entries[columns] - 1] * offloading
        assert (taken @ row <= 1).all()
