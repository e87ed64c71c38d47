"""A whole problem from a user's file, as the rest of the toolkit sees it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import cycle
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from vnoma_opt.core.errors import InputError, ProblemError, located
from vnoma_opt.core.fields import Count, Record, plain
from vnoma_opt.core.generation import GeneratorSettings
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.limits import MAX_SLOTS, require_size
from vnoma_opt.core.problem import Problem
from vnoma_opt.core.process import Environment, Kind, Process
from vnoma_opt.core.score import Objective
from vnoma_opt.core.solver import Answer, RepairOptions, Request, Solver, heuristic
from vnoma_opt.own import exact, process
from vnoma_opt.own.definition import Definition
from vnoma_opt.own.limits import limit_spec
from vnoma_opt.own.search import Search
from vnoma_opt.own.slots import InstanceFile, Slot
from vnoma_opt.own.space import Decision

_RESERVED = {"slots", "seed", "problem", "trace", "sites", "files", "count"}
_RESERVED |= {"train_count", "validation_count", "progress"}
_SAMPLE_SLOTS = 20
_GENERATOR_STREAM = 0x6F776E
"""Keeps the slots' random numbers apart from those of a solver that has the same seed."""


class RandomOptions(Record, frozen=True):
    draws: Annotated[int, Meta(ge=1)] = 100
    """It takes the first of these that is feasible."""


class SearchOptions(Record, frozen=True):
    evaluations: Annotated[int, Meta(ge=0)] = exact.SEARCH_EVALUATIONS


def whole_problem(name: str, definition: Definition) -> Problem[Slot, Decision]:
    settings, constants = _settings(definition), definition.constants
    sample = cache(lambda count: _generate(definition, settings(slots=count), 0))

    def check_slots(given: Sequence[Any]) -> tuple[Slot, ...]:
        require_size("slots", len(given), MAX_SLOTS)
        slots = []
        for index, each in enumerate(given):
            with located(f"slots[{index}]: "):
                slots.append(each if isinstance(each, Slot) else Slot(each))
                definition.space(slots[-1])
        return tuple(slots)

    def read_decision(slot: Slot, entry: Any, base: int) -> Decision:
        if base:
            raise InputError("index_base: this problem's decisions are values of its own space")
        return definition.space(slot).decision(definition.space(slot).vector(entry))

    def repair(slot: Slot, decision: Decision) -> Decision:
        """Not in an episode, where it would bring the later steps into an online decision."""
        space = definition.space(slot)
        if definition.episodic:
            return decision
        how = "repair" if definition.has("repair") else "complete"
        return space.decision(definition.changed_by(how, slot, space.vector(decision)))

    def exported(slot: Slot, form: str) -> Any:
        from vnoma_opt.own.model import UserModel

        definition.require(model="slot")
        return UserModel(definition, slot).pyomo

    def relax(instance: Instance[Any], request: Request) -> list[Answer]:
        return [
            Answer(bound=exact.given_bound(definition, slot), source="the file's `bound`")
            if definition.has("bound") and not request.budget.spent
            else Answer()
            for slot in instance.slots
        ]

    def plot(slot: Slot, decision: Decision, axes: Any) -> None:
        if definition.has("plot"):
            return definition.ask("plot", lambda _: None, slot, decision, axes)
        for (part, values), marker in zip(decision.items(), cycle("ox^+s")):
            axes.plot(np.ravel(values), marker, label=part, fillstyle="none")
        axes.set(xlabel="Index", ylabel="Decision")
        axes.locator_params("x", integer=True)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)

    return Problem(
        name=name,
        objective=Objective(definition.sign, constants.UNIT, definition.episodic),
        task_count=lambda slot: 1,
        evaluate=definition.score,
        decision_type=dict,
        decision_entry=Record,
        read_decision=read_decision,
        write_decision=lambda slot, decision: plain(decision),
        instance_file=InstanceFile,
        read_slots=lambda file: check_slots(file.slots),
        write_slots=lambda slots: {"slots": plain(slots)},
        check_slots=check_slots,
        settings=settings,
        generate=partial(_generate, definition),
        limit_spec=limit_spec(definition, sample(1)[0]),
        solvers=_solvers(definition),
        repair=repair,
        relaxation=Solver("bound", "the file's `bound`", relax),
        exported=exported,
        exact_forms=("linear", "minlp"),
        environments=_environments(definition, sample),
        sizes=partial(process.sizes, definition),
        play=partial(_play, definition),
        compare=partial(exact.compare_decisions, definition),
        compare_widely=partial(exact.compare_widely, definition),
        plot=plot,
    )


