"""A table's separator, header and data set, from its first lines."""

import csv
import re
from dataclasses import replace

from vnoma_opt.core.errors import InputError
from vnoma_opt.roads.columns import Columns, Role, recognise
from vnoma_opt.roads.layouts import UNKNOWN, DataSet, layout_of_header, layouts_like
from vnoma_opt.roads.options import ChosenColumns

_SEPARATORS = ",;\t| "
UNDECODED = (
    "is in another text encoding; give --encoding gbk for a file from a Chinese Excel, "
    "or --encoding cp1252 for one from a Western Excel"
)
_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[-+\d.,eE]*\s*")


def cells_of(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def find_header(
    head: list[str],
    roles: dict[str, Role],
    chosen: ChosenColumns,
    option: str,
    layout: DataSet = UNKNOWN,
) -> Columns:
    """Titles and notes may stand above the header. `option` is how users choose columns."""
    if "\0" in head[0]:
        raise InputError("is not UTF-8 text; if it is Excel's Unicode text, give --encoding utf-16")
    first = next(filter(None, map(str.strip, head)))
    if layout is UNKNOWN:
        alike = layouts_like(first).values()
        layout = next((each for each in alike if each.distinctive), UNKNOWN)
    unconfirmed, unfit = [], None
    for separator in _SEPARATORS:
        rows, names = [cells_of(line, separator) for line in head], layout.header.split()
        for at, row in list(enumerate(rows))[layout.preamble_lines :]:
            numbers = [str(n + 1) for n in range(len(row))]
            its = layout_of_header(row) if layout is UNKNOWN else layout
            usual = {role: name for role, name in its.columns.items() if role in roles}
            if bare := any(map(_NUMBER.fullmatch, row)) and 0 < len(names) <= len(row):
                row = names + numbers[len(names) :]
            try:
                columns = recognise(row, roles, usual | chosen, option)
            except InputError as error:  # this may be a title
                columns, unfit = None, unfit or error
            if columns is None:
                continue
            x = next(iter(columns.index.values()))
            if _NUMBER.fullmatch(row[x]):  # data, under columns chosen by number
                columns, bare = replace(columns, header=numbers), True
            columns = replace(columns, separator=separator, layout=its)
            columns = replace(columns, lines_above=at + (not bare), named=not bare)
            # A title may speak of "latitude, longitude" too, but no numbers stand under it.
            below = next((row for row in rows[at + (not bare) :] if "".join(row).strip()), [])
            if x < len(below) and re.fullmatch(r"(POINT)?[-+\d.,eE\s/()\[\]]*", below[x]):
                if re.search(r"(?i)(?<![a-z])(px|pixels?)\b|像素", row[x]):
                    raise InputError(f"{row[x]!r} is in pixels; give metres, under x_m and y_m")
                return columns
            unconfirmed.append(columns)
            names = []  # or a faulty first row would be passed over as a title
    if unconfirmed and not unfit:
        return unconfirmed[0]
    if "\ufffd" in first:
        raise InputError(UNDECODED)
    raise unfit or InputError(_no_header(first, head, option))


def same_header(head: list[str], columns: Columns) -> bool:
    """Whether another file of a fleet starts as the last one did."""
    at = columns.lines_above - columns.named
    row = cells_of(head[at], columns.separator) if at < len(head) else []
    if columns.named or not columns.is_table or at != columns.layout.preamble_lines:
        return row == columns.header
    return not row or (len(row) == len(columns.header) and any(map(_NUMBER.fullmatch, row)))


def _no_header(first: str, head: list[str], option: str) -> str:
    fix = f"give the columns' names, or their numbers from 1, as {option} lat=N,lon=N or x=N,y=N"
    if option == "--columns":
        fix += ", with id=N,time=N"
        for name, layout in {k: v for line in head for k, v in layouts_like(line).items()}.items():
            fix = f"if it is {layout.title}, give --layout {name}; otherwise {fix}"
    position = "latitude and longitude, or x and y"
    return f"no header names a position ({position}); it starts {first[:80]!r}; {fix}"
