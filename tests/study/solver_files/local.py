from vnoma_opt import noma


def solve(instance, *, seed, time_limit):
    return [noma.Decision.all_local(slot) for slot in instance.slots]
