"""Numba for search loops: loaded when needed, announced, and outside time limits and timings."""

import hashlib
import inspect
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property, partial, update_wrapper
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

from vnoma_opt.core.arrays import Ints
from vnoma_opt.core.budget import Budget
from vnoma_opt.core.clock import announce_compiling, clock_stopped

_POLL_S = 0.02
_STEPS_WORTH_A_THREAD = 2_000_000
_one_at_a_time = threading.RLock()

Function = TypeVar("Function", bound=Callable[..., Any])


class _Interpreting(threading.local):
    seconds_left = 2.0
    """Of CPU, for all small jobs together. Compiling takes half a minute."""
    allowed = False
    inside_a_call = False


_interpreting = _Interpreting()


def compiled(function: Function) -> Function:
    """Compile a function with Numba when it is first called. Division by zero is as in NumPy."""
    return cast(Function, _Compiled(function))


def borrowing(function: Function) -> Function:
    """As `compiled`, without counting references, which costs about 10 ns an array in each call.

    The function must not make an array, return one, or call a function that returns one.
    """
    return cast(Function, _Compiled(function, counts_references=False))


@contextmanager
def small_job(is_small: bool = True) -> Iterator[None]:
    """Let functions that were never compiled run as plain Python, for a few seconds in all.

    A call that has begun is not cut short, so each must be short even at a hundredth of the speed.
    """
    before, _interpreting.allowed = _interpreting.allowed, is_small
    try:
        yield
    finally:
        _interpreting.allowed = before


def always_compile() -> None:
    """From now on, compile small jobs too: many will follow, or their timings matter."""
    _interpreting.seconds_left = 0.0


class _Compiled:
    def __init__(self, function: Any, counts_references: bool = True) -> None:
        self.py_func, self.counts_references = function, counts_references
        update_wrapper(self, function)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        state = _interpreting
        if state.inside_a_call:
            return self.py_func(*arguments, **named)
        is_ready = "_entry" in vars(self)
        if is_ready or not (state.allowed and state.seconds_left > 0) or self._is_on_disk:
            return self._entry(*arguments, **named)
        state.inside_a_call, started = True, time.thread_time()
        try:
            with np.errstate(all="ignore"):
                return self.py_func(*arguments, **named)
        finally:
            state.inside_a_call = False
            state.seconds_left -= time.thread_time() - started

    @cached_property
    def _is_on_disk(self) -> bool:
        source = Path(self.py_func.__code__.co_filename)
        name = f"{source.stem}.{_cached_name(self.py_func, from_python=True)}"
        return any(source.with_name("__pycache__").glob(f"{name}-*.nbc"))

    @cached_property
    def _entry(self) -> Any:
        return _dispatcher(self.py_func, from_python=True, counts_references=True)

    @cached_property
    def _numba_type_(self) -> Any:
        """What other compiled functions call. Having no way in from Python, it compiles sooner."""
        return _dispatcher(self.py_func, False, self.counts_references)._numba_type_

    def __reduce__(self) -> str:
        return str(self.py_func.__qualname__)


_dispatchers: list[Any] = []
"""Numba's types refer to them only weakly."""


def _cached_name(function: Any, from_python: bool) -> str:
    """Numba names its files after the function, and checks only the function's own source."""
    kind = "entry" if from_python else "inner"
    return f"{function.__name__}.{kind}.{_source_digest(function.__module__)}"


def _dispatcher(function: Any, from_python: bool, counts_references: bool) -> Any:
    with clock_stopped():
        import numba

        from vnoma_opt.optim.inner_compiler import InnerCompiler

        copy = FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
        copy.__qualname__ = _cached_name(function, from_python)
        options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        options["_nrt"] = counts_references
        if not from_python:
            options |= {"no_cpython_wrapper": True, "pipeline_class": InnerCompiler}
        jit = partial(numba.njit, **options)
        try:
            dispatcher = jit(cache=True)(copy)
        except RuntimeError:  # no folder is writable, so each process compiles for itself
            dispatcher = jit()(copy)
    if dispatcher is not copy:  # it is with NUMBA_DISABLE_JIT
        dispatcher.compile = partial(_compile, dispatcher, dispatcher.compile)
        if hasattr(dispatcher._cache, "_load_overload"):
            dispatcher._cache.load_overload = partial(_load, dispatcher._cache)
        _dispatchers.append(dispatcher)
    return dispatcher


def _load(on_disk: Any, signature: Any, context: Any) -> Any:
    """Numba's own method first imports all that compiling needs, which doubles the time."""
    from numba.core.runtime import rtsys

    rtsys.initialize(context)
    with on_disk._guard_against_spurious_io_errors():
        return on_disk._load_overload(signature, context)
    return None


def _compile(dispatcher: Any, load_or_compile: Callable[[Any], Any], signature: Any) -> Any:
    """If it is not on disk, one process compiles it while the others wait and then load it."""
    from numba.core import event, types

    class Announcer(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            announce_compiling()

        def on_end(self, _: object) -> None:
            pass

    with clock_stopped(), _one_at_a_time, ExitStack() as stack:
        stack.enter_context(event.install_listener("numba:compile", Announcer()))
        if folder := dispatcher.stats.cache_path:
            function = dispatcher.py_func
            name = f"{Path(function.__code__.co_filename).stem}.{function.__qualname__}"
            if not any(Path(folder).glob(f"{name}-*.nbc")):
                announce_compiling()
                stack.enter_context(_folder_lock(folder))
                for file in Path(folder).glob(f"{name.rpartition('.')[0]}.*.nb[ci]"):
                    if not file.name.startswith(name):  # it was made from other source
                        with suppress(OSError):
                            file.unlink()
        # Numba would compile a function again for each constant that it is called with.
        return load_or_compile(tuple(map(types.unliteral, signature)))


@cache
def _folder_lock(folder: str) -> Any:
    from filelock import FileLock

    return FileLock(Path(folder, "compiling.lock"))


@cache
def _source_digest(module_name: str) -> str:
    """Of a module's source and constants, and those of all that it imports from its package."""
    digest, names = hashlib.sha256(), [module_name]
    package = module_name.partition(".")[0] + "."
    for name in names:
        module = sys.modules[name]
        digest.update(Path(inspect.getfile(module)).read_bytes())
        for key, value in list(vars(module).items()):
            if key.isupper() and isinstance(value, int | float | np.ndarray):  # it has no `home`
                digest.update(np.asarray(value, float).tobytes())
            home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", "")
            if str(home).startswith(package) and home not in names:
                names.append(home)
    return digest.hexdigest()[:12]


def run_search(search: Any, arguments: tuple[Any, ...], steps: Ints, budget: Budget) -> int | None:
    """Call a compiled search that stops when `steps[0]` is negative; None if the budget ends first.

    A long one runs in another thread, so that this one can watch the clock and see Ctrl-C.
    """
    if budget.spent:
        return None
    if steps[0] <= _STEPS_WORTH_A_THREAD:
        return int(search(*arguments))
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(search, *arguments)
        try:
            while not budget.spent:
                if wait([call], _POLL_S).done:
                    return int(call.result())
        finally:
            # The search may overwrite this, so it is repeated, and the result is never used.
            while not call.done():
                steps[0] = -1
                wait([call], _POLL_S)
    return None
