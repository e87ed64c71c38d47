"""Steps a CPU-second on one thread.

    python benchmarks/learning_speed.py training       TD3 and DQN, beside Stable-Baselines3
    python benchmarks/learning_speed.py environments   each environment, single and batched

The contenders take turns, so that a busy machine slows them alike. Warm-up is not timed.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from statistics import median

import gymnasium
import numpy as np
import torch
from sb3_peer import peer

import vnoma_opt
from vnoma_opt.api.instances import PROBLEMS
from vnoma_opt.api.learners import checked_options
from vnoma_opt.learn.learners import LEARNERS
from vnoma_opt.learn.trainer import Config

Turn = Callable[[], int]
"""Works for a while, and says how many steps that was."""

# Each on its own paper's problem, exploring as at the end of a training.
CASES = (
    ("td3o", "noma", {"warmup_steps": 200, "critic_interval": 1, "policy_interval": 2}, 80),
    ("dqn", "edge-cloud", {"warmup_steps": 200, "exploration_share": 0}, 400),
)
STEPS = 100_000


def rates(turns: dict[str, Turn], rounds: int) -> dict[str, list[float]]:
    measured: dict[str, list[float]] = {name: [] for name in turns}
    for _ in range(rounds):
        for name, turn in turns.items():
            started = time.process_time()
            steps = turn()
            measured[name].append(steps / (time.process_time() - started))
    return measured


def ours(config: Config, steps: int) -> Turn:
    algorithm = config.learner.algorithm(config)
    counter = iter(range(STEPS))

    def turn(count: int = steps) -> int:
        for _ in range(count):
            algorithm.step(next(counter))
        return count * len(config.seeds)

    turn(config.options.warmup_steps + 10)
    return turn


def theirs(process, options, steps: int) -> Turn:
    model = peer(process, options, STEPS, 0, scaled=False)
    model.learn(options.warmup_steps + 10)

    def turn() -> int:
        model.learn(steps, reset_num_timesteps=False)
        return steps

    return turn


def training(rounds: int) -> None:
    for solver, problem, settings, steps in CASES:
        options = checked_options(PROBLEMS[problem], solver, settings)
        instances = [vnoma_opt.generate(problem, vehicles=20, slots=100)]
        process = LEARNERS[solver].process(PROBLEMS[problem], instances, options)
        turns = {"Stable-Baselines3": theirs(process, options, steps)}
        for seeds in (1, 4, 8):
            config = Config(
                learner=LEARNERS[solver],
                problem=PROBLEMS[problem],
                training=instances,
                validation=[],
                seeds=range(seeds),
                steps=STEPS,
                options=options,
            )
            turns[f"ours, batch of {seeds}"] = ours(config, 2 * steps // seeds)
        measured = rates(turns, rounds)
        for name, each in measured.items():
            ratios = np.divide(each, measured["Stable-Baselines3"])
            spread = f"({ratios.min():.2f} to {ratios.max():.2f})"
            print(f"{solver:5}{name:19}{median(each):7.0f} steps/s {median(ratios):5.2f}x {spread}")


def stepping(env, steps: int) -> Turn:
    env.reset(seed=0)
    env.action_space.seed(0)
    actions, rows = [env.action_space.sample() for _ in range(steps)], getattr(env, "num_envs", 1)

    def turn() -> int:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if rows == 1 and (terminated or truncated):
                env.reset()
        return steps * rows

    return turn


def environments(rounds: int, problems: list[str]) -> None:
    print(f"{'steps/s under random actions':32}{'vehicles':>9}{'single':>9}{'64 at once':>12}")
    for problem, kind in product(problems, ("Continuous", "Discrete")):
        name = problem.title().replace("-", "") + kind
        for vehicles in (10, 100):
            instance = vnoma_opt.generate(problem, vehicles=vehicles, slots=100)
            given = {"id": f"vnoma_opt.envs:vnoma/{name}-v0", "instances": instance}
            make_vec = partial(gymnasium.make_vec, num_envs=64, autoreset_mode="SameStep")
            makers = {"single": gymnasium.make, "batched": make_vec}
            turns = {form: stepping(make(**given), 100) for form, make in makers.items()}
            single, batched = map(median, rates(turns, rounds).values())
            print(f"{name:32}{vehicles:9}{single:9.0f}{batched:12.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["training", "environments"])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--problems", nargs="+", default=["noma", "edge-cloud", "mec"])
    given = parser.parse_args()
    torch.set_num_threads(1)
    if given.what == "training":
        training(given.rounds)
    else:
        environments(given.rounds, given.problems)


if __name__ == "__main__":
    main()
