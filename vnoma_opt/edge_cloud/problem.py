"""`edge-cloud`, as the rest of the toolkit sees it."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.core.budget import Budget
from vnoma_opt.core.graph import Graph, GraphView
from vnoma_opt.core.problem import Problem
from vnoma_opt.core.process import Environment, Process
from vnoma_opt.core.solver import heuristic
from vnoma_opt.edge_cloud import decision_file, generator, heuristics, instance_file
from vnoma_opt.edge_cloud.decision_file import REPORT_SPEC
from vnoma_opt.edge_cloud.evaluate import evaluate
from vnoma_opt.edge_cloud.limits import LIMIT_SPEC
from vnoma_opt.edge_cloud.repair import repair
from vnoma_opt.edge_cloud.rl.reward import (
    ContinuousOptions,
    DiscreteOptions,
    RewardWeights,
    reward,
    with_max_tasks,
)
from vnoma_opt.edge_cloud.shares import decide
from vnoma_opt.edge_cloud.table import table_of
from vnoma_opt.edge_cloud.types import Decision, Slot, check_slots, task_gains
from vnoma_opt.edge_cloud.workload import hopeless_tasks, most_cost
from vnoma_opt.optim.proof import Proof
from vnoma_opt.optim.solvers import provers

if TYPE_CHECKING:
    from vnoma_opt.optim.pyomo_model import SlotModel


def start_proof(slot: Slot, gap: float) -> Proof:
    return Proof(slot, evaluate, most_cost(slot), gap)


def violation_index(slot: Slot, constraint: str, index: int) -> int | str:
    return decision_file.server_name(slot, index) if constraint == "E2" else index


def unused_rsus(slots: Sequence[Slot]) -> list[str]:
    """Indices that count from 1 are all valid if the last RSU has no task, but skip RSU 0."""
    used = np.concatenate([slot.rsu for slot in slots])
    unused = np.setdiff1d(np.arange(slots[0].network.rsus), used).tolist()
    if not (unused and used.size):
        return []
    names = ", ".join(map(str, unused[:10])) + (", ..." if unused[10:] else "")
    hint = '; if the file counts RSUs from 1, add "index_base": 1' if unused[0] == 0 else ""
    return [f"unused RSUs: no task is uploaded to RSU {names}{hint}"]


# These modules are slow to import, so each is loaded when it is first used.
def improve(proof: Proof, budget: Budget) -> None:
    from vnoma_opt.mec.exact import stages

    if budget.seconds_left:
        table = table_of(proof.slot)
        stages.solve(proof, table, partial(decide, proof.slot, table), budget)


def relax(proof: Proof, budget: Budget) -> None:
    from vnoma_opt.edge_cloud import relaxation

    relaxation.relax(proof, budget)


def model(slot: Slot, form: str, tolerance: float) -> "SlotModel":
    from vnoma_opt.edge_cloud.pyomo_model import Model

    return Model(slot, form, tolerance)


def continuous_process(horizons: Sequence[Sequence[Slot]], options: ContinuousOptions) -> Process:
    from vnoma_opt.edge_cloud.rl.continuous_env import Continuous

    return Continuous(horizons, options)


def discrete_process(horizons: Sequence[Sequence[Slot]], options: DiscreteOptions) -> Process:
    from vnoma_opt.edge_cloud.rl.discrete_env import Discrete

    return Discrete(horizons, options)


def graph(slot: Slot) -> Graph | None:
    from vnoma_opt.edge_cloud.rl.graph import graph

    return graph(slot)


def places(slot: Slot, decision: Decision) -> Ints:
    from vnoma_opt.edge_cloud.rl.graph import places

    return places(slot, decision)


def decode(slot: Slot, log_probability: Floats, candidates: int) -> Decision:
    from vnoma_opt.edge_cloud.rl.graph import decode

    return decode(slot, log_probability, candidates)


PROBLEM = Problem(
    name="edge-cloud",
    instance_file=instance_file.EdgeCloudInstance,
    read_slots=instance_file.read_slots,
    write_slots=instance_file.write_slots,
    check_slots=check_slots,
    task_gains=task_gains,
    notes=unused_rsus,
    decision_type=Decision,
    decision_entry=decision_file.EdgeCloudDecision,
    read_decision=decision_file.read_decision,
    write_decision=decision_file.write_decision,
    settings=generator.Settings,
    generate=generator.generate,
    task_count=lambda slot: slot.tasks,
    evaluate=evaluate,
    violation_index=violation_index,
    hopeless_tasks=hopeless_tasks,
    repair=repair,
    placement=decision_file.placement,
    report_spec=REPORT_SPEC,
    slot_type=Slot,
    limit_spec=LIMIT_SPEC,
    solvers=(
        *provers(start_proof, improve, model),
        heuristic("rora", "random servers and random shares", heuristics.rora),
        heuristic("gora", "each task's cheapest server in turn, equal shares", heuristics.gora),
    ),
    baseline="rora",
    start_proof=start_proof,
    relax=relax,
    model=model,
    exact_forms=("minlp",),
    environments={
        "continuous": Environment(
            options=ContinuousOptions,
            process=continuous_process,
            observes={"paper": "the capacities, but no task", "full": "the whole slot"},
            complete_options=with_max_tasks,
        ),
        "discrete": Environment(
            options=DiscreteOptions,
            process=discrete_process,
            observes={
                "paper": "the paper's state: capacities, loads, cost so far and the current task",
                "full": "the paper's state and the work still to come",
            },
        ),
    },
    sizes=lambda slot: {"rsus": slot.network.rsus},
    reward=reward,
    reward_weights=RewardWeights,
    graph_view=GraphView(
        graph=graph,
        places=places,
        decode=decode,
    ),
)
