"""The inside of a worker: take calls from the parent, one at a time, and answer them."""

import errno
import faulthandler
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, BinaryIO

from vnoma_opt.core.clock import Event, clock, report_to
from vnoma_opt.core.errors import InputError, ToolkitFault

NEW_CALL = b"\0"
"""Printed before each call, so that the parent can tell its output from the last one's."""
END_OF_CALL = b"\4"
"""Printed after each call, so that the parent can tell when it has read all of the output."""

STOP = None
"""Sent in place of a call, it sets `stop_requested`."""

stop_requested = threading.Event()
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_PACKAGE = Path(__file__).parents[1]
_replying = threading.RLock()
_replies: BinaryIO
_ends_at: float | None = None


def serve() -> None:
    global _replies, _ends_at
    # The pipes move out of reach: a solver's prints go to standard error, and its input is empty.
    requests, _replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable(all_threads=False)
    report_to(_follow_clock)
    calls: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, calls), daemon=True).start()
    while True:
        call, _ends_at = calls.get(), None
        os.write(2, NEW_CALL)
        try:
            function, arguments = pickle.loads(call)
            tell("returned", function(*arguments))
        except BaseException as error:  # a solver may call sys.exit
            tell(*_explain(error))
        faulthandler.cancel_dump_traceback_later()
        os.write(2, END_OF_CALL)


def tell(kind: str, value: object) -> None:
    """Send the parent a message."""
    message = pickle.dumps((kind, value))
    with _replying:
        _replies.write(message)
        _replies.flush()


def start_clock(seconds: float) -> None:
    """From now on the call has this long. Then it prints where it is, and the parent kills it."""
    global _ends_at
    seconds = min(seconds, 1e8)
    _ends_at = clock() + seconds
    tell("deadline", time.monotonic() + seconds)
    faulthandler.dump_traceback_later(seconds, file=2)


def _follow_clock(event: Event) -> None:
    """Compiling does not count against the call's time."""
    tell(event, None)
    if event == "clock stopped":
        faulthandler.cancel_dump_traceback_later()
    elif event == "clock restarted" and _ends_at is not None:
        faulthandler.dump_traceback_later(max(_ends_at - clock(), 1e-3), file=2)


def _listen(requests: BinaryIO, calls: SimpleQueue[bytes]) -> None:
    with suppress(EOFError):  # the parent is gone, so the watchdog ends this process
        while True:
            if (call := pickle.load(requests)) is STOP:
                stop_requested.set()
            else:
                calls.put(call)


def kill_family(pid: int) -> None:
    """Kill a worker's descendants, the orphans left in its process group, and the worker."""
    import psutil

    with suppress(psutil.Error):
        worker = psutil.Process(pid)
        for child in worker.children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
        if sys.platform == "win32":
            worker.kill()
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def _explain(error: BaseException) -> tuple[str, Any]:
    for cause in (error, error.__cause__, error.__context__):
        if isinstance(cause, OSError) and cause.errno in _NO_ROOM:
            return "no room", cause.strerror
    if isinstance(error, ToolkitFault):
        return "fault", str(error)
    if isinstance(error, InputError):
        return "refused", str(error)
    trace = traceback.TracebackException.from_exception(error)
    while trace.stack[1:] and Path(trace.stack[0].filename).is_relative_to(_PACKAGE):
        del trace.stack[0]
    text = "".join(trace.format())
    os.write(2, text.encode(errors="backslashreplace"))
    return "raised", (f"{type(error).__name__}: {error}", text)
