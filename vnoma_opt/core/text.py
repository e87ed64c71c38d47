"""Plain text for terminals and notebooks."""

from collections.abc import Sequence
from itertools import groupby
from unicodedata import east_asian_width

_MOST_LISTED = 12


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table with left-aligned columns."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(_padded, row, widths)).rstrip() for row in rows]


def _width(text: str) -> int:
    """A Chinese character takes two columns."""
    return sum(1 + (east_asian_width(each) in "WF") for each in text)


def _padded(text: str, width: int) -> str:
    return text + " " * (width - _width(text))


def in_a_list(items: Sequence[object]) -> str:
    """As in "2, 5 and 7". A long list ends in "and 30 more"."""
    words = [str(each) for each in items[:_MOST_LISTED]]
    if rest := len(items) - len(words):
        words.append(f"{rest:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def numbered(noun: str, indices: Sequence[int]) -> str:
    """As in "task 2" or "tasks 2, 5 and 7 to 20", from ascending indices."""
    parts: list[object] = []
    for _, pairs in groupby(enumerate(indices), lambda pair: pair[1] - pair[0]):
        run = [index for _, index in pairs]
        parts += [f"{run[0]} to {run[-1]}"] if len(run) > 3 else run
    if len(parts) > _MOST_LISTED:
        return f"{len(indices):,} {noun}s ({', '.join(map(str, parts[:_MOST_LISTED]))}, ...)"
    return f"{noun}{'s' * (len(indices) > 1)} {in_a_list(parts)}"
