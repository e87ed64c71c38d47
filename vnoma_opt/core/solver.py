"""What a solver is given and what it hands back. A solver never scores itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import asdict

from vnoma_opt.core.budget import Budget
from vnoma_opt.core.fields import Record
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.score import Score

Progress = Callable[[str, int, int], None]
"""Called with what is being done, how many parts are finished, and how many there are."""


def silent(activity: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""


@dataclass(frozen=True)
class Request:
    options: Any
    """An instance of the solver's `options` record."""
    seed: int
    gap: float
    budget: Budget
    jobs: int = 1
    policy: Any = None
    progress: Progress = silent


class Evaluation(NamedTuple):
    """An evaluator's score with all that it depends on, so that it need not be computed twice."""

    evaluator: Callable[[Any, Any], Score]
    slot: Any
    decision_content: list[bytes]
    score: Score

    @classmethod
    def of(
        cls, evaluator: Callable[[Any, Any], Score], slot: Any, decision: Any, score: Score
    ) -> "Evaluation":
        return cls(evaluator, slot, _content(decision), score)

    def is_of(self, evaluator: Callable[[Any, Any], Score], slot: Any, decision: Any) -> bool:
        same = self.evaluator is evaluator and self.slot is slot
        return same and self.decision_content == _content(decision)

    def __reduce__(self) -> tuple[Any, ...]:
        """It reaches another process as None: a worker's score is never taken on trust."""
        return type(None), ()


def _content(decision: Any) -> list[bytes]:
    parts = vars(decision).values() if is_dataclass(decision) else [decision]
    return [np.asarray(values).tobytes() for values in parts]


@dataclass(frozen=True)
class Answer:
    """One slot's decision, if any, and its bound, if any: infinity proves the slot infeasible."""

    decision: Any = None
    bound: float | None = None
    source: str | None = None
    """Of the bound, for a user's problem."""
    filled_in: tuple[str, ...] = ()
    """The fields of the decision in which the toolkit chose values that were left out."""
    evaluation: Evaluation | None = None


class RepairOptions(Record, frozen=True):
    """A solver whose options include these has its decisions repaired before they are scored."""

    repair: bool = True


@dataclass(frozen=True)
class Solver:
    name: str
    summary: str
    run: Callable[[Instance[Any], Request], Sequence[Answer]]
    options: type[Record] = Record


def heuristic(
    name: str,
    summary: str,
    decide: Callable[..., Any],
    options: type[Record] = RepairOptions,
) -> Solver:
    """A solver that decides each slot alone, from that slot's own random stream.

    `decide` takes the slot, the stream, and by keyword each option other than `repair`.
    """

    def run(instance: Instance[Any], request: Request) -> list[Answer]:
        own = {key: value for key, value in asdict(request.options).items() if key != "repair"}
        return [
            Answer()
            if request.budget.interrupt.is_set()
            else Answer(decide(slot, np.random.default_rng([request.seed, index]), **own))
            for index, slot in enumerate(instance.slots)
        ]

    return Solver(name, summary, run, options)
