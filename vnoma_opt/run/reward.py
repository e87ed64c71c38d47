"""The papers' reward, for any decisions."""

from collections.abc import Mapping, Sequence
from typing import Any

from vnoma_opt.core.fields import validate
from vnoma_opt.core.problem import Problem
from vnoma_opt.run.instances import PROBLEMS, InstanceLike, load
from vnoma_opt.run.solutions import read_decisions


def reward(
    instance: InstanceLike, decisions: Any, weights: Mapping[str, Any] | None = None
) -> list[float]:
    """The paper's reward of each slot's decision, in joules: minus its cost if it is feasible."""
    instance = load(instance)
    problem = PROBLEMS[instance.problem]
    checked = validate(dict(weights or {}), problem.reward_weights, "weight")
    return slot_rewards(problem, instance.slots, read_decisions(instance, decisions), checked)


def slot_rewards(
    problem: Problem[Any, Any], slots: Sequence[Any], decisions: Sequence[Any], weights: Any = None
) -> list[float]:
    """Of decisions that are already checked, by default at the default weights."""
    weights = problem.reward_weights() if weights is None else weights
    return [float(problem.reward(*pair, weights)) for pair in zip(slots, decisions, strict=True)]
