"""The times in a trace, as whole milliseconds: SUMO's own resolution, and exact to compare."""

import re
from datetime import datetime, timedelta

import polars as pl

from vnoma_opt.core.errors import InputError
from vnoma_opt.roads.cells import MEND, Block
from vnoma_opt.roads.columns import Columns
from vnoma_opt.roads.layouts import LAYOUTS
from vnoma_opt.roads.options import Options
from vnoma_opt.roads.roles import UNIT_MS

_EARLIEST_DATE_MS, _LATEST_MS = 1e11, 1e14  # 1973 and 5138
_SERIAL_DAYS = (30_000, 60_000)  # a spreadsheet's dates from 1982 to 2064
_NUMBER = re.compile(r"[-+]?(\d[\d,]*\.?\d*|[.,]\d+)([eE][-+]?\d+)?")
_CLOCK = r"^(?:(\d{1,5}):)?(\d{1,5}):([0-5]\d):([0-5]\d(?:[.,]\d*)?)$"
_HOURS = ("%H:%M:%S", "%H:%M:%S.%f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "")
_DIGITS, _TO_MINUTES = "%H%M%S", r"(19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d"
_UNSEPARATED = {
    "%Y%m%d%H%M%S": _TO_MINUTES + r"[0-5]\d",
    "%Y%m%d%H%M": _TO_MINUTES,
    _DIGITS: r"[0-2]?\d[0-5]\d[0-5]\d",
}
_OPTIONAL_PARTS = {"%[YyF]": "%Y", "%[mbBjF]": "%m", "%[djF]": "%d", "%[HIT]": "%H", "%[MT]": "%M"}


def _with_hours(*dates: str) -> list[str]:
    return [(d + h + zone).strip() for zone in ("", "%z", " UTC") for h in _HOURS for d in dates]


# A table may mix the patterns of one family, so that the order of day and month never changes.
_YEAR_FIRST = _with_hours("%Y-%m-%d ", "%Y-%m-%dT", "%Y/%m/%d ", "%Y年%m月%d日 ", "%Y%m%d ")
_YEAR_FIRST += ["%Y%m%dT%H%M%S", "%Y%m%dT%H%M%S%z"]
_CLEAR = [[_CLOCK], _YEAR_FIRST, _with_hours("%d.%m.%Y ", "%d %b %Y ", "%d-%b-%Y ", "%b %d, %Y ")]
_SLASHED = [_with_hours(date) for date in ("%d/%m/%Y ", "%m/%d/%Y ", "%d/%m/%y ", "%m/%d/%y ")]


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


def _pattern(cells: pl.Series, family: list[str]) -> str | None:
    """The one that reads the first cell."""
    return next((each for each in family if not _parse(cells[:1], each).has_nulls()), None)


def _read(cells: pl.Series, family: list[str]) -> pl.Series:
    """Has nulls if a cell fits no pattern, the first of them at that cell."""
    ms = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True)
    while ms.has_nulls() and (pattern := _pattern(cells.filter(ms.is_null()), family)):
        ms = ms.fill_null(_parse(cells, pattern))
    return ms