def _settings(definition: Definition) -> Any:
    """The keyword defaults of `generate`, each with the kind of value that its default has."""
    generate = definition.module.generate
    fields: list[Any] = [("slots", Count, 1)]
    for each in list(inspect.signature(generate).parameters.values())[1:]:
        if (name := each.name.lower()) in {*_RESERVED, *(field[0] for field in fields)}:
            raise ProblemError(
                f"{definition.call.place(generate)}: give the setting {each.name} another name. "
                "Upper and lower case count as the same, and these are taken: "
                + ", ".join(sorted(_RESERVED))
            )
        if each.default is not each.empty:
            kinds: dict[type, Any] = {bool: bool, str: str, int: int | float, float: float}
            default = msgspec.field(default_factory=partial(lambda value: value, each.default))
            fields.append((name, kinds.get(type(each.default), Any), default))
    return msgspec.defstruct("Settings", fields, bases=(GeneratorSettings,), frozen=True)


def _generate(
    definition: Definition, settings: Any, seed: int, layout: object = None
) -> tuple[Slot, ...]:
    """Each slot has a stream of its own, so a longer horizon contains the shorter one."""
    given = msgspec.structs.asdict(settings)
    require_size("slots", count := int(given.pop("slots")), MAX_SLOTS)
    spelled = {
        name.lower(): name for name in inspect.signature(definition.module.generate).parameters
    }
    generate = partial(definition.module.generate, **{spelled[k]: v for k, v in given.items()})
    streams = (np.random.SeedSequence(seed, spawn_key=(_GENERATOR_STREAM, t)) for t in range(count))
    return tuple(definition.ask(generate, Slot, np.random.default_rng(each)) for each in streams)


def _solvers(definition: Definition) -> tuple[Solver, ...]:
    def prove(by_model: bool, instance: Instance[Any], request: Request) -> list[Answer]:
        return exact.prove_all(definition, instance.slots, request, by_model)

    def searching(method: Any, instance: Instance[Any], request: Request) -> list[Answer]:
        (effort,), answers = msgspec.structs.astuple(request.options), list[Answer]()
        for index, slot in enumerate(instance.slots):
            search = Search(definition, slot, np.random.default_rng([request.seed, index]))
            budget = request.budget.share(1 / (len(instance.slots) - index))
            answers.append(Answer(search.space.decision(method(search, effort, budget)[0])))
        return answers

    def by_rule(rule: Any, slot: Slot, rng: np.random.Generator) -> Decision:
        space = definition.space(slot)
        return space.decision(definition.ask(rule, space.vector, slot))

    random, local = (
        partial(searching, Search.first_feasible),
        partial(searching, Search.from_scratch),
    )
    solvers = [
        Solver("exact", "the optimum, with a bound where there is one", partial(prove, False)),
        Solver("random", "the first feasible one of some random decisions", random, RandomOptions),
        Solver("local-search", "changes one or two numbers at a time", local, SearchOptions),
    ]
    if definition.has("model"):
        solvers.append(
            Solver("model", "the file's `model`, on HiGHS or SCIP", partial(prove, True))
        )
    rules = getattr(definition.module, "HEURISTICS", {})
    if not (isinstance(rules, Mapping) and all(map(callable, rules.values()))):
        raise ProblemError(f"{definition.file}: HEURISTICS: expected {{name: function of a slot}}")
    for name, rule in rules.items():
        if (name := str(name).lower()) in (each.name for each in solvers):
            raise ProblemError(f"{definition.file}: HEURISTICS: the name {name} is taken")
        summary = (inspect.getdoc(rule) or "a heuristic of the file").splitlines()[0]
        solvers.append(heuristic(name, summary, partial(by_rule, rule), RepairOptions))
    return tuple(solvers)


def _environments(
    definition: Definition, sample: Callable[[int], Sequence[Slot]]
) -> dict[Kind, Environment]:
    def build(kind: Any, horizons: Sequence[Sequence[Slot]], options: Any) -> Process:
        if not (options.typical_reward and options.centres and options.spreads):
            # Not from these slots: an agent must meet the same scales in every environment.
            options = process.with_scales(definition, sample(_SAMPLE_SLOTS), options)
        built: Process = kind(definition, [slot for each in horizons for slot in each], options)
        return built

    kinds: dict[Kind, Any] = {"continuous": process.Continuous}
    if process.is_discrete(definition, sample(1)[0]):
        kinds["discrete"] = process.Discrete
    knows = "one step at a time" if definition.episodic else "the whole slot"
    return {
        name: Environment(
            options=process.Options,
            process=partial(build, kind),
            observes={"full": knows},
            complete_options=partial(process.with_scales, definition),
            tuned={learner: {"discount": 1.0} for learner in ("dqn", "q-learning")},
        )
        for name, kind in kinds.items()
    }


def _play(definition: Definition, slot: Slot, decide: Callable[[Any], Any]) -> Decision:
    """Hand an online solver one step at a time."""
    state, vector = definition.start(slot), np.empty(len(definition.space(slot)))
    for t, (places, space) in enumerate(definition.steps(slot)):
        action = decide(definition.observe(slot, t, state))
        with located(f"returned a malformed decision{f' in step {t}' * definition.episodic}: "):
            vector[places] = space.vector(action)
        if definition.episodic:
            state, _ = definition.step(slot, t, state, vector[places])
    return definition.space(slot).decision(vector)
