"""Each kind of file as runs of a table's lines, so that one parser serves them all."""

import io
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from vnoma_opt.core.errors import InputError
from vnoma_opt.core.files import Bytes, is_gzip
from vnoma_opt.roads.columns import Columns
from vnoma_opt.roads.header import cells_of
from vnoma_opt.roads.ns2 import NS2, ns2_rows
from vnoma_opt.roads.xml_traces import xml_rows

_RUN_CHARACTERS = 2**17  # small enough to stay in the processor's cache
_HEADER_WITHIN = 100
_TAIL_BYTES = 2**16
_LIKE_ROWS = 20
_TOTALS = {"total", "totals", "sum", "grand total", "合计", "总计"}


@dataclass(frozen=True)
class Run:
    columns: Columns
    data: bytes
    """Whole lines, in UTF-8."""
    file: Path
    first_row: int
    rows: int


def runs(
    file: Path, stream: Bytes, encoding: str, header_of: Callable[[list[str]], Columns]
) -> Iterator[Run]:
    row = 1
    for columns, text in _texts(file, stream, encoding, header_of):
        data = text.encode(errors="replace")
        rows = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        yield Run(columns, data, file, row + columns.lines_above, rows)
        row += rows


def _texts(
    file: Path, stream: Bytes, encoding: str, header_of: Callable[[list[str]], Columns]
) -> Iterator[tuple[Columns, str]]:
    start, tail = stream.peek(64), b""
    if file.stat().st_size > _TAIL_BYTES and not is_gzip(file):  # to refuse a cut file at once
        stream.seek(-_TAIL_BYTES, os.SEEK_END)
        tail = stream.read()
        stream.seek(0)
    if start.startswith(b"\x1f\x8b"):
        raise InputError("is gzipped; end its name with .gz")
    if start.startswith(b"PAR1"):
        raise InputError("is a Parquet file; write it as CSV")
    if start.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<"):
        yield from xml_rows(stream, tail)
        return
    text = _workbook(stream) if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) else None
    lines = text or io.TextIOWrapper(stream, encoding, "replace")
    try:
        head = list(islice(iter(lambda: lines.readline(2**16), ""), _HEADER_WITHIN))
    except UnicodeError:
        raise InputError(f"is not {encoding} text; drop --encoding, or try utf-16-le") from None
    head[:1] = [line.removeprefix("\ufeff") for line in head[:1]]
    if any("$node_(" in line for line in head):
        yield NS2, ns2_rows([*head, *lines])
    elif any(map(str.strip, head)):
        columns = header_of(head)
        if tail and not text and b"\0" not in tail:
            _require_whole(tail.decode(errors="replace").partition("\n")[2], columns)
        run, end = "".join(head[columns.lines_above :]), ""
        while run := run + lines.read(_RUN_CHARACTERS) + lines.readline():
            open_quote = '"' in run and run.count('"') % 2
            for line in islice(lines, _HEADER_WITHIN) if open_quote else ():
                run += line
                if line.count('"') % 2:  # it closes a cell of several lines
                    break
            yield columns, run if run.endswith("\n") else run + "\n"
            run, end = "", (end + run[-4096:])[-4096:]
        _require_whole(end, columns)


def _workbook(stream: Bytes) -> io.StringIO:
    """The longest sheet, and any others that are as wide."""
    from fastexcel import FastExcelError

    try:
        sheets = pl.read_excel(
            stream.read(),
            sheet_id=0,
            has_header=False,
            infer_schema_length=0,
            drop_empty_rows=False,
            raise_if_empty=False,
        ).values()
    except (FastExcelError, ValueError):
        raise InputError(
            "is an archive or a damaged workbook; unpack it, or save it as CSV"
        ) from None
    width = max(sheets, key=len).width
    text = "".join(each.write_csv(include_header=False) for each in sheets if each.width == width)
    return io.StringIO(text.replace("1899-12-31 ", ""))  # the date of a cell with a time of day


def _require_whole(end: str, columns: Columns) -> None:
    """Refuse a table that ends so, if it stops in the middle of a row or with its totals."""
    lines = end.rstrip().rsplit("\n", _LIKE_ROWS + 1)
    last = cells_of(lines[-1].replace("\r", ""), columns.separator)
    if _TOTALS & {cell.strip(" :").lower() for cell in last}:
        raise InputError(f"{lines[-1][:40]!r} is a row of totals; delete it")
    if end.rstrip(" \t").endswith(("\n", "\r")) or not last:
        return
    *earlier, ours = (_decimals(line, columns.separator) for line in lines[-_LIKE_ROWS - 1 :])
    # Where the count of decimals varies, an uncut number may happen to have a few less.
    fewest = min(earlier) - 2 * (len(set(earlier)) > 1) if len(earlier) == _LIKE_ROWS else 0
    if (earlier and len(last) < len(columns.header)) or ours < fewest:
        raise InputError(
            f"is truncated: its last row stops short, at {lines[-1][-40:]!r}; "
            "delete that row or, if it is whole, end it with a line break"
        )


def _decimals(line: str, separator: str) -> int:
    number = re.fullmatch(r"-?\d+[.,](\d*)", line.rpartition(separator)[2].strip())
    return len(number[1]) if number else 0
