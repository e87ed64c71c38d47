"""`mec`, as the rest of the toolkit sees it."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.budget import Budget
from vnoma_opt.core.graph import GraphView
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.problem import Problem
from vnoma_opt.core.process import Environment, Process
from vnoma_opt.core.score import Objective
from vnoma_opt.core.solver import Answer, RepairOptions, Request, Solver, heuristic
from vnoma_opt.mec import decision_file, generator, instance_file
from vnoma_opt.mec.evaluate import evaluate
from vnoma_opt.mec.limits import LIMIT_SPEC
from vnoma_opt.mec.notes import notes
from vnoma_opt.mec.repair import repair
from vnoma_opt.mec.rl import graph, reward
from vnoma_opt.mec.rl.reward import ContinuousOptions, DiscreteOptions
from vnoma_opt.mec.settings import Settings
from vnoma_opt.mec.slot_checks import check_slots
from vnoma_opt.mec.types import Decision, Slot
from vnoma_opt.optim.proof import Proof
from vnoma_opt.optim.solvers import provers

if TYPE_CHECKING:
    from vnoma_opt.optim.pyomo_model import SlotModel


# These modules are slow to import, so each is loaded when it is first used.
def start_proof(slot: Slot, gap: float) -> Proof:
    from vnoma_opt.mec.proving import start_proof

    return start_proof(slot, gap)


def hopeless_tasks(slot: Slot) -> list[int]:
    from vnoma_opt.mec.proving import hopeless_tasks

    return hopeless_tasks(slot)


def improve(proof: Proof, budget: Budget) -> None:
    from vnoma_opt.mec.proving import improve

    improve(proof, budget)


def relax(proof: Proof, budget: Budget) -> None:
    from vnoma_opt.mec.relaxation import relax

    relax(proof, budget)


def model(slot: Slot, form: str, tolerance: float) -> "SlotModel":
    from vnoma_opt.mec.pyomo_model import Model

    return Model(slot, form, tolerance)


def baseline(name: str, summary: str) -> Solver:
    def run(instance: Instance[Slot], request: Request) -> Sequence[Answer]:
        from vnoma_opt.mec import heuristics

        decide = partial(getattr(heuristics, name.replace("-", "_")), budget=request.budget)
        return heuristic(name, summary, decide).run(instance, request)

    return Solver(name, summary, run, RepairOptions)


def continuous_process(horizons: Sequence[Sequence[Slot]], options: ContinuousOptions) -> Process:
    from vnoma_opt.mec.rl.continuous_env import Continuous

    return Continuous(horizons, options)


def discrete_process(horizons: Sequence[Sequence[Slot]], options: DiscreteOptions) -> Process:
    from vnoma_opt.mec.rl.discrete_env import Discrete

    return Discrete(horizons, options)


def decode(slot: Slot, log_probability: Floats, candidates: int) -> Decision:
    from vnoma_opt.mec.rl.graph_decoder import decode

    return decode(slot, log_probability, candidates)


PROBLEM = Problem(
    name="mec",
    objective=Objective(unit=""),
    slot_type=Slot,
    instance_file=instance_file.MecInstance,
    read_slots=instance_file.read_slots,
    write_slots=instance_file.write_slots,
    check_slots=check_slots,
    notes=notes,
    decision_type=Decision,
    decision_entry=decision_file.MecDecision,
    read_decision=decision_file.read_decision,
    write_decision=decision_file.write_decision,
    fill_in=decision_file.fill_in,
    settings=Settings,
    generate=generator.generate,
    task_count=lambda slot: slot.tasks,
    evaluate=evaluate,
    hopeless_tasks=hopeless_tasks,
    placement=decision_file.placement,
    limit_spec=LIMIT_SPEC,
    report_spec=decision_file.REPORT_SPEC,
    solvers=(
        *provers(start_proof, improve, model),
        baseline("all-local", "every task runs on its device"),
        baseline("all-offloaded", "every task is offloaded whole"),
        baseline("random", "random choices and splits"),
        baseline("greedy", "each task in turn adds the least cost"),
        baseline("best-response", "tasks take turns to lower their own cost"),
        baseline("coordinate-descent", "tasks take turns to lower the total cost"),
    ),
    baseline="all-local",
    repair=repair,
    start_proof=start_proof,
    relax=relax,
    model=model,
    exact_forms=("minlp",),
    environments={
        "continuous": Environment(
            options=ContinuousOptions,
            process=continuous_process,
            observes={
                "paper": "each task's local and offloaded cost and time when alone",
                "full": "each task's costs and times when alone, and its two best links",
            },
            complete_options=reward.continuous_defaults,
        ),
        "discrete": Environment(
            options=DiscreteOptions,
            process=discrete_process,
            observes={
                "paper": "the current task's options and the loads so far",
                "full": "the current task's options, the loads so far and each action's cost",
            },
            complete_options=reward.discrete_defaults,
        ),
    },
    reward=reward.reward,
    reward_weights=reward.RewardWeights,
    graph_view=GraphView(graph=graph.graph, places=graph.places, decode=decode),
)
