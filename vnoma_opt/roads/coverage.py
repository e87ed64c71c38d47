"""Choosing the stations that cover the traffic best: the least mean distance to the nearest."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import softmax

from vnoma_opt.core.arrays import Floats, Ints

_POINTS = 2000
_CELL_M = 400.0
_ROADSIDE_PLACES = 250
_CANDIDATES = 2000
_ROUNDS = 20
_SETTLING_ROUNDS = 500


def thinned(position_m: Floats, most: int = _POINTS) -> Floats:
    """A fixed sample. It is not every so-manyth row, which could be one vehicle in every slot."""
    if len(position_m) <= most:
        return position_m
    return position_m[np.sort(np.random.default_rng(0).choice(len(position_m), most, False))]


def roadside_places(position_m: Floats) -> Floats:
    """Distinct positions, spread over all the traffic, at which a station could stand."""
    points = thinned(position_m)
    chosen: list[int] = []
    away_m = np.full(len(points), np.inf)
    while len(chosen) < _ROADSIDE_PLACES and away_m.max() > 0:
        chosen.append(int(away_m.argmax()))
        np.minimum(away_m, np.hypot(*(points - points[chosen[-1]]).T), out=away_m)
    return points[sorted(chosen)]


def best_cover(candidate_m: Floats, position_m: Floats, count: int) -> Ints:
    """The p-median problem, by greedy choice and then swaps until none helps. Indices ascend."""
    points, kept = thinned(position_m), np.arange(len(candidate_m))
    if count == len(candidate_m):
        return kept
    if len(candidate_m) > _CANDIDATES:
        kept = _likeliest(candidate_m, points)
    distance_m = cdist(candidate_m[kept], points)
    chosen: list[int] = []
    for _ in range(count):
        chosen.append(int(_totals(distance_m, chosen).argmin()))
    for _ in range(_ROUNDS):
        before = list(chosen)
        for at in range(count):
            totals = _totals(distance_m, chosen[:at] + chosen[at + 1 :])
            if totals.min() < totals[chosen[at]]:
                chosen[at] = int(totals.argmin())
        if chosen == before:
            break
    return np.sort(kept[chosen])


def settled(station_m: Floats, position_m: Floats) -> Floats:
    """Move freely placed stations to the middle of the traffic that they serve.

    Weiszfeld's iteration, with points near a border shared. Both make the result change smoothly
    with the positions, so that one run gives the same stations in metres and in degrees.
    """
    points = thinned(position_m)
    if not (scale_m := cdist(station_m, points).min(axis=0).mean()):
        return station_m
    scale_m = min(scale_m, _CELL_M)
    for _ in range(_SETTLING_ROUNDS):
        distance_m = cdist(station_m, points)
        weight = softmax(-10 * distance_m / scale_m, axis=0) / np.hypot(distance_m, scale_m)
        before, station_m = station_m, weight @ points / weight.sum(axis=1, keepdims=True)
        if np.abs(station_m - before).max() < 1e-3:
            break
    first_served = (distance_m == distance_m.min(axis=0)).argmax(axis=1)
    return station_m[np.argsort(first_served, kind="stable")].round(2)


def _totals(distance_m: Floats, chosen: list[int]) -> Floats:
    """The points' total distance to their nearest station, if each candidate joined `chosen`."""
    totals = np.minimum(distance_m, distance_m[chosen].min(axis=0, initial=np.inf)).sum(axis=1)
    totals[chosen] = np.inf
    return np.asarray(totals)


def _likeliest(candidate_m: Floats, points: Floats) -> Ints:
    """Each point's nearest candidate, then each one's second nearest, and so on."""
    nearest = KDTree(candidate_m).query(points, k=_ROADSIDE_PLACES)[1].T.ravel()
    return np.array(list(dict.fromkeys(nearest.tolist()))[:_CANDIDATES])