def _skips_like_a_clock(cells: pl.Series, values: pl.Series) -> bool:
    """Among so many times, a count of seconds would have had last digits from 60 to 99."""
    many = values.n_unique() >= 10 and (values // 100).n_unique() > 1 and (values % 50 != 0).any()
    return many or cells.str.starts_with("0").any()


def milliseconds(text: str) -> int | None:
    """From seconds, [days:]hours:minutes:seconds, or a date that starts with its year."""
    cell = pl.Series([text.strip().removesuffix(" s")])
    if (seconds := cell.cast(pl.Float64, strict=False).item()) is not None:
        return round(seconds * 1000) if abs(seconds) < _LATEST_MS else None
    ms = _read(cell, [_CLOCK, *_YEAR_FIRST])
    return None if ms.has_nulls() else int(ms[0])


def written(ms: int, unit: str = " s") -> str:
    """As `--start` takes it: a date for what is surely one, else seconds."""
    if _EARLIEST_DATE_MS < ms < _LATEST_MS:
        moment = datetime(1970, 1, 1) + timedelta(milliseconds=ms)
        return moment.isoformat(timespec="milliseconds").removesuffix(".000")
    return f"{ms / 1000:.13g}{unit}"


class TimeColumn:
    """Reads one table's times. Its first rows settle how they are written."""

    def __init__(self, columns: Columns, options: Options) -> None:
        given, rate = options.time_format, options.frame_rate
        if given and given not in UNIT_MS and "%" not in given:
            expected = f'{", ".join(UNIT_MS)} or a pattern such as "%d/%m/%Y %H:%M:%S"'
            raise InputError(f"--time-format: expected {expected}, got {given!r}")
        if given and rate:
            raise InputError("drop --time-format if the times count frames, or else --frame-rate")
        if columns.time_unit == "frames" and not (given or rate):
            rate = columns.layout.defaults.get("frame_rate")
            if not rate:
                fix = "give the frames a second, as in --frame-rate 25"
                raise InputError(f"{columns.name('time')!r} counts frames; {fix}")
        self._format, self._counts_frames = given, bool(rate)
        self._unit_ms = 1000 / rate if rate else UNIT_MS.get(given or "")
        self._family: list[str] = []
        self._hours: set[int] = set()
        self._dates: set[str] = set()

    def read(self, block: Block, role: str = "time") -> pl.Series:
        cells = block.cells[role]
        if self._format == _DIGITS:
            cells = cells.str.zfill(6).str.replace(r"^(\d\d)(\d\d)(\d\d)$", "$1:$2:$3")
        a_time = block.columns.time_unit in UNIT_MS or re.search(r":|^\d{10}", cells[0])
        if self._counts_frames and a_time:
            raise block.error(role, "is a time, not a frame's number; drop --frame-rate")
        if not (self._unit_ms or self._family or self._format) and _NUMBER.fullmatch(cells[0]):
            self._unit_ms = self._unit_of(block)
        if self._unit_ms:
            ms = block.numbers(role) * self._unit_ms
            complaint = "is too large for a time; give --time-format ms, us or ns"
            block.refuse(ms.abs() >= _LATEST_MS, role, complaint)
            if "date" in block.cells and ms[0] < _EARLIEST_DATE_MS:
                self._dates.update(block.cells["date"].unique())
            return ms.round().cast(pl.Int64)
        if "date" in block.cells and re.match(r"\d\d?:\d\d", cells[0]):
            cells = block.cells["date"].str.strip_suffix(" 00:00:00") + " " + cells
            block = Block(block.columns, block.cells.with_columns(cells.alias(role)), block.files)
        self._family = self._family or self._family_of(block, role, cells)
        fix = f" like the others; {MEND}"
        if not block.columns.is_table:
            fix = "; correct it, or delete the point"
        elif self._format:
            fix = f" as --time-format describes it; change the pattern, or else {MEND}"
        elif not self._family and cells[0]:
            fix = '; give its pattern, such as --time-format "%d %m %Y %H:%M:%S"'
        block.refuse((ms := _read(cells, self._family)).is_null(), role, f"is not a time{fix}")
        if self._family == [_CLOCK]:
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

    def _family_of(self, block: Block, role: str, cells: pl.Series) -> list[str]:
        if (given := self._format) and given != _DIGITS:  # which have been given colons
            return next(([given, *each] for each in _CLEAR + _SLASHED if given in each), [given])
        if clear := next((each for each in _CLEAR if _pattern(cells, each)), None):
            return clear
        unread = [_read(cells, family).null_count() for family in _SLASHED]
        best = [it for it, n in zip(_SLASHED, unread, strict=True) if n == min(unread) < len(cells)]
        if best[1:]:
            choices = " or ".join(f'--time-format "{_pattern(cells, each)}"' for each in best)
            raise block.error(role, f"may have the day or the month first; give {choices}")
        return best[0] if best else []

    def _unit_of(self, block: Block) -> float:
        if unit := UNIT_MS.get(block.columns.time_unit or ""):
            return unit
        values = block.numbers("time")
        typical = values.sort()[len(values) // 2]
        if block.columns.layout is LAYOUTS["ngsim"] and typical > 1e9 and (values % 100 == 0).all():
            return 1  # on one of its roads, the milliseconds have only ten digits
        finer_than_ms = ((values - values.round(3)).abs() > 1e-9).any()
        if _SERIAL_DAYS[0] < typical < _SERIAL_DAYS[1] and finer_than_ms:
            fix = "give --time-format days for a date, or --time-format s"
            raise block.error("time", f"may be seconds or a spreadsheet's date; {fix}")
        for pattern, digits in _UNSEPARATED.items():
            fits = block.cells["time"].str.contains(f"^{digits}$").all()
            if fits and (pattern != _DIGITS or _skips_like_a_clock(block.cells["time"], values)):
                fix = f'if so, give --time-format "{pattern}", and otherwise its unit, s or ms'
                raise block.error("time", f"may be a time without separators; {fix}")
        # Since 1970, a count of seconds has 10 digits, of milliseconds 13, and so on.
        return float(1000 / 1000.0 ** sum(typical > limit for limit in (1e11, 1e14, 1e17)))
