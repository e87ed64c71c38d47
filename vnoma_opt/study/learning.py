"""Training inside a worker, for the built-in learners and for users' `train` functions."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cloudpickle

from vnoma_opt.run.isolated import read_only_copy, seed_everything
from vnoma_opt.run.serve import start_clock
from vnoma_opt.run.user_solver import Load, named
from vnoma_opt.study.data import Instances
from vnoma_opt.study.records import Curve

DEFAULT_STEPS = 50_000


@dataclass(frozen=True)
class Lesson:
    """The data and the budget of one training, which are the same for every kind of learner."""

    training: Instances
    validation: Instances
    seeds: tuple[int, ...]
    steps: int
    time_limit: float


@dataclass(frozen=True)
class Trained:
    policies: list[bytes]
    seconds: float
    curves: list[Curve] = field(default_factory=list)
    validation_bound: float | None = None


def train_own(load: Load, lesson: Lesson, options: Mapping[str, Any]) -> Trained:
    (seed,) = lesson.seeds
    seed_everything(seed)
    train = load()["train"]
    offered = {
        "seed": seed,
        "steps": lesson.steps,
        "options": dict(options),
        "validation": list(map(read_only_copy, lesson.validation)),
    }
    instances = list(map(read_only_copy, lesson.training))
    seed_everything(seed)
    start_clock(lesson.time_limit)
    started = time.perf_counter()
    policy = train(instances, **{name: offered[name] for name in named(train, offered)})
    return Trained([cloudpickle.dumps(policy)], time.perf_counter() - started)


def train_built_in(
    name: str, lesson: Lesson, options: Any, checkpoint: Path | None, device: str
) -> Trained:
    raise NotImplementedError


def policy_from(content: bytes) -> Any:
    raise NotImplementedError


def is_learner(problem: str, name: str) -> bool:
    return False
