"""A user's solver, as a file or a function. Its code only ever runs inside a worker."""

import ast
import inspect
import os
import pickle
import random
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import cloudpickle
import numpy as np

from vnoma_opt.api.dependencies import Used, changed, used_by
from vnoma_opt.api.dispatch import SolverConfig, with_grace
from vnoma_opt.api.instances import problem_of
from vnoma_opt.api.online import Online
from vnoma_opt.api.python_source import (
    changed_settings,
    imported_neighbours,
    parse,
    top_level_names,
)
from vnoma_opt.api.runner import Repair, Run
from vnoma_opt.api.snapshot import Snapshot, digest
from vnoma_opt.api.solutions import read_answers
from vnoma_opt.core.arrays import freeze
from vnoma_opt.core.clock import clock
from vnoma_opt.core.errors import InputError, ProblemError, located
from vnoma_opt.core.instance import Instance
from vnoma_opt.parallel.pool import TOOLKIT, Pool
from vnoma_opt.parallel.serve import start_clock
from vnoma_opt.parallel.watch import Access, start_run
from vnoma_opt.parallel.worker import START_UP_S

if TYPE_CHECKING:
    from vnoma_opt.api.problem_code import ProblemCode

T = TypeVar("T")
Function = Callable[..., Any]

_OPTIONAL = frozenset({"policy", "options"})


@dataclass(frozen=True, eq=False)
class UserCode:
    name: str
    source: Snapshot | bytes
    """A file with the files that travel with it, or pickled functions."""
    trains: bool
    takes: frozenset[str]
    """Those of `policy` and `options` that `solve` may name."""
    online: bool = False
    may_validate: bool = False
    """Whether `train` may name `progress`, and so have its policies scored by `solve`."""

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], depends: Iterable[Path] = ()) -> "UserCode":
        path = Path(path)
        defined = top_level_names(parse(path))
        if not defined.keys() & {"solve", "decide", "*"}:
            raise InputError(
                f"{path}: defines no function solve(instance, *, seed, time_limit), and no "
                "decide(observation)"
            )
        online = "decide" in defined and not defined.keys() & {"solve", "*"}
        takes, node = _OPTIONAL, defined.get("decide" if online else "solve")
        if isinstance(node, ast.FunctionDef) and not node.args.kwarg:
            takes &= _parameters(node)
        source = Snapshot.of(path, *imported_neighbours(path.resolve()), *depends)
        train = defined.get("train")
        is_plain = isinstance(train, ast.FunctionDef) and "progress" not in _parameters(train)
        return cls(path.stem, source, bool(train), takes, online, not is_plain)

    @classmethod
    def from_function(cls, solve: Function, train: Function | None = None) -> "UserCode":
        name = name_of(solve)
        what = f"solver {name}"
        functions = pack((solve, train), what, solve, train)
        source = pack((changed_settings(), functions), what)
        takes = _named(solve.decide if isinstance(solve, Online) else solve, _OPTIONAL)
        online, validates = isinstance(solve, Online), bool(train and names_progress(train))
        return cls(name, source, train is not None, frozenset(takes), online, validates)

    @property
    def files(self) -> Mapping[str, bytes]:
        return {} if isinstance(self.source, bytes) else self.source.contents

    @property
    def folder(self) -> Path:
        return Path.cwd() if isinstance(self.source, bytes) else self.source.main.parent

    @cached_property
    def digest(self) -> str:
        """A file's place counts too: the same text in another folder reads other files."""
        if isinstance(self.source, bytes):
            return digest(self.source)
        return digest(self.source.digest, list(map(os.fsencode, self.files)))

    def require_use_for(self, options: Mapping[str, Any], has_policy: bool) -> None:
        """Refuse what would silently have no effect."""
        if options and "options" not in self.takes and not self.trains:
            raise InputError(f"options: {self.name}'s solve has no parameter `options`")
        if has_policy and "policy" not in self.takes:
            raise InputError(f"policy: {self.name}'s solve has no parameter `policy`")

    def call(
        self,
        pool: Pool,
        function: Callable[..., T],
        *arguments: object,
        used: Used | None = None,
        known: Iterable[str] = (),
    ) -> T:
        """Call `function(code, *arguments)` in a worker, and add the files it used to `used`."""
        accesses: list[Access] = []
        with self._on_disk() as placed:
            try:
                return pool.call(self.digest, function, placed, *arguments, accesses=accesses)
            finally:  # a crash, too, may be the fault of a file that it read
                if used is not None:
                    used |= used_by(accesses, placed.folder, [*placed.files, *known])

    def changed_files(self, used: Used, _: Pool) -> dict[str, str]:
        """A job, since only the machine that would run the solver has its files."""
        with self._on_disk() as placed:
            return changed(used, placed.folder)

    @contextmanager
    def _on_disk(self) -> Iterator["UserCode"]:
        if isinstance(self.source, bytes):
            yield self
        else:
            with self.source.on_disk() as placed:
                yield replace(self, source=placed)

    def load(self, seed: int) -> tuple[Function, Any]:
        """In a worker, run the code afresh and give its `solve`, and its `train` or None."""
        start_run(self.files)
        _seed_global_generators(seed)
        if isinstance(self.source, bytes):
            settings, functions = pickle.loads(self.source)
            for module_name, values in settings.items():
                vars(import_module(module_name)).update(values)
            return cast(tuple[Function, Any], pickle.loads(functions))
        path = self.source.main
        sys.path.insert(0, str(path.parent))
        module_name = f"{path.stem}_" if path.stem in sys.modules else path.stem
        loader = SourceFileLoader(module_name, str(path))
        spec = spec_from_loader(module_name, loader)
        assert spec
        module = sys.modules[module_name] = module_from_spec(spec)
        exec(loader.get_code(module_name) or "", vars(module))
        solve = Online(module.decide) if self.online else module.solve
        return solve, getattr(module, "train", None)


