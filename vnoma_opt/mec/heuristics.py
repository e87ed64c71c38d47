"""The field's usual baselines. Each makes choices and splits, and gets the best values for them."""

import numpy as np

from vnoma_opt.core.budget import Budget
from vnoma_opt.mec.options import Options
from vnoma_opt.mec.plan import Plan, inserted
from vnoma_opt.mec.shares import complete
from vnoma_opt.mec.types import DROP, LOCAL, Decision, Slot

_MOST_ROUNDS = 50


def all_local(slot: Slot, rng: np.random.Generator, budget: Budget) -> Decision:
    """A task without a device takes the option that would be cheapest if it were alone."""
    options = Options.of(slot)
    others = options.choice[options.cheapest(options.alone)]
    return complete(slot, Decision.of(np.where(slot.local, LOCAL, others)))


def all_offloaded(slot: Slot, rng: np.random.Generator, budget: Budget) -> Decision:
    """Each whole task in turn takes the link that adds least, or seems to if none fits."""
    plan = Plan.empty(options := Options.of(slot))
    links = options.link >= 0
    for task in options.by_saving().tolist():
        if not budget.spent:
            plan.place(task, links, 1.0)
    estimate = options.crowded(np.arange(len(links)), plan.totals())
    others = options.choice[options.cheapest(estimate, links & (options.alone < np.inf))]
    return complete(slot, Decision.of(np.where(plan.choice >= 0, plan.choice, others)))


def random(slot: Slot, rng: np.random.Generator, budget: Budget) -> Decision:
    """Uniform among a task's usable options, and a uniform split. It drops only if it must."""
    options = Options.of(slot)
    rows = options.cheapest(rng.random(len(options.task)) + (options.choice == DROP))
    split = np.where(slot.splittable, rng.random(slot.tasks), 1.0)
    return complete(slot, Decision.of(options.choice[rows], split))


def greedy(slot: Slot, rng: np.random.Generator, budget: Budget) -> Decision:
    """Each task in turn takes the option that adds least to the cost of those before it."""
    plan = inserted(Options.of(slot), budget=budget)
    plan.tune_splits(budget)
    return plan.decision()


def best_response(slot: Slot, rng: np.random.Generator, budget: Budget) -> Decision:
    """From all local, the tasks take turns to lower their own cost, until none can."""
    options = Options.of(slot)
    plan = inserted(options, options.choice == LOCAL, budget=budget)
    _take_turns(plan, budget, own=True)
    plan.tune_splits(budget)
    return plan.decision()


def coordinate_descent(slot: Slot, rng: np.random.Generator, budget: Budget) -> Decision:
    """From `greedy`, the tasks take turns to lower the total cost, until none can."""
    plan = inserted(Options.of(slot), budget=budget)
    _take_turns(plan, budget, own=False)
    return plan.decision()


def _take_turns(plan: Plan, budget: Budget, own: bool) -> None:
    """Best responses can cycle, so a plan that comes again ends the turns too."""
    seen: set[bytes] = set()
    while len(seen) < _MOST_ROUNDS:
        if not own:
            plan.tune_splits(budget)
        if (key := plan.choice.tobytes()) in seen:
            return
        seen.add(key)
        for task in range(len(plan.choice)):
            if budget.spent:
                return
            plan.improve(task, own=own)
