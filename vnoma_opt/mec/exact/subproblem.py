"""One option's least cost at given prices (docs/theory-mec.md, section 2).

A resource's *level* is the square root of its price. An option's *load* on it is the level times
the option's share. A *floor* is the least time that a sharing rule or interference allows.
"""

from math import exp, expm1, inf, log, log1p, sqrt
from typing import NamedTuple

from vnoma_opt.mec.exact.records import NEVER, Records
from vnoma_opt.optim.compiled import compiled

_TINY = 1e-200


class Terms(NamedTuple):
    """What an option meets at its two resources."""

    air_level: float
    run_level: float
    air_floor: float
    run_floor: float


class Solved(NamedTuple):
    value: float
    """The cost plus the price of the shares; infinite if the deadline cannot be met."""
    air_load: float
    run_load: float
    air_air: float
    """The second derivatives of the value in the two levels."""
    run_run: float
    air_run: float
    offload_weight: float
    """What one more second of the offloaded part would cost; likewise `local_weight`."""
    local_weight: float
    offloaded_s: float


class _Stage(NamedTuple):
    value: float
    seconds: float
    slope: float
    """How fast the seconds fall as their weight rises."""
    load: float


@compiled
def _shared_stage(work: float, weight: float, level: float, floor: float) -> _Stage:
    weight += _TINY
    load = sqrt(work * weight)
    seconds = level * load / weight
    if seconds >= floor:
        return _Stage(2 * level * load, seconds, seconds / (2 * weight), load)
    load = level * work / floor
    return _Stage(weight * floor + level * load, floor, 0.0, load)


@compiled
def best_nats(option: Records, weight: float) -> float:
    """ln(1 + SNR) at the best power. It solves x·eˣ − (eˣ − 1) = goal, as Lambert's W would."""
    goal, most = (weight + _TINY) * option["snr"] / option["air_w"], log1p(option["snr"])
    if goal < 1e-10:
        return min(sqrt(2 * goal), most)
    nats = min(sqrt(2 * goal), max(2.0, log(goal)), most)
    for _ in range(50):  # from above, Newton's method falls to the root of a convex function
        step = (nats * exp(nats) - expm1(nats) - goal) / (nats * exp(nats))
        if step < 1e-10 * nats:
            break
        nats -= step
    return nats


@compiled
def _stages(option: Records, split: float, weight: float, terms: Terms) -> tuple[_Stage, _Stage]:
    """The upload and the run, if each of their seconds costs `weight` beside its energy."""
    work = split * option["air_s"]
    if option["power_control"]:
        nats, most = best_nats(option, weight), log1p(option["snr"])
        seconds, per_snr = work * most / nats, option["air_w"] / option["snr"]
        slope = seconds / (per_snr * nats * nats * exp(nats)) if nats < most else 0.0
        air = _Stage((weight + per_snr * expm1(nats)) * seconds, seconds, slope, 0.0)
    else:
        air = _shared_stage(work, option["air_w"] + weight, terms.air_level, terms.air_floor)
    work = split * option["run_s"]
    return air, _shared_stage(work, option["run_w"] + weight, terms.run_level, terms.run_floor)


@compiled
def _weight_for(option: Records, split: float, limit_s: float, terms: Terms) -> float:
    """The least weight at which the offloaded part ends within `limit_s`."""
    spare_s = limit_s - split * option["extra_s"]
    air_s, run_s = spare_s - terms.run_floor, spare_s - terms.air_floor
    if air_s < terms.air_floor:
        return inf
    weight = 0.0
    if option["air_s"] * split > 0 and option["power_control"]:
        nats = split * option["air_s"] * log1p(option["snr"]) / air_s
        weight = max(nats * exp(nats) - expm1(nats), nats**2 / 2) * option["air_w"] / option["snr"]
    elif option["air_s"] * split * terms.air_level > 0:
        if air_s <= 0:
            return inf
        weight = (terms.air_level / air_s) ** 2 * split * option["air_s"] - option["air_w"]
    if option["run_s"] * split * terms.run_level > 0:
        if run_s <= 0:
            return inf
        needed = (terms.run_level / run_s) ** 2 * split * option["run_s"] - option["run_w"]
        weight = max(weight, needed)
    weight = max(weight, 0.0)
    for _ in range(60):  # Newton's method on time⁻², which is concave, so it rises to the root
        air, run = _stages(option, split, weight, terms)
        late_s = air.seconds + run.seconds - spare_s
        moving_s = air.seconds * (air.slope > 0) + run.seconds * (run.slope > 0)
        if late_s <= 1e-11 * spare_s or moving_s <= late_s:
            break
        ratio = moving_s / (moving_s - late_s)
        weight += moving_s * (ratio * ratio - 1) / (2 * (air.slope + run.slope))
    return weight


