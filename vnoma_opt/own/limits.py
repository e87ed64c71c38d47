"""The `LIMIT_USE` of a problem file, as `explain` measures and raises them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.errors import InputError, ProblemError, unknown
from vnoma_opt.core.limit_spec import Limit, LimitSpec
from vnoma_opt.core.units import unit_of
from vnoma_opt.own.definition import Definition, real
from vnoma_opt.own.slots import Slot
from vnoma_opt.own.space import Decision


def limit_spec(definition: Definition, sample: Slot) -> LimitSpec | None:
    given, where = getattr(definition.module, "LIMIT_USE", {}), f"{definition.file}: LIMIT_USE"
    if not (isinstance(given, Mapping) and all(map(callable, given.values()))):
        raise ProblemError(f"{where}: expected {{name: function of a slot and a decision}}")
    numbers = [name for name, value in sample.items() if np.asarray(value).dtype.kind in "if"]
    for name in given.keys() - set(numbers):
        raise ProblemError(f"{where}: {unknown('number of a slot', str(name), numbers)}")
    limits = tuple(_limit(definition, name, used, sample[name]) for name, used in given.items())
    return LimitSpec(limits, only_tasks=lambda slot, _: slot) if limits else None


def _limit(definition: Definition, name: str, function: Any, sample: Any) -> Limit:
    def capacity(slot: Slot) -> Floats:
        if name not in slot:
            raise InputError(f"a slot has no {name}, which {definition.file} lists in LIMIT_USE")
        return np.ravel(slot[name]).astype(float)

    def used(slot: Slot, decision: Decision) -> Floats:
        def read(returned: Any) -> Floats:
            if len(amounts := real(f"the use of {name}", returned)) != (
                count := len(capacity(slot))
            ):
                raise InputError(f"{name} has {count} numbers, but its use has {len(amounts)}")
            return amounts

        return definition.ask(function, read, slot, decision)

    def with_capacity(slot: Slot, raised: Floats) -> Slot:
        raised, old = raised.reshape(np.shape(slot[name])), np.asarray(slot[name])
        stays_whole = old.dtype.kind == "i" and (raised == raised.round()).all()
        return Slot(slot | {name: raised.astype(int) if stays_whole else raised})

    return Limit(
        name=name,
        place="entry" if np.ndim(sample) else None,
        unit=unit_of(name),
        capacity=capacity,
        used=used,
        with_capacity=with_capacity,
        whole=np.asarray(sample).dtype.kind == "i",
    )
