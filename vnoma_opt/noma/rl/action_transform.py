"""The action transformation (AT, Algorithm 2): from a point of the unit box to a decision."""

from dataclasses import dataclass, replace
from math import ceil, comb
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from vnoma_opt.core.arrays import Bools, Floats, Ints, share_out
from vnoma_opt.core.batch import rows_of
from vnoma_opt.core.errors import InputError, unknown
from vnoma_opt.core.fields import numbers, require_seed
from vnoma_opt.core.process import unit_action
from vnoma_opt.noma.evaluate import uploads
from vnoma_opt.noma.rl.reward import Encoding
from vnoma_opt.noma.types import NONE, Decision, Network, Slot

_FLOAT32_VALUES = 2**24
_LEAST_CPU_FACTOR = 1e-6


@dataclass(frozen=True, eq=False)
class Factors:
    """A batch of actions in the paper's order. The last axis has 1 entry, or 1 per choice."""

    station: Floats  # (B, M, 1 or I)
    cache: Floats  # (B, M, 1 or I)
    subchannels: Floats  # (B, I, 1 or K), or (B, M, K)
    executor: Floats  # (B, M, 1 or I + 1)
    cpu: Floats  # (B, M, 1)

    @classmethod
    def of(cls, actions: Floats, network: Network, encoding: Encoding) -> "Factors":
        parts, start = [], 0
        for owners, width in _shapes(network, encoding):
            parts.append(actions[:, start : start + owners * width].reshape(-1, owners, width))
            start += owners * width
        return cls(*parts)


def _shapes(network: Network, encoding: Encoding) -> list[tuple[int, int]]:
    m, i, k = network.vehicles, network.stations, network.subchannels
    widths = (1, 1, 1, 1, 1) if encoding == "paper" else (i, i, k, i + 1, 1)
    return list(zip((m, m, m if encoding == "per-vehicle" else i, m, m), widths, strict=True))


