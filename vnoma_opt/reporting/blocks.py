"""What a report is made of. All text in these is plain: each output escapes it in its own way."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class Cell(NamedTuple):
    text: str
    below: str = ""
    """In smaller type, such as a mean's interval."""


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    lines: Sequence[Mapping[str, str | Cell]]
    """Each has the same headings."""
    notes: Sequence[str] = ()
    """All that a reader needs who sees the table alone, in a paper."""
    text_columns: int = 1
    """These come first, and the rest hold numbers."""
    over: str = ""
    """A heading over all the columns of numbers."""
    highlighted: Collection[str] = ()
    """The first cells of the lines that the page highlights."""
    warnings: Sequence[str] = ()
    """Notes that come first, and that the page and the terminal make prominent."""

    @property
    def headings(self) -> list[str]:
        return list(self.lines[0])

    @property
    def rows(self) -> list[list[Cell]]:
        return [
            [Cell(each) if isinstance(each, str) else each for each in line.values()]
            for line in self.lines
        ]


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    figure: Any
    """Matplotlib's."""


@dataclass(frozen=True)
class Listing:
    summary: str
    text: str


@dataclass(frozen=True)
class Section:
    title: str
    lead: str = ""
    points: Sequence[str] = ()
    """A list, which follows the lead."""
    warnings: Sequence[str] = ()
    tables: Sequence[Table] = ()
    pictures: Sequence[Picture] = ()
    listings: Sequence[Listing] = ()
    note: str = ""
    pictures_first: bool = False
