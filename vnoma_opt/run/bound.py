"""The CVXPY relaxation's bound on an instance."""

import math
import time
from dataclasses import dataclass

from vnoma_opt.core.budget import stopping_on_interrupt
from vnoma_opt.core.limits import DEFAULT_TIME_LIMIT_S
from vnoma_opt.core.solver import Progress, silent
from vnoma_opt.run.instances import PROBLEMS, InstanceLike, load
from vnoma_opt.run.result import infeasibility
from vnoma_opt.run.solve import Effort


@dataclass(frozen=True)
class Bound:
    """A certified lower bound in joules. It is infinite if it proves the instance infeasible."""

    problem: str
    instance: str | None
    bound: float
    slot_bounds: tuple[float, ...]
    seconds: float
    message: str | None

    @property
    def infeasible(self) -> bool:
        return math.isinf(self.bound)


def bound(
    instance: InstanceLike, *, time_limit: float = DEFAULT_TIME_LIMIT_S, progress: Progress = silent
) -> Bound:
    """Relax every slot. A slot cut short by the limit keeps a weaker bound that is still valid."""
    effort = Effort.checked(time_limit=time_limit)
    instance = load(instance)
    problem, budget = PROBLEMS[instance.problem], effort.request().budget
    started, bounds = time.perf_counter(), []
    with stopping_on_interrupt(budget):
        for done, slot in enumerate(instance.slots):
            progress("relaxing", done, len(instance.slots))
            proof = problem.start_proof(slot, 0.0)
            if not budget.spent:
                problem.relax(proof, budget)
            bounds.append(proof.bound)
    message = infeasibility(instance, bounds)
    if budget.spent and not message:
        message = "stopped early: the bound is valid, but weaker than the relaxation's"
    seconds = time.perf_counter() - started
    return Bound(problem.name, instance.name, sum(bounds), tuple(bounds), seconds, message)
