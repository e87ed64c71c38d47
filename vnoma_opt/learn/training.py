"""A training's course: the learning curve, the best weights so far, and checkpoints."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from vnoma_opt.core.process import NO_SLOT
from vnoma_opt.learn import checkpoint
from vnoma_opt.learn.agent import Agent, Interaction, Task
from vnoma_opt.learn.policy import Point
from vnoma_opt.learn.rules import Weights

Validate = Callable[[Weights, int, float | None], Point]
"""From weights, the step and the mean reward while exploring."""


class Training:
    def __init__(self, task: Task, agent: Agent, validate: Validate, validations: int) -> None:
        self.task, self.agent, self.validate = task, agent, validate
        self.interaction = Interaction(task, agent)
        self.marks = {-(-task.steps * k // validations) for k in range(1, validations + 1)}
        self.step, self.seconds = 0, 0.0
        self.curves: list[list[Point]] = [[] for _ in task.seeds]
        self.kept: list[Weights] = [{} for _ in task.seeds]
        # The open slot's rewards; then the rewards and count of the slots closed since a point.
        self.tally = np.zeros((3, len(task.seeds)))

    @property
    def finished(self) -> bool:
        return self.step == self.task.steps and bool(self.curves[0])

    def advance(self) -> None:
        """Score the untrained weights, or else take one step."""
        started = time.perf_counter()
        if self.curves[0]:
            rewards, info = self.interaction.advance(self.step)
            self.step += 1
            self.tally[0] += rewards
            if (closed := info["slot"] != NO_SLOT).any():
                self.tally[:, closed] += np.outer([-1, 1, 0], self.tally[0, closed])
                self.tally[2] += closed
        if self.step in self.marks or not self.curves[0]:
            self._add_points()
        self.seconds += time.perf_counter() - started

    def _add_points(self) -> None:
        for row, (curve, (_, rewards, slots)) in enumerate(
            zip(self.curves, self.tally.T.tolist(), strict=True)
        ):
            weights = self.agent.weights(row)
            curve.append(self.validate(weights, self.step, rewards / slots if slots else None))
            if best_of(curve) is curve[-1]:
                self.kept[row] = weights
        self.tally[1:] = 0

    def save(self, path: Path, identity: str) -> None:
        header = {"identity": identity, "step": self.step, "seconds": self.seconds}
        kept = {
            f"kept.{row}.{name}": array
            for row, weights in enumerate(self.kept)
            for name, array in weights.items()
        }
        checkpoint.save(path, header | {"curves": self.curves}, self._state(), kept)

    def resume(self, path: Path, identity: str) -> None:
        header, arrays = checkpoint.load(path, identity)
        checkpoint.restore(self._state(), arrays)
        self.step, self.seconds = header["step"], header["seconds"]
        self.curves = msgspec.convert(header["curves"], list[list[Point]])
        for name, array in arrays.items():
            if name.startswith("kept."):
                _, row, key = name.split(".")
                self.kept[int(row)][key] = array

    def _state(self) -> dict[str, Any]:
        env: Any = self.task.env
        seen = [self.interaction.observations, self.interaction.masks]
        return {"agent": self.agent.state(), "env": env.state(), "seen": seen, "tally": self.tally}


def best_of(curve: list[Point]) -> Point:
    """The cheapest of those with the fewest violated slots. The untrained start never competes."""

    def badness(point: Point) -> tuple[float, float, float]:
        return point.unrepaired_share, point.validation_cost or 0.0, -point.validation_reward

    return min(curve[1:] or curve, key=badness)
