"""What a learner is given and must offer, and the one loop that feeds it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray

from vnoma_opt.core.arrays import Bools, Floats
from vnoma_opt.core.process import NO_SLOT, Observations
from vnoma_opt.learn.rules import Weights


@dataclass(frozen=True, kw_only=True)
class Task:
    """Row i of `env` belongs to `seeds[i]`, which learns on its own.

    The environment resets in the same step. Its observations, and its actions if they are
    continuous, lie in the unit box. Discrete actions may be masked by `info["action_mask"]`.
    """

    env: VectorEnv[Any, Any, Any]
    seeds: Sequence[int]
    steps: int
    device: str = "cpu"
    typical_reward: float = 1.0
    table_features: Sequence[int] = ()

    @property
    def observation_size(self) -> int:
        space: Any = self.env.single_observation_space
        return int(space.shape[0])

    @property
    def action_size(self) -> int:
        space: Any = self.env.single_action_space
        return int(space.shape[0] if space.shape else space.n)

    def warmup(self, asked: int) -> int:
        """At most a quarter of the steps, so that a short training still trains."""
        return min(asked, self.steps // 4)

    def rngs(self) -> list[np.random.Generator]:
        """One a seed, apart from the environment's."""
        return [np.random.default_rng([seed, 1]) for seed in self.seeds]


class Transition(NamedTuple):
    """A row a seed."""

    observations: Observations
    actions: NDArray[Any]
    rewards: Floats
    next_observations: Observations
    next_masks: Bools
    terminated: Bools


class Agent(Protocol):
    def explore(self, step: int, observations: Observations, masks: Bools) -> NDArray[Any]: ...

    def learn(self, step: int, transition: Transition) -> None: ...

    def weights(self, row: int) -> Weights:
        """A copy, in the form that the learner's `Rule` reads."""

    def state(self) -> dict[str, Any]:
        """The live arrays, tensors and generators that learning changes."""


class Interaction:
    """An agent in its environment, as a `Pupil`."""

    def __init__(self, task: Task, agent: Agent) -> None:
        self.task, self.agent = task, agent
        self._all_possible = np.ones((len(task.seeds), task.action_size), dtype=bool)
        seeds: Any = list(task.seeds)
        self.observations, info = task.env.reset(seed=seeds)
        self.masks = self._masks(info)
        # The open slot's rewards; then the rewards and the count of the closed ones.
        self.tally = np.zeros((3, len(task.seeds)))

    def advance(self, step: int) -> None:
        before = self.observations
        actions = self.agent.explore(step, before, self.masks)
        self.observations, rewards, terminated, truncated, info = self.task.env.step(actions)
        self.masks = self._masks(info)
        after, masks = self.observations, self.masks
        if truncated.any():  # the value of where it stopped still counts
            after = after.copy()
            after[truncated] = np.stack(info["final_obs"][truncated])
            masks = np.where(truncated[:, None], self._masks(info["final_info"]), masks)
        scaled = rewards / self.task.typical_reward
        self.agent.learn(step, Transition(before, actions, scaled, after, masks, terminated))
        self.tally[0] += rewards
        if "slot" in info and (closed := info["slot"] != NO_SLOT).any():
            self.tally[:, closed] += np.outer([-1, 1, 0], self.tally[0, closed])
            self.tally[2] += closed

    def mean_rewards(self) -> Floats:
        rewards, slots = self.tally[1:].copy()
        self.tally[1:] = 0
        return np.asarray(rewards / np.where(slots, slots, np.nan))

    def weights(self, row: int) -> Weights:
        return self.agent.weights(row)

    def state(self) -> dict[str, Any]:
        env: Any = self.task.env
        seen = [self.observations, self.masks]
        return {"agent": self.agent.state(), "env": env.state(), "seen": seen, "tally": self.tally}

    def _masks(self, info: dict[str, Any]) -> Bools:
        return info["action_mask"] != 0 if "action_mask" in info else self._all_possible
