"""An instance of any problem."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from vnoma_opt.api.problem_code import ProblemCode

SlotT = TypeVar("SlotT")


@dataclass(frozen=True, eq=False, repr=False)
class Instance(Generic[SlotT]):
    """A horizon of slots. Each slot is a problem of its own, and the cost is their sum.

    Its arrays are read-only: make a changed copy with `change` or `dataclasses.replace`.
    Every function that takes an instance checks it by the rules of an instance file.

    Args:
        problem: `"noma"`, `"edge-cloud"`, `"mec"`, or your own problem's `.py` file or entry point.
        slots: One or more of that problem's `Slot`. For your own problem, they are dictionaries.
        name: What results and reports call it.
        description: Free text, which is saved with it.
        code: Your own problem's file. `generate` and `load` fill it in.
    """

    problem: str
    slots: tuple[SlotT, ...]
    name: str | None = None
    description: str | None = None
    code: "ProblemCode | None" = None

    def __repr__(self) -> str:
        return f"Instance({self.problem!r}, name={self.name!r}, {len(self.slots)} slots)"
