"""From a `noma` decision to the factors that the action transformation turns into it."""

from dataclasses import replace
from math import comb

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints, safe_divide
from vnoma_opt.noma.cpu import with_cpu_by_need
from vnoma_opt.noma.evaluate import uploads
from vnoma_opt.noma.rl.reward import Encoding
from vnoma_opt.noma.types import NONE, Decision, Slot


def action_for(slot: Slot, decision: Decision, next_cache: Bools, encoding: Encoding) -> Floats:
    """Each factor lies in the middle of the range that gives the choice, or at 0 or 1."""
    stations, subchannels = slot.network.stations, slot.network.subchannels
    if encoding == "per-vehicle":
        picked = _one_hot(decision.subchannel, subchannels)
    else:
        decision, picked, ranks = _by_station(slot, decision)
    cpu_hz = decision.cpu_hz * (decision.executes_at != NONE)
    most_hz = np.zeros(stations)
    np.maximum.at(most_hz, decision.executes_at, cpu_hz)
    if encoding == "paper":
        middle = 0.5 if stations < 24 else 0.0  # a float32 has no 25th bit
        parts = [
            (decision.station + 0.5) / stations,
            (next_cache @ 2.0 ** np.arange(stations) + middle) / 2**stations,
            ranks,
            (decision.executes_at + 0.5).clip(0) / stations,
        ]
    else:
        executor = _one_hot(decision.executes_at + 1, stations + 1)
        parts = [_one_hot(decision.station, stations), next_cache, picked, executor]
    parts.append(safe_divide(cpu_hz, most_hz[decision.executes_at]))
    return np.concatenate([part.ravel() for part in parts], dtype=float)


def _one_hot(index: Ints, size: int) -> Bools:
    return np.asarray(index[:, None] == np.arange(size))


def _by_station(slot: Slot, decision: Decision) -> tuple[Decision, Bools, Floats]:
    """The nearest decision in which each station's uploaders have rising subchannels.

    Also each station's set of subchannels, as flags and as the factor of equation 27.
    """
    network, old = slot.network, decision.subchannel
    sending = uploads(decision)
    senders = [np.flatnonzero(sending & (decision.station == i)) for i in range(network.stations)]
    distinct = all(len(set(old[each])) == len(each) for each in senders)
    subchannel, factors = np.full(len(old), NONE), np.zeros(network.stations)
    picked = np.zeros((network.stations, network.subchannels), dtype=bool)
    for i, vehicles in enumerate(senders):
        users = picked.sum(axis=0)
        available = np.flatnonzero(users < network.max_per_subchannel)
        # If the sets must change, only taking the emptiest is sure to leave room for every upload.
        keys = ~np.isin(available, old[vehicles]), users[available] * (not distinct)
        chosen = np.sort(np.lexsort(keys)[: len(vehicles)])
        subchannel[vehicles[: len(chosen)]] = available[chosen]
        picked[i, available[chosen]] = True
        sets = comb(len(available), len(chosen))
        factors[i] = (2 * _rank(len(available), chosen.tolist()) + 1) / (2 * sets)
    if (subchannel != old).any():
        decision = with_cpu_by_need(slot, replace(decision, subchannel=subchannel))
    return decision, picked, factors


def _rank(items: int, chosen: list[int]) -> int:
    """The inverse of `unrank`: all combinations, less those that come later."""
    later = sum(comb(items - 1 - item, len(chosen) - at) for at, item in enumerate(chosen))
    return comb(items, len(chosen)) - 1 - later
