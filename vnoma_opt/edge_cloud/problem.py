"""`edge-cloud`, as the rest of the toolkit sees it."""

from vnoma_opt.core.graph import GraphView
from vnoma_opt.core.lazy import Lazy
from vnoma_opt.core.problem import Problem
from vnoma_opt.core.process import Environment
from vnoma_opt.core.proof import Proof
from vnoma_opt.core.provers import provers
from vnoma_opt.core.solver import heuristic
from vnoma_opt.edge_cloud import decision_file, env_options, generate, heuristics, instance_file
from vnoma_opt.edge_cloud.anatomy import ANATOMY
from vnoma_opt.edge_cloud.evaluate import evaluate
from vnoma_opt.edge_cloud.instance import Decision, Slot
from vnoma_opt.edge_cloud.repair import repair
from vnoma_opt.edge_cloud.reward import reward
from vnoma_opt.edge_cloud.workload import hopeless_tasks, most_cost


def start_proof(slot: Slot, gap: float) -> Proof:
    return Proof(slot, evaluate, most_cost(slot), gap)


def violation_index(slot: Slot, constraint: str, index: int) -> int | str:
    return decision_file.server_name(slot, index) if constraint == "E2" else index


_MODEL = Lazy("vnoma_opt.edge_cloud.model", "Model")

PROBLEM = Problem(
    name="edge-cloud",
    instance_file=instance_file.EdgeCloudInstance,
    read_slots=instance_file.read_slots,
    write_slots=instance_file.write_slots,
    decision_type=Decision,
    decision_entry=decision_file.EdgeCloudDecision,
    read_decision=decision_file.read_decision,
    write_decision=decision_file.write_decision,
    settings=generate.Settings,
    generate=generate.generate,
    task_count=lambda slot: slot.tasks,
    evaluate=evaluate,
    violation_index=violation_index,
    hopeless_tasks=hopeless_tasks,
    repair=repair,
    placement=decision_file.placement,
    anatomy=ANATOMY,
    solvers=(
        *provers(start_proof, Lazy("vnoma_opt.edge_cloud.exact", "improve"), _MODEL),
        heuristic("rora", "random servers and random shares", heuristics.rora),
        heuristic("gora", "each task's cheapest server in turn, equal shares", heuristics.gora),
    ),
    baseline="rora",
    start_proof=start_proof,
    relax=Lazy("vnoma_opt.edge_cloud.relax", "relax"),
    model=_MODEL,
    exact_forms=("minlp",),
    environments={
        "continuous": Environment(
            options=env_options.ContinuousOptions,
            process=Lazy("vnoma_opt.edge_cloud.continuous_env", "Continuous"),
            observes={"paper": "the capacities, but no task", "full": "the whole slot"},
            settle=env_options.with_max_tasks,
        ),
        "discrete": Environment(
            options=env_options.DiscreteOptions,
            process=Lazy("vnoma_opt.edge_cloud.discrete_env", "Discrete"),
            observes={
                "paper": "the paper's state: capacities, loads, cost so far and the current task",
                "full": "the paper's state and the work still to come",
            },
        ),
    },
    sizes=lambda slot: {"rsus": slot.network.rsus},
    reward=reward,
    reward_weights=env_options.RewardWeights,
    graph_view=GraphView(
        graph=Lazy("vnoma_opt.edge_cloud.graph", "graph"),
        places=Lazy("vnoma_opt.edge_cloud.graph", "places"),
        decode=Lazy("vnoma_opt.edge_cloud.graph", "decode"),
    ),
)
