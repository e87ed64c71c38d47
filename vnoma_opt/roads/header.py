"""A table's separator, header and data set, from its first lines."""

import re

import polars as pl

from vnoma_opt.core.errors import InputError, unknown
from vnoma_opt.roads.columns import Columns, cells_of, recognise
from vnoma_opt.roads.layouts import UNKNOWN, layout_named, layout_of_header, layouts_like
from vnoma_opt.roads.options import Options
from vnoma_opt.roads.roles import OF_SITES, OF_TRACE

UNDECODED = (
    "is in another text encoding; give --encoding gbk for a file from a Chinese Excel, "
    "or --encoding cp1252 for one from a Western Excel"
)
_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[-+\d.,eE]*\s*")
_A_TIME = r"\d:\d\d|^\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|^[12]\d{9}(\d{3}|\.\d*)?$"
_ROW_NUMBER = r"(?i)\W*(unnamed.*|index|idx|no|nr|num|number|row|user|ue|node|\w*id|序号|)\W*"


class Headers:
    """Finds the columns in each file of a trace, or of a list of sites."""

    def __init__(self, options: Options, of_trace: bool) -> None:
        self.options, self._of_trace = options, of_trace
        self._roles = OF_TRACE if of_trace else OF_SITES
        self._flag = "--columns" if of_trace else "--site-columns"
        self._chosen = (options.columns if of_trace else options.site_columns) or {}
        self._layout = layout_named(options.layout) if of_trace and options.layout else UNKNOWN
        self._last: Columns | None = None
        for role in self._chosen.keys() - self._roles.keys():
            raise InputError(f"{self._flag}: {unknown('role', role, self._roles)}")

    def columns(self, head: list[str]) -> Columns:
        if not (self._last and _starts_alike(head, self._last)):
            self._last = self._find(head)
            if self._of_trace:
                self._settle_time_and_id(self._last, head)
                self._layout = self._last.layout  # the first file's holds for the others
        return self._last

    def _find(self, head: list[str]) -> Columns:
        """Titles and notes may stand above the header."""
        if "\0" in head[0]:
            fix = "if it is Excel's Unicode text, give --encoding utf-16"
            raise InputError(f"is not UTF-8 text; {fix}")
        first, layout = next(filter(None, map(str.strip, head))), self._layout
        if layout is UNKNOWN:
            layout = next((it for it in layouts_like([first]).values() if it.distinctive), layout)
        unconfirmed, unfit = None, None
        for separator in ",;\t| ":
            rows, names = [cells_of(line, separator) for line in head], layout.header.split()
            for at, row in list(enumerate(rows))[layout.preamble_lines :]:
                numbers = [str(n + 1) for n in range(len(row))]
                its = layout_of_header(row) if layout is UNKNOWN else layout
                chosen = (its.columns if self._of_trace else {}) | self._chosen
                if bare := any(map(_NUMBER.fullmatch, row)) and 0 < len(names) <= len(row):
                    row = names + numbers[len(names) :]
                try:
                    columns = recognise(row, self._roles, chosen, self._flag)
                except InputError as error:  # this may be a title
                    columns, unfit = None, unfit or error
                if columns is None:
                    continue
                x = next(iter(columns.index.values()))
                if _NUMBER.fullmatch(row[x]):  # data, under columns chosen by number
                    columns.header, bare = numbers, True
                columns.separator, columns.layout = separator, its
                columns.named, columns.lines_above = not bare, at + (not bare)
                # A title may speak of "latitude, longitude" too, but no numbers stand under it.
                below = next((r for r in rows[columns.lines_above :] if "".join(r).strip()), [])
                if x < len(below) and re.fullmatch(r"(POINT)?[-+\d.,eE\s/()\[\]]*", below[x]):
                    if re.search(r"(?i)(?<![a-z])(px|pixels?)\b|像素", row[x]):
                        raise InputError(f"{row[x]!r} is in pixels; give metres, under x_m and y_m")
                    return columns
                unconfirmed = unconfirmed or columns
                names = []  # or a faulty first row would be passed over as a title
        if unconfirmed and not unfit:
            return unconfirmed
        raise InputError(UNDECODED) if "\ufffd" in first else unfit or self._no_header(first, head)

    def _no_header(self, first: str, head: list[str]) -> InputError:
        fix = "give the columns' names, or their numbers from 1, as "
        fix += f"{self._flag} lat=N,lon=N or x=N,y=N" + ", with id=N,time=N" * self._of_trace
        for name, layout in layouts_like(head if self._of_trace else []).items():
            fix = f"if it is {layout.title}, give --layout {name}; otherwise {fix}"
        cause = "no header names a position (latitude and longitude, or x and y)"
        return InputError(f"{cause}; it starts {first[:80]!r}; {fix}")

    def _settle_time_and_id(self, columns: Columns, head: list[str]) -> None:
        """A frame or a date is the time if there is no other. An unknown column may be either."""
        index, chosen = columns.index, self._chosen
        instead = [role for role in ("frame", "date") if role in index and "time" not in chosen]
        if instead and ("time" not in index or (self.options.frame_rate and "frame" in index)):
            index["time"] = index.pop(instead[0])
        columns.from_sumo &= {"time", "id"} <= index.keys()
        for role in ("frame",) if columns.from_sumo else ("frame", "lane", "type"):
            index.pop(role, None)
        unused = {at for at, name in enumerate(columns.header) if name.strip()} - {*index.values()}
        if "time" not in {*index, *chosen}:
            _require_no_times(columns, sorted(unused), head)
        # Many vehicles, under an id that we do not know, would read as one.
        anonymous = "id" not in {*index, *chosen} and not columns.layout.header
        if "time" in index and anonymous and unused:
            raise InputError(
                "no column is known to hold the vehicle's id; give --columns id=NAME, "
                "or --columns id=null if each file is one vehicle's track"
            )


def _starts_alike(head: list[str], columns: Columns) -> bool:
    at = columns.lines_above - columns.named
    row = cells_of(head[at], columns.separator) if at < len(head) else []
    if columns.named or at != columns.layout.preamble_lines:
        return row == columns.header
    return not row or (len(row) == len(columns.header) and any(map(_NUMBER.fullmatch, row)))


def _require_no_times(columns: Columns, unused: list[int], head: list[str]) -> None:
    """A table with no time is one slot with a vehicle a row, which would misread any track."""
    rows = [cells_of(line, columns.separator) for line in head[columns.lines_above :]]
    suspects: list[str] = []
    for at in unused:
        name = columns.header[at].strip()
        cells = pl.Series([row[at].strip() for row in rows if at < len(row)], dtype=pl.String)
        steps = cells.str.replace(",", ".").cast(pl.Float64, strict=False).diff().drop_nulls()
        fewer, more = sorted([(steps > 0).sum(), (steps < 0).sum()])
        in_order = more >= max(2 * fewer, 1) and not re.fullmatch(_ROW_NUMBER, name)
        dated = 2 * cells.str.contains(_A_TIME).sum() > len(cells)
        if dated or in_order or (len(steps) and not columns.named):
            choice = name if name.isidentifier() else at + 1
            doubt = f"column {name!r} may hold times; if so, give --columns time={choice}"
            suspects.insert(0 if dated else len(suspects), doubt)
    for doubt in suspects[:1]:
        raise InputError(f"{doubt}; for one slot with a vehicle a row, give --columns time=null")
