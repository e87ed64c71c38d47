"""A sweep's setting in words and in a handy unit: `rsu_cpu_hz` = 3e10 is an RSU CPU of 30 GHz."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from vnoma_opt.core.errors import InputError
from vnoma_opt.core.units import in_base_units, unit_of, with_prefix
from vnoma_opt.reporting.text import span
from vnoma_opt.study.config import Style, as_list

_WORDS = {"coeff": "coefficient", "max": "most", "rsus": "RSUs", "tx": "transmit"} | {
    each.lower(): each for each in ("CPU", "RSU", "SIC", "SNR", "UAV")
}


@dataclass(frozen=True)
class Setting:
    name: str
    words: str
    unit: str
    size: float
    """Of that unit, in the setting's own."""

    @classmethod
    def of(cls, name: str, values: Sequence[Any], style: Style) -> "Setting":
        parts, unit = name.split("_"), unit_of(name)
        numbers = [abs(x) for value in values for x in as_list(value) if is_number(x)]
        if unit.startswith("cycles"):  # the unit is all that such a name says
            unit = unit * (name != "cycles_per_bit")
        elif unit:
            parts = parts[: -3 if "per" in parts else -1] or parts
        words = " ".join(_WORDS.get(each, each) for each in parts)
        words = style.labels.get(name, words[:1].upper() + words[1:])
        if not (unit and numbers):
            return cls(name, words, "", 1.0)
        if chosen := re.fullmatch(r"(.*?)\s*[(（]([^()]+)[)）]", words):  # the label names a unit
            with suppress(InputError):
                if is_number(size := _size(name, chosen[2])):
                    return cls(name, chosen[1], chosen[2], size)
        unit = with_prefix(max(numbers), unit).partition(" ")[2]
        return cls(name, words, unit, _size(name, unit))

    @property
    def label(self) -> str:
        return f"{self.words} ({self.unit})" if self.unit else self.words

    def shown(self, value: Any) -> str:
        """In the unit of the label."""
        if isinstance(value, list):
            ends = list(map(self.shown, value))
            return span(*ends) if len(ends) == 2 else ", ".join(ends)
        if not is_number(value):
            return "default" if value is None else str(value)
        return f"{value / self.size:.10g}".replace("-", "−").replace("e−", "e-")

    def named(self, value: Any) -> str:
        return f"{self.words} = {self.shown(value)} {self.unit}".strip()


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _size(name: str, unit: str) -> Any:
    """None for a unit that is no multiple of the setting's own, such as dBm."""
    one, zero = (in_base_units(name, f"{number}{unit}") for number in (1, 0))
    return one if zero == 0 else None
