"""Field types of the file formats and options, and validation that names the faulty field."""

import math
import re
from collections.abc import Sequence, Sized
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import ArrayLike, NDArray

from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.errors import InputError, shown, unknown
from vnoma_opt.core.files import REPEATED
from vnoma_opt.core.limits import MAX_NESTING
from vnoma_opt.core.units import in_base_units

T = TypeVar("T")

FORMAT = 1
_LARGEST = 1e60  # products of four quantities stay finite

Amount = Annotated[float, Meta(ge=0, le=_LARGEST)]
Positive = Annotated[float, Meta(gt=0, le=_LARGEST)]
Coordinate = Annotated[float, Meta(ge=-_LARGEST, le=_LARGEST)]
Gain = Annotated[float, Meta(ge=0, le=1)]
NoiseDensity = Annotated[float, Meta(ge=-400, le=100)]
# Floats, because MATLAB and spreadsheets write 4.0 for 4.
Count = Annotated[float, Meta(ge=1, le=2**31, multiple_of=1)]
Index = Annotated[float, Meta(ge=0, le=2**31, multiple_of=1)]
IndexBase = Annotated[float, Meta(ge=0, le=1, multiple_of=1)]
# Never put a fixed-length tuple in a union with a bounded number: msgspec 0.23 then segfaults.
Pair = Annotated[tuple[T, ...], Meta(min_length=2, max_length=2)]
# MATLAB writes null as [].
Missing = Annotated[tuple[None, ...], Meta(max_length=0)] | None
Label = str | int | float
Labels = tuple[Label | None, ...]
Position = Annotated[list[Coordinate], Meta(max_length=2)] | None
Span = Amount | Pair[Amount]
"""A generator setting: one value, or the two ends of a uniform draw."""
PositiveSpan = Positive | Pair[Positive]


class Record(msgspec.Struct, forbid_unknown_fields=True, frozen=True, kw_only=True):
    """A JSON object, or a set of options, with a fixed set of keys."""


class Header(Record, frozen=True, kw_only=True):
    """The keys that every instance file has."""

    schema: str | None = msgspec.field(default=None, name="$schema")
    format: Annotated[float, Meta(ge=FORMAT, le=FORMAT)]
    problem: str
    name: str | Missing = None
    description: str | Missing = None
    index_base: IndexBase = 0
    exact_gains: bool = False


def listed(value: T | list[T]) -> list[T]:
    """MATLAB writes a one-element list as its bare element."""
    return value if isinstance(value, list) else [value]


def present(value: T | Missing) -> T | None:
    return None if isinstance(value, tuple) else value


def column(records: Sequence[Record], name: str) -> Floats:
    return np.array([getattr(record, name) for record in records], dtype=float)


def positions(records: Sequence[Any], path: str) -> Floats:
    """The records' `position_m`, with NaN where there is none."""
    for index, record in enumerate(records):
        if record.position_m:
            require_length(f"{path}[{index}].position_m", record.position_m, 2, "x and y")
    return np.array([r.position_m or (np.nan, np.nan) for r in records], float).reshape(-1, 2)


def with_optional(
    rows: list[dict[str, Any]], **columns: Floats | Sequence[Label | None]
) -> list[dict[str, Any]]:
    """Add the labels that are not None, and the positions that are not NaN, to file entries."""
    for key, values in columns.items():
        for row, value in zip(rows, plain(values), strict=True):
            if value is not None and not (isinstance(value, list) and math.isnan(value[0])):
                row[key] = value
    return rows


