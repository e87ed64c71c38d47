"""Stable-Baselines3's PPO on the continuous Gymnasium environments. Needs `stable-baselines3`.

A study trains it, draws its learning curve and scores it. The options are PPO's own.

    [solvers.ppo]
    use = "solvers/sb3_ppo.py"
    options = { learning_rate = 1e-3 }
    train_steps = 20_000
"""

import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import NormalizeReward, RescaleAction
from stable_baselines3 import PPO

from vnoma_opt import Instance, Repair

ENVIRONMENTS = {
    "noma": "NomaContinuous-v0",
    "edge-cloud": "EdgeCloudContinuous-v0",
    "mec": "MecContinuous-v0",
}
VALIDATIONS = 20


def train(
    instances: Sequence[Instance[Any]],
    *,
    seed: int,
    steps: int,
    options: Mapping[str, Any],
    progress: Callable[..., float | None],
) -> None:
    """Nothing is returned, so the study scores the weights that did best in validation."""
    settings: dict[str, Any] = {"n_steps": min(steps, 512), "gamma": 0.5, **options}
    env: Any = NormalizeReward(environment(instances))
    model = PPO("MlpPolicy", env, seed=seed, device="cpu", **settings)
    progress(0, policy=weights_of(model))
    while model.num_timesteps < steps:
        model.learn(max(steps // VALIDATIONS, 1), reset_num_timesteps=False)
        progress(model.num_timesteps, policy=weights_of(model))


def weights_of(model: PPO) -> bytes:
    file = io.BytesIO()
    model.save(file)
    return file.getvalue()


def solve(
    instance: Instance[Any], *, seed: int, time_limit: float, policy: bytes | str | None
) -> Repair:
    """`policy` is what `train` gave to `progress`, or the path given to `--policy`."""
    if policy is None:
        raise ValueError("this solver needs training: run it in a study, or give it a --policy")
    model = PPO.load(io.BytesIO(policy) if isinstance(policy, bytes) else policy, device="cpu")
    env, episode = environment([instance]), 0
    decisions: dict[int, Any] = {}
    while len(decisions) < len(instance.slots):
        observation, _ = env.reset(seed=seed, options={"episode": episode})
        episode, over = episode + 1, False
        while not over:
            action, _ = model.predict(observation, deterministic=True)
            observation, _, terminated, truncated, info = env.step(action)
            over = terminated or truncated
            if "slot" in info:
                decisions[info["slot"]] = env.unwrapped.decision
    return Repair([decisions[index] for index in range(len(instance.slots))])


def environment(instances: Sequence[Instance[Any]]) -> Any:
    name = f"vnoma_opt.envs:vnoma/{ENVIRONMENTS[instances[0].problem]}"
    # PPO's first actions gather around 0, which should be the middle of the box.
    env = gymnasium.make(name, instances=instances, observation="full")
    return RescaleAction(env, np.float32(-1), np.float32(1))
