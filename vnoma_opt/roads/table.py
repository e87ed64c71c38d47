"""Streaming one table, which may be spread over many files, as blocks of rows."""

import os
from collections.abc import Callable, Iterator
from itertools import accumulate
from pathlib import Path

from vnoma_opt.core.errors import InputError, located
from vnoma_opt.core.files import reading
from vnoma_opt.core.solver import Progress, silent
from vnoma_opt.roads.cells import Block
from vnoma_opt.roads.columns import Columns
from vnoma_opt.roads.header import same_header
from vnoma_opt.roads.parsing import parse
from vnoma_opt.roads.runs import Run, runs

_BLOCK_BYTES = 2**23


def blocks(
    files: list[Path],
    encoding: str,
    find: Callable[[list[str]], Columns],
    progress: Progress = silent,
) -> Iterator[Block]:
    """`find` gives the columns of a file from its first lines.

    Small files are parsed together, since each call of Polars takes about a millisecond.
    """
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(f"--encoding: {encoding!r} is unknown; try utf-8 or gbk") from None
    batch: list[Run] = []
    size, quoted = 0, False

    def header_of(head: list[str]) -> Columns:
        return batch[-1].columns if batch and same_header(head, batch[-1].columns) else find(head)

    for run in _runs(files, encoding, header_of, progress):
        # A quoted cell may span lines, after which the rows could not be told apart by file.
        other = batch and (
            run.columns is not batch[0].columns or (quoted and run.file != batch[-1].file)
        )
        if other or size >= _BLOCK_BYTES:
            yield parse(batch)
            batch, size, quoted = [], 0, False
        batch.append(run)
        size, quoted = size + len(run.data), quoted or b'"' in run.data
    if batch:
        yield parse(batch)


def _runs(
    files: list[Path], encoding: str, header_of: Callable[[list[str]], Columns], progress: Progress
) -> Iterator[Run]:
    sizes = [0, *accumulate(file.stat().st_size for file in files)]
    for file, before, after in zip(files, sizes, sizes[1:], strict=False):
        with located(f"{file}: "), reading(file) as stream:
            for run in runs(file, stream, encoding, header_of):
                if after > before:  # a pipe has no size
                    done = before + os.lseek(stream.fileno(), 0, os.SEEK_CUR)
                    progress("reading the trace (MB)", done // 10**6, sizes[-1] // 10**6)
                yield run