@compiled
def clock_share(option: Records, weight: float) -> float:
    """The part of its highest clock that a device uses, if each second costs `weight`."""
    if option["scalable"] and weight * option["local_s"] < 2 * option["local_j"]:
        return float((weight * option["local_s"] / (2 * option["local_j"])) ** (1 / 3))
    return 1.0


@compiled
def _clock_weight(option: Records, split: float, seconds: float) -> float:
    """The weight at which a scalable device takes these seconds, which are enough for it."""
    share = (1 - split) * option["local_s"] / seconds
    return float(2 * option["local_j"] * share**3 / option["local_s"] * option["scalable"])


@compiled
def _value(
    option: Records, split: float, stages: float, offload_weight: float, local_weight: float
) -> float:
    value = stages + split * (option["cost"] + offload_weight * option["extra_s"])
    if split < 1 and option["local_s"] > 0:
        share = clock_share(option, local_weight)
        cost = local_weight * option["local_s"] / (share + _TINY) + option["local_j"] * share**2
        value += (1 - split) * cost
    if option["deadline_s"] < inf:
        value -= (offload_weight - option["time_weight"] + local_weight) * option["deadline_s"]
    return float(value)


@compiled
def lagrangian(option: Records, split: float, terms: Terms, at: Solved) -> float:
    """A lower bound on the value at any split, from another split's weights. It is concave."""
    air, run = _stages(option, split, at.offload_weight, terms)
    return _value(option, split, air.value + run.value, at.offload_weight, at.local_weight)


@compiled
def _balance(option: Records, split: float, low: float, high: float, terms: Terms) -> float:
    """The offloaded part's weight at which a scalable device ends together with it."""
    weight, lowest_tried = high, False
    for _ in range(60):
        air, run = _stages(option, split, weight, terms)
        seconds = air.seconds + run.seconds + split * option["extra_s"]
        local_weight = _clock_weight(option, split, seconds)
        surplus = weight + local_weight - option["time_weight"]
        low, high = (low, weight) if surplus > 0 else (weight, high)
        if abs(surplus) < 1e-11 * option["time_weight"] or high - low <= 1e-12 * high:
            break
        weight -= surplus / (1 + 3 * local_weight * (air.slope + run.slope) / seconds)
        if not low < weight < high:
            weight, lowest_tried = (low + high) / 2 if lowest_tried else low, True
    return weight


@compiled
def solve_option(option: Records, split: float, terms: Terms) -> Solved:
    """The weights that give the highest `lagrangian`, which is then the option's value."""
    time_weight, deadline_s = option["time_weight"], option["deadline_s"]
    kept_s = (1 - split) * option["local_s"]
    weight, local_weight, both_give = time_weight, 0.0, False
    air, run = _stages(option, split, weight, terms)
    seconds = air.seconds + run.seconds + split * option["extra_s"]
    too_slow = max(kept_s, split * option["air_s"], split * option["run_s"]) > 1e-20 * NEVER
    if seconds > deadline_s:
        weight = _weight_for(option, split, deadline_s, terms)
    if too_slow or kept_s > deadline_s or weight == inf or option["cost"] == inf:
        return Solved(inf, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    if kept_s > 0:
        if seconds < kept_s:  # the device ends last, so the offloaded part can take its time
            weight = min(_weight_for(option, split, kept_s, terms), time_weight)
        if option["scalable"] and seconds <= deadline_s and weight > 0 and split > 0:
            least = _weight_for(option, split, deadline_s, terms) if deadline_s < inf else 0.0
            balanced = _balance(option, split, min(least, weight), weight, terms)
            both_give, weight = least < balanced < weight, balanced
        local_weight = max(time_weight - weight, _clock_weight(option, split, deadline_s))

    air_air = run_run = air_run = 0.0
    if weight != time_weight:
        air, run = _stages(option, split, weight, terms)
        seconds = air.seconds + run.seconds + split * option["extra_s"]
        if weight > 0 and air.slope + run.slope > 0:  # a dearer stage hurries the other one
            give = 1 / (air.slope + run.slope + (seconds / (3 * local_weight) if both_give else 0))
            air_gain = air.seconds / terms.air_level if air.slope * air.load > 0 else 0.0
            run_gain = run.seconds / terms.run_level if run.slope > 0 else 0.0
            air_air, run_run = give * air_gain**2, give * run_gain**2
            air_run = give * air_gain * run_gain
    if air.slope == 0 and air.load > 0 and terms.air_level > 0:
        air_air = 2 * air.load / terms.air_level
    if run.slope == 0 and run.load > 0 and terms.run_level > 0:
        run_run = 2 * run.load / terms.run_level
    value = _value(option, split, air.value + run.value, weight, local_weight)
    return Solved(
        value, air.load, run.load, air_air, run_run, air_run, weight, local_weight, seconds
    )
