"""The times in a trace, as whole milliseconds: SUMO's own resolution, and exact to compare."""

import re
from datetime import UTC, datetime, timedelta
from itertools import product

import numpy as np

from vnoma_opt.core.arrays import Ints
from vnoma_opt.core.errors import InputError
from vnoma_opt.roads.cells import MEND, Block, Numbers, number

UNIT_MS = {"ms": 1, "s": 1000, "min": 60_000, "h": 3_600_000, "days": 86_400_000}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EARLIEST_DATE_MS, _LATEST_MS = 1e11, 1e14  # 1973 and 5138
_CLOCK = re.compile(r"(?:(\d{1,5}):)?(\d{1,5}):([0-5]\d):([0-5]\d(?:\.\d*)?)")
_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"),
)
_HOURS = ("%H:%M:%S", "%H:%M:%S.%f", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
_SERIAL_DAYS = (30_000, 60_000)  # a spreadsheet's dates from 1982 to 2064


def milliseconds(text: str, pattern: str | None = None) -> int | None:
    """From seconds, [days:]hours:minutes:seconds or ISO 8601, or else by a `strptime` pattern."""
    text = text.strip() if pattern else text.strip().removesuffix(" UTC")
    if not pattern and abs(seconds := number(text)) < _LATEST_MS:
        return round(seconds * 1000)
    if not pattern and (clock := _CLOCK.fullmatch(text.replace(",", "."))):
        days, hours, minutes, seconds = map(float, clock.groups("0"))
        return round((((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000)
    try:
        moment = datetime.strptime(text, pattern) if pattern else datetime.fromisoformat(text)
    except (ValueError, re.error):
        return None
    return round((moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / timedelta(milliseconds=1))


def written(ms: int) -> str:
    """As `--start` takes it: a date for what is surely one, else seconds."""
    if _EARLIEST_DATE_MS < ms < _LATEST_MS:
        moment = (_EPOCH + timedelta(milliseconds=ms)).replace(tzinfo=None)
        return moment.isoformat(timespec="milliseconds").removesuffix(".000")
    return f"{ms / 1000:.13g} s"


class TimeColumn:
    """Reads one table's times. Its first rows settle how they are written."""

    def __init__(self, numbers: Numbers, time_format: str | None) -> None:
        if time_format and time_format not in UNIT_MS and "%" not in time_format:
            raise InputError(
                f"--time-format: expected {', '.join(UNIT_MS)} or a pattern such as "
                f"'%d/%m/%Y %H:%M:%S', got {time_format!r}"
            )
        self._numbers, self._format = numbers, time_format
        self._unit_ms: float | None = UNIT_MS.get(time_format or "")
        self._settled = time_format is not None
        self._clock_hours: set[int] = set()
        self._dated: set[bool] = set()

    def read(self, block: Block) -> Ints:
        if not self._settled:
            self._settle(block)
        if self._unit_ms:
            ms = self._numbers.read(block, "time") * self._unit_ms
            for at in np.flatnonzero(np.abs(ms) >= _LATEST_MS)[:1].tolist():
                raise block.error(at, "time", "is too large for a time; see --time-format")
            return ms.round().astype(np.int64)
        cells = _texts(block)
        known = {cell: milliseconds(cell, self._format) for cell in dict.fromkeys(cells)}
        for cell, value in known.items():
            if value is None:
                complaint = f"is not a time; give --time-format, {MEND}"
                raise block.error(cells.index(cell), "time", complaint)
            self._dated.add(value > _EARLIEST_DATE_MS)
            if len(self._dated) > 1:
                raise block.error(cells.index(cell), "time", "mixes times with and without a date")
            if 0 <= value < UNIT_MS["days"]:
                self._clock_hours.add(value // UNIT_MS["h"])
        return np.array([known[cell] for cell in cells], dtype=np.int64)

    def require_one_day(self) -> None:
        """Times of day that pass midnight would put the trace's end before its start."""
        if {0, 23} <= self._clock_hours and 12 not in self._clock_hours:
            raise InputError("its times lie on both sides of midnight; add a date column")

    def _settle(self, block: Block) -> None:
        self._settled = True
        cells = _texts(block)
        if np.isfinite(number(cells[0].replace(",", "."))):
            self._unit_ms = self._unit_of(block)
        elif milliseconds(cells[0]) is None:
            patterns = [" ".join(parts) for parts in product(_DATES, _HOURS)]
            patterns = [p for p in patterns if milliseconds(cells[0], p) is not None]
            fitting = [p for p in patterns if None not in {milliseconds(c, p) for c in set(cells)}]
            if len(fitting) > 1:
                choices = " or ".join(map(repr, fitting))
                complaint = f"may have the day or the month first; give --time-format {choices}"
                raise block.error(0, "time", complaint)
            self._format = next(iter(fitting or patterns), None)

    def _unit_of(self, block: Block) -> float:
        if unit := UNIT_MS.get(block.columns.unit("time") or ""):
            return unit
        values = self._numbers.read(block, "time")
        typical = float(np.median(values))
        finer_than_ms = np.abs(values - values.round(3)).max() > 1e-9
        if _SERIAL_DAYS[0] < typical < _SERIAL_DAYS[1] and finer_than_ms:
            complaint = "may be seconds or a spreadsheet's date; give --time-format s or days"
            raise block.error(0, "time", complaint)
        if re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d[0-5]\d", _texts(block)[0].strip()):
            complaint = "may be a date without separators; if so, give --time-format %Y%m%d%H%M%S"
            raise block.error(0, "time", complaint)
        # Since 1970, a count of seconds has 10 digits, of milliseconds 13, and so on.
        return 1000 / 1000.0 ** sum(typical > limit for limit in (1e11, 1e14, 1e17))


def _texts(block: Block) -> list[str]:
    """The time cells, after their dates where a date column stands beside times of day."""
    times = block.cells("time")
    if "date" not in block.columns.index or not re.match(r"\s*\d\d?:\d\d", times[0]):
        return times
    return [f"{d.strip()} {t.strip()}" for d, t in zip(block.cells("date"), times, strict=True)]
