"""A problem as a decision process, batched, and free of Gymnasium so that `solve` is too."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from msgspec import Meta
from numpy.typing import ArrayLike, NDArray

from vnoma_opt.core.arrays import Bools, Floats, Ints, safe_divide
from vnoma_opt.core.errors import InputError
from vnoma_opt.core.fields import Record, numbers

Observations = NDArray[np.float32]
Observed = Literal["paper", "full"]
Kind = Literal["continuous", "discrete"]
Weight = Annotated[float, Meta(ge=0, le=1e6)]
"""The weight of one term of a reward."""

NO_SLOT = -1


class Outcome(NamedTuple):
    """What one step gave, with one row for each episode."""

    reward: Floats
    done: Bools
    closed: Ints
    """The slot whose decision the step completed, counted over all horizons, or `NO_SLOT`."""


class Process(ABC):
    """The rules of an environment, which keep no state of their own.

    A state is a dataclass of arrays with one row for each episode, and `step` changes it in place.
    Observations lie in [0, 1], and so do continuous actions. Rewards have the cost's unit.
    """

    kind: ClassVar[Kind]
    terminates: ClassVar[bool] = True
    """False where an episode only runs out of slots, which is a truncation."""

    episodes: int
    action_size: int
    """The components of a continuous action, or the number of discrete ones."""
    typical_reward: float
    """The size of a step's reward, by which a learner can divide it."""
    table_features: Sequence[int] = ()
    """The few components of an observation that a table has room for."""

    @property
    def observation_size(self) -> int:
        return int(self.observe(self.start(np.zeros(1, dtype=np.int64)))[0].shape[1])

    @abstractmethod
    def start(self, episodes: Ints) -> Any: ...

    @abstractmethod
    def observe(self, state: Any) -> tuple[Observations, Bools | None]:
        """The observations and, if actions are discrete, which are possible. Precedes `step`."""

    @abstractmethod
    def step(
        self, state: Any, actions: NDArray[Any], rngs: Sequence[np.random.Generator]
    ) -> Outcome: ...

    @abstractmethod
    def decision(self, state: Any, row: int) -> Any:
        """The raw decision for the slot that the last step closed."""

    def action_for(self, state: Any, row: int, decisions: Sequence[Any]) -> Any:
        """After `observe`, the possible action that comes nearest to the slots' decisions."""
        raise InputError("only the built-in problems can turn a decision into actions")


@dataclass(frozen=True, kw_only=True)
class Environment:
    """One of a problem's decision processes, with its options."""

    options: type[Record]
    """Has an `observation` field, and the reward's weights."""
    process: Callable[[Sequence[Sequence[Any]], Any], Process]
    """Builds the process from each instance's slots and the checked options."""
    observes: Mapping[Observed, str]
    """What the agent knows, in a report's words."""
    complete_options: Callable[[Sequence[Any], Any], Any] = lambda slots, options: options
    """Fills in the options whose default depends on the training slots."""
    tuned: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For a learner's name, the defaults that suit this environment better than its own."""


def squashed(amount: ArrayLike, typical: ArrayLike = 1.0) -> Floats:
    """Map 0..infinity onto 0..1, with the typical amount at a half."""
    return 1 - 1 / (1 + safe_divide(amount, typical))


def features(*parts: NDArray[Any]) -> Observations:
    """Join arrays that have one row for each episode into observations."""
    return np.concatenate([part.reshape(len(part), -1) for part in parts], 1, dtype=np.float32)


def allowed_or_first(actions: Ints, mask: Bools) -> Ints:
    """An agent that ignores the mask gets the first possible action for an impossible one."""
    return np.where(mask[np.arange(len(mask)), actions], actions, mask.argmax(axis=1))


def unit_action(action: ArrayLike, size: int) -> Floats:
    """A user's continuous action, checked."""
    point = numbers("action", action)
    if point.shape != (size,):
        raise InputError(f"action: expected {size} components, got the shape {point.shape}")
    if len(outside := np.flatnonzero(~((point >= 0) & (point <= 1)))):
        raise InputError(f"action[{outside[0]}]: expected 0 to 1, got {point[outside[0]]}")
    return point
