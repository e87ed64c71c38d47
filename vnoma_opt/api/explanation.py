"""What `explain` finds, as plain data and in words."""

import math
from textwrap import fill
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from vnoma_opt.api.verdict import Status
from vnoma_opt.core.score import Objective
from vnoma_opt.core.text import aligned, in_a_list, numbered
from vnoma_opt.core.units import with_prefix

if TYPE_CHECKING:
    from pandas import DataFrame

AMPLE = 1000
"""In the search for a cause, a limit that is this many times its size counts as removed."""


class LimitUse(Struct, frozen=True, kw_only=True):
    """How full a limit is at the optimum, and what raising it would save.

    A row for a whole kind of limit gives the means over its places and slots, and the saving of
    raising all of them at once.

    Attributes:
        limit: The kind of limit, such as `"cache"`.
        place: Such as `"station 2"`. None for the whole kind.
        unit: The unit of `used`, `capacity` and `raised`.
        used: How much the optimum takes.
        capacity: How much there is.
        share: `used` over `capacity`. None if there is no capacity.
        fullest: The largest share at any one place.
        raised: The capacity with which the instance was solved again. None if it was not.
        saving: The best cost found before, less the best cost found after.
        saving_low: The true optimum is proven to fall by at least this.
        saving_high: The true optimum is proven to fall by at most this.
    """

    limit: str
    place: str | None
    unit: str
    used: float
    capacity: float
    share: float | None
    fullest: float | None
    raised: float | None = None
    saving: float | None = None
    saving_low: float | None = None
    saving_high: float | None = None


class LimitsAt(Struct, frozen=True):
    """One kind of limit at some of its places.

    Attributes:
        limit: The kind of limit, such as `"bandwidth"`.
        place: What has one such limit each, such as `"RSU"`. None if the slot has a single one.
        indices: Which of these places.
        unit: The unit of `capacity` and `raised`.
        capacity: How much there is at each of them.
        raised: In a remedy, how much at each of them makes the slot feasible.
    """

    limit: str
    place: str | None
    indices: tuple[int, ...]
    unit: str
    capacity: tuple[float, ...]
    raised: tuple[float, ...] = ()

    def __str__(self) -> str:
        where = f" of {numbered(self.place, self.indices)}" if self.place else ""
        return f"the {self.limit}{where}"

    def _change(self) -> str:
        old, new = ([with_prefix(x, self.unit) for x in xs] for xs in (self.capacity, self.raised))
        if len(set(old)) == len(set(new)) == 1:
            return f"from {old[0]} to {new[0]}"
        pairs = zip(self.capacity, self.raised, strict=True)
        shares = {f"by {after / before - 1:,.0%}" if before else "" for before, after in pairs}
        return (len(shares) == 1 and shares.pop()) or f"to {in_a_list(new)}"


class Conflict(Struct, frozen=True, kw_only=True):
    """Why a slot is infeasible, and what would help. A proof or a decision backs each claim.

    Attributes:
        slot: The slot's index.
        tasks: The slot is infeasible even if it has only these tasks. An own problem has none.
        limits: It then stays infeasible if all other limits are 1,000 times as large.
        remedies: Raising any one of these makes the whole slot feasible.
        leave_out: The slot is feasible without these tasks. Empty if no task was found that can
            stay.
        minimal: Whether no task or limit can be left out of these sets. It is false if a test ran
            out of time.
    """

    slot: int
    tasks: tuple[int, ...]
    limits: tuple[LimitsAt, ...]
    remedies: tuple[LimitsAt, ...]
    leave_out: tuple[int, ...]
    minimal: bool

    def _sentences(self) -> list[str]:
        served = "cannot all be served" if self.tasks[1:] else "cannot be served"
        cause = f"Even without any other task, {numbered('task', self.tasks)} {served}. "
        cause *= bool(self.tasks)
        if self.limits:
            cause += (
                f"These limits prevent it: {'; '.join(map(str, self.limits))}. It does not "
                f"help to make the other limits {AMPLE:,} times as large."
            )
        else:
            cause += f"It does not help to make the limits {AMPLE:,} times as large."
        helps = [f"Raise {each} {each._change()}." for each in self.remedies]
        helps += [f"Leave out {numbered('task', self.leave_out)}."] if self.leave_out else []
        lines = [f"Slot {self.slot} has no feasible decision.", cause]
        lines += ["Any one of these changes makes the slot feasible:", *helps] if helps else []
        if not self.minimal:
            lines.append("Some tests ran out of time, so smaller sets and changes may exist.")
        return lines


