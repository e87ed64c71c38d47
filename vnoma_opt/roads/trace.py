"""A trace as it was read. Past two million, its fixes (vehicle, time, position) stay on disk."""

import unicodedata
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from vnoma_opt.core.errors import InputError
from vnoma_opt.core.limits import require_size
from vnoma_opt.roads.columns import Columns
from vnoma_opt.roads.options import Options

MAX_IDS = 1_000_000
_BINS = 32
_BUFFERED = 2**21


class Fixes:
    """Rows may come in any order. They are binned by vehicle, and read back a bin at a time."""

    def __init__(self, scratch: Path) -> None:
        self.count = 0
        self.ids: dict[str, int] = {}
        """The number in a fix's `vehicle`, which is the order of first appearance."""
        self.ends_ms: list[int] = []
        self._scratch = scratch
        self._by_spelling: dict[str, tuple[int, int]] = {}
        self._buffer: list[pl.DataFrame] = []
        self._files: dict[int, list[Path]] = defaultdict(list)

    def add(self, ids: pl.Series, distinct: pl.Series, fixes: pl.DataFrame) -> None:
        """`fixes` has `ms`, `x`, `y`, and perhaps `stay_ms`, for which a position holds."""
        for spelling in (spellings := distinct.to_list()):
            if spelling not in self._by_spelling:
                name = unicodedata.normalize("NFC", spelling)
                vehicle = self.ids.setdefault(name, len(self.ids))
                self._by_spelling[spelling] = vehicle, zlib.crc32(name.encode()) % _BINS
        require_size("vehicles in the trace", len(self.ids), MAX_IDS)
        vehicle, bins = np.array([self._by_spelling[each] for each in spellings], np.int32).T
        at = ids.cast(pl.Enum(distinct)).to_physical().to_numpy()
        self._buffer.append(fixes.with_columns(vehicle=vehicle[at], bin=bins.astype(np.uint8)[at]))
        self.ends_ms += fixes.select(first=pl.min("ms"), last=pl.max("ms")).row(0)
        self.count += len(fixes)
        if sum(map(len, self._buffer)) >= _BUFFERED:
            self._flush()

    def tracks(self, *wanted: pl.Expr) -> Iterator[pl.DataFrame]:
        """Ordered by vehicle and then by time. All fixes of one vehicle come in the same frame."""
        if self._files and self._buffer:
            self._flush()
        bins = (pl.scan_ipc(files, glob=False) for _, files in sorted(self._files.items()))
        for fixes in bins if self._files else [pl.concat(self._buffer).lazy()]:
            if len(found := fixes.filter(*wanted or [True]).collect()):
                yield found.sort("vehicle", "ms", maintain_order=True)

    def _flush(self) -> None:
        fixes = pl.concat(self._buffer, rechunk=True)  # which halves the time to split it
        parts = fixes.partition_by("bin", as_dict=True, include_key=False)
        self._buffer = []
        try:
            for (index,), part in parts.items():
                self._files[index].append(self._scratch / f"{index}-{self.count}.arrow")
                part.write_ipc(self._files[index][-1])
        except (OSError, pl.exceptions.PolarsError) as error:
            raise InputError(
                f"no room for a scratch copy ({error}); set TMPDIR elsewhere"
            ) from None


@dataclass
class Trace:
    fixes: Fixes
    columns: Columns
    options: Options
    """The user's, with the data set's defaults."""
    steps_ms: set[int] = field(default_factory=set)
    """A simulation's steps, the empty ones included. A GPS table has none."""
    left_out: Counter[str] = field(default_factory=Counter)
    """How many of each kind of thing were not used."""
    files: int = 1
    note: str = ""

    @property
    def timed(self) -> bool:
        return "time" in self.columns.index

    @property
    def span_ms(self) -> tuple[int, int]:
        times_ms = [*self.fixes.ends_ms, *self.steps_ms]
        return min(times_ms), max(times_ms)
