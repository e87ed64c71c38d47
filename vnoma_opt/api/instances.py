"""Finding a problem, and reading, writing and generating their instances."""

import operator
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol
from weakref import WeakSet

import msgspec

from vnoma_opt.core.errors import InputError, located, shown, unknown
from vnoma_opt.core.fields import (
    FORMAT,
    Header,
    present,
    require_known_format,
    require_seed,
    validate,
)
from vnoma_opt.core.files import PathLike, matching_files, read_json, write_pieces
from vnoma_opt.core.gains import rounding_damage
from vnoma_opt.core.instance import Instance
from vnoma_opt.core.problem import Problem
from vnoma_opt.core.solver import Progress, silent
from vnoma_opt.edge_cloud.problem import PROBLEM as EDGE_CLOUD
from vnoma_opt.mec.problem import PROBLEM as MEC
from vnoma_opt.noma.problem import PROBLEM as NOMA
from vnoma_opt.roads.options import Paths

if TYPE_CHECKING:
    from vnoma_opt.api.roads import RoadImport

_REGISTERED: tuple[Problem[Any, Any], ...] = (NOMA, EDGE_CLOUD, MEC)
PROBLEMS = {problem.name: problem for problem in _REGISTERED}
_PROBLEM_OF_SLOT = {problem.slot_type: problem for problem in _REGISTERED}


class _Slot(Protocol):
    """Any built-in problem's `Slot`."""

    __dataclass_fields__: ClassVar[dict[str, Any]]


InstanceLike = Instance[Any] | PathLike | Mapping[str, Any] | _Slot | Sequence[_Slot]
ProblemLike = PathLike | Problem[Any, Any]
"""A name, or a user's `.py` file."""
Sources = InstanceLike | Iterable[InstanceLike]


_VALID: WeakSet[Instance[Any]] = WeakSet()
"""By identity, so that a copy, which may have been edited, is checked again."""


def problem_of(instance: Instance[Any]) -> Problem[Any, Any]:
    return instance.code.problem if instance.code else PROBLEMS[instance.problem]


def problem_named(name: object) -> Problem[Any, Any]:
    """From a user's argument, which may name a file to run. Never from a data file's text."""
    if isinstance(name, Problem):
        return name
    if not names_a_file(name):
        return _built_in_or_installed(name)
    from vnoma_opt.api.problem_code import ProblemCode

    return ProblemCode.from_file(str(name)).problem


def names_a_file(given: object) -> bool:
    """Whether a solver or a problem is given as the path of a user's file, not by its name."""
    return isinstance(given, os.PathLike) or str(given).lower().endswith(".py")


def _built_in_or_installed(name: object) -> Problem[Any, Any]:
    text = name if isinstance(name, str) else shown(name)
    if (key := plain_name(text)) in PROBLEMS:
        return PROBLEMS[key]
    from vnoma_opt.api.problem_code import ProblemCode, installed_names

    if code := ProblemCode.installed(text):
        return code.problem
    raise InputError(
        f"{unknown('problem', text, [*PROBLEMS, *installed_names()])} (for a problem of your own, "
        "name its .py file with --problem or `problem=`)"
    )


def plain_name(problem: object) -> str:
    return (
        (problem if isinstance(problem, str) else shown(problem)).strip().lower().replace("_", "-")
    )