class Explanation(Struct, frozen=True, kw_only=True):
    """Why the optimum is what it is. Print it to read it.

    Attributes:
        status: `optimal`, `feasible` if the optimum was not proven, `infeasible` or `no_solution`.
        objective: The cost of the best decisions found.
        bound: No feasible decisions cost less.
        unit: The unit of the cost and of the savings.
        maximised: Whether the objective is maximised, so that a saving is a gain in it.
        resolution: Savings count as proven if they are known to within this.
        limits: Each kind of limit, followed by its single places if those were asked for.
        conflict: The cause, if a slot is infeasible.
    """

    status: Status
    objective: float | None
    bound: float | None
    unit: str
    maximised: bool = False
    resolution: float = 0.0
    limits: tuple[LimitUse, ...] = ()
    conflict: Conflict | None = None

    def table(self) -> list[tuple[str, ...]]:
        """Put the limits in words. A single place is listed only if raising it may save something.

        Returns:
            The header and the rows, or nothing if there is no feasible decision.
        """
        rows = [
            (
                f"  {each.place}" if each.place else each.limit,
                with_prefix(each.used, each.unit),
                with_prefix(each.capacity, each.unit),
                _fullness(each),
                "-" if each.raised is None else with_prefix(each.raised, each.unit),
                self._saving(each),
            )
            for each in self.limits
            if not each.place or (each.raised is not None and not self._saves_nothing(each))
        ]
        return [("limit", "used", "of", "full", "raised to", self._saves), *rows] if rows else []

    def sentences(self) -> list[str]:
        """Say what matters most, and how sure that is.

        Returns:
            Whole sentences, in the order in which to read them.
        """
        if self.conflict:
            return self.conflict._sentences()
        if self.objective is None:
            return ["The time ran out before a feasible decision or a proof that there is none."]
        kinds = [each for each in self.limits if not each.place and each.raised is not None]
        best = max(kinds, key=lambda each: each.saving_low or 0.0, default=None)
        proven = all(self._is_proven(each) for each in self.limits if each.raised is not None)
        lines = []
        if best and proven and (best.saving_low or 0.0) > 0 and not self._saves_nothing(best):
            lines.append(f"Raising the {best.limit} {self._saves} the most: {self._saving(best)}.")
        elif kinds and all(map(self._saves_nothing, kinds)):
            lines.append(f"None of these changes {self._saves} anything.")
        if self.status != "optimal":
            lines.append("The optimum is not proven, so this shows the best decision found.")
        lines.append(
            "Each saving comes from solving again with only that limit raised. A line for a whole "
            "kind of limit shows its mean, and raises it everywhere at once."
        )
        within = f"proven to within {self._cost(self.resolution, 2)}."
        lines.append(
            f"The savings are {within}"
            if proven
            else "Where a proof was not finished, the saving is unknown or lies in the range "
            f"shown. The other savings are {within}"
        )
        return lines

    def to_pandas(self) -> "DataFrame":
        """Make a table of `limits`.

        Returns:
            A pandas DataFrame with a row for each `LimitUse`, and its attributes as the columns.
        """
        from pandas import DataFrame

        names = LimitUse.__struct_fields__
        frame = DataFrame(map(structs.astuple, self.limits), columns=list(names))
        return frame.astype(dict.fromkeys(names[names.index("used") :], float))

    def __str__(self) -> str:
        table = aligned(self.table())
        return "\n".join(
            [*table, *[""] * bool(table), *(fill(each, 96) for each in self.sentences())]
        )

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """How a notebook shows it."""
        printer.text(str(self))

    @property
    def _saves(self) -> str:
        return "gains" if self.maximised else "saves"

    def _cost(self, value: float, digits: int = 4) -> str:
        return Objective(unit=self.unit).shown(value, digits)

    def _is_proven(self, use: LimitUse) -> bool:
        low, high = _range(use)
        return high - low <= self.resolution

    def _saves_nothing(self, use: LimitUse) -> bool:
        low, high = _range(use)
        return -self.resolution <= low <= 0 and high <= self.resolution

    def _saving(self, use: LimitUse) -> str:
        low, high = _range(use)
        if use.raised is None:
            return "-"
        if self._saves_nothing(use):
            return "nothing"
        if use.saving is None or math.isinf(high - low):
            return "unknown"
        if not self._is_proven(use):
            return f"{low:.4g} to {self._cost(high)}"
        return f"{self._cost(use.saving)} ({use.saving / abs(self.objective or 1):.2%})"


def _range(use: LimitUse) -> tuple[float, float]:
    low, high = use.saving_low, use.saving_high
    return -math.inf if low is None else low, math.inf if high is None else high


def _fullness(use: LimitUse) -> str:
    if use.share is None:
        return "-"
    mean, most = f"{use.share:.0%}", f"{use.fullest:.0%}"
    return mean if mean == most else f"{mean} (fullest {most})"
