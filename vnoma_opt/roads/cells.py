"""Blocks of a table's rows, and the numbers in them."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from vnoma_opt.core.errors import InputError
from vnoma_opt.roads.columns import Columns

_MISSING = ["", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "null", "NULL", "None"]
MEND = "correct it, or delete the row if it holds units, a total or a note"


@dataclass
class Block:
    columns: Columns
    cells: pl.DataFrame
    """Text under each role, each row's number under "row", and its index in `files` in "file"."""
    files: list[Path]

    def where(self, keep: pl.Series) -> "Block":
        return self if keep.all() else replace(self, cells=self.cells.filter(keep))

    def positioned(self) -> "Block":
        """Without the rows that have neither coordinate, such as a receiver's with no fix."""
        missing = self.cells["x"].is_in(_MISSING)
        return self.where(~(missing & self.cells["y"].is_in(_MISSING))) if missing.any() else self

    def error(self, role: str, complaint: str, at: int = 0) -> InputError:
        row = self.cells.row(at, named=True)
        place = f"row {row['row']}, column {self.columns.name(role)!r}"
        place = f"line {row['line']}, {role}" if "line" in row else place
        cell = repr(row[role][:40]) if row[role] else "an empty cell"
        return InputError(f"{self.files[row['file']]}: {place}: {cell} {complaint}")

    def refuse(self, faulty: pl.Series, role: str, complaint: str) -> None:
        """About the first faulty row, if there is one."""
        if faulty.any():
            raise self.error(role, complaint, faulty.arg_true()[0])

    def numbers(self, role: str) -> pl.Series:
        values = self.cells[role].cast(pl.Float64, strict=False)
        if values.has_nulls():
            values = self._with_commas(role)
        self.refuse(~values.is_finite().fill_null(False), role, f"is not a number; {MEND}")
        return values

    def _with_commas(self, role: str) -> pl.Series:
        """The positions of the same rows help to show what a comma means."""
        cells, columns = self.cells[role].str.replace("−", "-"), self.columns
        expected = columns.layout.thousands_commas and columns.separator == ","
        if expected and cells.str.contains(r"^[^,]*$|^-?\d{1,3}(,\d{3})+(\.\d*)?$").all():
            return cells.str.replace_all(",", "").cast(pl.Float64, strict=False)
        values = cells.str.replace(",", ".").cast(pl.Float64, strict=False)
        grouped = values.is_null() & cells.str.contains(r"\d[.,'\s]\d{3}[.,'\s]")
        self.refuse(grouped, role, "is not a number; save it without thousands separators")
        if values.has_nulls() or not (commas := cells.str.contains(",", literal=True)).any():
            return values
        others = pl.concat([self.cells[each] for each in {role, "x", "y"}])
        if others.str.contains(r"^[^,]*\.[^,]*$").any():
            mix = "has ',' where other numbers have '.'; use one decimal mark throughout"
            self.refuse(commas, role, mix)
        thousands = r"^[^,]*$|^[-+−]?[1-9]\d{0,2},\d{3}$"
        if columns.coordinates != "degrees" and others.str.contains(thousands).all():
            doubt = "may have a decimal comma or a thousands separator; write decimal points"
            self.refuse(commas, role, doubt)
        return values
