"""A problem file's functions and constants, with a check on all that they return.

From here on every problem is minimised: a cost is the objective, negated if that is maximised.
"""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Meta

from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.errors import InputError, ProblemError, located, shown
from vnoma_opt.core.fields import Amount, Record, plain, validate
from vnoma_opt.core.limits import TOLERANCE
from vnoma_opt.core.score import Score
from vnoma_opt.own.calls import DEFAULT_LIMIT_S, Caller
from vnoma_opt.own.slots import Slot, copied
from vnoma_opt.own.space import Decision, Space

T = TypeVar("T")

_PROBES = 16
_LEAST_LIMIT_SIZE = 1e-4
FINITE = "finite objective"
"""The limit that a decision breaks if its objective is infinitely bad."""


class Constants(Record, frozen=True):
    SENSE: Literal["min", "max"] = "min"
    UNIT: str = ""
    TOLERANCE: Amount = TOLERANCE
    CALL_TIME_LIMIT_S: Annotated[float, Meta(gt=0)] = DEFAULT_LIMIT_S


class Value(NamedTuple):
    """What the evaluator says, before the tolerance is applied."""

    cost: float
    excess: dict[str, Floats]

    @property
    def worst(self) -> float:
        """The largest excess, or 0."""
        return max([0.0, *(float(each.max(initial=0)) for each in self.excess.values())])


class ProblemFile:
    """What a whole problem and a variant have in common."""

    def __init__(self, module: ModuleType, path: Path) -> None:
        self.module, self.file = module, path.name
        given = {n: vars(module)[n] for n in Constants.__struct_fields__ if n in vars(module)}
        with located(f"{self.file}: "):
            self.constants = validate(given, Constants)
        self.call = Caller(path, self.constants.CALL_TIME_LIMIT_S)
        self.sign = -1 if self.constants.SENSE == "max" else 1
        self.tolerance = self.constants.TOLERANCE

    def has(self, name: str) -> bool:
        return callable(getattr(self.module, name, None))

    def require(self, **signatures: str) -> None:
        for name, parameters in signatures.items():
            if not self.has(name):
                raise ProblemError(f"{self.file}: defines no function {name}({parameters})")
        self.allow(**signatures)

    def allow(self, **signatures: str) -> None:
        """Those of the functions that exist must take these parameters."""
        for name in filter(self.has, signatures):
            function = getattr(self.module, name)
            try:
                inspect.signature(function).bind(*signatures[name].split(","))
            except TypeError as error:
                raise ProblemError(
                    f"{self.call.place(function)}: expected {name}({signatures[name]}): {error}"
                ) from None

    def ask(
        self, function: Any, read: Callable[[Any], T], *arguments: Any, call: Caller | None = None
    ) -> T:
        """Call a function of the file, or the one of that name, and `read` what it returns."""
        function = getattr(self.module, function) if isinstance(function, str) else function
        # The file may change the dictionaries that it is given.
        own = [dict(each) if isinstance(each, Slot) else each for each in arguments]
        returned = (call or self.call)(function, *own)
        try:
            return read(returned)
        except InputError as error:
            complaint = f"in what it returned, {error}"
            if "NaN" in complaint and len(own) > 1 and isinstance(own[-1], dict):
                complaint += (
                    f", given {str(plain(own[-1]))[:300]}. It is called all over the decision "
                    "space, at the ends of each Box too"
                )
            raise (call or self.call).bad_result(complaint, function, *own) from None

    def shown(self, cost: float) -> str:
        return f"{self.sign * cost + 0.0:.9g} {self.constants.UNIT}".strip()

    def broken(self, value: Value) -> dict[str, Floats]:
        return {name: np.where(x > self.tolerance, x, 0.0) for name, x in value.excess.items()}

    def within_default_tolerance(self, value: Value) -> list[str]:
        """The limits that hold only thanks to a tolerance which the file did not choose."""
        if "TOLERANCE" in vars(self.module):
            return []
        return [name for name, x in value.excess.items() if 0 < x.max(initial=0) <= self.tolerance]

    def require_size(self, name: str, values: Iterable[Value]) -> None:
        """The default tolerance would hide a limit whose excess is tiny in all these values."""
        size = 0.0
        for value in values:
            size = max(size, np.abs(value.excess.get(name, 0.0)).max(initial=0))
            if size >= _LEAST_LIMIT_SIZE:
                return
        if size:
            raise ProblemError(
                f"{self.file}: the excess of {name} is only about {size:.1g} in size, so the "
                f"TOLERANCE of {self.tolerance:g} would hide that it is broken. Write it as "
                "`used / most - 1`, or set TOLERANCE in the file"
            )

    def verdict(self, value: Value) -> str:
        """The evaluator's, in words."""
        for name, excess in value.excess.items():
            if excess.max(initial=0) > self.tolerance:
                at = f"[{excess.argmax()}]" if len(excess) > 1 else ""
                return f"{self.shown(value.cost)}, and {name}{at} is broken by {excess.max():.6g}"
        return f"{self.shown(value.cost)}, and every limit holds"


