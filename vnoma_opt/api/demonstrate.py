"""Decisions as an environment's actions, so that a solver can teach a learner."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from vnoma_opt.api.instances import InstanceLike, load, problem_of
from vnoma_opt.api.solutions import read_decisions
from vnoma_opt.core.arrays import Bools, Floats
from vnoma_opt.core.errors import InputError, unknown
from vnoma_opt.core.fields import validate
from vnoma_opt.core.process import Kind, Observations, Process
from vnoma_opt.learn.inference import play


@dataclass(frozen=True, eq=False, repr=False)
class Demonstration:
    """The steps of every episode, one episode after another. `demonstrate` returns this.

    Attributes:
        observations: What the agent sees before each step.
        masks: Which discrete actions are possible at each step, or None if actions are continuous.
        actions: Each step's action, a point of the environment's `action_space`.
        rewards: Each step's reward.
        next_observations: What the agent sees after each step.
        dones: Whether each step ends its episode.
        decisions: For each slot, the decision that these actions make, before any repair.
        extra_cost: For each slot, that decision's cost less the given one's. It is 0, rounding
            aside, where nothing is lost, and infinite where the actions' decision is violated.
    """

    observations: Observations
    masks: Bools | None
    actions: NDArray[Any]
    rewards: Floats
    next_observations: Observations
    dones: Bools
    decisions: list[Any]
    extra_cost: Floats

    def __repr__(self) -> str:
        return f"Demonstration({len(self.actions):,} steps, {len(self.decisions):,} slots)"


def demonstrate(
    instance: InstanceLike, decisions: Any, kind: Kind, options: Mapping[str, Any] | None = None
) -> Demonstration:
    """Turn decisions into an environment's actions, and play those actions.

    Where no action makes the given decision, a near one is taken, and `extra_cost` has the loss.

    Args:
        instance: An instance, or its file.
        decisions: One decision for each slot, such as a result's `decisions`, or a solution
            file's content.
        kind: Which of the problem's environments to play: `"continuous"` or `"discrete"`.
        options: That environment's options, as `gymnasium.make` takes them.

    Returns:
        The observations, actions and rewards, ready for behaviour cloning or a replay buffer.

    Raises:
        InputError: A decision is missing, malformed or made for another instance, an option is
            not valid, or the problem is a user's own.
    """
    instance = load(instance)
    problem = problem_of(instance)
    if kind not in get_args(Kind):
        raise InputError(unknown("kind", str(kind), get_args(Kind)))
    if not (environment := problem.environments.get(kind)):
        raise InputError(f"{problem.name} has no environment with {kind} actions")
    checked = validate(dict(options or {}), environment.options, "option")
    given = read_decisions(instance, decisions)
    steps, made = _steps(environment.process([instance.slots], checked), given)

    def extra_cost(index: int) -> float:
        wanted, got = (problem.evaluate(instance.slots[index], d[index]) for d in (given, made))
        return float(got.cost - wanted.cost) if got.feasible else np.inf

    slots = range(len(given))
    by_slot = [made[index] for index in slots], np.array([extra_cost(index) for index in slots])
    return Demonstration(*steps + by_slot)


def _steps(process: Process, given: list[Any]) -> tuple[tuple[Any, ...], dict[int, Any]]:
    """The first six fields of a `Demonstration`, and the decisions by slot."""

    def teacher(state: Any, observations: Observations, masks: Bools | None) -> NDArray[Any]:
        rows = range(len(observations))
        actions = np.array([process.action_for(state, row, given) for row in rows])
        return actions.astype(np.float32 if masks is None else np.int64)

    rows = []
    made: dict[int, Any] = {}
    for step in play(process, teacher, seed=0):
        after, (reward, done, _) = process.observe(step.state)[0], step.outcome
        rows.append(
            (step.episodes, step.observations, step.masks, step.actions, reward, after, done)
        )
        made |= step.decisions
    episodes, *columns = (
        None if each[0] is None else np.concatenate(each) for each in zip(*rows, strict=True)
    )
    order = np.argsort(np.asarray(episodes), kind="stable")
    return tuple(None if column is None else column[order] for column in columns), made
