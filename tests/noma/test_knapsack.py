"""Filling caches, against trying every subset."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vnoma_opt
from vnoma_opt.noma.evaluate import cached_bits
from vnoma_opt.noma.rl.cache_filling import holders


def drawn(seed, vehicles, **settings):
    (slot,) = vnoma_opt.generate("noma", seed=seed, vehicles=vehicles, **settings).slots
    rng = np.random.default_rng(seed)
    return slot, rng.random((3, vehicles)) * (rng.random((3, vehicles)) < 0.8)


@given(st.integers(0, 999), st.integers(1, 9), st.sampled_from([0, 2e7, 5e7, 12e7, 1e9]))
def test_one_cache_gets_the_best_subset(seed, vehicles, room):
    slot, worth = drawn(seed, vehicles, stations=1, cache_bits=room)
    subsets = np.array(list(product([0, 1], repeat=vehicles)))
    best = (worth @ subsets[subsets @ slot.data_bits <= room].T).max(axis=1)
    assert (worth * (holders(slot, worth, 10) == 0)).sum(axis=1) == pytest.approx(best)


@given(st.integers(0, 999), st.integers(1, 60), st.integers(0, 12), st.booleans())
def test_no_cache_overflows_and_rows_are_independent(seed, vehicles, core, largest_first):
    slot, worth = drawn(seed, vehicles, cache_bits=(1e7, 3e8))
    held = holders(slot, worth, core, largest_first)
    assert (cached_bits(slot, held[..., None] == np.arange(3)) <= slot.network.cache_bits).all()
    assert (held[worth == 0] == -1).all()
    assert (holders(slot, worth[1:2], core, largest_first) == held[1]).all()
