"""Random streams and the radio channel, for both generators."""

import numpy as np

from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.errors import InputError
from vnoma_opt.core.fields import Record

_STREAMS = ("tasks", "positions", "fading", "vehicles", "stations", "capacity", "crowding")


def uniforms(seed: int, stream: str, owners: int, *shape: int) -> Floats:
    """Draws in [0, 1) of shape (owners, *shape), from one stream an owner.

    So a larger fleet contains the smaller one, a longer horizon (the first of `shape`) the shorter
    one, and changing one setting leaves the other streams' draws alone.
    """
    draws = np.empty((owners, *shape))
    for owner in range(owners):
        key = np.random.SeedSequence(seed, spawn_key=(_STREAMS.index(stream), owner))
        draws[owner] = np.random.default_rng(key).random(shape)
    return draws


def spread(settings: Record, name: str, uniform: Floats) -> Floats:
    """Turn uniform draws into values of a setting that is a number or a range."""
    span = getattr(settings, name)
    low, high = span if isinstance(span, tuple) else (span, span)
    if low > high:
        raise InputError(f"{name}: a range is written low,high, got {low:g},{high:g}")
    return np.asarray(low + (high - low) * uniform)


def path_gain(distance_m: Floats) -> Floats:
    """Linear gain under a path loss of 128.1 + 37.6 log10(km) dB, at no less than 10 m."""
    loss_db = 128.1 + 37.6 * np.log10(np.maximum(distance_m, 10.0) / 1000)
    return np.asarray(10 ** (-loss_db / 10))


def site_grid(count: int, spacing_m: float) -> Floats:
    """Positions in a row for up to four sites, and on a square grid for more."""
    columns = max(4, int(np.ceil(np.sqrt(count))))
    row, column = np.divmod(np.arange(count), columns)
    return np.stack([column, row], axis=1) * float(spacing_m)
