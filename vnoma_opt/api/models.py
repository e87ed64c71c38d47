"""The general Pyomo models, for users to constrain or to take to another solver."""

from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

from vnoma_opt.api.instances import InstanceLike, ProblemLike, load, only_slot, problem_of
from vnoma_opt.api.result import Result, score
from vnoma_opt.api.solve import Effort
from vnoma_opt.core.budget import stopping_on_interrupt
from vnoma_opt.core.clock import clock
from vnoma_opt.core.errors import InputError
from vnoma_opt.core.files import PathLike, replacing, require_writable
from vnoma_opt.core.limits import DEFAULT_GAP, DEFAULT_TIME_LIMIT_S
from vnoma_opt.core.score import Objective
from vnoma_opt.core.solver import Answer

_FORMS = {".lp": "linear", ".mps": "linear", ".nl": "minlp"}


class Model:
    """One slot's general model. Add to `pyomo`, in any units, and then call `solve`.

    You may add variables and linear constraints, tighten bounds and fix variables. The objective
    and the built-in constraints must stay as they are.

    Args:
        instance: An instance, or the path of its file.
        slot: The slot's index, from 0.

    Attributes:
        pyomo: The Pyomo `ConcreteModel`. After `solve`, its variables hold the returned decision.

    Raises:
        InputError: If there is no such slot, or its model would be too large.
    """

    def __init__(self, instance: InstanceLike, slot: int = 0) -> None:
        from vnoma_opt.optim.user_edits import Original, model_for_user

        self.instance = only_slot(load(instance), slot)
        self._problem = problem_of(self.instance)
        if self._problem.code:
            raise InputError(
                "Model is for the built-in problems; edit `model` in your problem file"
            )
        self._model, self._backend = model_for_user(self._problem.model, self.instance.slots[0])
        self.pyomo: Any = self._model.pyomo
        self._original = Original(self.pyomo)

    def solve(
        self, *, gap: float = DEFAULT_GAP, time_limit: float = DEFAULT_TIME_LIMIT_S
    ) -> Result:
        """Solve, and check the decision against the evaluator and your constraints.

        The solver is HiGHS, or SCIP for a `mec` slot that has no linear model.

        Args:
            gap: The relative gap at which a decision counts as optimal.
            time_limit: In seconds. At the limit or on Ctrl-C, the best decision so far is returned.

        Returns:
            The result. Its status and its bound are those of the problem with your constraints.

        Raises:
            InputError: If a change to `pyomo` cannot be honoured. The message names the component.
        """
        with _SOLVING.setdefault(self, Lock()):
            budget = Effort.checked(gap=gap, time_limit=time_limit).request().budget
            started = clock()
            unchanged = self._original.unchanged_parts(self.pyomo)
            proof = self._problem.start_proof(self.instance.slots[0], gap)
            with stopping_on_interrupt(budget):
                search = self._model.improve(
                    proof, budget, self._backend, lambda p: id(p) in unchanged
                )
        result = score(self.instance, [Answer(proof.decision, proof.bound)], gap)
        if search.unmet and not (proof.closed or budget.spent):
            message = (
                f"{search.unmet}: the solver's answer meets it, but the decision in that answer "
                "does not; limit costs and times from above only, and keep any big M small"
            )
            if proof.decision is None:
                raise InputError(message)
            result = replace(result, message=message)
        return replace(result, solver=self._backend, seconds=clock() - started)


_SOLVING: "WeakKeyDictionary[Model, Lock]" = WeakKeyDictionary()
"""A solve writes to its model's variables, so threads that share a model take turns."""


def export(
    instance: InstanceLike,
    path: PathLike,
    *,
    slot: int | None = None,
    problem: ProblemLike | None = None,
) -> None:
    """Write the exact problem for another solver, with its objective in its own unit.

    Args:
        instance: An instance, or the path of its file.
        path: Ends in `.lp` or `.mps` (free format) for the 0-1 model, or in `.nl` for the MINLP.
        slot: The one slot to write. By default all are written, each in a block of its own.
        problem: Your own problem's `.py` file, unless the instance was made or loaded with it.

    Raises:
        InputError: If the format cannot hold the problem, or the file cannot be written.
    """
    import pyomo.environ as pyo

    instance, suffix = load(instance, problem), Path(path).suffix.lower()
    problem = problem_of(instance)
    if suffix not in _FORMS:
        raise InputError(f"{path}: the name must end in {', '.join(_FORMS)}")
    if _FORMS[suffix] not in problem.exact_forms:
        raise InputError(
            f"{path}: {problem.name} has no exact linear model, so {suffix} cannot hold it; "
            f"export to {Path(path).with_suffix('.nl')}"
        )
    require_writable(path)
    if slot is not None:
        instance = only_slot(instance, slot)
    if not any(map(problem.task_count, instance.slots)):
        raise InputError(f"{path}: there is no task, so there is no model to write")
    whole, costs = pyo.ConcreteModel(problem.name), []
    for index, each in enumerate(instance.slots, start=slot or 0):
        form = _FORMS[suffix]
        part = (
            problem.exported(each, form)
            if problem.exported
            else problem.model(each, form, 0.0).pyomo
        )
        (objective,) = part.component_data_objects(pyo.Objective, active=True)
        if problem.code and form == "linear":
            for row in (objective, *part.component_data_objects(pyo.Constraint, active=True)):
                if (row.expr if row is objective else row.body).polynomial_degree() not in (0, 1):
                    raise InputError(f"{path}: {row.name} is not linear; export to a .nl file")
        objective.deactivate()
        whole.add_component(f"slot{index}", part)
        costs.append(objective.expr)
    total = pyo.Objective(expr=pyo.quicksum(costs), sense=problem.objective.sign)
    whole.add_component("joules" if problem.objective == Objective() else "objective", total)
    # Named columns of a .nl file would need two more files beside it.
    options = {"symbolic_solver_labels": suffix != ".nl"}
    # GLPK rejects an OBJSENSE section, and every reader minimises by default.
    if suffix == ".mps" and problem.objective.sign > 0:
        options["skip_objective_sense"] = True
    markers = {"int_marker": True} if suffix == ".mps" else {}
    with replacing(path) as draft:
        whole.write(str(draft), io_options=options, **markers)
