"""A user's `train` inside a worker, and the learning curve that it reports."""

import math
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from vnoma_opt.api.dispatch import SolverConfig
from vnoma_opt.api.result import evaluate
from vnoma_opt.api.user_solver import (
    UserCode,
    arguments_for,
    call_solve,
    names_progress,
    read_only_copy,
)
from vnoma_opt.core.clock import clock
from vnoma_opt.parallel.serve import tell
from vnoma_opt.study.data import Instances
from vnoma_opt.study.records import Curve

_TELL_EVERY_S = 0.2


class _Point(NamedTuple):
    violated_slots: int
    cost: float
    """The mean over the validation slots."""
    reward: float


class UserTraining:
    """A policy is validated as it is tested: by the user's `solve`, and by the evaluator."""

    def __init__(
        self, code: UserCode, solver: SolverConfig, validation: Instances, seed: int, steps: int
    ) -> None:
        self._solve, self._train = code.load(seed)
        self._solver, self._validation, self._seed, self._steps = solver, validation, seed, steps
        self._step, self._tell_at = 0, -math.inf
        self._points: dict[int, _Point] = {}
        self._kept: tuple[int, bytes] | None = None

    def run(self, instances: Instances) -> tuple[bytes, Curve | None]:
        """The pickled policy that `train` returned or, if that is None, the best validated one."""
        arguments = arguments_for(
            self._train,
            self._seed,
            steps=self._steps,
            options=dict(self._solver.options),
            validation=list(map(read_only_copy, self._validation)),
        )
        if names_progress(self._train):
            arguments["progress"] = self.progress
        returned = self._train(list(map(read_only_copy, instances)), **arguments)
        if not self._kept:
            return cloudpickle.dumps(returned), None
        step, policy = self._kept
        if returned is not None and (last := cloudpickle.dumps(returned)) != policy:
            earlier = self._points.get(self._step)
            step, policy = self._step if earlier else max(self._step, self._steps), last
            self._points[step] = self._validate(policy, earlier.reward if earlier else math.nan)
        points = self._points.values()
        costs = [math.nan if each.violated_slots else each.cost for each in points]
        rewards = [each.reward for each in points]
        return policy, Curve(list(self._points), costs, rewards, kept_step=step)

    def progress(
        self, step: int, *, policy: Any = None, reward: float | None = None
    ) -> float | None:
        """What `train` calls. With a `policy`, it returns its validation cost, if feasible."""
        step = int(step)
        if step < self._step or (policy is not None and step in self._points):
            raise ValueError(
                f"progress: step {step} comes after step {self._step}. Count the steps from the "
                "start of the training, and give at most one policy for each"
            )
        if policy is None and reward is not None:
            raise ValueError("progress: a reward is part of a validation point; give `policy` too")
        self._step = step
        if clock() >= self._tell_at:
            self._tell_at = clock() + _TELL_EVERY_S
            tell("progress", (f"{self._solver.name}: training", step, max(step, self._steps)))
        if policy is None:
            return None
        pickled = cloudpickle.dumps(policy)  # a copy, since training goes on changing the weights
        point = self._validate(pickled, math.nan if reward is None else float(reward))
        self._points[step] = point
        # As for the built-in learners, the untrained start does not compete.
        if not (self._kept and self._kept[0]) or point[:2] < self._points[self._kept[0]][:2]:
            self._kept = step, pickled
        return None if point.violated_slots else point.cost

    def _validate(self, policy: bytes, reward: float) -> _Point:
        solver, scores = replace(self._solver, policy=policy), []
        with _global_generators_kept():
            for instance in self._validation:
                run = call_solve(self._solve, solver, instance, self._seed, lambda seconds: None)
                scores += [each for each in evaluate(instance, run.answers) if each]
        cost = sum(float(each.cost) for each in scores) / len(scores)
        return _Point(sum(not each.feasible for each in scores), cost, reward)


@contextmanager
def _global_generators_kept() -> Iterator[None]:
    """`solve` gets them seeded, which would make the training repeat its random draws."""
    states, torch = (random.getstate(), np.random.get_state()), sys.modules.get("torch")
    on_gpu = torch and torch.cuda.is_initialized()
    with torch.random.fork_rng(None if on_gpu else []) if torch else nullcontext():
        yield
    random.setstate(states[0])
    np.random.set_state(states[1])
