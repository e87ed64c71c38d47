"""A sweep's setting in words and in a handy unit: `rsu_cpu_hz` = 3e10 is an RSU CPU of 30 GHz."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from vnoma_opt.core.errors import InputError
from vnoma_opt.core.units import in_base_units, unit_of, with_prefix
from vnoma_opt.reporting.text import span
from vnoma_opt.study.config import Style, as_list

_WORDS = {"coeff": "coefficient", "max": "most", "rsus": "RSUs", "tx": "transmit"} | {
    each.lower(): each for each in ("CPU", "RSU", "SIC", "SNR", "UAV")
}
_MOST_DIGITS = 10


@dataclass(frozen=True)
class Setting:
    name: str
    words: str
    unit: str = ""
    size: float = 1.0
    """Of that unit in the setting's own or, for decibels, of their level 0."""
    decibels: bool = False
    digits: int = _MOST_DIGITS

    @classmethod
    def of(cls, name: str, values: Sequence[Any], style: Style, written: str = "") -> "Setting":
        """In the unit that the label names, or else in the one that the study was `written` in."""
        numbers = {x for value in values for x in as_list(value) if is_number(x)}
        setting = cls(name, style.labels.get(name) or _words(name))
        if not numbers:
            return setting
        choices = [(setting.words, written)]
        if labelled := re.fullmatch(r"(.*?)\s*[(（]([^()]+)[)）]", setting.words):
            choices.insert(0, (labelled[1], labelled[2]))
        if name != "cycles_per_bit":  # its words say its unit
            usual = with_prefix(max(map(abs, numbers)), unit_of(name)).partition(" ")[2]
            choices.append((setting.words, usual))
        for words, unit in choices:
            with suppress(InputError):
                zero, one = (in_base_units(name, f"{number}{unit}") for number in (0, 1))
                if is_number(one) and (not zero or min(numbers) > 0):
                    setting = cls(name, words, unit, zero or one, decibels=bool(zero))
                    break
        return replace(setting, digits=_digits(set(map(setting.position, numbers))))

    @property
    def label(self) -> str:
        return f"{self.words} ({self.unit})" if self.unit else self.words

    def position(self, value: float) -> float:
        """In the unit of the label."""
        return round(10 * math.log10(value / self.size), 9) if self.decibels else value / self.size

    def shown(self, value: Any) -> str:
        if isinstance(value, list):
            ends = list(map(self.shown, value))
            return span(*ends) if len(ends) == 2 else ", ".join(ends)
        if not is_number(value):
            return "default" if value is None else str(value)
        return as_text(_rounded(self.position(value), self.digits))

    def named(self, value: Any) -> str:
        return f"{self.words} = {self.shown(value)} {self.unit}".strip()


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def as_text(number: float) -> str:
    return f"{number + 0:.{_MOST_DIGITS}g}".replace("-", "−").replace("e−", "e-")


def _words(name: str) -> str:
    parts, unit = name.split("_"), unit_of(name)
    if unit and not unit.startswith("cycles"):  # the unit is all that such a name says
        parts = parts[: -3 if "per" in parts else -1] or parts
    words = " ".join(_WORDS.get(each, each) for each in parts)
    return words[:1].upper() + words[1:]


def _digits(numbers: set[float]) -> int:
    """Values that someone typed stay whole. Computed ones get only what tells them apart."""
    if all(math.isclose(_rounded(each, 8), each, rel_tol=1e-12) for each in numbers):
        return 8
    enough = (n for n in range(3, 10) if len({_rounded(x, n) for x in numbers}) == len(numbers))
    return next(enough, _MOST_DIGITS)


def _rounded(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")
