"""Everything that the rest of the toolkit knows about a problem."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeVar

import numpy as np

from vnoma_opt.core.arrays import Floats, Ints
from vnoma_opt.core.budget import Budget
from vnoma_opt.core.errors import InputError
from vnoma_opt.core.fields import Header, Record, entries
from vnoma_opt.core.generation import Generate, GeneratorSettings
from vnoma_opt.core.graph import GraphView
from vnoma_opt.core.limit_spec import LimitSpec
from vnoma_opt.core.process import Environment, Kind
from vnoma_opt.core.score import Objective, Score
from vnoma_opt.core.solver import Answer, Solver
from vnoma_opt.optim.proof import Proof, StartProof

if TYPE_CHECKING:
    from vnoma_opt.api.problem_code import ProblemCode
    from vnoma_opt.optim.pyomo_model import SlotModel

SlotT = TypeVar("SlotT")
DecisionT = TypeVar("DecisionT")

BuildModel = Callable[[Any, str, float], "SlotModel"]
"""A slot's general Pyomo model, in the form "linear" or "minlp", with a tolerance on its limits."""

IDLE = -1
"""The kind of a vehicle that has no task."""
NO_SITE = -1
"""The site of a task that runs off the map: in its vehicle, or in the cloud."""

_DEFAULT: Any = object()
"""Stands for a default that `Problem.__post_init__` builds from the required parts."""
_JOULES = Objective()


@dataclass(frozen=True, kw_only=True)
class ReportSpec:
    """What a report needs to explain a problem's decisions."""

    kinds: tuple[str, ...]
    """The ways in which a task can be run."""
    site: str
    """What the places on the map are called."""
    deadline: str
    """The constraint that a late task breaks."""
    baseline_does_nothing: bool
    """Whether the baseline offloads nothing, so that a solver's saving over it is reported."""
    place: Callable[[Any, Any], tuple[Ints, Ints]]
    """From a slot and a decision, each task's kind and the site that runs it."""
    positions: Callable[[Any], tuple[Floats, Floats]]
    """The positions of a slot's tasks and of the sites, in metres."""
    kind_meanings: tuple[str, ...] = ()
    """For each kind, the words that complete "A task of this kind ..."."""
    constraints: Mapping[str, str] = field(default_factory=dict)
    """For each name in `Score.excess`, the rule in words."""


class _AnyKeys(Header, frozen=True, forbid_unknown_fields=False):
    """Lets a file reach the default `read_slots`, which says that the problem has no files."""


