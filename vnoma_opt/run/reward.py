"""The papers' reward, for any decisions."""

from collections.abc import Mapping
from typing import Any

from vnoma_opt.core.fields import validate
from vnoma_opt.run.instances import PROBLEMS, InstanceLike, load
from vnoma_opt.run.solutions import read_decisions


def reward(
    instance: InstanceLike, decisions: Any, weights: Mapping[str, Any] | None = None
) -> list[float]:
    """The paper's reward of each slot's decision, in joules: minus its cost if it is feasible."""
    instance = load(instance)
    problem = PROBLEMS[instance.problem]
    checked = validate(dict(weights or {}), problem.reward_weights, "weight")
    pairs = zip(instance.slots, read_decisions(instance, decisions), strict=True)
    return [float(problem.reward(slot, decision, checked)) for slot, decision in pairs]
