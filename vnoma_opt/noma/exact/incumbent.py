"""The best plan of the compiled search, and handing it to the evaluator."""

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.noma.cpu import shared_by_need
from vnoma_opt.noma.exact.kernels.groups import Request
from vnoma_opt.noma.exact.kernels.plans import round_lp
from vnoma_opt.noma.exact.kernels.tables import Plan
from vnoma_opt.noma.exact.kernels.tree import STEP_WORK
from vnoma_opt.noma.exact.master import Master
from vnoma_opt.noma.physics import least_cpu_hz
from vnoma_opt.noma.repair import repair
from vnoma_opt.noma.types import Decision
from vnoma_opt.optim.proof import Proof, well_above
from vnoma_opt.optim.tolerances import LEAST_GAP


class Incumbent:
    """Evaluating takes longer than most steps, so only a plan that ends the search is evaluated."""

    def __init__(self, proof: Proof, master: Master) -> None:
        self.proof, self.master, self.refused = proof, master, False
        station, executor, subchannel = np.zeros((3, master.vehicles), np.int64)
        upload_s, cost = np.zeros(master.vehicles), np.array([proof.cost], dtype=float)
        self.plan = Plan(station, executor, subchannel, upload_s, cost)
        self.keep = 1 - max(0.9 * proof.gap, LEAST_GAP)
        self.seed = np.array([12345], np.int64)

    @property
    def cutoff(self) -> float:
        cost = float(self.plan.cost[0])
        return cost * self.keep if cost < np.inf else well_above(self.proof.most_cost)

    @property
    def closes(self) -> bool:
        """Whether the proof is closed, or will be once the evaluator accepts the plan."""
        cost, proof = float(self.plan.cost[0]), self.proof
        return proof.bound >= min(cost * (1 - proof.gap), self.cutoff) or proof.closed

    def round(self, columns: Ints, values: Floats, duals: Floats, steps: int = 0) -> None:
        master, close = self.master, self.proof.bound * (1 - self.keep) / 2
        given = master.tasks, master.table, columns, values, duals
        master.count_work(STEP_WORK * round_lp(*given, close, steps, self.seed, self.plan))

    def choose_greedily(self) -> None:
        """Without an LP: take the groups that save most, and fill the caches around them."""
        master = self.master
        duals = np.zeros(master.rows)
        duals[: master.vehicles] = master.tasks.worth
        work_ns = 1e7 + 30.0 * master.tasks.lone_s.size
        groups, _ = master.price(duals, False, Request(0.0, 8, True, 1, work_ns))
        self.round(groups, -master.table.reduced[groups] / (duals.max() or 1.0), duals)

    def offer(self) -> None:
        plan, proof, slot = self.plan, self.proof, self.proof.slot
        if plan.cost[0] >= proof.cost:
            return
        cached = (plan.executor >= 0) & (plan.subchannel < 0)
        held = cached[:, None] & (plan.station[:, None] == np.arange(slot.network.stations))
        hop_s = np.where(plan.executor == plan.station, 0, self.master.tasks.hop_s)
        need = least_cpu_hz(slot.cycles, slot.deadline_s, plan.upload_s + hop_s)
        cpu_hz = shared_by_need(slot, plan.executor, np.where(plan.executor < 0, 0, need))
        station, executor, subchannel = np.array(plan[:3])
        decision = Decision(station.clip(0), executor, held, subchannel, cpu_hz)
        if not proof.update_incumbent(
            decision
        ).feasible:  # a CPU is overfull by its rounding margin
            proof.update_incumbent(repair(slot, decision))
            self.refused = True
        plan.cost[0] = proof.cost
