"""`mec`, as the rest of the toolkit sees it."""

from typing import TYPE_CHECKING

from vnoma_opt.core.budget import Budget
from vnoma_opt.core.problem import Problem
from vnoma_opt.core.score import Objective
from vnoma_opt.mec import decision_file, generator, instance_file
from vnoma_opt.mec.evaluate import evaluate
from vnoma_opt.mec.limits import LIMIT_SPEC
from vnoma_opt.mec.notes import notes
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
    solvers=provers(start_proof, improve, model),
    start_proof=start_proof,
    relax=relax,
    model=model,
    exact_forms=("minlp",),
)
