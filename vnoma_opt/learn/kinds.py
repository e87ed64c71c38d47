"""The four learners by name. Nothing here loads torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vnoma_opt.core.fields import Record
from vnoma_opt.core.lazy import Lazy
from vnoma_opt.core.process import Kind
from vnoma_opt.learn.options import DdpgOptions, DqnOptions, TableOptions, Td3Options
from vnoma_opt.learn.rules import Perceptron, Rule, Table


@dataclass(frozen=True)
class Learner:
    name: str
    summary: str
    kind: Kind
    options: type[Record]
    agent: Callable[..., Any]
    """An `Agent`, from a `Task` and the options."""
    rule: type[Rule]
    default_steps: int


_TD3 = Lazy("vnoma_opt.learn.td3", "Td3")
_DQN = Lazy("vnoma_opt.learn.dqn", "Dqn")
_TABLE = Lazy("vnoma_opt.learn.q_learning", "QLearning")

_ALL = (
    Learner("td3o", "TD3, a slot a step", "continuous", Td3Options, _TD3, Perceptron, 10_000),
    Learner("ddpgo", "DDPG, a slot a step", "continuous", DdpgOptions, _TD3, Perceptron, 10_000),
    Learner("dqn", "DQN, a task a step", "discrete", DqnOptions, _DQN, Perceptron, 50_000),
    Learner(
        "q-learning", "a Q-table, a task a step", "discrete", TableOptions, _TABLE, Table, 100_000
    ),
)
LEARNERS = {learner.name: learner for learner in _ALL}