@dataclass(frozen=True, kw_only=True)
class Problem(Generic[SlotT, DecisionT]):
    """The first six parts are required: with them, a solver's decisions can be scored.

    Each other part has a default that works, or that raises an `InputError` with its name.
    """

    name: str
    task_count: Callable[[SlotT], int]
    evaluate: Callable[[SlotT, DecisionT], Score]
    decision_type: type[DecisionT]
    """A dataclass of arrays with one row for each task, or `dict`, which files hold as it is."""
    decision_entry: type[Record]
    """One task's decision in a solution file."""
    read_decision: Callable[[SlotT, Any, int], DecisionT]
    """Builds a decision from each task's validated `decision_entry` and the file's index base."""

    write_decision: Callable[[SlotT, DecisionT], Any] = lambda slot, decision: entries(
        **vars(decision)
    )

    fill_in: Callable[[SlotT, DecisionT], tuple[DecisionT, tuple[str, ...]]] = (
        lambda slot, decision: (decision, ())
    )
    """Completes a decision that was read, and names the fields in which it filled values in."""

    objective: Objective = _JOULES

    # Instances
    slot_type: type[SlotT] | None = None
    """By which a slot that is given without an instance is recognised."""
    instance_file: type[Header] = _AnyKeys
    read_slots: Callable[[Any], tuple[SlotT, ...]] = _DEFAULT
    """Builds the slots of a validated `instance_file`."""
    write_slots: Callable[[tuple[SlotT, ...]], dict[str, Any]] = _DEFAULT
    """The keys of an instance file after its header, for slots that share one network."""
    check_slots: Callable[[Sequence[Any]], tuple[SlotT, ...]] = tuple
    """Validates slots that were made in memory, and converts their fields where needed."""
    task_gains: Callable[[Sequence[SlotT]], Floats] = lambda slots: np.zeros((0, 1))
    """The channel gains, with a row for each task that has data."""
    notes: Callable[[Sequence[SlotT]], list[str]] = lambda slots: []
    """What is valid in an instance but may be a mistake, for `solve` to show."""
    settings: type[GeneratorSettings] = GeneratorSettings
    generate: Generate[SlotT] = _DEFAULT
    """Draws slots from validated `settings` and a seed."""

    # Explaining a result
    violation_index: Callable[[SlotT, str, int], int | str] = lambda slot, name, index: index
    """How files name the task or server at `index` of a constraint."""
    hopeless_tasks: Callable[[SlotT], list[int]] = lambda slot: []
    """Tasks that miss their deadline even with the whole network to themselves."""
    placement: Callable[[SlotT, DecisionT], dict[str, list[int]]] = lambda slot, decision: {}
    """The tasks that run at each place, for the table that `solve` prints."""
    report_spec: ReportSpec = _DEFAULT
    limit_spec: LimitSpec | None = None

    # Solving
    solvers: tuple[Solver, ...] = ()
    baseline: str | None = None
    """The simplest solver, with which `solve` compares the cost."""
    repair: Callable[[SlotT, DecisionT], DecisionT] = lambda slot, decision: decision
    start_proof: StartProof = _DEFAULT
    relax: Callable[[Proof, Budget], None] = _DEFAULT
    """Raises a proof's bound to that of the convex relaxation."""
    model: BuildModel = _DEFAULT
    exact_forms: tuple[str, ...] = ()
    """The forms of `model` that are no approximation, and so may be exported."""

    # Learning
    environments: Mapping[Kind, Environment] = _DEFAULT
    sizes: Callable[[SlotT], dict[str, int]] = lambda slot: {}
    """The counts that all slots of a policy or an environment share."""
    reward: Callable[[SlotT, DecisionT, Any], Floats] = _DEFAULT
    """A decision's reward under `reward_weights`; by default, minus its cost and all excesses."""
    reward_weights: type[Record] = Record
    graph_view: GraphView = _DEFAULT

    # A user's problem
    code: "ProblemCode | None" = None
    base: str | None = None
    """The built-in problem that a variant extends."""
    relaxation: Solver | None = None
    """In place of `start_proof` and `relax`, which suit only a cost that is never negative."""
    exported: Callable[[SlotT, str], Any] | None = None
    """In place of `model`: a slot's Pyomo model in one of the `exact_forms`."""
    play: Callable[[SlotT, Callable[[Any], Any]], DecisionT] | None = None
    """Has an online solver decide a slot, if it is not simply handed the slot."""
    compare: Callable[[Sequence[SlotT], Sequence[Any]], None] = lambda slots, decisions: None
    """Raises if the model disagrees with the evaluator on a solver's decisions."""
    compare_widely: Callable[[SlotT, int, int, Budget], int] | None = None
    """The same on so many decisions from this seed. Returns how many could be compared."""
    plot: Callable[[SlotT, DecisionT, Any], None] = _DEFAULT

    def __post_init__(self) -> None:
        no_graph = partial(_refuse, self.name, "graph_view")
        defaults = {
            "report_spec": _plain_report(self.task_count),
            "reward": partial(_plain_reward, self.evaluate),
            "graph_view": GraphView(graph=no_graph, places=no_graph, decode=no_graph),
            "environments": _NoEnvironments(self.name),
        }
        for part in [part for part, value in vars(self).items() if value is _DEFAULT]:
            object.__setattr__(self, part, defaults.get(part, partial(_refuse, self.name, part)))

    @property
    def family(self) -> str:
        """A variant shares its base problem's files, solvers and policies."""
        return self.base or self.name

    @property
    def has_tasks(self) -> bool:
        return self.decision_type is not dict

    @property
    def exact(self) -> Solver:
        """The solver whose bounds score the others. Without one, results have no bound."""
        return next((solver for solver in self.solvers if solver.name == "exact"), _NO_BOUND)


_NO_BOUND = Solver("exact", "proves nothing", lambda instance, _: [Answer()] * len(instance.slots))


def _refuse(problem: str, part: str, *arguments: Any) -> NoReturn:
    raise InputError(f"the problem {problem} does not define `{part}`, which this needs")


class _NoEnvironments(dict[Kind, Environment]):
    def __init__(self, problem: str) -> None:
        self.problem = problem

    def __missing__(self, kind: Kind) -> NoReturn:
        _refuse(self.problem, "environments")


def _plain_reward(evaluate: Callable[..., Score], slot: Any, decision: Any, weights: Any) -> Floats:
    score = evaluate(slot, decision)
    return np.asarray(-score.cost - sum(excess.sum(axis=-1) for excess in score.excess.values()))


def _plain_report(task_count: Callable[[Any], int]) -> ReportSpec:
    """One kind of task, and no map."""
    return ReportSpec(
        kinds=("task",),
        site="site",
        deadline="deadline",
        baseline_does_nothing=False,
        place=lambda slot, _: (np.full(task_count(slot), 0), np.full(task_count(slot), NO_SITE)),
        positions=lambda slot: (np.full((task_count(slot), 2), np.nan), np.zeros((0, 2))),
    )
