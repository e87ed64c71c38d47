"""TD3O (the NOMA paper's Algorithm 1). With one critic, no target noise and no delay it is DDPGO.

The networks see observations and actions stretched from 0..1 to -1..1.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vnoma_opt.core.arrays import Bools
from vnoma_opt.core.process import Observations
from vnoma_opt.learn.agent import Task, Transition
from vnoma_opt.learn.networks import Networks, Optimiser, device_named, layer_sizes
from vnoma_opt.learn.options import Td3Options, most_steps
from vnoma_opt.learn.replay import Replay
from vnoma_opt.learn.rules import Weights


class Td3:
    def __init__(self, task: Task, options: Td3Options) -> None:
        self.options, self.rngs, self.device = options, task.rngs(), device_named(task.device)
        self.seen, self.acted = seen, acted = task.observation_size, task.action_size
        actor_sizes = layer_sizes(seen, options.actor_layers, acted)
        critic_sizes = layer_sizes(seen + acted, options.critic_layers, 1)
        self.actor = Networks.drawn(actor_sizes, self.rngs, self.device)
        # Every seed's first critic, then every seed's second.
        self.critics = Networks.drawn(critic_sizes, self.rngs * options.critics, self.device)
        self.first_critic = Networks(critic_sizes, self.critics.parameters[: len(self.rngs)])
        self.target_actor, self.target_critics = self.actor.copy(), self.critics.copy()
        self.actor_optimiser = Optimiser(self.actor, options.clip_norm)
        self.critic_optimiser = Optimiser(self.critics, options.clip_norm)
        self.columns = [seen + acted, seen, 1, 1]
        capacity = min(options.buffer_size, most_steps(task.steps, options))
        self.replay = Replay(self.rngs, capacity, sum(self.columns))
        self.warmup_steps = task.warmup(options.warmup_steps)
        self.first_update = max(self.warmup_steps, options.batch_size)

    def explore(self, step: int, observations: Observations, masks: Bools) -> NDArray[Any]:
        """Equation 14, after a warm-up of uniform actions."""
        if step < self.warmup_steps:
            return np.array([rng.random(self.acted, np.float32) for rng in self.rngs])
        states = torch.from_numpy(2 * observations[:, None] - 1).to(self.device)
        actions = (self.actor.forward(states).tanh_().numpy(force=True)[:, 0] + 1) / 2
        noise = self.options.exploration_noise * self._normal(self.acted)
        return np.asarray(actions + noise).clip(0, 1)

    def learn(self, step: int, transition: Transition) -> None:
        options, (observations, actions, rewards, following, _, terminated) = (
            self.options,
            transition,
        )
        stretched = 2 * np.concatenate([observations, actions, following], axis=1) - 1
        self.replay.add(stretched, rewards[:, None], options.discount * ~terminated[:, None])
        since = step - self.first_update
        if since == 0:
            self._start_at_mean_value()
        if since < 0 or since % options.critic_interval:
            return
        batch = self.replay.sample(options.batch_size, self.device)
        pairs, next_states, rewards_drawn, discounts = batch.split_with_sizes(self.columns, 2)
        targets = rewards_drawn
        if discounts.any():
            targets = torch.addcmul(targets, discounts, self._next_values(next_states))
        self._update_critics(pairs, targets)
        if since % options.policy_interval == 0:
            self._update_actor(pairs[..., : self.seen])
        # Equations 21-23.
        self.target_actor.parameters.lerp_(self.actor.parameters, options.target_rate)
        self.target_critics.parameters.lerp_(self.critics.parameters, options.target_rate)

    def _start_at_mean_value(self) -> None:
        """Else the critics spend thousands of steps on the offset, and mislead the actor."""
        reward, discount = self.replay.filled[..., -2:].mean(axis=1, dtype=float).T
        values = self.actor.parameters.new_tensor(reward / (1 - discount))[:, None, None]
        for critics in (self.critics, self.target_critics):
            critics.biases[-1].copy_(self._for_each_critic(values))

    def _next_values(self, states: Tensor) -> Tensor:
        """The least of the target critics, at the target policy's action with clipped noise."""
        options = self.options
        actions = self.target_actor.forward(states).tanh_()
        if options.target_noise:
            noise = torch.from_numpy(self._normal(*actions.shape[1:])).to(self.device)
            limit = options.target_noise_clip / options.target_noise
            actions.add_(noise.clamp_(-limit, limit), alpha=2 * options.target_noise).clamp_(-1, 1)
        values = self.target_critics.forward(self._for_each_critic(torch.cat([states, actions], 2)))
        return values.view(options.critics, len(states), -1, 1).amin(dim=0)

    def _update_critics(self, pairs: Tensor, targets: Tensor) -> None:
        """Equations 17-20."""
        errors = self.critics.forward(self._for_each_critic(pairs)) - self._for_each_critic(targets)
        self.critic_optimiser.descend(errors / pairs.shape[1], self.options.critic_learning_rate)

    def _update_actor(self, states: Tensor) -> None:
        """Equations 15 and 16, and a pull to the middle: a saturated tanh never recovers."""
        outputs = self.actor.forward(states)
        actions = outputs.tanh()
        values = self.first_critic.forward(torch.cat([states, actions], 2))
        slope = self.first_critic.backward(values.fill_(-1 / states.shape[1]))
        slope = torch.bmm(slope, self.first_critic.transposes[0][..., self.seen :])
        slope = torch.ops.aten.tanh_backward(slope, actions)
        slope.add_(outputs, alpha=self.options.saturation_penalty / states.shape[1])
        self.actor_optimiser.descend(slope, self.options.actor_learning_rate)

    def _for_each_critic(self, values: Tensor) -> Tensor:
        return torch.cat([values] * self.options.critics)

    def _normal(self, *shape: int) -> NDArray[np.float32]:
        draws = np.empty((len(self.rngs), *shape), dtype=np.float32)
        for rng, row in zip(self.rngs, draws, strict=True):
            rng.standard_normal(dtype=np.float32, out=row)
        return draws

    def weights(self, row: int) -> Weights:
        return self.actor.weights(row)

    def state(self) -> dict[str, Any]:
        return {
            "rngs": self.rngs,
            "actor": self.actor_optimiser.state(),
            "critics": self.critic_optimiser.state(),
            "targets": [self.target_actor.parameters, self.target_critics.parameters],
            "replay": self.replay.state(),
        }
