"""From lines to the cells of each role, through Polars."""

import csv
import io
from dataclasses import replace

import numpy as np
import polars as pl

from vnoma_opt.core.arrays import runs
from vnoma_opt.core.errors import InputError
from vnoma_opt.roads.cells import Block
from vnoma_opt.roads.runs import Run

_POINT = r"-?\d[\d.]*[ ,/]+-?\d[\d.]*"


def parse(batch: list[Run]) -> Block:
    """The rows that hold anything, of runs that share their columns."""
    columns = batch[0].columns
    separator, width = columns.separator, len(columns.header)
    # The first column shows a note, and one more than the header has shows a row that is too long.
    wanted = columns.index | {"first": 0, "extra": width}
    header = separator.join(map(str, range(width + 1))) + "\n"
    data = b"".join([header.encode(), *(run.data for run in batch)])
    if separator == " " and (b"  " in data or b"\n " in data):
        data = _replaced(_replaced(data, " +", " "), "\n ", "\n")
    if quoted := b'"' in data and columns.is_table:
        data = _replaced(data, f'[{separator}] +"', f'{separator}"')
        quoted = b'\n"' in data or f'{separator}"'.encode() in data
    try:
        frame = pl.read_csv(
            data,
            columns=sorted(set(wanted.values())),
            separator=separator,
            quote_char='"' if quoted else None,
            infer_schema=False,
            empty_string_is_null=False,
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError:
        raise InputError(f"{_odd_quote(batch)}: a stray quote; close or delete it") from None
    if any(space.encode() in data for space in {" ", "\t"} - {separator}) or not data.isascii():
        frame = frame.select(pl.all().str.strip_chars())
    file, row = runs(*np.array([(run.first_row, run.rows) for run in batch]).T)
    cells = {role: frame[str(at)] for role, at in wanted.items()}
    places = {"file": file[: len(frame)], "row": row[: len(frame)]}
    block = Block(columns, pl.DataFrame(cells | places), [run.file for run in batch])
    _require_fitting(block, data)
    position = next(iter(columns.index))
    filled = pl.any_horizontal(pl.col(role) != "" for role in columns.index)
    repeated = pl.col(position) == columns.name(position)  # joined files repeat their header
    keep = block.cells.select(filled & ~(repeated & columns.named)).to_series()
    block = replace(block, cells=block.cells.drop("first", "extra")).where(keep)
    return block if position == "x" else replace(block, cells=_points(block.cells, position))


def _replaced(data: bytes, pattern: str, value: str) -> bytes:
    return bytes(pl.Series([data.decode()]).str.replace_all(pattern, value).item().encode())


def _odd_quote(batch: list[Run]) -> str:
    for run in batch:
        for row, line in enumerate(run.data.split(b"\n"), run.first_row):
            if line.count(b'"') % 2:
                return f"{run.file}: row {row}"
    return str(batch[-1].file)


def _require_fitting(block: Block, data: bytes) -> None:
    """Spreadsheets drop empty cells at a row's end, and some programs add one."""
    index, separator = block.columns.index, block.columns.separator
    position = [role for role in index if role in ("x", "y", "latlon", "polyline")]
    last, width = max(position, key=index.__getitem__), len(block.columns.header)
    no_fix = pl.all_horizontal(pl.col(position) == "") & ("time" in index and pl.col("time") != "")
    short = (pl.col(last) == "") & (pl.col("first") != "") & ~no_fix
    doubtful = set(block.cells.select(pl.arg_where(short | (pl.col("extra") != ""))).to_series())
    if not doubtful:
        return
    lines = io.StringIO(data.decode().partition("\n")[2])
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for at, row in zip(range(max(doubtful) + 1), rows, strict=False):
        if at in doubtful and not index[last] < len(row) <= width:
            fix = f"a cell that holds {separator!r}, such as a decimal comma, needs quotes"
            if len(row) < width:
                fix = f"add the missing {separator!r}, or delete the row if it is a note"
            place = f"{block.files[block.cells['file'][at]]}: row {block.cells['row'][at]}"
            raise InputError(f"{place}: expected {width} cells, got {len(row)}; {fix}")


def _points(cells: pl.DataFrame, role: str) -> pl.DataFrame:
    """Split cells that hold both coordinates. A polyline gives a row for each numbered "point"."""
    cell, axes = pl.col(role), ["x", "y"] if role == "polyline" else ["y", "x"]
    cells = cells.with_columns(cell.str.extract_all(_POINT), whole=cell.str.strip_chars("[]"))
    if role == "latlon":  # a cell with no one point stays whole, and is then refused as no number
        cells = cells.with_columns(pl.when(cell.list.len() == 1).then(cell))
    cells = cells.with_columns(point=pl.int_ranges(cell.list.len())).explode(role, "point")
    pair = cell.str.replace("[ ,/]+", " ").str.split_exact(" ", 1).struct.rename_fields(axes)
    cells = cells.with_columns(pair.struct.unnest())
    return cells.with_columns(pl.col(axes).fill_null(pl.col("whole"))).drop(role, "whole")