def load(source: InstanceLike, problem: ProblemLike | None = None) -> Instance[Any]:
    """Read an instance, or check one that is already in memory.

    Args:
        source: A `.json` or `.json.gz` file, the name of an instance of the suite (if there is no
            file of that name), an `Instance`, a dictionary with a file's keys, one slot, or a list
            of slots.
        problem: The `.py` file of your own problem. An instance file never causes one to be run,
            so it must be named here. A variant also takes its base problem's instances.

    Returns:
        A valid instance. A given one is returned itself, unless a field had to be converted.

    Raises:
        InputError: The file cannot be read, or a field is invalid. The message names the field.
    """
    chosen = None if problem is None else problem_named(problem)
    if type(source) in _PROBLEM_OF_SLOT:  # first, since this is what a training loop gives
        return _from_slots([source], chosen)
    if isinstance(source, Instance):
        if source.code and not chosen and (code := source.code.current()) is not source.code:
            chosen = code.problem
        return source if source in _VALID and not chosen else _validated(source, chosen)
    if isinstance(source, str | os.PathLike):
        instance = _from_file(source, chosen)
    elif isinstance(source, Mapping) and ("slots" in source or not chosen):
        instance = _from_mapping(source, chosen)
    else:
        instance = _from_slots(source if isinstance(source, list | tuple) else [source], chosen)
    _VALID.add(instance)
    return instance


def _from_file(path: PathLike, problem: Problem[Any, Any] | None) -> Instance[Any]:
    with located(f"{path}: "):
        stem = Path(Path(path).name.removesuffix(".gz")).stem
        document = read_json(file := _file_or_published(path))
        problem = _problem_in(document, problem)
        if not problem.has_tasks:  # whose names are the user's own
            document = read_json(file, keep_case=True)
        return from_document(document, stem, problem)


def _from_mapping(given: Mapping[str, Any], problem: Problem[Any, Any] | None) -> Instance[Any]:
    if not given.keys() & {"problem", "slots"}:
        raise InputError(
            "a dictionary needs an instance file's keys, such as `problem` and `slots`; if it is "
            "one slot, name its problem with `problem=`"
        )
    defaults = {"format": FORMAT} | ({"problem": problem.family} if problem else {})
    return from_document(defaults | dict(given), problem=problem)


def _from_slots(slots: Sequence[Any], problem: Problem[Any, Any] | None) -> Instance[Any]:
    first = slots[0] if slots else slots
    if problem and isinstance(first, Mapping):
        return _from_mapping({"slots": list(slots)}, problem)
    if not (owner := _PROBLEM_OF_SLOT.get(type(first))):
        raise InputError(
            "expected an instance, the name of its file, a dictionary with the file's keys, or "
            f"slots, got {shown(first)}"
        )
    if problem:
        with located("problem: "):
            _require_fit(owner.name, problem)
    problem = problem or owner
    return Instance(problem.name, problem.check_slots(slots), code=problem.code)


def is_one_instance(given: object) -> bool:
    """As opposed to a collection of instances. A list of slots is one instance."""
    if isinstance(given, list | tuple):
        return bool(given) and type(given[0]) in _PROBLEM_OF_SLOT
    return isinstance(given, str | Mapping) or not isinstance(given, Iterable)


def _validated(instance: Instance[Any], problem: Problem[Any, Any] | None) -> Instance[Any]:
    with located("instance."):
        with located("problem: "):
            if problem:
                own = instance.code.problem.family if instance.code else instance.problem
                _require_fit(Path(own).stem if names_a_file(own) else own, problem)
            elif instance.code and instance.code.name == instance.problem:
                problem = instance.code.problem
            else:
                problem = problem_named(instance.problem)
        for key in ("name", "description"):
            if not isinstance(text := getattr(instance, key), str | None):
                raise InputError(f"{key}: expected text, got {shown(text)}")
        if not isinstance(given := instance.slots, tuple | list) or not given:
            raise InputError(f"slots: expected a tuple of one or more slots, got {shown(given)}")
        slots = problem.check_slots(given)
    same_slots = isinstance(given, tuple) and all(map(operator.is_, slots, given))
    if not same_slots or instance.problem != problem.name or instance.code is not problem.code:
        instance = replace(instance, problem=problem.name, slots=slots, code=problem.code)
    _VALID.add(instance)
    return instance


def _require_fit(stated: object, problem: Problem[Any, Any]) -> None:
    """A user's file may be a renamed or edited copy of the one that made the instance."""
    if (name := plain_name(stated)) != plain_name(problem.family) and (
        name in PROBLEMS or not problem.code
    ):
        raise InputError(f"is {name[:100]}, so this is no instance of {problem.name}")


