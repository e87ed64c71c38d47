"""ns-2 mobility scripts, played into a table of the points at which each node turns or stops."""

import math
import re

from vnoma_opt.core.errors import InputError
from vnoma_opt.roads.columns import GENERATED, Columns
from vnoma_opt.roads.layouts import LAYOUTS

NS2 = Columns.generated("x y time id", "metres", LAYOUTS["ns2"])
_NUMBER = r"\s+([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d\d?)?)"
_COMMAND = re.compile(
    rf'(?:\$ns_?\s+at{_NUMBER}\s+["{{]\s*)?\\?\$node_\((\w+)\)\s+'
    rf'(?:set\s+([XYZ])_{_NUMBER}|setdest{_NUMBER * 3})\s*["}}]?\s*;?\s*(?:#.*)?'
)

_Turn = tuple[float, complex]
"""A time, and a position as x + iy."""


def ns2_rows(lines: list[str]) -> str:
    """As in ns-2, each node exists from time 0 to the end, and waits where it arrives."""
    commands = []
    for number, line in enumerate(map(str.strip, lines), start=1):
        if command := _COMMAND.fullmatch(line):
            commands.append(command)
        elif not line.startswith("#") and re.search(r"setdest|set [XY]_", line):
            raise InputError(f"line {number}: {line[:60]!r} is no whole ns-2 movement; correct it")
    paths: dict[str, list[_Turn]] = {}
    for command in sorted(commands, key=lambda command: float(command[1] or "-inf")):
        _, node, axis, value, x, y, speed = command.groups()
        path, time = paths.setdefault(node, [(0.0, 0j)]), max(float(command[1] or 0), 0.0)
        if axis in ("X", "Y"):
            if path[-1][0] != time:  # it jumps, within a millisecond
                _stop(path, max(time - 0.001, 0.0))
            at = path[-1][1]
            to = complex(float(value), at.imag) if axis == "X" else complex(at.real, float(value))
            path.append((time, to))
        elif not axis:
            at, to = _stop(path, time), complex(float(x), float(y))
            if float(speed) > 0:
                path.append((time + abs(to - at) / float(speed), to))
    end = max((math.ceil(path[-1][0] * 1000) / 1000 for path in paths.values()), default=0)
    return "".join(
        GENERATED.join([str(at.real), str(at.imag), time, node]) + "\n"
        for node, path in paths.items()
        for time, at in {f"{time:.3f}": at for time, at in [*path, (end, path[-1][1])]}.items()
    )


def _stop(path: list[_Turn], time: float) -> complex:
    """End a node's path at a time, which may cut its last movement short."""
    arrival, at = path[-1]
    if arrival > time:
        while path[-1][0] > time:
            arrival, to = path.pop()
        left, origin = path[-1]
        at = origin + (to - origin) * (time - left) / (arrival - left)
    path.append((time, at))
    return at
