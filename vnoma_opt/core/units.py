"""Numbers with units, such as "10MB" or "23dBm". A field's name ends in its base unit."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Context, Decimal
from typing import Any

from vnoma_opt.core.errors import InputError, shown

NUMBER = r"[+-]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d{1,4})?"
_AMOUNT = re.compile(rf"({NUMBER})\s*([^\W\d_][\w/ ]*)?")
_EXACT = Context(prec=60, traps=[])
"""In decimals, "8.1GHz" is the same float as 8.1e9."""

_PREFIXES = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
_WORDS = {"": 1, "kilo": 10**3, "mega": 10**6, "giga": 10**9, "tera": 10**12}

Convert = int | Decimal | Callable[[Decimal], Decimal]


def _multiples(*symbols: str, size: int = 1) -> dict[str, Convert]:
    """Symbols take k, M, G and T. Those that are words also take kilo, mega, giga and tera."""
    return {
        prefix + symbol: size * factor
        for symbol in symbols
        for prefix, factor in (_PREFIXES | (_WORDS if len(symbol) > 2 else {})).items()
    }


def _decibels(reference: str) -> Convert:
    return lambda level: _EXACT.power(10, level / 10) * Decimal(reference)


@dataclass(frozen=True)
class _Quantity:
    unit: str
    examples: str
    any_case: Mapping[str, Convert]
    as_written: Mapping[str, Convert] = field(default_factory=dict)
    """Symbols that mean something else in another letter case."""

    def in_base_unit(self, number: str, symbol: str) -> float:
        loose = {key.lower(): each for key, each in self.any_case.items()}
        if convert := self.as_written.get(symbol) or loose.get(symbol.lower()):
            value = Decimal(number)
            return float(convert(value) if callable(convert) else _EXACT.multiply(value, convert))
        if self.unit.startswith("bit") and symbol.lower() in map(str.lower, self.as_written):
            size, rate = symbol[0].upper().replace("K", "k"), self.unit.removeprefix("bit")
            raise InputError(
                f"{symbol} can mean bytes or bits; write {number}{size}B{rate} for bytes, or "
                f"{number}{size}bit{rate} for bits"
            )
        raise InputError(f"{shown(symbol)} is no unit for this; write it like {self.examples}")


def _bits_and_bytes(ending: str) -> dict[str, Convert]:
    """B is a byte and b a bit. People who type all in lower case, as in "mb", mean either."""
    sizes = _PREFIXES | {"K": 10**3, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}
    table: dict[str, Convert] = {f"{p}B{ending}": 8 * size for p, size in sizes.items()}
    return table | {f"{p}b{ending}": size for p, size in sizes.items() if p != "k"}


_MILLI, _MICRO = Decimal("1e-3"), Decimal("1e-6")
_SECONDS = _Quantity(
    "s",
    "2s, 100ms or 5min",
    dict.fromkeys(("s", "sec", "second", "seconds"), 1)
    | dict.fromkeys(("us", "\N{MICRO SIGN}s", "μs"), _MICRO)
    | {
        "ms": _MILLI,
        "min": 60,
        "minute": 60,
        "minutes": 60,
        "h": 3600,
        "hour": 3600,
        "hours": 3600,
    },
)
_QUANTITIES = {
    "bits": _Quantity(
        "bit",
        "10MB or 80Mbit",
        _multiples("bit", "bits") | _multiples("byte", "bytes", size=8),
        _bits_and_bytes(""),
    ),
    "bps": _Quantity(
        "bit/s",
        "100Mbit/s or 12.5MB/s",
        _multiples("bit/s", "bits/s") | _multiples("byte/s", "bytes/s", size=8),
        _bits_and_bytes("/s")
        | _bits_and_bytes("ps")
        | {f"{p.lower()}bps": size for p, size in _PREFIXES.items()},
    ),
    "hz": _Quantity("Hz", "8GHz or 40MHz", _multiples("Hz", "cycles/s")),
    "cycles": _Quantity("cycles", "500Mcycles or 1.2Gcycles", _multiples("cycle", "cycles")),
    "w": _Quantity(
        "W",
        "0.2W, 200mW or 23dBm",
        {"W": 1, "kW": 10**3, "dBm": _decibels("1e-3"), "dBW": _decibels("1")},
        {"mW": _MILLI, "mw": _MILLI},
    ),
    "j": _Quantity("J", "2J or 50mJ", {"J": 1, "kJ": 10**3}, {"mJ": _MILLI, "mj": _MILLI}),
    "s": _SECONDS,
    "seconds": _SECONDS,
    "m": _Quantity("m", "400m or 1.5km", {"km": 10**3}, {"m": 1}),
    "mps": _Quantity(
        "m/s", "15m/s or 54km/h", {"m/s": 1, "km/h": lambda speed: speed / Decimal("3.6")}
    ),
    "gain": _Quantity("", "1e-9 or -90dB", {"dB": _decibels("1")}),
    "dbm_per_hz": _Quantity("dBm/Hz", "-174dBm/Hz", {"dBm/Hz": 1}),
    "cycles_per_bit": _Quantity(
        "cycles/bit",
        "50cycles/bit or 400cycles/byte",
        {"cycles/bit": 1, "cycles/byte": Decimal("0.125")},
    ),
}


def _quantity(name: str) -> _Quantity | None:
    """A name such as `snr_per_w` ends like a power, but is none."""
    words = name.lower().split("_")
    return _QUANTITIES.get("_".join(words[-3 if "per" in words[-2:] else -1 :]))


def unit_of(name: str) -> str:
    """The unit in which a field holds its numbers, or "" if it has none."""
    return quantity.unit if (quantity := _quantity(name)) else ""


def in_base_units(name: str, value: Any, path: str | None = None) -> Any:
    """A field's value, with a number for each text such as "8GHz", and a pair for "2..5MB".

    Lists and dictionaries are searched too. All else is left for validation to judge.
    """
    path = path or name
    if isinstance(value, dict):
        return {key: in_base_units(str(key), each, f"{path}.{key}") for key, each in value.items()}
    if isinstance(value, list | tuple):
        converted = [in_base_units(name, each, f"{path}[{i}]") for i, each in enumerate(value)]
        has_unit = any(isinstance(each, str) for each in value) and converted != list(value)
        if has_unit and any(isinstance(each, int | float) for each in value):
            raise InputError(
                f"{path}: give every number its unit, or none; a decimal is written with a point"
            )
        return converted
    if not isinstance(value, str) or not (quantity := _quantity(name)):
        return value
    ends = [_AMOUNT.fullmatch(end.strip()) for end in value.replace("−", "-").split("..")]
    if len(ends) > 2 or not all(ends) or not (last := ends[-1] and ends[-1][2]):
        if re.search(r"\d,\d", value):
            raise InputError(f"{path}: write {shown(value)} without a comma; a range is LOW..HIGH")
        return value
    try:
        numbers = [
            quantity.in_base_unit(end[1], (end[2] or last).replace(" ", "")) for end in ends if end
        ]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return numbers if len(numbers) == 2 else numbers[0]


def written_unit(value: Any) -> str:
    """The unit of a text such as "2..5MB", or the one that all of a list have. Otherwise ""."""
    if isinstance(value, list):
        units = set(map(written_unit, value))
        return units.pop() if len(units) == 1 else ""
    amount = isinstance(value, str) and _AMOUNT.fullmatch(value.split("..")[-1].strip(" −"))
    return (amount and amount[2]) or ""


def with_prefix(value: float, unit: str) -> str:
    """A number as people write it, such as "8 GHz". Sizes are shown in bytes."""
    if unit == "bit":
        value, unit = value / 8, "B"
    prefixes = _PREFIXES if unit in ("B", "Hz", "bit/s", "cycles") else {}
    prefix = max(
        (p for p in prefixes if prefixes[p] <= abs(value)), key=_PREFIXES.__getitem__, default=""
    )
    return f"{value / _PREFIXES[prefix]:.4g} {prefix}{unit}".strip()
