"""Runs of a table's rows, and the numbers in them."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress

import numpy as np

from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.errors import InputError
from vnoma_opt.roads.columns import Columns

MEND = "mend it, or delete the row if it holds units, a total or a note"
_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*")


@dataclass(frozen=True)
class Block:
    columns: Columns
    rows: list[list[str]]
    row_numbers: list[int]

    def cells(self, role: str) -> list[str]:
        index = self.columns.index[role]
        return [row[index] for row in self.rows]

    def where(self, keep: Iterable[object]) -> "Block":
        keep = list(keep)
        return Block(
            self.columns, list(compress(self.rows, keep)), list(compress(self.row_numbers, keep))
        )

    def error(self, at: int, role: str, complaint: str) -> InputError:
        cell = self.rows[at][self.columns.index[role]].strip()
        place = f"row {self.row_numbers[at]}, column {self.columns.name(role)!r}"
        return InputError(f"{place}: {repr(cell[:40]) if cell else 'an empty cell'} {complaint}")


class Numbers:
    """Reads one table's numbers, which all have decimal points or all have decimal commas."""

    def __init__(self) -> None:
        self._mark: str | None = None
        self._comma_is_decimal = False
        self._doubt: InputError | None = None

    def read(self, block: Block, role: str) -> Floats:
        cells = block.cells(role)
        text = "".join(cells)
        dotted = [cell.replace(",", ".") for cell in cells] if "," in text else cells
        try:
            values = np.array(dotted, dtype=float)
        except ValueError:
            values = np.array([number(cell.replace("−", "-")) for cell in dotted])
        for at in np.flatnonzero(~np.isfinite(values))[:1].tolist():
            grouped = re.search(r"\d[.,'\s]\d{3}[.,'\s]", cells[at])
            fix = "save the table without thousands separators" if grouped else MEND
            raise block.error(at, role, f"is not a number; {fix}")
        for mark in (mark for mark in ".," if mark in text):
            at = next(n for n, cell in enumerate(cells) if mark in cell)
            if (self._mark or mark) != mark:
                mix = f"has {mark!r} where other numbers have {self._mark!r}"
                raise block.error(at, role, f"{mix}; use one decimal mark, and none for thousands")
            self._mark = mark
            if mark == "," and not self._comma_is_decimal:
                self._weigh_commas(block, role, at)
        return values

    def _weigh_commas(self, block: Block, role: str, at: int) -> None:
        self._comma_is_decimal = block.columns.coordinates == "degrees" or any(
            "," in cell and not _THOUSANDS.fullmatch(cell) for cell in block.cells(role)
        )
        complaint = "may have a decimal comma or a thousands separator; save it with decimal points"
        self._doubt = self._doubt or block.error(at, role, complaint)

    def require_unambiguous(self) -> None:
        """Asked at the table's end, since any one number may settle what a comma means."""
        if self._doubt and not self._comma_is_decimal:
            raise self._doubt


def number(text: str) -> float:
    """NaN for text that is no number."""
    try:
        return float(text)
    except ValueError:
        return math.nan