def call_in_worker(
    pool: Pool,
    solver: UserCode | None,
    problem: "ProblemCode | None",
    work: Callable[[UserCode | None], T],
    used: Used | None,
) -> T:
    """Call `work` with the user's solver, if there is one. What it read is added to `used`.

    Raises `CallFailed` if the solver fails, and `InputError` if the problem or the input is bad.
    """
    if not (watched := solver or (problem and problem.as_solver)):
        return pool.call(TOOLKIT, work, None)
    known = problem.source.contents if problem else ()
    returned = watched.call(pool, _attempt, work, bool(solver), used=used, known=known)
    if isinstance(returned, InputError):
        raise returned
    return cast(T, returned)


def _attempt(code: UserCode, work: Callable[[UserCode | None], Any], is_solver: bool) -> Any:
    if not is_solver:
        start_run(code.files)
    try:
        return work(code if is_solver else None)
    except ProblemError if is_solver else InputError as error:  # noqa: B030
        return error


def run_user_solver(
    code: UserCode, config: SolverConfig, instance: Instance[Any], seed: int
) -> Run:
    """Inside a worker. Scoring stays outside, beyond the solver's reach."""
    return call_solve(code.load(seed)[0], config, instance, seed, start_clock)


def call_solve(
    solve: Function,
    config: SolverConfig,
    instance: Instance[Any],
    seed: int,
    allow: Callable[[float], None],
) -> Run:
    """`allow` is told how many seconds each stage may take."""
    offered = {"time_limit": config.time_limit, "options": dict(config.options)}
    parameter = inspect.signature(solve).parameters.get("policy")
    if config.policy is not None:  # only now, since its class may be one of the solver's own
        offered["policy"] = pickle.loads(config.policy)
    elif parameter and parameter.default is parameter.empty:
        offered["policy"] = None
    own_copy, arguments = read_only_copy(instance), arguments_for(solve, seed, **offered)
    allow(with_grace(config.time_limit))
    started = clock()
    returned = solve(own_copy, **arguments)
    seconds, asked = clock() - started, isinstance(returned, Repair)
    allow(START_UP_S + config.time_limit)
    with located("returned a malformed decision: "):
        # The solver may have solved a changed copy of the instance on purpose.
        answers = read_answers(
            instance, returned.decisions if asked else returned, any_instance=True
        )
    run = Run(answers, seconds, before_repair=None)
    return run.repaired(instance) if asked or config.repair else run


def arguments_for(function: Function, seed: int, **offered: Any) -> dict[str, Any]:
    """Those of the `offered` arguments that the function takes, for a call with this seed."""
    _seed_global_generators(seed)
    offered["seed"] = seed
    return {name: offered[name] for name in _named(function, offered)}


def read_only_copy(instance: Instance[Any]) -> Instance[Any]:
    """A variant's is an instance of its base problem, so that every solver of that one runs."""
    problem = problem_of(instance)
    copy = replace(instance, slots=pickle.loads(pickle.dumps(instance.slots)))
    copy = replace(copy, problem=problem.base, code=None) if problem.base else copy
    for slot in filter(is_dataclass, copy.slots):
        parts = (getattr(slot, field.name) for field in fields(slot))
        for record in (slot, *filter(is_dataclass, parts)):
            freeze(record)
    return copy


def pack(value: Any, what: str, *functions: Function | None) -> bytes:
    """Pickle for a worker. The functions' own modules go by value: they may not be importable."""
    homes = {inspect.getmodule(getattr(each, "func", each)) for each in functions if each}
    modules = [home for home in homes if home and sys.modules.get(home.__name__) is home]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:  # whatever an object's own pickling raises
        raise InputError(f"{what}: cannot be sent to a worker process: {error}") from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def name_of(function: Function) -> str:
    return getattr(getattr(function, "func", function), "__name__", type(function).__name__)


def names_progress(train: Function) -> bool:
    """`**kwargs` does not count, since it may be passed on to a library."""
    return "progress" in inspect.signature(train).parameters


def _parameters(node: ast.FunctionDef) -> set[str]:
    return {each.arg for each in node.args.args + node.args.kwonlyargs}


def _named(function: Function, names: Iterable[str]) -> list[str]:
    """Those of `names` that a function takes by keyword."""
    parameters = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return [name for name in names if takes_any or name in parameters]


def _seed_global_generators(seed: int) -> None:
    """Solvers that draw from them then repeat themselves too."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
