"""Telling a user's additions to a general model from its built-in parts, which must stay."""

import math
from typing import Any

import pyomo.environ as pyo

from vnoma_opt.core.errors import InputError
from vnoma_opt.core.limits import TOLERANCE
from vnoma_opt.core.problem import BuildModel
from vnoma_opt.optim.pyomo_model import NoLinearForm, SlotModel

_ADVICE = (
    "Model.solve minimises the problem's own cost under its own limits, as the evaluator scores "
    "them. Add constraints, tighten bounds or fix variables; for another problem, change the "
    "instance or give model.pyomo to a Pyomo solver"
)


def model_for_user(build: BuildModel, slot: Any) -> tuple[SlotModel, str]:
    """A model that a user may add to, and its solver. It is linear if the slot allows that."""
    try:
        model, backend = build(slot, "linear", TOLERANCE), "highs"
        model.prepare_for_user()
    except NoLinearForm:
        model, backend = build(slot, "minlp", TOLERANCE), "scip"
        model.prepare_for_user()
    return model, backend


class Original:
    """A record of a model's parts as they were built."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.parts = [
            (name, component, {at: (part, _state(part)) for at, part in component.items()})
            for name, component in model.component_map(
                (pyo.Var, pyo.Expression, pyo.Constraint, pyo.Objective)
            ).items()
        ]

    def unchanged_parts(self, model: Any) -> set[int]:
        """The `id` of each built-in part that is as it was. Only a narrower variable may differ."""
        if model is not self.model or not model.active:
            raise InputError(f"pyomo: the model was replaced or deactivated. {_ADVICE}")
        unchanged = set()
        for name, component, parts in self.parts:
            if model.component(name) is not component:
                raise InputError(
                    f"{name}: it is built in, and was deleted or replaced; build the Model again, "
                    "and give your own components other names"
                )
            for at, (part, before) in parts.items():
                if part.parent_component() is not component:
                    raise InputError(f"{name}[{at}]: it is built in, and was deleted. {_ADVICE}")
                now = _state(part)
                if all(
                    a is b or (type(a) is float and a == b)
                    for a, b in zip(now, before, strict=True)
                ):
                    unchanged.add(id(part))
                elif component.ctype is not pyo.Var:
                    raise InputError(f"{part.name}: it was changed or deactivated. {_ADVICE}")
                elif now[0] < before[0] or now[1] > before[1] or now[2] < before[2]:
                    raise InputError(f"{part.name}: its domain or bounds were widened. {_ADVICE}")
        for objective in model.component_data_objects(pyo.Objective, active=True):
            if id(objective) not in unchanged:
                raise InputError(f"{objective.name}: it is a second objective. {_ADVICE}")
        return unchanged


def _state(part: Any) -> tuple[Any, ...]:
    """Pyomo's expressions are immutable, so an edit always puts in another object."""
    if part.ctype is not pyo.Var:
        return part.expr, part.active, getattr(part, "sense", None)
    try:
        lower, upper = part.bounds
    except ValueError as error:
        raise InputError(f"{part.name}: {error}") from None
    lower, upper = -math.inf if lower is None else lower, math.inf if upper is None else upper
    return float(lower), float(upper), part.is_integer(), part.is_continuous(), part.fixed
