"""Random streams and the radio channel, for both generators."""

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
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
        draws[owner] = np.random.Generator(_bits(seed, stream, owner)).random(shape)
    return draws


def uniforms_at(seed: int, stream: str, owner: Ints, slot: Ints, width: int) -> Floats:
    """`uniforms(seed, stream, owners, slots, width)[owner, slot]`, for rows ordered by slot.

    Most vehicles of a long trace are absent from most slots, so the whole array is never drawn.
    """
    draws = np.empty((len(owner), width))
    order = np.argsort(owner, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(owner[order])) + 1):
        first, last = slot[rows[[0, -1]]].tolist()
        bits = _bits(seed, stream, int(owner[rows[0]])).advance(first * width)
        draws[rows] = np.random.Generator(bits).random((last - first + 1, width))[
            slot[rows] - first
        ]
    return draws


def _bits(seed: int, stream: str, owner: int) -> "np.random.PCG64":
    return np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(_STREAMS.index(stream), owner)))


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
