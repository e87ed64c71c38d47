"""The learners, as solvers of any problem."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from typing import Annotated, Any

from msgspec import Meta, defstruct, structs

from vnoma_opt.core.errors import InputError, located
from vnoma_opt.core.fields import Record, validate
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.problem import Problem
from vnoma_opt.core.process import Process
from vnoma_opt.core.solver import Answer, RepairOptions, Request, Solver
from vnoma_opt.learn.kinds import LEARNERS, Learner
from vnoma_opt.learn.play import play
from vnoma_opt.learn.policy import Policy, load_policy
from vnoma_opt.run.instances import PROBLEMS, InstanceLike, load

Sources = InstanceLike | Iterable[InstanceLike]


class _CommonOptions(RepairOptions, frozen=True):
    validations: Annotated[int, Meta(ge=1, le=10_000)] = 20


def learners(problem: Problem[Any, Any]) -> tuple[Solver, ...]:
    return tuple(
        Solver(name, learner.summary, partial(_run, learner), options_of(problem.name, name))
        for name, learner in LEARNERS.items()
    )


@cache
def options_of(problem: str, solver: str) -> type[Record]:
    """One record of the environment's options, the learner's and those that all learners have."""
    learner = LEARNERS[solver]
    environment = PROBLEMS[problem].environments[learner.kind]
    tuned = environment.tuned.get(solver, {})
    fields = [
        (field.name, field.type, tuned.get(field.name, field.default))
        for part in (environment.options, learner.options, _CommonOptions)
        for field in structs.fields(part)
    ]
    joined: Any = defstruct("LearnerOptions", fields, bases=(_Joined,), frozen=True)
    joined.origin = problem, solver
    return joined  # type: ignore[no-any-return]


class _Joined(Record, frozen=True):
    def __reduce__(self) -> tuple[Any, ...]:
        """A class made at run time cannot be pickled by name, and workers are sent options."""
        return checked_options, (*vars(type(self))["origin"], structs.asdict(self))


def checked_options(problem: str, solver: str, given: Mapping[str, Any]) -> Any:
    return validate(dict(given), options_of(problem, solver), f"{solver} option")


def load_all(sources: Sources) -> list[Instance[Any]]:
    many = isinstance(sources, Iterable) and not isinstance(sources, str)
    given: Any = sources if many else [sources]
    if not (instances := list(map(load, given))):
        raise InputError("expected at least one instance")
    return instances


def require_alike(instances: Sequence[Instance[Any]]) -> None:
    """One policy, and one environment, serves one problem at one size."""
    first = _described(instances[0])
    for instance in instances:
        if _described(instance) != first:
            raise InputError(
                f"{instance.name} is {_described(instance)}, but {instances[0].name} is {first}"
            )


def _described(instance: Instance[Any]) -> str:
    return _size_words(instance.problem, PROBLEMS[instance.problem].sizes(instance.slots[0]))


def _size_words(problem: str, sizes: Mapping[str, int]) -> str:
    return f"{problem} with " + ", ".join(
        f"{count} {name}" for name, count in sorted(sizes.items())
    )


def process_of(learner: Learner, instances: Sequence[Instance[Any]], options: Any) -> Process:
    environment = PROBLEMS[instances[0].problem].environments[learner.kind]
    return environment.process([instance.slots for instance in instances], options)


def _run(learner: Learner, instance: Instance[Any], request: Request) -> list[Answer]:
    if request.policy is None:
        raise InputError(
            f"{learner.name} needs a policy: make one with `vnoma-opt train {learner.name} "
            "INSTANCE -o POLICY`, and name it with --policy"
        )
    policy = load_policy(request.policy)
    with located(f"{'policy' if isinstance(request.policy, Policy | bytes) else request.policy}: "):
        options = _options_for(policy, learner, instance, request.options)
        process = process_of(learner, [instance], options)
        rule = learner.rule(policy.weights, process.observation_size, process.action_size)
    return [Answer(decision) for decision in play(process, rule, request.seed).decisions]


def _options_for(policy: Policy, learner: Learner, instance: Instance[Any], asked: Any) -> Any:
    """The policy's own options, once it is known to suit the run."""
    if (trained_for := _size_words(policy.problem, policy.sizes)) != _described(instance):
        raise InputError(
            f"is a policy for {trained_for}, but the instance is {_described(instance)}"
        )
    if policy.solver != learner.name:
        raise InputError(f"is a policy of {policy.solver}, not of {learner.name}")
    options = checked_options(policy.problem, policy.solver, policy.options)
    for field in structs.fields(asked):
        value, own = getattr(asked, field.name), getattr(options, field.name)
        if field.name != "repair" and value not in (field.default, own):
            raise InputError(f"was trained with {field.name}={own}, which `solve` cannot change")
    return options
