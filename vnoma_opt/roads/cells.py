"""Runs of a table's rows, and the numbers in them."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from vnoma_opt.core.errors import InputError
from vnoma_opt.roads.columns import Columns
from vnoma_opt.roads.header import UNDECODED

_MISSING = ["", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "null", "NULL", "None"]
MEND = "correct it, or delete the row if it holds units, a total or a note"


@dataclass(frozen=True)
class Block:
    columns: Columns
    cells: pl.DataFrame
    """Text under each role, each row's number under "row", and its index in `files` in "file"."""
    files: list[Path]

    def where(self, keep: pl.Series) -> "Block":
        return self if keep.all() else replace(self, cells=self.cells.filter(keep))

    def with_cells(self, **cells: pl.Series) -> "Block":
        return replace(self, cells=self.cells.with_columns(**cells))

    def positioned(self) -> "Block":
        """Without the rows that have neither coordinate, such as a receiver's with no fix."""
        missing = self.cells["x"].is_in(_MISSING)
        return self.where(~(missing & self.cells["y"].is_in(_MISSING))) if missing.any() else self

    def error(self, faulty: pl.Series | None, role: str, complaint: str) -> InputError:
        """About the first faulty row."""
        row = self.cells.row(0 if faulty is None else faulty.arg_max() or 0, named=True)
        place = f"row {row['row']}, column {self.columns.name(role)!r}"
        place = f"line {row['line']}, {role}" if "line" in row else place
        cell = repr(row[role][:40]) if row[role] else "an empty cell"
        return InputError(f"{self.files[row['file']]}: {place}: {cell} {complaint}")

    def require(self, valid: pl.Series, role: str, complaint: str) -> None:
        if not valid.all(ignore_nulls=False):
            raise self.error(~valid.fill_null(False), role, complaint)

    def labels(self) -> pl.Series:
        """The distinct ids. Bytes that were not decoded could make two ids one."""
        ids = self.cells["id"].unique(maintain_order=True)
        if ids.str.contains("\ufffd", literal=True).any():
            self.require(~self.cells["id"].str.contains("\ufffd"), "id", UNDECODED)
        return ids


def _has_thousands_commas(block: Block, cells: pl.Series) -> bool:
    """A spreadsheet may have saved the same data set with decimal commas."""
    expected = block.columns.layout.thousands_commas and block.columns.separator == ","
    return expected and cells.str.contains(r"^[^,]*$|^-?\d{1,3}(,\d{3})+(\.\d*)?$").all()


class Numbers:
    """Reads one table's numbers, which all have decimal points or all have decimal commas."""

    def __init__(self) -> None:
        self._marks: set[str] = set()
        self._doubt: InputError | None = None

    def read(self, block: Block, role: str) -> pl.Series:
        cells = block.cells[role]
        values, marks = cells.cast(pl.Float64, strict=False), {"."}
        if values.has_nulls():
            comma = "" if _has_thousands_commas(block, cells) else "."
            values = cells.str.replace_many([",", "−"], [comma, "-"]).cast(pl.Float64, strict=False)
            marks.add("," if comma else ".")
            grouped = values.is_null() & cells.str.contains(r"\d[.,'\s]\d{3}[.,'\s]")
            block.require(~grouped, role, "is not a number; save it without thousands separators")
        block.require(values.is_finite(), role, f"is not a number; {MEND}")
        for mark in sorted(marks - self._marks, reverse=True):
            if (marked := cells.str.contains(mark, literal=True)).any():
                for other in self._marks:
                    mix = f"has {mark!r} where other numbers have {other!r}"
                    raise block.error(marked, role, f"{mix}; use one decimal mark throughout")
                self._marks.add(mark)
                doubt = "may have a decimal comma or a thousands separator; write decimal points"
                self._doubt = block.error(marked, role, doubt) if mark == "," else None
        if self._doubt and "," in marks:
            thousands = cells.str.contains(r"^[^,]*$|^[-+]?[1-9]\d{0,2},\d{3}$").all()
            if not thousands or block.columns.coordinates == "degrees":
                self._doubt = None
        return values

    def require_unambiguous(self) -> None:
        """Asked at the table's end, since any one number may settle what a comma means."""
        if self._doubt:
            raise self._doubt
