"""What a user may say about an import."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta

from vnoma_opt.core.fields import Count, Positive, Record
from vnoma_opt.core.files import PathLike

Paths = PathLike | Sequence[PathLike]
Coordinates = Literal[
    "degrees", "metres", "feet", "kilometres", "centimetres", "millimetres", "miles"
]
Seconds = Annotated[float, Meta(ge=0.001, le=1e9)]
ChosenColumns = dict[str, str | int | None]
"""For a role such as "lat", the column's name, its number from 1, or None for no column."""


class Options(Record, frozen=True):
    """Every default is worked out from the files."""

    vehicles: Count | None = None
    slots: Count | None = None
    stations: Count | None = None
    start: float | str | None = None
    slot_seconds: Seconds | None = None
    max_gap_s: Seconds | None = None
    max_distance_m: Positive | None = None
    layout: str | None = None
    coordinates: Coordinates | None = None
    time_format: str | None = None
    frame_rate: Annotated[float, Meta(gt=0, le=1000)] | None = None
    encoding: str = "utf-8"
    columns: ChosenColumns | None = None
    site_columns: ChosenColumns | None = None


SITE_OPTIONS = ("stations", "coordinates", "encoding", "site_columns")
"""The options that mean something without a trace."""
