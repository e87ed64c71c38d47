"""What a report is made of. All text in these is plain: each output escapes it in its own way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    lines: Sequence[Mapping[str, str]]
    """Each has the same headings."""
    text_columns: int = 1
    """These come first, and the rest hold numbers."""
    folded: bool = False

    @property
    def cells(self) -> list[list[str]]:
        """The headings, and then each line."""
        return [list(self.lines[0]), *(list(line.values()) for line in self.lines)]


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
    warnings: Sequence[str] = ()
    tables: Sequence[Table] = ()
    pictures: Sequence[Picture] = ()
    listings: Sequence[Listing] = ()
    note: str = ""
    pictures_first: bool = False
