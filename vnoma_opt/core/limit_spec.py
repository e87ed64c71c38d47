"""What a problem says of its limits, so that `explain` can measure them and raise them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints


@dataclass(frozen=True, kw_only=True, eq=False)
class Limit:
    """One kind of limit, such as the caches. Raising it must never raise the optimum."""

    name: str
    place: str | None
    """What has one such limit each, such as "station". None if the slot has a single one."""
    unit: str
    capacity: Callable[[Any], Floats]
    """Of a slot, at each place. It is infinite where there is no limit."""
    used: Callable[[Any, Any], Floats]
    """How much of each capacity a feasible decision takes."""
    with_capacity: Callable[[Any, Floats], Any] | None
    """The slot with these capacities and all else equal. None if they cannot change alone."""
    demand: Callable[[Any], float] = lambda slot: 1.0
    """About what a slot's tasks could use. A capacity of 0 is raised by a share of this."""
    whole: bool = False
    """Whether a capacity that is a whole number is raised to a whole number."""

    def raised(self, slot: Any, more: float) -> Floats:
        """Each capacity, with the share `more` added."""
        capacity = self.capacity(slot)
        step = more * np.where(capacity > 0, capacity, self.demand(slot))
        if self.whole:
            step = np.where(capacity == capacity.round(), np.maximum(step.round(), 1), step)
        return np.asarray(capacity + step)

    def raise_in(self, slot: Any, more: float, places: Sequence[int] | None = None) -> Any:
        """The slot with the share `more` added at these places, or at all."""
        assert self.with_capacity
        capacity = self.raised(slot, more)
        if places is not None:
            chosen = np.isin(np.arange(len(capacity)), places)
            capacity = np.where(chosen, capacity, self.capacity(slot))
        return self.with_capacity(slot, capacity)


@dataclass(frozen=True)
class LimitSpec:
    """A problem's limits. A slot that loses tasks must never lose its feasibility."""

    limits: tuple[Limit, ...]
    only_tasks: Callable[[Any, Ints], Any]
    """The slot without all its other tasks."""
