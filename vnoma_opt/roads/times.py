"""The times in a trace, as whole milliseconds: SUMO's own resolution, and exact to compare."""

import re
from datetime import datetime, timedelta
from itertools import product

import polars as pl

from vnoma_opt.core.errors import InputError
from vnoma_opt.roads.cells import MEND, Block, Numbers
from vnoma_opt.roads.layouts import LAYOUTS

_UNIT_MS = {"ns": 1e-6, "us": 1e-3, "ms": 1, "s": 1e3, "min": 6e4, "h": 3.6e6, "days": 8.64e7}
_EARLIEST_DATE_MS, _LATEST_MS = 1e11, 1e14  # 1973 and 5138
_SERIAL_DAYS = (30_000, 60_000)  # a spreadsheet's dates from 1982 to 2064
_NUMBER = re.compile(r"[-+]?(\d[\d,]*\.?\d*|[.,]\d+)([eE][-+]?\d+)?")
_CLOCK = r"^(?:(\d{1,5}):)?(\d{1,5}):([0-5]\d):([0-5]\d(?:[.,]\d*)?)$"
_DATES = (
    *("%Y-%m-%d ", "%Y-%m-%dT", "%Y/%m/%d ", "%Y年%m月%d日 ", "%Y%m%d ", "%d.%m.%Y "),
    *("%d %b %Y ", "%d-%b-%Y ", "%b %d, %Y ", "%d/%m/%Y ", "%m/%d/%Y ", "%d/%m/%y ", "%m/%d/%y "),
)
_HOURS = ("%H:%M:%S", "%H:%M:%S.%f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "")
_PATTERNS = {
    (date + hour + zone).strip(): date
    for zone, hour, date in product(("", "%z", " UTC"), _HOURS, _DATES)
} | {_CLOCK: "", "%Y%m%dT%H%M%S": "%Y", "%Y%m%dT%H%M%S%z": "%Y"}
_DIGITS, _TO_MINUTES = "%H%M%S", r"(19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d"
_UNSEPARATED = {
    "%Y%m%d%H%M%S": _TO_MINUTES + r"[0-5]\d",
    "%Y%m%d%H%M": _TO_MINUTES,
    _DIGITS: r"[0-2]?\d[0-5]\d[0-5]\d",
}
_OPTIONAL_PARTS = {"%[YyF]": "%Y", "%[mbBjF]": "%m", "%[djF]": "%d", "%[HIT]": "%H", "%[MT]": "%M"}


def _parse(cells: pl.Series, pattern: str) -> pl.Series:
    """By a `strptime` pattern or as [days:]hours:minutes:seconds. Null where it does not fit."""
    if pattern == _CLOCK:
        parts = (known := cells.unique()).str.replace(",", ".").str.extract_groups(_CLOCK)
        days, hours, minutes, seconds = parts.struct.unnest().cast(pl.Float64)
        ms = (((days.fill_null(0) * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000
        return cells.replace_strict(known, ms.round().cast(pl.Int64), return_dtype=pl.Int64)
    for present, part in _OPTIONAL_PARTS.items():  # Polars wants all of them
        if not re.search(present, pattern):
            value = {"%Y": "1970", "%m": "01", "%d": "01"}.get(part, "00")
            cells, pattern = cells + f"|{value}", f"{pattern}|{part}"
    if ".%f" in pattern and cells.str.contains(",", literal=True).any():
        cells = cells.str.replace(r"(:\d\d),(\d)", "$1.$2")
    pattern = pattern.replace(".%f", "%.f").replace("%z", "%#z")
    ms = cells.str.to_datetime(pattern, time_unit="ms", strict=False, cache=False).dt.epoch("ms")
    return ms.set(ms < -_LATEST_MS / 10, None)  # a year of two digits under %Y


def _skips_like_a_clock(cells: pl.Series, values: pl.Series) -> bool:
    """Among so many times, a count of seconds would have had last digits from 60 to 99."""
    many = values.n_unique() >= 10 and (values // 100).n_unique() > 1 and (values % 50 != 0).any()
    return many or cells.str.starts_with("0").any()


def milliseconds(text: str) -> int | None:
    """From seconds, [days:]hours:minutes:seconds, or a date that starts with its year."""
    cell = pl.Series([text.strip().removesuffix(" s")])
    if (seconds := cell.cast(pl.Float64, strict=False).item()) is not None:
        return round(seconds * 1000) if abs(seconds) < _LATEST_MS else None
    found = (_parse(cell, each).item() for each in _PATTERNS if each.startswith(("%Y", "^")))
    return next((ms for ms in found if ms is not None), None)


def written(ms: int, unit: str = " s") -> str:
    """As `--start` takes it: a date for what is surely one, else seconds."""
    if _EARLIEST_DATE_MS < ms < _LATEST_MS:
        moment = datetime(1970, 1, 1) + timedelta(milliseconds=ms)
        return moment.isoformat(timespec="milliseconds").removesuffix(".000")
    return f"{ms / 1000:.13g}{unit}"


class TimeColumn:
    """Reads one table's times. Its first rows settle how they are written."""

    def __init__(self, numbers: Numbers, time_format: str | None, frame_rate: float | None) -> None:
        if time_format and time_format not in _UNIT_MS and "%" not in time_format:
            raise InputError(
                f"--time-format: expected {', '.join(_UNIT_MS)} or a pattern such as "
                f'"%d/%m/%Y %H:%M:%S", got {time_format!r}'
            )
        if time_format and frame_rate:
            raise InputError("drop --time-format if the times count frames, or else --frame-rate")
        self._numbers = numbers
        self._unit_ms = 1000 / frame_rate if frame_rate else _UNIT_MS.get(time_format or "")
        self._patterns = [time_format] if time_format and not self._unit_ms else []
        if time_format == _DIGITS:  # given colons, they are read as any other time of day
            self._patterns = []
        self._format, self._counts_frames = time_format, bool(frame_rate)
        self._hours: set[int] = set()
        self._dates: set[str] = set()

    def read(self, block: Block, role: str = "time") -> pl.Series:
        cells = block.cells[role]
        if self._format == _DIGITS:
            cells = cells.str.zfill(6).str.replace(r"^(\d\d)(\d\d)(\d\d)$", "$1:$2:$3")
        if self._counts_frames and (
            block.columns.time_unit in _UNIT_MS or re.search(r":|^\d{10}", cells[0])
        ):
            raise block.error(None, role, "is a time, not a frame's number; drop --frame-rate")
        if not (self._unit_ms or self._patterns) and _NUMBER.fullmatch(cells[0]):
            self._unit_ms = self._unit_of(block)
        if self._unit_ms:
            ms = self._numbers.read(block, role) * self._unit_ms
            complaint = "is too large for a time; give --time-format ms, us or ns"
            block.require(ms.abs() < _LATEST_MS, role, complaint)
            if "date" in block.cells and ms[0] < _EARLIEST_DATE_MS:
                self._dates.update(block.cells["date"].unique())
            return ms.round().cast(pl.Int64)
        if "date" in block.cells and re.match(r"\d\d?:\d\d", cells[0]):
            cells = block.cells["date"].str.strip_suffix(" 00:00:00") + " " + cells
            block = block.with_cells(**{role: cells})
        ms, tried = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True), 0
        while (unread := ms.is_null()).any():
            if tried == len(self._patterns):
                self._patterns += [
                    self._next_pattern(block.where(unread), role, cells.filter(unread))
                ]
            ms, tried = ms.fill_null(_parse(cells, self._patterns[tried])), tried + 1
        if self._patterns == [_CLOCK]:
            self._hours.update((ms // 3_600_000).unique())
        return ms

    def require_one_day(self) -> None:
        """Times of day that pass midnight would put the trace's end before its start."""
        if {0, 23} <= self._hours and 12 not in self._hours:
            raise InputError("its times lie on both sides of midnight; add a column named date")
        if len(self._dates) > 1:
            raise InputError(
                "its times are numbers, and may start again on each date; if they run on, "
                "give --columns date=null; otherwise write them as HH:MM:SS"
            )

    def _next_pattern(self, block: Block, role: str, cells: pl.Series) -> str:
        """For cells that no pattern so far reads. The order of day and month never changes."""
        order = _PATTERNS.get(self._patterns[0], "other") if self._patterns else None
        fitting: dict[str, str] = {}
        for pattern, date in _PATTERNS.items():
            same = order in (None, date) or (order or "")[:2] == date[:2] == "%Y"
            if same and date not in fitting and _parse(cells[:1], pattern).item() is not None:
                fitting[date] = pattern
                if not date.startswith(("%d/", "%m/")):
                    break
        if not fitting:
            like = f" like the others; {MEND}"
            if not block.columns.is_table:
                like = "; correct it, or delete the point"
            elif self._format in self._patterns:
                like = f" as --time-format describes it; change the pattern, or else {MEND}"
            elif not order and cells[0]:
                like = '; give its pattern, such as --time-format "%d %m %Y %H:%M:%S"'
            raise block.error(None, role, f"is not a time{like}")
        unread = {pattern: _parse(cells, pattern).null_count() for pattern in fitting.values()}
        best = [pattern for pattern in unread if unread[pattern] == min(unread.values())]
        if best[1:]:
            choices = " or ".join(f'--time-format "{pattern}"' for pattern in best)
            raise block.error(None, role, f"may have the day or the month first; give {choices}")
        return best[0]

    def _unit_of(self, block: Block) -> float:
        if unit := _UNIT_MS.get(block.columns.time_unit or ""):
            return unit
        values = self._numbers.read(block, "time")
        typical = values.sort()[len(values) // 2]
        if block.columns.layout is LAYOUTS["ngsim"] and typical > 1e9 and (values % 100 == 0).all():
            return 1  # on one of its roads, the milliseconds have only ten digits
        finer_than_ms = ((values - values.round(3)).abs() > 1e-9).any()
        if _SERIAL_DAYS[0] < typical < _SERIAL_DAYS[1] and finer_than_ms:
            fix = "give --time-format days for a date, or --time-format s"
            raise block.error(None, "time", f"may be seconds or a spreadsheet's date; {fix}")
        for pattern, digits in _UNSEPARATED.items():
            if block.cells["time"].str.contains(f"^{digits}$").all() and (
                pattern != _DIGITS or _skips_like_a_clock(block.cells["time"], values)
            ):
                fix = f'if so, give --time-format "{pattern}", and otherwise its unit, s or ms'
                raise block.error(None, "time", f"may be a time without separators; {fix}")
        # Since 1970, a count of seconds has 10 digits, of milliseconds 13, and so on.
        return float(1000 / 1000.0 ** sum(typical > limit for limit in (1e11, 1e14, 1e17)))