def load_all(sources: Sources, problem: ProblemLike | None = None) -> list[Instance[Any]]:
    """One or more instances. A name with `*`, `?` or `[` stands for the files that match it."""
    given: Any = [sources] if is_one_instance(sources) else sources
    problem = None if problem is None else problem_named(problem)
    instances = [
        load(each, problem)
        for source in given
        for each in (matching_files(source) if isinstance(source, str | os.PathLike) else [source])
    ]
    if not instances:
        raise InputError("expected at least one instance")
    return instances


def only_slot(instance: Instance[Any], slot: int) -> Instance[Any]:
    if not (isinstance(slot, Integral) and 0 <= slot < len(instance.slots)):
        raise InputError(f"slot: {shown(slot)} is no slot (0 to {len(instance.slots) - 1})")
    return replace(instance, slots=(instance.slots[slot],))


def _file_or_published(source: PathLike) -> PathLike:
    name = os.fspath(source)
    # A folder does not count: `bench NAME -o NAME` makes one.
    if not re.fullmatch(r"[\w-]{1,80}", name) or (Path(name).exists() and not Path(name).is_dir()):
        return source
    if name.lower() in (published := published_instances()):
        return published[name.lower()]
    if name.lower().startswith(tuple(PROBLEMS)):
        raise InputError(f"no such file, and {unknown('suite instance', name, published)}")
    return source


def _problem_in(document: Any, given: Problem[Any, Any] | None) -> Problem[Any, Any]:
    require_known_format(document)
    if "problem" not in document:
        raise InputError(f"problem: is missing; it is one of {', '.join(PROBLEMS)}")
    with located("problem: "):
        problem = given or _built_in_or_installed(document["problem"])
        _require_fit(document["problem"], problem)
    return problem


def from_document(
    document: Any, default_name: str | None = None, problem: Problem[Any, Any] | None = None
) -> Instance[Any]:
    problem = _problem_in(document, problem)
    bare = document.keys() <= {"format", "problem", "slots"}
    has_network = set(problem.instance_file.__struct_fields__) - {
        *Header.__struct_fields__,
        "slots",
    }
    if (bare and has_network) or "status" in document:
        raise InputError("holds no network: it looks like a solution file, not an instance")
    file = validate(document, problem.instance_file)
    name = present(file.name) or default_name
    slots = problem.read_slots(file)
    return Instance(problem.name, slots, name, present(file.description), problem.code)


def to_document(instance: InstanceLike) -> Any:
    return msgspec.json.decode(b"".join(_json_pieces(load(instance))))


def save(instance: InstanceLike, path: PathLike) -> None:
    """Write an instance file, whole or not at all.

    Args:
        instance: The instance. A file holds one network, so its slots must share theirs.
        path: The file, which is gzipped if its name ends in `.gz`.

    Raises:
        InputError: The instance is invalid, its slots' networks differ, or the file cannot be
            written.
    """
    write_pieces(path, _json_pieces(load(instance)))


def _json_pieces(instance: Instance[Any]) -> Iterator[bytes]:
    """A slot at a time: as one document, a long horizon takes many times its arrays' memory."""
    problem, first = problem_of(instance), None
    texts = {key: getattr(instance, key) for key in ("problem", "name", "description")}
    header = {"format": FORMAT} | {key: text for key, text in texts.items() if text is not None}
    for index, slot in enumerate(instance.slots):
        network = problem.write_slots((slot,))
        (entry,) = network.pop("slots")
        if first is None:
            first = network
            yield msgspec.json.encode(header | network).removesuffix(b"}") + b',"slots":['
        elif network != first:
            keys = ", ".join(key for key in first if network[key] != first[key])
            raise InputError(
                f"slots[{index}].network: differs from the first slot's in {keys}, and a file "
                "holds one network; give all slots the same one, or save them separately"
            )
        yield (b"," if index else b"") + msgspec.json.encode(entry)
    looks_rounded = rounding_damage(problem.task_gains(instance.slots))
    yield b'],"exact_gains":true}\n' if looks_rounded else b"]}\n"


