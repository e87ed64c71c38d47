"""Each kind of file as runs of a table's lines, so that one parser serves them all."""

import io
import os
import re
from collections.abc import Iterator
from itertools import accumulate, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from vnoma_opt.core.errors import InputError, located
from vnoma_opt.core.files import Bytes, is_gzip, reading
from vnoma_opt.core.solver import Progress
from vnoma_opt.roads.columns import Columns, cells_of
from vnoma_opt.roads.header import Headers
from vnoma_opt.roads.ns2 import NS2, ns2_rows
from vnoma_opt.roads.xml_traces import xml_rows

_RUN_CHARACTERS = 2**17  # small enough to stay in the processor's cache
_HEADER_WITHIN = 100
_TAIL_BYTES = 2**16
_LIKE_ROWS = 20
_TOTALS = {"total", "totals", "sum", "grand total", "合计", "总计"}


class Run(NamedTuple):
    columns: Columns
    data: bytes
    """Whole lines, in UTF-8."""
    file: Path
    first_row: int
    rows: int


def runs(files: list[Path], headers: Headers, progress: Progress) -> Iterator[Run]:
    sizes = [0, *accumulate(file.stat().st_size for file in files)]
    for file, before, after in zip(files, sizes, sizes[1:], strict=False):
        with located(f"{file}: "), reading(file) as stream:
            row = 1
            for columns, text in _texts(file, stream, headers):
                if after > before:  # a pipe has no size
                    done = before + os.lseek(stream.fileno(), 0, os.SEEK_CUR)
                    progress("reading the trace (MB)", done // 10**6, sizes[-1] // 10**6)
                data = text.encode(errors="replace")
                rows = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
                yield Run(columns, data, file, row + columns.lines_above, rows)
                row += rows


def _texts(file: Path, stream: Bytes, headers: Headers) -> Iterator[tuple[Columns, str]]:
    start, tail, encoding = stream.peek(64), b"", headers.options.encoding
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
    try:
        lines = text or io.TextIOWrapper(stream, encoding, "replace")
        head = list(islice(iter(lambda: lines.readline(2**16), ""), _HEADER_WITHIN))
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is unknown; try utf-8 or gbk") from None
    except UnicodeError:
        raise InputError(f"is not {encoding} text; drop --encoding, or try utf-16-le") from None
    head[:1] = [line.removeprefix("\ufeff") for line in head[:1]]
    if any("$node_(" in line for line in head):
        yield NS2, ns2_rows([*head, *lines])
    elif any(map(str.strip, head)):
        columns = headers.columns(head)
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
        fix = "unpack it, or save it as CSV"
        raise InputError(f"is an archive or a damaged workbook; {fix}") from None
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
        fix = "delete that row or, if it is whole, end it with a line break"
        raise InputError(f"is truncated: its last row stops short, at {lines[-1][-40:]!r}; {fix}")


def _decimals(line: str, separator: str) -> int:
    number = re.fullmatch(r"-?\d+[.,](\d*)", line.rpartition(separator)[2].strip())
    return len(number[1]) if number else 0