class Definition(ProblemFile):
    """A whole problem. Its decisions are vectors of the slot's `Space`."""

    def __init__(self, module: ModuleType, path: Path) -> None:
        super().__init__(module, path)
        self._sized_limits = WeakKeyDictionary[Space, set[str]]()
        self.require(generate="rng", decision_space="slot")
        self.episodic = self.has("step") and (self.has("observe") or self.has("start"))
        if self.episodic:
            self.require(start="slot", observe="slot, t, state", step="slot, t, state, action")
        else:
            self.require(evaluate="slot, decision")
        self.allow(model="slot", bound="slot", exact="slot, gap, time_limit")
        self.allow(**dict.fromkeys(("evaluate", "complete", "repair"), "slot, decision"))
        self.allow(plot="slot, decision, axes")

    def space(self, slot: Slot) -> Space:
        def read(returned: Any) -> Space:
            space = Space.of(returned)
            _ = self.episodic and space.steps  # refuses parts that lack the step's axis
            return space

        known = slot.space
        if not (known and known[0] is self):
            known = slot.space = self, self.ask("decision_space", read, slot)
        space: Space = known[1]
        return space

    def value(self, slot: Slot, vector: Floats) -> Value:
        value = self._value(slot, vector)
        for name in self.within_default_tolerance(value):
            space = self.space(slot)
            if name not in (passed := self._sized_limits.setdefault(space, set())):
                points = np.random.default_rng(0).random((_PROBES, len(space)))
                self.require_size(name, (self._value(slot, space.from_unit(p)) for p in points))
                passed.add(name)
        return value

    def _value(self, slot: Slot, vector: Floats) -> Value:
        if not self.has("evaluate"):
            return self.value_by_steps(slot, vector)
        return self.ask("evaluate", self._read_value, slot, self.space(slot).decision(vector))

    def score(self, slot: Slot, decision: Decision) -> Score:
        value = self.value(slot, self.space(slot).vector(decision))
        excess = {FINITE: np.zeros(1)} | self.broken(value)
        return Score(np.array([value.cost]), np.array([np.nan]), excess)

    def changed_by(self, name: str, slot: Slot, vector: Floats) -> Floats:
        """A decision after the file's `complete` or `repair`, if it has that function."""
        space = self.space(slot)
        return (
            self.ask(name, space.vector, slot, space.decision(vector)) if self.has(name) else vector
        )

    def _read_value(self, returned: Any) -> Value:
        if not (isinstance(returned, tuple | list) and len(returned) == 2):
            raise InputError(f"expected (objective, {{limit: excess}}), got {shown(returned)}")
        cost, excess = self.sign * number("the objective", returned[0]), read_limits(returned[1])
        if cost == -math.inf:
            raise InputError(f"the objective is {self.sign * cost}, so there is no optimum")
        return Value(cost, excess | {FINITE: np.ones(1) * cost} if cost == math.inf else excess)

    # A slot that is no episode has one step, in which the whole slot is observed.
    def steps(self, slot: Slot) -> list[tuple[Any, Space]]:
        space = self.space(slot)
        return space.steps if self.episodic else [(np.arange(len(space)), space)]

    def start(self, slot: Slot) -> dict[str, Any]:
        return self.ask("start", copied, slot) if self.episodic else {}

    def observe(self, slot: Slot, t: int, state: dict[str, Any]) -> dict[str, Any]:
        """A copy, because a view of one step's row would hold the later rows too."""
        return (
            self.ask("observe", copied, slot, t, deepcopy(state)) if self.episodic else copied(slot)
        )

    def step(
        self, slot: Slot, t: int, state: dict[str, Any], action: Floats
    ) -> tuple[dict[str, Any], Value]:
        def read(returned: Any) -> tuple[dict[str, Any], Value]:
            if not (isinstance(returned, tuple | list) and len(returned) == 3):
                expected = "(state, objective, {limit: excess})"
                raise InputError(f"expected {expected}, got {shown(returned)}")
            return copied(returned[0]), self._read_value(returned[1:])

        if not self.episodic:
            return state, self.value(slot, action)
        return self.ask("step", read, slot, t, state, self.space(slot).steps[t][1].decision(action))

    def value_by_steps(self, slot: Slot, vector: Floats) -> Value:
        state, cost, excess = self.start(slot), 0.0, dict[str, list[Floats]]()
        for t, (places, _) in enumerate(self.steps(slot)):
            state, value = self.step(slot, t, state, vector[places])
            cost += value.cost
            for name, each in value.excess.items():
                excess.setdefault(name, []).append(each)
        return Value(cost, {name: np.concatenate(each) for name, each in excess.items()})


def number(name: str, returned: Any) -> float:
    if (array := real(name, returned)).size != 1:
        raise InputError(f"{name} is not one number, but has the shape {np.shape(returned)}")
    return float(array[0])


def read_limits(returned: Any) -> dict[str, Floats]:
    if not isinstance(returned, Mapping):
        raise InputError(f"expected the limits as {{name: excess}}, got {shown(returned)}")
    return {str(name): real(f"the excess of {name}", each) for name, each in returned.items()}


def real(name: str, returned: Any) -> Floats:
    try:
        array = np.asarray(returned)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind == "b":  # `used <= most` would be read the wrong way round
        raise InputError(f"{name} is true or false; give a number, such as `used - most`")
    if array.dtype.kind not in "fiu":
        raise InputError(f"{name} is no real number or array: {shown(returned)}")
    if np.isnan(array).any():
        raise InputError(f"{name} is NaN")
    return array.astype(float).ravel()
