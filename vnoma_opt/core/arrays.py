"""Array types, and the few array operations that both problems' physics needs."""

from dataclasses import fields
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def safe_divide(work: ArrayLike, rate: ArrayLike) -> Floats:
    """`work / rate`, where no work takes no time and other work at rate 0 takes forever."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(np.equal(work, 0), 0.0, np.divide(work, np.maximum(rate, 0.0) + 0.0))


def energy(power_w: ArrayLike, seconds: Floats) -> Floats:
    """Joules spent. What never ends costs infinity even at zero power, so nothing is NaN."""
    with np.errstate(invalid="ignore", over="ignore"):
        return np.where(np.isinf(seconds), np.inf, np.multiply(power_w, seconds))


def sum_by(index: Ints, values: ArrayLike, size: int) -> Floats:
    """Add up `values` along the last axis into `size` bins. An index of -1 goes in none."""
    batch, weights = index.shape[:-1], np.empty(index.shape)
    rows, weights[...] = prod(batch), values
    bins = index + np.arange(1, rows * (size + 1) + 1, size + 1).reshape(*batch, 1)
    totals = np.bincount(bins.ravel(), weights.ravel(), rows * (size + 1))
    return totals.astype(float, copy=False).reshape(*batch, size + 1)[..., 1:]


def pick(values: NDArray[Any], index: Ints) -> NDArray[Any]:
    """`values[..., index]`, where `values` may or may not have the batch axes of `index`."""
    return values[index] if values.ndim == 1 else np.take_along_axis(values, index, axis=-1)


def share_out(capacity: Floats, owner: Ints, weights: Floats) -> Floats:
    """Split each capacity among the tasks that name it (-1: none), in proportion to weight."""
    totals = pick(sum_by(owner, weights, capacity.shape[-1]), owner)
    return np.asarray(
        safe_divide(np.where(owner >= 0, weights, 0.0), totals) * pick(capacity, owner)
    )


def rank_within(group: Ints) -> Ints:
    """For each entry, how many earlier entries are in the same group."""
    order = np.argsort(group, kind="stable")
    rank = np.empty_like(order)
    rank[order] = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return rank


def runs(first: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Each row's `counts` consecutive numbers from its `first`: the row of each, and the number."""
    row = np.repeat(np.arange(len(counts)), counts)
    return row, (first - counts.cumsum() + counts)[row] + np.arange(len(row))


def freeze(record: Any) -> None:
    """Give a dataclass read-only copies of its arrays.

    Then neither a solver nor the owner of the originals can change what is being scored.
    """
    for field in fields(record):
        if isinstance(value := getattr(record, field.name), np.ndarray):
            copy = np.array(value, order="C")
            copy.setflags(write=False)
            # Unlike the copy itself, a view of it cannot be made writable again.
            object.__setattr__(record, field.name, copy.view())