def generate(
    problem: ProblemLike,
    *,
    seed: int = 0,
    trace: Paths | None = None,
    sites: Paths | None = None,
    **settings: Any,
) -> Instance[Any]:
    """Draw an instance from a seed.

    Args:
        problem: `"noma"`, `"edge-cloud"`, `"mec"`, or your own problem's `.py` file or entry point.
        seed: The same seed and settings give the same instance.
        trace: Vehicle positions, as for `import_roads`.
        sites: A table of base stations, as for `import_roads`.
        **settings: The generator's, such as `vehicles` and `slots`. A pair is a uniform range, and
            text may carry a unit, as in `cache_bits="10MB"`.

    Returns:
        The instance.

    Raises:
        InputError: A setting is unknown or out of range, or a file cannot be used.
    """
    if trace is not None or sites is not None:
        return import_roads(problem, seed=seed, trace=trace, sites=sites, **settings).instance
    chosen = problem_named(problem)
    if not chosen.has_tasks:  # a user's settings may be in upper case
        settings = {key.lower(): value for key, value in settings.items()}
    checked: Any = validate(settings, chosen.settings, "setting")
    slots = chosen.generate(checked, require_seed(seed))
    size = f"-{checked.vehicles:.0f}" if chosen.has_tasks else ""
    name = f"{chosen.name}{size}-seed-{seed}"
    recipe = "".join(f", {key}={value}" for key, value in settings.items())
    return Instance(chosen.name, slots, name, f"Generated with seed={seed}{recipe}", chosen.code)


def import_roads(
    problem: ProblemLike,
    *,
    seed: int = 0,
    trace: Paths | None = None,
    sites: Paths | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> "RoadImport":
    """Draw an instance on a vehicle trace, a list of sites or both.

    Args:
        problem: `"noma"`, `"edge-cloud"`, or the file of a variant of one.
        seed: Draws the tasks, the fading and the capacities.
        trace: A file, folder or pattern of vehicle positions, or a list of them.
        sites: A table of base stations, or several.
        progress: Called with the activity, the parts finished and their total.
        **settings: The generator's, and the import's: `stations`, `start`, `slot_seconds`,
            `max_gap_s`, `max_distance_m`, `coordinates`, `time_format`, `columns`,
            `site_columns`, `layout`, `frame_rate` and `encoding`.

    Returns:
        An object with the `instance`, a `summary` of what was read, and `draw_map(path)`.

    Raises:
        InputError: Neither file is given, a file cannot be used, or a setting is invalid.
    """
    from vnoma_opt.api.roads import on_roads

    if trace is None and sites is None:
        raise InputError("give a trace, a list of sites or both")
    if not (chosen := problem_named(problem)).has_tasks:
        raise InputError(f"{chosen.name} has no vehicles or stations to put on a trace or on sites")
    found = on_roads(PROBLEMS[chosen.family], trace, sites, require_seed(seed), settings, progress)
    return replace(found, instance=load(found.instance, chosen)) if chosen.code else found


_PACKAGE = Path(__file__).resolve().parents[1]
_SUFFIX = ".json.gz"


def suite_folder() -> Path:
    """A wheel holds a copy of a checkout's `instances/suite`."""
    in_wheel = _PACKAGE / "published"
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parent / "instances" / "suite"


def instance_file(folder: Path, name: str) -> Path:
    return folder / f"{name}{_SUFFIX}"


def published_instances() -> dict[str, Path]:
    files = sorted(suite_folder().glob(f"*{_SUFFIX}"))
    return {path.name.removesuffix(_SUFFIX): path for path in files}
