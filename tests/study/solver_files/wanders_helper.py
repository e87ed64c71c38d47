from vnoma_opt import noma


def cache_one(slot, task, station):
    decision = noma.Decision.all_local(slot)
    decision.station[task] = decision.executes_at[task] = station
    decision.cached_at[task, station] = True
    decision.cpu_hz[task] = slot.network.station_cpu_hz[station]
    return decision
