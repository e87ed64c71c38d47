"""What a report needs of a problem in order to explain a decision."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vnoma_opt.core.arrays import Floats, Ints

IDLE = -1
"""The kind of a vehicle that has no task."""
NO_SITE = -1
"""The site of a task that runs off the map: in its vehicle, or in the cloud."""


@dataclass(frozen=True, kw_only=True)
class Anatomy:
    kinds: tuple[str, ...]
    """The ways in which a task can be run."""
    site: str
    """What the places on the map are called."""
    deadline: str
    """The constraint that a late task breaks."""
    baseline_does_nothing: bool
    """Whether the share of the possible saving over the baseline is a score."""
    place: Callable[[Any, Any], tuple[Ints, Ints]]
    """From a slot and a decision, each task's kind and the site that runs it."""
    positions: Callable[[Any], tuple[Floats, Floats]]
    """Of a slot's tasks and of the sites, in metres."""
