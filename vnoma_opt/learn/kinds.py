"""The learners by name. Nothing here loads torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vnoma_opt.core.fields import Record
from vnoma_opt.core.lazy import Lazy
from vnoma_opt.core.process import Kind
from vnoma_opt.learn.options import DdpgOptions, DqnOptions, GraphOptions, TableOptions, Td3Options
from vnoma_opt.learn.rules import Perceptron, Rule, Table


@dataclass(frozen=True)
class Learner:
    name: str
    summary: str
    options: type[Record]
    default_steps: int


@dataclass(frozen=True)
class Player(Learner):
    """One that learns by reinforcement, in an environment."""

    kind: Kind
    agent: Callable[..., Any]
    """An `Agent`, from a `Task` and the options."""
    rule: type[Rule]


_TD3 = Lazy("vnoma_opt.learn.td3", "Td3")
_DQN = Lazy("vnoma_opt.learn.dqn", "Dqn")
_TABLE = Lazy("vnoma_opt.learn.q_learning", "QLearning")

_ALL = (
    Player("td3o", "TD3, a slot a step", Td3Options, 10_000, "continuous", _TD3, Perceptron),
    Player("ddpgo", "DDPG, a slot a step", DdpgOptions, 10_000, "continuous", _TD3, Perceptron),
    Player("dqn", "DQN, a task a step", DqnOptions, 50_000, "discrete", _DQN, Perceptron),
    Player(
        "q-learning", "a Q-table, a task a step", TableOptions, 100_000, "discrete", _TABLE, Table
    ),
    Learner(
        "graph", "a network taught by `exact`, for any size; comes trained", GraphOptions, 5000
    ),
)
LEARNERS = {learner.name: learner for learner in _ALL}
