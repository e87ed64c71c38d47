"""results.csv and curves.csv."""

import csv
import io
from typing import Any

from vnoma_opt.reporting.text import for_spreadsheet
from vnoma_opt.study.columns import Columns
from vnoma_opt.study.names import shown


def as_csv(columns: Columns) -> bytes:
    (named, lines), text = columns, io.StringIO()
    header = [name for name, _ in named]
    csv.writer(text, lineterminator="\n").writerows([header, *(map(_cell, each) for each in lines)])
    # Without a byte-order mark, Excel misreads every name that is not ASCII.
    return text.getvalue().encode("utf-8-sig", "replace")


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value != value:
        return None
    return for_spreadsheet(shown(value)) if isinstance(value, str | list) else value
