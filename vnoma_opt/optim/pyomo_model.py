"""A slot's general Pyomo model, and the loop that solves it to a checked decision and a bound."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import pyomo.environ as pyo

from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.budget import Budget
from vnoma_opt.core.errors import InputError
from vnoma_opt.optim.backends import SCALED_COST
from vnoma_opt.optim.general_solver import GeneralSolver, Pairs
from vnoma_opt.optim.proof import Proof
from vnoma_opt.optim.tolerances import BOUND_MARGIN


class NoLinearForm(InputError):
    """A slot has only the nonlinear form of its model."""


class Search:
    """One run of `SlotModel.improve`: the solver, and the proof that its answers are offered to."""

    def __init__(self, solver: GeneralSolver, proof: Proof, budget: Budget) -> None:
        self.solver, self.proof, self.budget = solver, proof, budget
        self.cost: list[tuple[Any, float]] = []
        """The scaled objective."""
        self.incumbent_values: Floats | None = None
        self.unmet: str | None = None
        """The user's constraint or bound that the last feasible decision broke, if it broke one."""

    def solve_again(self, fixed: Pairs, upper: Pairs) -> bool:
        """Solve a restriction of the model. Returns whether values were loaded."""
        return self.solver.minimise(self.cost, self.budget, fixed, upper)[0]

    def needs_tolerance(self, stated: Any, stretched: Any) -> bool:
        """Whether a decision that uses the limits' tolerance saves enough to matter for the gap.

        The bound counts that saving, which is large where the limits can only just be met.
        """
        proof = self.proof
        within, beyond = (proof.evaluate(proof.slot, each) for each in (stated, stretched))
        saves = not within.feasible or beyond.cost < within.cost * (1 - proof.gap / 5)
        return bool(beyond.feasible and saves)

    def accept(self, decision: Any, true_values: Pairs = ()) -> bool:
        """Offer a feasible decision to the proof, if it meets the user's constraints too.

        `true_values` are what the decision implies for variables that the model only bounds.
        """
        values, row = self.solver.check(true_values, self.budget)
        self.unmet = row.source.name if row else None
        if row:
            variables = [self.solver.variables[column] for column in row.columns]
            if all(variable.is_binary() for variable in variables) and not row.nonlinear:
                self.solver.forbid(variables)
            return False
        self.proof.update_incumbent(decision)
        if self.proof.decision is decision:
            self.incumbent_values = values
        return True


class SlotModel(ABC):
    """`pyomo.cost` is the cost in the problem's unit, and the objective."""

    pyomo: Any
    cost_terms: list[tuple[float, Any]]
    """The cost as (coefficient, variable) pairs."""
    typical_cost: float
    gap_share = 0.7
    """Of the gap, for the solver: on curves its objective sits below its decision's true cost."""
    time_share = 1.0
    """Of the time left, for a first solve whose answer needs more solves to become a decision."""
    scip_options: Mapping[str, Any] = {}

    def set_cost(self, terms: list[tuple[float, Any]]) -> None:
        self.cost_terms = terms
        self.pyomo.cost = pyo.Expression(expr=pyo.quicksum(c * variable for c, variable in terms))
        self.pyomo.objective = pyo.Objective(expr=self.pyomo.cost)

    def prepare_for_user(self) -> None:  # noqa: B027
        """Add the rows that matter only when a user's constraints may reward a higher cost."""

    @abstractmethod
    def offer(self, search: Search) -> None:
        """Offer the decision in the variables' values, and add cuts if the model was too loose."""

    def improve(
        self,
        proof: Proof,
        budget: Budget,
        backend: str = "highs",
        trusted: Callable[[Any], bool] = lambda _: True,
    ) -> Search:
        """Solve, check the answer with the evaluator, and add cuts until the gap is met.

        Constraints and variables that are not `trusted` are a user's, in any units.
        """
        solver = GeneralSolver(
            self.pyomo, backend, self.gap_share * proof.gap, trusted, self.scip_options
        )
        search = Search(solver, proof, budget)
        while not (proof.closed or budget.spent):
            scale = min(proof.cost, self.typical_cost) or 1.0
            unit, cap, rows = scale / SCALED_COST[backend], 2 * proof.cost, len(solver.rows)
            # Capping a choice that alone costs more than the incumbent only relaxes the model.
            search.cost = [
                (variable, (min(price, cap) if variable.is_binary() else price) / unit)
                for price, variable in self.cost_terms
            ]
            share = self.time_share if proof.decision is None else 1.0
            found, bound = solver.minimise(search.cost, budget.share(share))
            if found:
                self.offer(search)
            if proof.cost < 0.1 * unit:
                continue  # so badly scaled that the bound cannot be trusted
            if math.isfinite(bound) or proof.decision is None:
                proof.raise_bound((bound - BOUND_MARGIN) * unit)
            if len(solver.rows) == rows:
                break
        solver.load(search.incumbent_values)
        return search


def chosen(variable: Any) -> bool:
    return bool(variable.value > 0.5)
