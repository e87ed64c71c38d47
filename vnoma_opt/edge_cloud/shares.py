"""The cheapest CPU and bandwidth shares for a fixed placement: a small convex problem."""

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints, share_out
from vnoma_opt.edge_cloud.evaluate import evaluate
from vnoma_opt.edge_cloud.table import table_of
from vnoma_opt.edge_cloud.types import Decision, Slot
from vnoma_opt.edge_cloud.workload import Workload, most_cost
from vnoma_opt.mec.exact.allocation import AIR_LOAD, COLUMNS, RUN_LOAD, costs_of
from vnoma_opt.mec.exact.incumbent import STRETCH
from vnoma_opt.mec.exact.records import Table
from vnoma_opt.mec.exact.scale import widened
from vnoma_opt.optim.compiled import small_job
from vnoma_opt.optim.proof import well_above

_SMALL_JOB = 200


def from_weights(slot: Slot, server: Ints, cpu: Floats, bandwidth: Floats) -> Decision:
    """Hand out all of each server's CPU and each RSU's bandwidth in proportion to weights."""
    return Decision(
        server,
        cpu_hz=share_out(slot.server_cpu_hz, server, cpu),
        bandwidth_hz=share_out(slot.rsu_bandwidth_hz, slot.rsu, bandwidth),
    )


def best_shares(slot: Slot, server: Ints, stretch: bool = False) -> Decision | None:
    """The cheapest feasible decision with this placement, or None if there is none.

    It keeps to the stated limits, and draws on their tolerance only where it must, or to `stretch`.
    """
    table = table_of(slot, server)
    with small_job(slot.tasks <= _SMALL_JOB):
        for factor in (1.0, STRETCH)[stretch:]:
            decision = decide(slot, table, np.arange(slot.tasks), np.ones(slot.tasks), factor)
            if evaluate(slot, decision).feasible:
                return decision
    return None


def decide(slot: Slot, table: Table, chosen: Ints, splits: Floats, factor: float) -> Decision:
    """The best shares for these options, with every limit times `factor`. They may be too small."""
    options, rows = widened(table.options[chosen], factor), np.zeros((1, slot.tasks, COLUMNS))
    members, enough = np.arange(slot.tasks)[None], well_above(most_cost(slot))
    costs_of(table._replace(options=options), members, splits[None], rows, enough)
    server = options["server"].astype(np.int64)
    shares = from_weights(slot, server, rows[0, :, RUN_LOAD], rows[0, :, AIR_LOAD])
    return Decision(server, shares.cpu_hz * factor, shares.bandwidth_hz * factor)


def easy_shares(slot: Slot, server: Ints, work: Workload) -> Decision:
    """The cheapest shares if deadlines are ignored."""
    bandwidth = np.sqrt(slot.tx_power_w * work.air_s[:, 0])
    return from_weights(slot, server, np.sqrt(slot.cycles), bandwidth)
