"""A graph network that says where each task should go. One set of weights serves every size.

Each round guesses the probabilities, loads the places accordingly, and shows every (task, place)
pair its task's and its place's summaries under that guess. So the rounds work like prices that
rise until demand fits. The same lines run on NumPy to decide, and on torch to learn.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from vnoma_opt.core.graph import Graph
from vnoma_opt.learn.options import GraphOptions

_NEVER = 1e4
_SIGNALS = 3


def shapes(features: int, options: GraphOptions) -> dict[str, tuple[int, int]]:
    """Each matrix has a row an input, and its biases in a last row."""
    width = options.channels
    each_round = {"guess": (width, 1), "pair": (width + _SIGNALS, width)}
    each_round |= dict.fromkeys(("task", "place", "slot", "update"), (width, width))
    sizes = {"embed": (features, width), "answer": (width, 1)}
    for n in range(options.rounds):
        sizes |= {f"{name}{n}": size for name, size in each_round.items()}
    return {name: (inputs + 1, outputs) for name, (inputs, outputs) in sizes.items()}


def log_probabilities(weights: Mapping[str, Any], graph: Graph, rounds: int, xp: Any = np) -> Any:
    """(..., tasks, places). `xp` is the module of the arrays: NumPy or torch."""
    usage, barred = graph.usage[..., None], _NEVER * (1 - graph.allowed[..., None])

    def layer(name: str, values: Any) -> Any:
        return values @ weights[name][:-1] + weights[name][-1]

    def log_softmax(scores: Any) -> Any:
        scores = scores - barred
        scores = scores - xp.amax(scores, axis=-2, keepdims=True)
        return scores - xp.log(xp.exp(scores).sum(axis=-2, keepdims=True))

    def over_tasks(values: Any) -> Any:
        return values.sum(axis=-3, keepdims=True)

    state = layer("embed", graph.features)
    for n in range(rounds):
        chance = xp.exp(log_softmax(layer(f"guess{n}", state)))
        crowding = xp.broadcast_to(4 * xp.tanh(over_tasks(chance * usage) - 1), chance.shape)
        weighted = chance * state
        of_task = weighted.sum(axis=-2, keepdims=True)
        of_place = over_tasks(weighted) / (1 + over_tasks(chance))
        of_slot = of_task.mean(axis=-3, keepdims=True)
        of_pair = xp.concat([state, chance, crowding, crowding * chance], axis=-1)
        around = layer(f"place{n}", of_place) + layer(f"slot{n}", of_slot)
        mixed = layer(f"pair{n}", of_pair) + layer(f"task{n}", of_task) + around
        state = state + layer(f"update{n}", mixed.clip(min=0))
    return log_softmax(layer("answer", state))[..., 0]
