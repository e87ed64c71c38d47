"""A trace as it was read. Past two million, its fixes (vehicle, time, position) stay on disk."""

import zlib
from collections import Counter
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
        self.scratch, self.count = scratch, 0
        self.ids: dict[str, int] = {}
        """The number in a fix's `vehicle`, which is the order of first appearance."""
        self.ends_ms: list[int] = []
        self._buffer: list[pl.DataFrame] = []
        self._files: dict[int, list[Path]] = {}

    def add(self, ids: pl.Series, fixes: pl.DataFrame) -> None:
        """`fixes` has `ms`, `x`, `y`, and perhaps `stay_ms`, for which a position holds."""
        names = ids.unique(maintain_order=True).to_list()
        vehicle = np.array([self.ids.setdefault(name, len(self.ids)) for name in names], np.int32)
        bins = np.array([zlib.crc32(name.encode()) % _BINS for name in names], np.uint8)
        require_size("vehicles in the trace", len(self.ids), MAX_IDS)
        at = ids.cast(pl.Enum(names)).to_physical().to_numpy()
        self._buffer.append(fixes.with_columns(vehicle=vehicle[at], bin=bins[at]))
        self.ends_ms += fixes.select(first=pl.min("ms"), last=pl.max("ms")).row(0)
        self.count += len(fixes)
        if sum(map(len, self._buffer)) >= _BUFFERED:
            self._flush()

    def tracks(self, wanted: pl.Expr | bool = True) -> Iterator[pl.DataFrame]:
        """Ordered by vehicle and then by time. All fixes of one vehicle come in the same frame."""
        if self._files and self._buffer:
            self._flush()
        bins = [pl.scan_ipc(files, glob=False) for _, files in sorted(self._files.items())]
        for fixes in bins or [pl.concat(self._buffer).lazy()]:
            if len(found := fixes.filter(wanted).collect()):
                yield found.sort("vehicle", "ms", maintain_order=True)

    def _flush(self) -> None:
        fixes = pl.concat(self._buffer, rechunk=True)  # which halves the time to split it
        self._buffer = []
        try:
            for (index,), part in fixes.partition_by("bin", as_dict=True).items():
                part.drop("bin").write_ipc(file := self.scratch / f"{index}-{self.count}.arrow")
                self._files.setdefault(index, []).append(file)
        except (OSError, pl.exceptions.PolarsError) as cause:
            raise InputError(f"no room for scratch files ({cause}); set TMPDIR elsewhere") from None


@dataclass
class Trace:
    fixes: Fixes
    columns: Columns
    options: Options
    """The user's, with the data set's defaults."""
    files: list[Path]
    note: str
    steps_ms: set[int] = field(default_factory=set)
    """A simulation's steps, the empty ones included. A GPS table has none."""
    left_out: Counter[str] = field(default_factory=Counter)
    """How many of each kind of thing were not used."""

    @property
    def timed(self) -> bool:
        return "time" in self.columns.index

    @property
    def span_ms(self) -> tuple[int, int]:
        times_ms = [*self.fixes.ends_ms, *self.steps_ms]
        return min(times_ms), max(times_ms)
