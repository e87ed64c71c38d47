"""Caches a task picked by the global generators, with the help of a module beside it."""

import random
import time

import numpy as np
from wanders_helper import cache_one


def solve(instance, *, seed, time_limit, options):
    time.sleep(options.get("pause_s", 0))
    return [
        cache_one(slot, random.randrange(slot.network.vehicles), np.random.randint(3))
        for slot in instance.slots
    ]
