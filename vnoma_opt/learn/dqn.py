"""DQN (the edge-cloud paper's Algorithm 2). The network sees observations stretched to -1..1."""

from typing import Any

import numpy as np
import torch

from vnoma_opt.core.arrays import Bools, Ints
from vnoma_opt.core.process import Observations
from vnoma_opt.learn.agent import Task, Transition
from vnoma_opt.learn.epsilon_greedy import choose, epsilon
from vnoma_opt.learn.networks import Networks, Optimiser, device_named, layer_sizes
from vnoma_opt.learn.options import DqnOptions
from vnoma_opt.learn.replay import Replay
from vnoma_opt.learn.rules import Weights

_IMPOSSIBLE = -1e30


class Dqn:
    """Without replay it learns from the newest transition alone; without a frozen target, the
    network is its own."""

    def __init__(self, task: Task, options: DqnOptions) -> None:
        self.task, self.options = task, options
        self.rngs, self.device = task.rngs(), device_named(task.device)
        seen, actions = task.observation_size, task.action_size
        sizes = layer_sizes(seen, options.layers, actions)
        self.network = Networks.drawn(sizes, self.rngs, self.device)
        self.target = self.network.copy() if options.frozen_target else self.network
        self.optimiser = Optimiser(self.network, options.clip_norm)
        self.columns = [seen, seen, actions, 1, 1, 1]
        capacity = min(options.buffer_size, task.steps) if options.replay else 1
        self.replay = Replay(self.rngs, capacity, sum(self.columns))
        self.warmup_steps = task.warmup(options.warmup_steps)
        self.batch_size = options.batch_size if options.replay else 1

    def explore(self, step: int, observations: Observations, masks: Bools) -> Ints:
        def values() -> Any:
            states = torch.from_numpy(2 * observations[:, None] - 1).to(self.device)
            return self.network.forward(states).numpy(force=True)[:, 0]

        return choose(values, masks, epsilon(self.options, step / self.task.steps), self.rngs)

    def learn(self, step: int, transition: Transition) -> None:
        options, (observations, actions, rewards, following, masks, ended) = (
            self.options,
            transition,
        )
        self.replay.add(
            2 * np.concatenate([observations, following], axis=1) - 1,
            _IMPOSSIBLE * ~masks,
            np.array([actions, rewards, options.discount * ~ended]).T,
        )
        if step >= self.warmup_steps and step % options.update_interval == 0:
            fall = (options.learning_rate - options.final_learning_rate) * step / self.task.steps
            self._update(options.learning_rate - fall)
        if step % options.target_interval == 0:
            self.target.parameters.copy_(self.network.parameters)

    def _update(self, learning_rate: float) -> None:
        """Descend the mean squared distance to reward + discount x the best next value."""
        batch = self.replay.sample(self.batch_size, self.device)
        states, next_states, barred, actions, rewards, discounts = batch.split_with_sizes(
            self.columns, 2
        )
        best = self.target.forward(next_states).add_(barred).amax(dim=2, keepdim=True)
        taken, values = actions.long(), self.network.forward(states)
        errors = values.gather(2, taken).sub_(torch.addcmul(rewards, discounts, best))
        slope = values.zero_().scatter_(2, taken, errors.mul_(2 / self.batch_size))
        self.optimiser.descend(slope, learning_rate)

    def weights(self, row: int) -> Weights:
        return self.network.weights(row)

    def state(self) -> dict[str, Any]:
        return {
            "rngs": self.rngs,
            "network": self.optimiser.state(),
            "target": self.target.parameters,
            "replay": self.replay.state(),
        }
