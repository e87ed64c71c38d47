"""Numbers as tables show them, and users' text made safe for each kind of output."""

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vnoma_opt.study.statistics import Estimate

BLANK = "–"


def printable(text: str) -> str:
    """Control characters are shown, never obeyed."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def for_spreadsheet(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    text = printable(text)
    return f"'{text}" if re.match(r"\s*[=+\-@]", text) else text


def percent(share: float | None) -> str:
    if share is None:
        return BLANK
    if abs(share) < 5e-5:
        return "0.0%"
    digits = 2 if abs(share) < 0.00995 or 0.999 < share < 1 else 1
    return f"{share:.{digits}%}".replace("-", "−")


def number(value: float | None, digits: int = 3) -> str:
    if value is None:
        return BLANK
    whole = 10 ** (digits - 1) <= abs(value) < 1e9
    return (f"{value:,.0f}" if whole else f"{value:.{digits}g}").replace("-", "−")


def significant(value: float | None, digits: int = 4) -> str:
    """Like `number`, but with its trailing zeros, so that a column shows one precision."""
    if not value or not 1e-4 <= abs(value) < 10 ** (digits - 1):
        return number(value, digits)
    return f"{value:#.{digits}g}".rstrip(".").replace("-", "−")


def seconds(value: float | None) -> str:
    if value is None:
        return BLANK
    return f"{number(value * 1e3, 2)} ms" if value < 1 else f"{number(value)} s"


def value_of(estimate: "Estimate | None") -> float | None:
    return estimate.value if estimate else None


def interval(estimate: "Estimate | None", show: Callable[[float | None], str] = percent) -> str:
    if not estimate or estimate.low is None or show(estimate.low) == show(estimate.high):
        return BLANK
    return span(show(estimate.low), show(estimate.high))


def span(low: str, high: str) -> str:
    """With the percent sign only once, and no dash that could be read as a minus."""
    low = low.removesuffix("%")
    return f"{low} to {high}" if "−" in low + high else f"{low}–{high}"


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