def action_size(network: Network, encoding: Encoding = "paper") -> int:
    """The number of components in an action of `transform`.

    Args:
        network: A slot's network, with M vehicles and I stations.
        encoding: "paper" has one factor for each decision, "per-choice" one for each choice.
            "per-vehicle" also has subchannel factors for each vehicle, not for each station.

    Returns:
        The length, which is 4M + I in the paper's encoding.

    Raises:
        InputError: The encoding is unknown, or needs more bits than a float32 has at this size.
    """
    if encoding not in get_args(Encoding):
        raise InputError(unknown("encoding", str(encoding), get_args(Encoding)))
    subchannels = network.subchannels
    choices = {
        "25 (the sets of caches)": 2**network.stations,
        "27 (the sets of subchannels)": comb(subchannels, min(network.vehicles, subchannels // 2)),
    }
    for equation, count in choices.items():
        if encoding == "paper" and count > _FLOAT32_VALUES:
            raise InputError(
                f"encoding=paper: equation {equation} needs {(count - 1).bit_length()} bits here, "
                "and one float32 carries 24; use encoding=per-choice"
            )
    return sum(owners * width for owners, width in _shapes(network, encoding))


def transform(
    slot: Slot,
    action: ArrayLike,
    cached_at: ArrayLike = False,
    seed: int = 0,
    encoding: Encoding = "paper",
) -> tuple[Decision, Bools]:
    """Turn an action into a decision, by the paper's action transformation (Algorithm 2).

    The decision meets every constraint but C1 and C10, which `repair` mends.

    Args:
        slot: The slot to decide, with M vehicles and I stations.
        action: `action_size` numbers from 0 to 1.
        cached_at: The cache in place, as (M, I) flags or as one flag for all.
        seed: Picks who runs locally when a station has too few subchannels.
        encoding: How the action is read: "paper", "per-choice" or "per-vehicle".

    Returns:
        This slot's decision, and the (M, I) flags of the next slot's cache.

    Raises:
        InputError: An argument has the wrong shape or range.
    """
    network = slot.network
    point = unit_action(action, action_size(network, encoding))
    in_place = numbers("cached_at", cached_at, network.vehicles, network.stations) != 0
    lots = np.random.default_rng(require_seed(seed)).random((1, network.vehicles))
    factors = Factors.of(point[None], network, encoding)
    decision = decide(slot, factors, in_place[None], lots, encoding)
    return rows_of(decision, 0), next_cache(factors, network.stations, encoding)[0]


def next_cache(factors: Factors, stations: int, encoding: Encoding) -> Bools:
    """Equation 25, clamped where it overflows at exactly 1. Bit i is station i."""
    if encoding != "paper":
        return factors.cache > 0.5
    subset = np.minimum((factors.cache * 2**stations).astype(np.int64), 2**stations - 1)
    return np.asarray((subset >> np.arange(stations)) & 1 == 1)


def decide(
    slot: Slot, factors: Factors, cached_at: Bools, lots: Floats, encoding: Encoding
) -> Decision:
    """AT over a batch. Of too many uploaders, those with the lowest `lots` get the subchannels."""
    network = slot.network
    if encoding == "paper":  # equations 24 and 26
        station = np.maximum(_segment(factors.station, network.stations), 0)
        executor = _segment(factors.executor, network.stations)
    else:
        station, executor = factors.station.argmax(axis=-1), factors.executor.argmax(axis=-1) - 1
    executor = np.where(slot.data_bits > 0, executor, NONE)
    decision = Decision(station, executor, cached_at, np.full(lots.shape, NONE), lots)
    uploading = uploads(decision)
    for row, order in enumerate(lots.argsort(axis=1)):
        queue = order[uploading[row, order]]
        given = network, queue, station[row], factors.subchannels[row]
        decision.subchannel[row] = (
            _own_subchannels(*given)
            if encoding == "per-vehicle"
            else _subchannels(*given, encoding)
        )
    executor[uploading & (decision.subchannel == NONE)] = NONE
    weights = np.maximum(factors.cpu[..., 0], _LEAST_CPU_FACTOR)  # equation 28
    return replace(decision, cpu_hz=share_out(network.station_cpu_hz, executor, weights))


def _segment(factor: Floats, count: int) -> Ints:
    """Which of `count` equal parts of (0, 1] holds the factor; -1 for exactly 0."""
    return np.asarray(np.ceil(factor[..., 0] * count).astype(np.int64) - 1)


def _subchannels(
    network: Network, queue: Ints, station: Ints, factors: Floats, encoding: Encoding
) -> list[int]:
    """Station by station, give the first uploaders in the queue distinct available subchannels."""
    waiting: list[list[int]] = [[] for _ in range(network.stations)]
    for vehicle, i in zip(queue.tolist(), station[queue].tolist(), strict=True):
        waiting[i].append(vehicle)
    subchannel, users = [NONE] * network.vehicles, [0] * network.subchannels
    for senders, factor in zip(waiting, factors.tolist(), strict=True):
        available = [k for k, count in enumerate(users) if count < network.max_per_subchannel]
        count = min(len(senders), len(available))
        if encoding == "paper":  # equation 27
            rank = max(ceil(comb(len(available), count) * factor[0]) - 1, 0)
            chosen = [available[at] for at in unrank(len(available), count, rank)]
        else:
            chosen = sorted(sorted(available, key=factor.__getitem__, reverse=True)[:count])
        for vehicle, k in zip(sorted(senders[:count]), chosen, strict=True):
            subchannel[vehicle] = k
            users[k] += 1
    return subchannel


def _own_subchannels(network: Network, queue: Ints, station: Ints, factors: Floats) -> list[int]:
    """Each uploader in the queue takes its favourite among the available subchannels."""
    subchannel = [NONE] * network.vehicles
    users, senders = np.zeros(network.subchannels), np.zeros(network.stations)
    for vehicle in queue.tolist():
        available = users < network.max_per_subchannel
        if available.any() and senders[station[vehicle]] < network.subchannels:
            subchannel[vehicle] = int(np.where(available, factors[vehicle], -1).argmax())
            users[subchannel[vehicle]] += 1
            senders[station[vehicle]] += 1
    return subchannel


def unrank(items: int, count: int, rank: int) -> list[int]:
    """The combination of `count` out of `range(items)` at `rank` in lexicographic order."""
    chosen: list[int] = []
    for item in range(items):
        if len(chosen) == count:
            break
        starting_here = comb(items - item - 1, count - len(chosen) - 1)
        if rank < starting_here:
            chosen.append(item)
        else:
            rank -= starting_here
    return chosen
