"""Fitting a table into a column or a page of IEEE's two-column layout. Lengths are in points."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from vnoma_opt.reporting.blocks import Table
from vnoma_opt.reporting.latex_text import escaped, pieces
from vnoma_opt.reporting.text import printable

COLUMN_PT, PAGE_PT = 252, 516
PADDING_PT = 3
"""On each side of a cell."""

_TYPE_PT, _SMALL_TYPE_PT = 8, 7
_NARROW_HEADING_PT = 24
_NARROW_TEXT_PT = 90
_EMS = {
    **dict.fromkeys(" .,", 0.25),
    **dict.fromkeys("ijlt:;/", 0.28),
    **dict.fromkeys("frI()[]!'-", 0.34),
    **dict.fromkeys("acesz", 0.45),
    **dict.fromkeys("0123456789bdghknopquvxy–*†‡", 0.5),
    **dict.fromkeys("MW@…", 1.0),
    **dict.fromkeys("m%−+=<>&×", 0.84),
}
"""Of Times, rounded up."""


def width_in_ems(text: str) -> float:
    def width(character: str) -> float:
        if character.isascii() or character in _EMS:
            return _EMS.get(character, 0.73)
        return 4.8 if "U+" in escaped(character) else 1.0

    return sum(map(width, printable(text)))


def wrapped(text: str, width: float) -> list[str]:
    lines = [""]
    for piece in pieces(text):
        if lines[-1] and _width((lines[-1] + piece).rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return [line.rstrip() for line in lines]


@dataclass(frozen=True)
class Layout:
    wide: bool
    """Whether it spans both columns."""
    widths: list[float]
    wraps: list[bool]
    """For each column, whether its text has to wrap."""
    spare: float


def layout(table: Table) -> Layout:
    """The table must be one of those that `side_by_side` gives."""
    least, most = _ranges(table)
    # Long texts would make one column needlessly high.
    wide = _total(least) > COLUMN_PT or _total(most) > 2 * COLUMN_PT
    spare = (PAGE_PT if wide else COLUMN_PT) - _total(least)
    widths = list(least)
    wanting = sorted(range(len(most)), key=lambda column: most[column] - least[column])
    for served, column in enumerate(wanting):
        more = min(most[column] - least[column], max(spare, 0) / (len(most) - served))
        widths[column], spare = least[column] + more, spare - more
    return Layout(
        wide, widths, [width < full - 0.01 for width, full in zip(widths, most, strict=True)], spare
    )


def side_by_side(table: Table) -> Iterator[Table]:
    """The table or, if no page is that wide, parts of it. Each repeats the first column."""
    least, headings, columns = _ranges(table)[0], table.headings, [0]
    for column in range(1, len(least) + 1):
        if column == len(least) or (
            columns[1:] and _total([least[each] for each in (*columns, column)]) > PAGE_PT
        ):
            lines = [{headings[at]: line[headings[at]] for at in columns} for line in table.lines]
            texts = sum(at < table.text_columns for at in columns)
            over = table.over if texts < len(columns) else ""
            yield replace(table, lines=lines, text_columns=texts, over=over)
            columns = [0]
        columns.append(column)


def _width(text: str, type_pt: float = _TYPE_PT) -> float:
    return type_pt * width_in_ems(text)


def _longest_piece(text: str) -> float:
    return max((_width(piece.rstrip()) for piece in pieces(text)), default=0.0)


def _total(widths: list[float]) -> float:
    return sum(widths) + 2 * PADDING_PT * (len(widths) - 1)


def _ranges(table: Table) -> tuple[list[float], list[float]]:
    """For each column, the width that it needs, and the width at which no cell wraps."""
    least, most = [], []
    columns = zip(table.headings, zip(*table.rows, strict=True), strict=True)
    for column, (heading, cells) in enumerate(columns):
        top = max(_longest_piece(heading), min(_width(heading), _NARROW_HEADING_PT))
        full = max(top, *(max(_width(x.text), _width(x.below, _SMALL_TYPE_PT)) for x in cells))
        most.append(full)
        if column < table.text_columns:
            words = (_longest_piece(cell.text) for cell in cells)
            full = max(top, min(full, _NARROW_TEXT_PT), *words)
        least.append(full)
    return least, most
