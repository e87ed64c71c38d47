"""A training's course: the learning curve, the best weights so far, and checkpoints."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import msgspec

from vnoma_opt.core.arrays import Floats
from vnoma_opt.learn import checkpoint
from vnoma_opt.learn.levelling import is_level, late_change
from vnoma_opt.learn.options import CourseOptions, most_steps
from vnoma_opt.learn.policy import Point
from vnoma_opt.learn.rules import Weights

Validate = Callable[[Weights, int, float | None], Point]
"""From weights, the step and the mean reward while exploring."""


class Pupil(Protocol):
    """Several seeds that learn side by side, a row each."""

    def advance(self, step: int) -> None:
        """Take step number `step`, from 0."""

    def mean_rewards(self) -> Floats:
        """Of the slots played since the last call; NaN if there were none."""

    def weights(self, row: int) -> Weights:
        """A copy."""

    def state(self) -> dict[str, Any]:
        """The live arrays, tensors and generators that learning changes."""


class Training:
    def __init__(
        self, pupil: Pupil, seeds: int, steps: int, options: CourseOptions, validate: Validate
    ) -> None:
        self.pupil, self.steps, self.options, self.validate = pupil, steps, options, validate
        self.step, self.most_steps, self.seconds = 0, most_steps(steps, options), 0.0
        self.curves: list[list[Point]] = [[] for _ in range(seeds)]
        self.kept: list[Weights] = [{} for _ in range(seeds)]

    @property
    def finished(self) -> bool:
        if self.step < self.steps or not self.curves[0] or self.curves[0][-1].step < self.step:
            return False
        costs = [[point.validation_cost for point in curve] for curve in self.curves]
        return self.step == self.most_steps or is_level(late_change(costs))

    def advance(self) -> None:
        """Score the untrained weights, or else take one step."""
        started, validations = time.perf_counter(), self.options.validations
        if self.curves[0]:
            self.pupil.advance(self.step)
            self.step += 1
        due = not self.step or self.step * validations % self.steps < validations
        if due or self.step == self.most_steps:
            self._add_points()
        self.seconds += time.perf_counter() - started

    def _add_points(self) -> None:
        for row, reward in enumerate(self.pupil.mean_rewards().tolist()):
            weights, curve = self.pupil.weights(row), self.curves[row]
            curve.append(self.validate(weights, self.step, None if math.isnan(reward) else reward))
            if best_of(curve) is curve[-1]:
                self.kept[row] = weights

    def save(self, path: Path, identity: str) -> None:
        header = {"identity": identity, "step": self.step, "seconds": self.seconds}
        kept = {
            f"kept.{row}.{name}": array
            for row, weights in enumerate(self.kept)
            for name, array in weights.items()
        }
        checkpoint.save(path, header | {"curves": self.curves}, self.pupil.state(), kept)

    def resume(self, path: Path, identity: str) -> None:
        header, arrays = checkpoint.load(path, identity)
        checkpoint.restore(self.pupil.state(), arrays)
        self.step, self.seconds = header["step"], header["seconds"]
        self.curves = msgspec.convert(header["curves"], list[list[Point]])
        for name, array in arrays.items():
            if name.startswith("kept."):
                _, row, key = name.split(".")
                self.kept[int(row)][key] = array


def best_of(curve: list[Point]) -> Point:
    """The cheapest of those with the fewest violated slots. The untrained start never competes."""

    def badness(point: Point) -> tuple[float, float, float]:
        return point.unrepaired_share, point.validation_cost or 0.0, -point.validation_reward

    return min(curve[1:] or curve, key=badness)
