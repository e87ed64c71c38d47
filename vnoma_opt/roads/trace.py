"""A trace as it was read, whatever its format."""

from collections import Counter
from dataclasses import dataclass, field

from vnoma_opt.roads.fixes import Fixes
from vnoma_opt.roads.options import Coordinates


@dataclass
class Trace:
    kind: str
    fixes: Fixes
    timed: bool = True
    coordinates: Coordinates | None = None
    """What the file says, if anything."""
    steps_ms: set[int] = field(default_factory=set)
    """A simulation's steps, the empty ones included. A GPS table has none."""
    left_out: Counter[str] = field(default_factory=Counter)
    """How many of each kind of thing were not used."""
    notes: list[str] = field(default_factory=list)
