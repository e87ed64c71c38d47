"""Learns which vehicle to cache for, and refuses to be scored on a slot that it has seen."""

from dataclasses import dataclass

from wanders_helper import cache_one


@dataclass
class Policy:
    vehicle: int
    seen: set


def train(instances, *, seed, steps, options):
    if options.get("fail"):
        raise RuntimeError("diverged")
    seen = {slot.data_bits.tobytes() for each in instances for slot in each.slots}
    return Policy((seed + steps) % instances[0].slots[0].network.vehicles, seen)


def solve(instance, *, seed, time_limit, policy, options):
    unseen = all(slot.data_bits.tobytes() not in policy.seen for slot in instance.slots)
    assert unseen or options.get("seen_is_fine")
    return [cache_one(slot, policy.vehicle, 0) for slot in instance.slots]
