"""Streaming one table, which may be spread over many files, as blocks of cells, through Polars."""

import csv
import io
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl

from vnoma_opt.core import arrays
from vnoma_opt.core.errors import InputError
from vnoma_opt.core.solver import Progress, silent
from vnoma_opt.roads.cells import Block
from vnoma_opt.roads.header import UNDECODED, Headers
from vnoma_opt.roads.roles import POSITION
from vnoma_opt.roads.runs import Run, runs

_BLOCK_BYTES = 2**23
_POINT = r"^\D*?(?<{}>-?\d[\d.]*)[ ,/]+(?<{}>-?\d[\d.]*)\D*$"


def blocks(files: list[Path], headers: Headers, progress: Progress = silent) -> Iterator[Block]:
    """Small files are parsed together, since each call of Polars takes about a millisecond."""
    size, quoted = 0, None

    def batch_of(run: Run) -> object:
        nonlocal size, quoted
        # A quoted cell may span lines, after which the rows could not be told apart by file.
        size, quoted = size + len(run.data), run.file if b'"' in run.data else quoted
        return run.columns, size // _BLOCK_BYTES, quoted == run.file and quoted

    return (_parse(list(batch)) for _, batch in groupby(runs(files, headers, progress), batch_of))


def _parse(batch: list[Run]) -> Block:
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
        lines = enumerate(data.split(b"\n")[1:], batch[0].first_row)
        place = next((f"row {n}: " for n, line in lines if line.count(b'"') % 2), "")
        raise InputError(f"{batch[0].file}: {place}a stray quote; close or delete it") from None
    if any(space.encode() in data for space in {" ", "\t"} - {separator}) or not data.isascii():
        frame = frame.select(pl.all().str.strip_chars())
    file, row = arrays.runs(*np.array([(run.first_row, run.rows) for run in batch]).T)
    cells = {role: frame[str(at)] for role, at in wanted.items()}
    places = {"file": file[: len(frame)], "row": row[: len(frame)]}
    block = Block(columns, pl.DataFrame(cells | places), [run.file for run in batch])
    _require_fitting(block, data)
    position = next(iter(columns.index))
    filled = pl.any_horizontal(pl.col(role) != "" for role in columns.index)
    repeated = pl.col(position) == columns.name(position)  # joined files repeat their header
    block.cells = block.cells.drop("first", "extra").filter(filled & ~(repeated & columns.named))
    if "id" in cells and not data.isascii():  # undecoded bytes could make two ids one
        block.refuse(block.cells["id"].str.contains("\ufffd"), "id", UNDECODED)
        block.cells = block.cells.with_columns(pl.col("id").str.normalize("NFC"))
    block.cells = block.cells if position == "x" else _points(block.cells, position)
    return block


def _replaced(data: bytes, pattern: str, value: str) -> bytes:
    return bytes(pl.Series([data.decode()]).str.replace_all(pattern, value).item().encode())


def _require_fitting(block: Block, data: bytes) -> None:
    """Spreadsheets drop empty cells at a row's end, and some programs add one."""
    index, separator = block.columns.index, block.columns.separator
    position = [role for role in index if role in POSITION]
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
    """Split cells that hold both coordinates. What is no point stays whole, and is no number."""
    cell, axes = pl.col(role), ["x", "y"] if role == "polyline" else ["y", "x"]
    if role == "polyline":  # a row for each numbered "point"
        cells = cells.with_columns(cell.str.strip_chars("[]").str.split("],"))
        cells = cells.with_columns(point=pl.int_ranges(cell.list.len())).explode(role, "point")
    cells = cells.with_columns(cell.str.extract_groups(_POINT.format(*axes)).struct.unnest())
    return cells.with_columns(pl.col(axes).fill_null(cell)).drop(role)
