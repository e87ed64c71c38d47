"""Reading decisions made anywhere. Nothing malformed gets past here to the arithmetic."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Annotated, Any

import msgspec

from vnoma_opt.api.digests import checksums
from vnoma_opt.api.instances import PROBLEMS, InstanceLike, load, plain_name, problem_of
from vnoma_opt.core import fields as f
from vnoma_opt.core.errors import InputError, located, unknown
from vnoma_opt.core.fields import validate
from vnoma_opt.core.files import REPEATED, PathLike, read_json
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.problem import Problem
from vnoma_opt.core.solver import Answer

Checksum = Annotated[str, msgspec.Meta(pattern=r"^-?\d+\.\d+$")]
"""Text, so that no program that saves the solution again can round it."""


class OtherInstance(InputError):
    def __init__(self, sign: str) -> None:
        super().__init__(sign)
        self.sign = sign

    def __str__(self) -> str:
        return (
            f"these decisions were made for another instance: {self.sign}. To score them here "
            "anyway, use `check --any-instance`, or give only the solution's `slots`"
        )


@cache
def solution_shape(entry: Any) -> Any:
    """The part of a solution file that is read: everything else in it is recomputed.

    Without the `entry` of one task, a slot's decision is any object.
    """
    slot: Any = dict[str, Any]
    if entry:
        tasks = [("tasks", entry | list[entry])]
        slot = msgspec.defstruct("SlotDecisions", tasks, bases=(f.Record,))
    fields: list[Any] = [
        ("slots", slot | list[slot | None]),
        ("index_base", f.IndexBase, 0),
        ("instance_checksums", dict[str, Checksum] | f.Missing, None),
    ]
    return msgspec.defstruct("Solution", fields, frozen=True)


def load_decisions(instance: Instance[Any], path: PathLike) -> list[Any]:
    return [each.decision for each in load_answers(instance, path)]


def load_answers(
    instance: Instance[Any], path: PathLike, *, any_instance: bool = False
) -> list[Answer]:
    with located(f"{path}: "):
        return read_answers(instance, read_solution(instance, path), any_instance=any_instance)


def read_solution(instance: Instance[Any], path: PathLike) -> Any:
    return read_json(path, keep_case=not problem_of(instance).has_tasks)


def read_decisions(
    instance: Instance[Any], solution: Any, *, any_instance: bool = False
) -> list[Any]:
    return [each.decision for each in read_answers(instance, solution, any_instance=any_instance)]


def read_answers(
    instance: Instance[Any], solution: Any, *, any_instance: bool = False
) -> list[Answer]:
    """From a solution document, or its `slots`: plain entries or the library's own decisions.

    Values that a problem lets a decision leave out are filled in.
    A document that shows itself to be for another instance is refused, unless `any_instance`.
    """
    problem = problem_of(instance)
    if isinstance(solution, problem.decision_type) and (
        problem.has_tasks or "slots" not in solution
    ):
        solution = [solution]
    if isinstance(solution, Sequence) and not isinstance(solution, str | bytes):
        solution = {"slots": [_as_entry(instance, t, slot) for t, slot in enumerate(solution)]}
    if not isinstance(solution, dict):
        raise InputError(f"expected a list with one decision a slot, got {type(solution).__name__}")
    f.require_known_format(solution)
    for key in map(str, solution):
        if key.startswith(REPEATED):
            raise InputError(f"the key {key.removeprefix(REPEATED)!r} is repeated")
        # Other keys are the user's own, but to ignore this one would shift every index.
        if key != "index_base" and re.fullmatch("(?i)index.?base", key):
            raise InputError(unknown("key", key, ["index_base"]))
    # The name of a user's problem says little: its file may have been renamed.
    stated = plain_name(solution.get("problem") or problem.family)
    if stated != plain_name(problem.family) and stated in PROBLEMS:
        raise InputError(f"problem: the solution is for {stated}, the instance {problem.name}")

    file = f.validate(solution, solution_shape(problem.has_tasks and problem.decision_entry))
    entries, sums = f.listed(file.slots), f.present(file.instance_checksums)
    f.require_length("slots", entries, len(instance.slots), "one for each of the instance's")
    if sums and not any_instance:  # first, since another instance's decisions may be unreadable
        _require_checksums(instance, sums)
    answers = []
    for index, (slot, entry) in enumerate(zip(instance.slots, entries, strict=True)):
        if entry is None:
            raise InputError(f"slots[{index}]: holds no decision")
        with located(f"slots[{index}]{'.' if problem.has_tasks else ': '}"):
            if problem.has_tasks:
                entry = f.listed(entry.tasks)
                f.require_length("tasks", entry, problem.task_count(slot), "one a task")
            read = problem.read_decision(slot, entry, int(file.index_base))
            decision, filled_in = problem.fill_in(slot, read)
        answers.append(Answer(decision, filled_in=filled_in))
    if not (sums or any_instance):
        _require_stated_cost(instance, solution, [answer.decision for answer in answers])
    return answers


def _require_checksums(instance: Instance[Any], stated: dict[str, str]) -> None:
    if differing := [
        name
        for name, own in checksums(instance).items()
        if not math.isclose(float(stated.get(name, own)), own, rel_tol=1e-12, abs_tol=1e-8)
    ]:
        raise OtherInstance(f"it differs from this one in {', '.join(differing)}")


def _require_stated_cost(
    instance: Instance[Any], solution: dict[str, Any], decisions: list[Any]
) -> None:
    """A name alone shows nothing, since files are renamed, and a cost alone may simply be wrong."""
    name, objective = solution.get("instance"), solution.get("objective")
    differs = isinstance(name, str) and name != instance.name and not instance.code
    if differs and isinstance(objective, int | float):
        scores = map(problem_of(instance).evaluate, instance.slots, decisions)
        cost = sum(float(score.cost) for score in scores)
        if 0 <= objective < 1e300 and not math.isclose(objective, cost, rel_tol=1e-4):
            there, here = map(problem_of(instance).objective.shown, (objective, cost))
            raise OtherInstance(f"they cost {there} on {str(name)[:80]!r}, but {here} on this one")


def _as_entry(instance: Instance[Any], index: int, decision: Any) -> Any:
    problem = problem_of(instance)
    if not (problem.has_tasks and isinstance(decision, problem.decision_type)):
        return decision
    try:
        slot = instance.slots[min(index, len(instance.slots) - 1)]
        return {"tasks": problem.write_decision(slot, decision)}
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"slots[{index}]: expected NumPy arrays with one row a task") from None


def reward(
    instance: InstanceLike, decisions: Any, weights: Mapping[str, Any] | None = None
) -> list[float]:
    """Compute the paper's reward for each slot's decision.

    Args:
        instance: An instance, or its file.
        decisions: One decision for each slot, or a solution file's content.
        weights: The reward's weights that are not to keep their defaults.

    Returns:
        Each slot's reward in joules, which is minus its cost if the decision is feasible.

    Raises:
        InputError: A decision is malformed or made for another instance, or a weight is invalid.
    """
    instance = load(instance)
    problem = problem_of(instance)
    checked = validate(dict(weights or {}), problem.reward_weights, "weight")
    return slot_rewards(problem, instance.slots, read_decisions(instance, decisions), checked)


def slot_rewards(
    problem: Problem[Any, Any], slots: Sequence[Any], decisions: Sequence[Any], weights: Any = None
) -> list[float]:
    """Of decisions that are already checked, by default at the default weights."""
    weights = problem.reward_weights() if weights is None else weights
    return [float(problem.reward(*pair, weights)) for pair in zip(slots, decisions, strict=True)]
