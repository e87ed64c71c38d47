"""`noma`, as the rest of the toolkit sees it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.core.budget import Budget
from vnoma_opt.core.graph import Graph, GraphView
from vnoma_opt.core.limits import TOLERANCE
from vnoma_opt.core.problem import Problem
from vnoma_opt.core.process import Environment, Process
from vnoma_opt.core.solver import heuristic
from vnoma_opt.noma import decision_file, generator, heuristics, instance_file, physics
from vnoma_opt.noma.decision_file import REPORT_SPEC
from vnoma_opt.noma.evaluate import evaluate
from vnoma_opt.noma.limits import LIMIT_SPEC
from vnoma_opt.noma.repair import repair
from vnoma_opt.noma.rl.reward import ContinuousOptions, DiscreteOptions, RewardWeights, reward
from vnoma_opt.noma.types import Decision, Slot, check_slots, task_gains
from vnoma_opt.optim.proof import Proof
from vnoma_opt.optim.solvers import provers

if TYPE_CHECKING:
    from vnoma_opt.optim.pyomo_model import SlotModel


def start_proof(slot: Slot, gap: float) -> Proof:
    return Proof(slot, evaluate, physics.most_cost(slot), gap)


def hopeless_tasks(slot: Slot) -> list[int]:
    network = slot.network
    hop_s = physics.hop_seconds(slot)[:, None]
    arrives_s = physics.lone_upload_seconds(slot).min(axis=2)
    arrives_s[slot.data_bits[:, None] <= network.cache_bits] = 0
    transit_s = np.minimum(arrives_s, arrives_s.min(axis=1, keepdims=True) + hop_s)
    need = physics.least_cpu_hz(slot.cycles[:, None], slot.deadline_s[:, None], transit_s)
    can_offload = (need <= network.station_cpu_hz * (1 + TOLERANCE)).any(axis=1)
    return np.flatnonzero(~(can_offload | physics.can_run_locally(slot))).tolist()


# These modules are slow to import, so each is loaded when it is first used.
def improve(proof: Proof, budget: Budget) -> None:
    from vnoma_opt.noma.exact import stages

    stages.improve(proof, budget)


def relax(proof: Proof, budget: Budget) -> None:
    from vnoma_opt.noma import relaxation

    relaxation.relax(proof, budget)


def model(slot: Slot, form: str, tolerance: float) -> "SlotModel":
    from vnoma_opt.noma.pyomo_model import Model

    return Model(slot, form, tolerance)


def continuous_process(horizons: Sequence[Sequence[Slot]], options: ContinuousOptions) -> Process:
    from vnoma_opt.noma.rl.continuous_env import Continuous

    return Continuous(horizons, options)


def discrete_process(horizons: Sequence[Sequence[Slot]], options: DiscreteOptions) -> Process:
    from vnoma_opt.noma.rl.discrete_env import Discrete

    return Discrete(horizons, options)


def graph(slot: Slot) -> Graph | None:
    from vnoma_opt.noma.rl.graph import graph

    return graph(slot)


def places(slot: Slot, decision: Decision) -> Ints:
    from vnoma_opt.noma.rl.graph import places

    return places(slot, decision)


def decode(slot: Slot, log_probability: Floats, candidates: int) -> Decision:
    from vnoma_opt.noma.rl.graph_decoder import decode

    return decode(slot, log_probability, candidates)


PROBLEM = Problem(
    name="noma",
    slot_type=Slot,
    instance_file=instance_file.NomaInstance,
    read_slots=instance_file.read_slots,
    write_slots=instance_file.write_slots,
    check_slots=check_slots,
    task_gains=task_gains,
    decision_type=Decision,
    decision_entry=decision_file.NomaDecision,
    read_decision=decision_file.read_decision,
    write_decision=decision_file.write_decision,
    settings=generator.Settings,
    generate=generator.generate,
    task_count=lambda slot: slot.network.vehicles,
    evaluate=evaluate,
    hopeless_tasks=hopeless_tasks,
    repair=repair,
    placement=decision_file.placement,
    report_spec=REPORT_SPEC,
    limit_spec=LIMIT_SPEC,
    solvers=(
        *provers(start_proof, improve, model),
        heuristic("cle", "every task runs locally", heuristics.cle),
        heuristic("co", "every task uploads to its nearest station", heuristics.co),
        heuristic(
            "ha",
            "the paper's heuristic: random caching and offloading",
            heuristics.ha,
            heuristics.HaOptions,
        ),
    ),
    baseline="cle",
    start_proof=start_proof,
    relax=relax,
    model=model,
    exact_forms=("linear", "minlp"),
    environments={
        "continuous": Environment(
            options=ContinuousOptions,
            process=continuous_process,
            observes={
                "paper": "the paper's state: next sizes and cache factors",
                "full": "the paper's state, this slot's tasks and the channels",
            },
        ),
        "discrete": Environment(
            options=DiscreteOptions,
            process=discrete_process,
            observes={
                "paper": "the current task and the room left, but no channel",
                "full": "the current task, the room left and the channels",
            },
            tuned={"dqn": {"discount": 1.0}},  # early picks use up the caches and subchannels
        ),
    },
    sizes=lambda slot: {
        "vehicles": slot.network.vehicles,
        "stations": slot.network.stations,
        "subchannels": slot.network.subchannels,
    },
    reward=reward,
    reward_weights=RewardWeights,
    graph_view=GraphView(
        graph=graph,
        places=places,
        decode=decode,
    ),
)
