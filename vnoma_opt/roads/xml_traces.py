"""SUMO's floating-car XML and GPX tracks, streamed through expat into a table's rows."""

from collections.abc import Iterator
from xml.parsers import expat

from vnoma_opt.core.errors import InputError
from vnoma_opt.core.files import Bytes
from vnoma_opt.roads.columns import Columns
from vnoma_opt.roads.layouts import LAYOUTS, DataSet

PEDESTRIAN = "DEFAULT_PEDTYPE"
_BLOCK_BYTES = 2**18
_SUMO_ORDER = ["id", "x", "y"]
_SUMO = DataSet("SUMO floating-car XML", noisy=False)
_KINDS = {
    "fcd-export": Columns.generated("x y time line id type", None, _SUMO),
    "gpx": Columns.generated("x y time line track", "degrees", LAYOUTS["gpx"]),
}


def _by_name(pairs: list[str]) -> dict[str, str]:
    return dict(zip(pairs[::2], pairs[1::2], strict=True))


def xml_rows(stream: Bytes, tail: bytes) -> Iterator[tuple[Columns, str]]:
    """`tail` is the file's last bytes, if they are known before it is read."""
    parser = expat.ParserCreate(intern=None)
    parser.ordered_attributes = True  # a list of names and values is quicker to make than a dict
    rows: list[str] = []
    text: list[str] = []
    root, now, point, tracks = "fcd-export", "", "", 0

    def truncated() -> InputError:
        return InputError(f"is truncated: it ends before </{root}>; write or download it again")

    def doctype(*_: object) -> None:
        complaint = "a DOCTYPE can declare entities that expand without limit; delete it"
        raise InputError(f"line {parser.CurrentLineNumber}: {complaint}")

    def start(tag: str, _: object) -> None:
        nonlocal root
        if (root := tag) not in _KINDS:
            raise InputError(f"holds <{tag}>, not <fcd-export> or <gpx>; give SUMO's --fcd-output")
        if tail and f"</{root}".encode() not in tail.replace(b"\0", b""):
            raise truncated()
        parser.StartElementHandler = in_gpx if root == "gpx" else in_sumo
        if root == "gpx":
            parser.CharacterDataHandler, parser.EndElementHandler = text.append, after_gpx

    def in_sumo(tag: str, pairs: list[str]) -> None:
        nonlocal now
        line = parser.CurrentLineNumber
        if tag == "vehicle" and pairs[:6:2] == _SUMO_ORDER:
            rows.append(f"{pairs[3]}\x1f{pairs[5]}\x1f{now}\x1f{line}\x1f{pairs[1]}\n")
            return
        its = _by_name(pairs)
        if tag == "vehicle":
            rows.append(f"{its['x']}\x1f{its['y']}\x1f{now}\x1f{line}\x1f{its['id']}\n")
        elif tag == "person":
            rows.append(f"0\x1f0\x1f{now}\x1f{line}\x1f{its['id']}\x1f{PEDESTRIAN}\n")
        elif tag == "timestep":
            rows.append(f"\x1f\x1f{(now := its['time'])}\x1f{line}\n")

    def in_gpx(tag: str, pairs: list[str]) -> None:
        nonlocal now, point, tracks
        text.clear()
        tracks += tag == "trk"
        if tag == "trkpt":
            now, point = "", "{lon}\x1f{lat}".format_map(_by_name(pairs))

    def after_gpx(tag: str) -> None:
        nonlocal now
        if tag == "time":
            now = "".join(text).strip()
        elif tag == "trkpt":
            track = f"#{tracks}" if tracks > 1 else ""
            rows.append(f"{point}\x1f{now}\x1f{parser.CurrentLineNumber}\x1f{track}\n")

    parser.StartDoctypeDeclHandler, parser.StartElementHandler = doctype, start
    block = b"?"
    while block:
        block = stream.read(_BLOCK_BYTES)
        try:
            parser.Parse(block, not block)
        except InputError:
            raise
        except KeyError as missing:
            raise InputError(f"line {parser.CurrentLineNumber}: lacks {missing}; add it") from None
        except (expat.ExpatError, LookupError, ValueError) as error:  # the last two: its encoding
            raise InputError(f"is not valid XML: {error}") if block else truncated() from None
        if rows:
            yield _KINDS[root], "".join(rows)
            rows.clear()
