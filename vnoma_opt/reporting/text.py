"""Numbers as tables show them, and users' text made safe for each kind of output."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vnoma_opt.study.statistics import Estimate

BLANK = "–"

_LATEX = {
    **{special: f"\\{special}" for special in "&%$#_{}"},
    **{"[": "{[}", "]": "{]}", "*": "{*}", "`": "{\\textasciigrave}"},
    "\\": "{\\textbackslash}",
    "~": "{\\textasciitilde}",
    "^": "{\\textasciicircum}",
    "<": "{\\textless}",
    ">": "{\\textgreater}",
    "|": "{\\textbar}",
    "\0": "{}",
    "−": "$-$",
    "–": "--",
    "×": "$\\times$",
    "†": "\\dag{}",
}


def printable(text: str) -> str:
    """Control characters are shown, never obeyed."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def for_latex(text: str) -> str:
    apart = re.sub("-(?=-)", "-\0", printable(text))  # or two hyphens become a dash
    return "".join(_LATEX.get(each, each) for each in apart)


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


def seconds(value: float | None) -> str:
    if value is None:
        return BLANK
    return f"{number(value * 1e3, 2)} ms" if value < 1 else f"{number(value)} s"


def value_of(estimate: "Estimate | None") -> float | None:
    return estimate.value if estimate else None


def interval(estimate: "Estimate | None", show: Callable[[float | None], str] = percent) -> str:
    if not estimate or estimate.low is None:
        return BLANK
    return f"{show(estimate.low)} to {show(estimate.high)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
