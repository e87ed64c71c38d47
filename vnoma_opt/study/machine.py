"""The machine and the versions that a record was made with."""

import os
import platform
import re
from functools import cache
from importlib import metadata
from pathlib import Path

import vnoma_opt

_LIBRARIES = ("numpy", "scipy", "highspy", "pyomo", "cvxpy", "clarabel", "torch")


def toolkit_version() -> str:
    return vnoma_opt.__version__


@cache
def this_machine() -> str:
    """No host or user name: reports get published."""
    found = ((name, next(iter(metadata.distributions(name=name)), None)) for name in _LIBRARIES)
    versions = "".join(f", {name} {each.version}" for name, each in found if each)
    return (
        f"{_processor()}, {os.cpu_count()} cores, {platform.system()}; "
        f"vnoma-opt {toolkit_version()}, Python {platform.python_version()}{versions}"
    )


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"model name\s*: (.*)", listing.read_text())
    return named[1] if named else platform.processor() or platform.machine()
