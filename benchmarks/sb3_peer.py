"""Stable-Baselines3's TD3, DDPG and DQN, set up as ours are."""

from math import lcm
from typing import Any

import numpy as np
import stable_baselines3 as sb3
from gymnasium.spaces import Box
from gymnasium.wrappers import TransformObservation, TransformReward
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.utils import LinearSchedule

from vnoma_opt.core.process import Process
from vnoma_opt.learn.gym_envs import Env


def peer(process: Process, options: Any, steps: int, seed: int, scaled: bool) -> Any:
    """`scaled` gives it the centred observations and scaled rewards that our learners make."""
    env: Any = Env(process)
    if scaled:
        env = TransformObservation(
            env, lambda x: 2 * x - 1, Box(-1, 1, env.observation_space.shape)
        )
        env = TransformReward(env, lambda reward: float(reward) / process.typical_reward)
    shared = {
        "buffer_size": min(options.buffer_size, steps),
        "batch_size": options.batch_size,
        "gamma": options.discount,
        "learning_starts": min(options.warmup_steps, steps // 4),
        "gradient_steps": 1,
        "seed": seed,
        "device": "cpu",
    }
    if process.kind == "discrete":
        return sb3.DQN(
            "MlpPolicy",
            env,
            learning_rate=LinearSchedule(options.learning_rate, options.final_learning_rate, 1),
            train_freq=options.update_interval,
            target_update_interval=options.target_interval,
            exploration_fraction=options.exploration_share or 1e-9,
            exploration_final_eps=options.final_epsilon,
            max_grad_norm=options.clip_norm,
            policy_kwargs={"net_arch": list(options.layers)},
            **shared,
        )
    # Its noise is on actions stretched to -1..1.
    spread = np.full(process.action_size, 2 * options.exploration_noise)
    layers = {"pi": list(options.actor_layers), "qf": list(options.critic_layers)}
    return sb3.TD3(
        "MlpPolicy",
        env,
        learning_rate=options.critic_learning_rate,
        tau=options.target_rate,
        train_freq=options.critic_interval,
        policy_delay=lcm(options.policy_interval, options.critic_interval)
        // options.critic_interval,
        action_noise=NormalActionNoise(0 * spread, spread),
        target_policy_noise=2 * options.target_noise,
        target_noise_clip=2 * options.target_noise_clip,
        policy_kwargs={"net_arch": layers, "n_critics": options.critics},
        **shared,
    )
