"""`noma`, as the rest of the toolkit sees it."""

import numpy as np

from vnoma_opt.core.graph import GraphView
from vnoma_opt.core.lazy import Lazy
from vnoma_opt.core.limits import TOLERANCE
from vnoma_opt.core.problem import Problem
from vnoma_opt.core.process import Environment
from vnoma_opt.core.proof import Proof
from vnoma_opt.core.provers import provers
from vnoma_opt.core.solver import heuristic
from vnoma_opt.noma import decision_file, env_options, generate, heuristics, instance_file, physics
from vnoma_opt.noma.anatomy import ANATOMY
from vnoma_opt.noma.evaluate import evaluate
from vnoma_opt.noma.instance import Decision, Slot
from vnoma_opt.noma.repair import repair
from vnoma_opt.noma.reward import reward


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


_MODEL = Lazy("vnoma_opt.noma.model", "Model")

PROBLEM = Problem(
    name="noma",
    instance_file=instance_file.NomaInstance,
    read_slots=instance_file.read_slots,
    write_slots=instance_file.write_slots,
    decision_type=Decision,
    decision_entry=decision_file.NomaDecision,
    read_decision=decision_file.read_decision,
    write_decision=decision_file.write_decision,
    settings=generate.Settings,
    generate=generate.generate,
    task_count=lambda slot: slot.network.vehicles,
    evaluate=evaluate,
    hopeless_tasks=hopeless_tasks,
    repair=repair,
    placement=decision_file.placement,
    anatomy=ANATOMY,
    solvers=(
        *provers(start_proof, Lazy("vnoma_opt.noma.exact", "improve"), _MODEL),
        heuristic("cle", "every task runs locally", heuristics.cle),
        heuristic("co", "every task uploads to its nearest station", heuristics.co),
        heuristic("ha", "the paper's heuristic: random caching and offloading", heuristics.ha),
    ),
    baseline="cle",
    start_proof=start_proof,
    relax=Lazy("vnoma_opt.noma.relax", "relax"),
    model=_MODEL,
    exact_forms=("linear", "minlp"),
    environments={
        "continuous": Environment(
            options=env_options.ContinuousOptions,
            process=Lazy("vnoma_opt.noma.continuous_env", "Continuous"),
            observes={
                "paper": "the paper's state: next sizes and cache factors",
                "full": "the paper's state, this slot's tasks and the channels",
            },
        ),
        "discrete": Environment(
            options=env_options.DiscreteOptions,
            process=Lazy("vnoma_opt.noma.discrete_env", "Discrete"),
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
    reward_weights=env_options.RewardWeights,
    graph_view=GraphView(
        graph=Lazy("vnoma_opt.noma.graph", "graph"),
        places=Lazy("vnoma_opt.noma.graph", "places"),
        decode=Lazy("vnoma_opt.noma.graph_decoder", "decode"),
    ),
)
