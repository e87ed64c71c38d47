"""A process that runs calls for its parent, and that can be killed with all that it started."""

import math
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.spawn import get_executable
from queue import Empty, SimpleQueue
from typing import IO, Any, Literal, TypeVar

import cloudpickle

from vnoma_opt.core.clock import announce_compiling, clock_stopped
from vnoma_opt.core.errors import InputError, ToolkitFault
from vnoma_opt.parallel.serve import END_OF_CALL, NEW_CALL, STOP, kill_family

T = TypeVar("T")

START_UP_S = 60.0
"""What a call may take before it starts its own clock: imports, and loading its input."""

_SERVE = "from vnoma_opt.parallel.serve import serve; serve()"
_WATCH = (
    "import sys; sys.stdin.read(); import site; site.main(); "
    "from vnoma_opt.parallel.serve import kill_family; kill_family({})"
)
_FAILURES = ("no room", "fault", "refused", "raised", "died", "overran")
_TRACEBACK_S = 0.2
_POLL_S = 0.1
_LAST_PRINTS_S = 5.0
_OUTPUT_KEPT = 4000
_NOISE = re.compile(
    r"Extension modules: .*|Thread 0x.*\n(?:  File .*\n)*?  File .* in _listen\n(?:  File .*\n)*\n"
    r'|  File ".*vnoma_opt[/\\](?:api|parallel)[/\\]\w+\.py".*\n'
    r'|  File "<string>".*| 0x[0-9a-f]{8,}'
)
"""The parts of faulthandler's dump that are about the worker, not the solver."""
_THREAD_SETTINGS = ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR", "RAYON")


@dataclass
class CallFailed(Exception):
    status: Literal["crashed", "timeout"]
    message: str
    traceback: str | None = None
    killed_from_outside: bool = False
    refused: bool = False
    """It raised `InputError`."""


class Worker:
    """It outlives a call that raises, and is closed after any worse failure."""

    def __init__(self, *, echo: bool = False) -> None:
        """With `echo`, what the worker prints is passed on to standard error."""
        settings = {f"{library}_NUM_THREADS": "1" for library in _THREAD_SETTINGS}
        settings |= {
            "VECLIB_MAXIMUM_THREADS": "1",
            "PYTHONHASHSEED": "0",
            "PYTHONIOENCODING": "utf-8:backslashreplace",
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        }
        pipe, environment = subprocess.PIPE, os.environ | settings
        self._process = _python("-uPc", _SERVE, stdout=pipe, stderr=pipe, env=environment)
        # A solver stuck in compiled code cannot notice that its parent has died; a process can.
        self._watchdog = _python("-SPc", _WATCH.format(self._process.pid), env=environment)
        self._sending = threading.Lock()
        self.closed = False
        self._closing = threading.Lock()
        self._replies: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        self._output = b""
        self._log: Callable[[bytes], None] | None = None
        self._all_read = threading.Event()
        self._readers = [
            threading.Thread(target=self._read_replies, args=(self._process.stdout,), daemon=True),
            threading.Thread(
                target=self._read_output, args=(self._process.stderr, echo), daemon=True
            ),
        ]
        for reader in self._readers:
            reader.start()

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(
        self,
        function: Callable[..., T],
        *arguments: object,
        listen: Callable[[str, Any], None] = lambda kind, value: None,
    ) -> T:
        """Raises `CallFailed` unless the function returns, or `InputError` on a full disk.

        `listen` gets the messages that the function sends with `tell`.
        """
        self._send(cloudpickle.dumps((function, arguments), protocol=5))
        deadline, left_s = time.monotonic() + START_UP_S, 0.0
        with ExitStack() as stopped:
            while True:
                kind, value = self._next_reply(deadline)
                if kind == "returned":
                    return value  # type: ignore[no-any-return]
                if kind == "deadline":
                    deadline = value
                elif kind == "compiling":
                    announce_compiling()
                elif kind == "clock stopped":
                    stopped.enter_context(clock_stopped())
                    deadline, left_s = math.inf, deadline - time.monotonic()
                elif kind == "clock restarted":
                    stopped.close()
                    deadline = time.monotonic() + left_s
                elif kind not in _FAILURES:
                    listen(kind, value)
                else:
                    if kind not in ("raised", "refused"):
                        self.close()
                    raise self._failure(kind, value)

    @contextmanager
    def logging(self, log: Callable[[bytes], None]) -> Iterator[None]:
        """Give `log` all that is printed during the one call inside this block."""
        self._log = log
        self._all_read.clear()
        try:
            yield
        finally:
            if not self.closed:  # the reply can overtake the last prints, which have their own pipe
                self._all_read.wait(_LAST_PRINTS_S)
            self._log = None

    def request_stop(self) -> None:
        """Ask the call to end early with what it has."""
        self._send(STOP)

    def close(self) -> None:
        with self._closing:
            if self.closed:
                return
            self.closed = True
            kill_family(self._process.pid)
            kill_family(self._watchdog.pid)
            for process in (self._process, self._watchdog):
                process.wait()
                with suppress(OSError):
                    assert process.stdin
                    process.stdin.close()
            for reader in self._readers:
                reader.join(1.0)

    def _send(self, request: bytes | None) -> None:
        assert self._process.stdin
        with self._sending, suppress(OSError, ValueError):  # `call` notices a dead worker
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()

    def _next_reply(self, deadline: float) -> tuple[str, Any]:
        while time.monotonic() < deadline + _TRACEBACK_S or not self._replies.empty():
            try:
                return self._replies.get(timeout=_POLL_S)
            except Empty:
                # A forked child can hold the pipes open after the worker has died.
                if self._process.poll() is not None:
                    return "died", None
        return "overran", None

    def _failure(self, kind: str, value: Any) -> Exception:
        output = _NOISE.sub("", self._output.decode(errors="replace")).strip() or None
        match kind:
            case "no room":
                return InputError(f"a worker cannot write: {value}")
            case "fault":
                return ToolkitFault(value)
            case "refused":
                return CallFailed("crashed", value, refused=True)
            case "raised":
                return CallFailed("crashed", *value)
            case "overran":
                return CallFailed("timeout", "killed for overrunning its time limit", output)
        code = self._process.returncode
        if code >= 0:
            return CallFailed("crashed", f"exited with code {code}", output)
        message = f"died of signal {-code} ({signal.strsignal(-code)})"
        return CallFailed("crashed", message, output, -code in (signal.SIGKILL, signal.SIGTERM))

    def _read_replies(self, pipe: IO[bytes]) -> None:
        with pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._replies.put(pickle.load(pipe))
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1.0)  # for its own exit code, not that of our kill
        self._replies.put(("died", None))

    def _read_output(self, pipe: IO[bytes], echo: bool) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), 65536):
                printed = chunk.translate(None, NEW_CALL + END_OF_CALL)
                if (log := self._log) and printed:
                    log(printed)
                if END_OF_CALL in chunk:
                    self._all_read.set()
                output = (self._output + chunk.replace(END_OF_CALL, b"")).rpartition(NEW_CALL)[2]
                # Cut at a line's start: half of a path could not be stripped of its folders.
                cut = output[-_OUTPUT_KEPT:].partition(b"\n")[2]
                self._output = cut if len(output) > _OUTPUT_KEPT else output
                if echo:
                    sys.stderr.write(printed.decode(errors="replace"))


def _python(*arguments: str, **settings: Any) -> "subprocess.Popen[bytes]":
    """Start Python in a process group of its own, because Ctrl-C is the parent's to handle."""
    if sys.platform == "win32":
        settings["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
    command = [get_executable(), *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, **settings)