def entries(**columns: NDArray[Any]) -> list[dict[str, Any]]:
    """One file entry for each row of equally long columns."""
    rows = zip(*(values.tolist() for values in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def numbers(name: str, values: ArrayLike, *shape: int) -> Floats:
    """A user's array as floats, broadcast to `shape` if one is given. Text may carry a unit."""
    if isinstance(values, str) and ".." in values:
        raise InputError(f"{name}: expected one value or an array, got the range {shown(values)}")
    if isinstance(values, str | list | tuple):
        values = in_base_units(name, plain(values))
    try:
        array = np.asarray(values).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"{name}: expected an array of real numbers") from None
    try:
        return np.broadcast_to(array, shape or array.shape)
    except ValueError:
        raise InputError(f"{name}: the shape {array.shape} does not fit {shape}") from None


def require_length(path: str, values: Sized, length: int, meaning: str) -> None:
    if len(values) != length:
        raise InputError(f"{path}: expected {length} entries ({meaning}), got {len(values)}")


def require_index(path: str, index: float, count: int, kind: str, base: int = 0) -> int:
    """An index that counts from `base`, as one that counts from 0."""
    if not base <= index < base + count:
        hint = "; indices start at 0 unless index_base is 1" if (index, base) == (count, 0) else ""
        raise InputError(f"{path}: {index:.0f} is no {kind} ({base} to {base + count - 1}){hint}")
    return int(index) - base


def require_seed(seed: object) -> int:
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**63:
        raise InputError(f"seed: expected a whole number from 0 to 2^63 - 1, got {shown(seed)}")
    return int(seed)


def require_known_format(document: Any) -> None:
    """Checked before the fields, since a newer format may have others."""
    if not isinstance(document, dict):
        raise InputError("expected a JSON object at the top level")
    version = document.get("format")
    if isinstance(version, int | float) and version > FORMAT:
        raise InputError(
            f"format: {version} is newer than this release reads ({FORMAT}); upgrade vnoma-opt"
        )


def validate(document: Any, shape: type[T], kind: str = "key") -> T:
    """Convert plain data to `shape`, or say what is wrong where.

    The data may hold NumPy values, and numbers with units.
    """
    try:
        return msgspec.convert(document, shape)
    except msgspec.ValidationError:
        document = with_units(plain(document), shape)
    try:
        return msgspec.convert(document, shape)
    except msgspec.ValidationError as error:
        raise InputError(_explain(str(error), document, shape, kind)) from None


def with_units(document: Any, shape: Any) -> Any:
    """Put numbers in the place of text such as "10MB", in the fields that take no text."""
    if not (isinstance(document, dict) and hasattr(shape, "__struct_fields__")):
        return document
    converted = dict(document)
    for field in msgspec.structs.fields(shape):
        if (name := field.encode_name) in document:
            try:
                msgspec.convert(document[name], field.type)
            except msgspec.ValidationError:
                converted[name] = in_base_units(name, document[name])
    return converted


def plain(document: Any, depth: int = 0) -> Any:
    """The same data with Python's lists and numbers in place of NumPy's."""
    if isinstance(document, np.ndarray | np.generic):
        return document.tolist()
    if not isinstance(document, dict | list | tuple):
        return document
    if depth > MAX_NESTING:
        raise InputError(f"lists or objects are nested more than {MAX_NESTING} deep")
    if isinstance(document, dict):
        return {key: plain(value, depth + 1) for key, value in document.items()}
    return [plain(value, depth + 1) for value in document]


def _explain(message: str, document: Any, shape: type, kind: str) -> str:
    complaint, _, where = message.partition(" - at `$")
    path = where.rstrip("`").lstrip(".")
    steps = re.findall(r"[^.\[\]]+", path)
    prefix = f"{path}: " if path else ""
    if match := re.fullmatch(r"Object contains unknown field `(.*)`", complaint, re.DOTALL):
        if match[1].startswith(REPEATED):
            return f"{prefix}the key {match[1].removeprefix(REPEATED)!r} is repeated"
        return prefix + unknown(kind, match[1], _fields_of(_types_at(shape, steps)))
    if match := re.fullmatch(r"Invalid enum value '?(.*?)'?", complaint, re.DOTALL):
        words = [word for each in _types_at(shape, steps) for word in getattr(each, "values", ())]
        return prefix + unknown("value", match[1], map(str, words))
    if match := re.fullmatch(r"Object missing required field `(.*)`", complaint):
        return f"{path}.{match[1]}: is missing".lstrip(".")
    value = document
    for step in steps:
        value = value[int(step)] if isinstance(value, list) else value.get(step, value)
    if isinstance(value, float) and not np.isfinite(value):
        return f"{prefix}expected a finite number, got {value}"
    if (
        ("gain" in steps or shape is Gain)
        and isinstance(value, int | float)
        and not 0 <= value <= 1
    ):
        return f"{prefix}{value} is outside 0 to 1; if it is in dB, write 10^(dB/10)"
    hint = ""
    if re.match("Expected `(float|int).*, got `array`", complaint) and len(value) == 2:
        hint = "; this takes one number, and a decimal is written with a point"
    for theirs, ours in _WORDING.items():
        complaint = complaint.replace(theirs, ours)
    return f"{prefix}{complaint.partition(', got')[0]}, got {shown(value)}{hint}"


_WORDING = {
    "Expected": "expected",
    "`float` that's a multiple of 1.0": "a whole number",
    "`": "",
    "float": "a number",
    " | ": " or ",
}


def _types_at(shape: type, steps: list[str]) -> list[Any]:
    """What the value at a path, or each of its entries, may be."""
    types = _plain_types(msgspec.inspect.type_info(shape))
    for step in steps:
        if step in (known := _fields_of(types)):
            types = _plain_types(known[step])
    return types


def _plain_types(info: Any) -> list[Any]:
    if isinstance(info, msgspec.inspect.UnionType):
        return [plain for each in info.types for plain in _plain_types(each)]
    for holder in ("item_type", "value_type", "type"):
        if inner := getattr(info, holder, None):
            return _plain_types(inner)
    return [info]


def _fields_of(types: list[Any]) -> dict[str, Any]:
    return {
        field.encode_name: field.type for each in types for field in getattr(each, "fields", ())
    }
