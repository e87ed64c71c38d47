"""Writing a report's files. Only a file that we wrote, and that nobody has changed, is replaced."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec

from vnoma_opt.core.errors import InputError
from vnoma_opt.core.files import replacing, write_json
from vnoma_opt.study.run import OWN_FOLDER
from vnoma_opt.study.store import make_folder

PAGE, DOCUMENT, RESULTS, CURVES = "index.html", "index.tex", "results.csv", "curves.csv"

_LIST = f"{OWN_FOLDER}/files.json"
_OUR_PAGE = b'<meta name="generator" content="vnoma-opt">'
_OUR_RESULTS = b"instance,solver,seed,status,objective,bound,gap,seconds,"
_OUR_NAME = re.compile(r"(?:figures/|tables/|policies/|logs/)?[\w.-]+")
_LINKED_FILE = re.compile(r'href="((?:figures|tables)/[\w.-]+)\.(?:pdf|tex)"')


def require_ours(folder: Path, names: Iterable[str] = (PAGE, DOCUMENT, RESULTS, CURVES)) -> None:
    """Refuse a folder in which writing these files would destroy someone's work."""
    written = _written(folder)
    unlisted = _unlisted_report(folder, written)
    for name in names:
        path = folder / name
        if (
            path.exists()
            and name not in unlisted
            and not _is_unchanged(path, written.get(name, []))
        ):
            whose = "was changed after vnoma-opt wrote it" if name in written else "is not our file"
            raise InputError(
                f"{folder}: already holds {name}, which {whose}. Rename it or move it away, or "
                "choose another folder. Finished runs are kept"
            )


def write_files(folder: Path, files: Mapping[str, bytes]) -> list[str]:
    """Write the files, and remove those left from the last report. Returns warnings."""
    written = _written(folder)
    new = {name: data for name, data in files.items() if _read(folder / name) != data}
    require_ours(folder, new)
    # What the last report had and this one lacks would pass for part of it. Policies may be in use.
    outdated = [name for name in written.keys() - files.keys() if not name.startswith("policies/")]
    if not (new or outdated):
        return []
    make_folder((folder / _LIST).parent)
    warnings = _set_aside(folder, _unlisted_report(folder, written) - (files.keys() - new.keys()))
    # Until a file is replaced either content is ours, so the list survives a kill at any moment.
    both = {name: [*written.get(name, []), _digest(data)] for name, data in files.items()}
    write_json(folder / _LIST, written | both)
    for name in outdated:
        with suppress(PermissionError):
            if _is_unchanged(folder / name, written[name]):
                (folder / name).unlink()
            del written[name]
    written |= {name: [_digest(data)] for name, data in files.items()}
    for name, data in new.items():
        try:
            _write(folder / name, data)
        except InputError as error:
            if not isinstance(error.__cause__, PermissionError):
                raise
            # Windows cannot replace a file that a spreadsheet or a PDF reader has open.
            other = Path(name).with_suffix(f".new{Path(name).suffix}").as_posix()
            if (folder / other).exists():
                raise
            _write(folder / other, data)
            written |= {name: both[name], other: [_digest(data)]}
            warnings.append(
                f"{name} is open in another program, so it is out of date and the new one is "
                f"{other}. Close it, and run `vnoma-opt report` on this folder."
            )
    write_json(folder / _LIST, written)
    return warnings


def _write(path: Path, content: bytes) -> None:
    make_folder(path.parent)
    with replacing(path) as draft:
        draft.write_bytes(content)


def _written(folder: Path) -> dict[str, list[str]]:
    """For each file that we wrote, the digests of its content."""
    with suppress(msgspec.DecodeError):
        listed = msgspec.json.decode(_read(folder / _LIST) or b"", type=dict[str, list[str]])
        return {name: each for name, each in listed.items() if _OUR_NAME.fullmatch(name)}
    return {}


def _unlisted_report(folder: Path, written: Mapping[str, object]) -> set[str]:
    """The files of a report that has no list, so that nobody can tell whether they were changed."""
    if written or _OUR_RESULTS not in (_read(folder / RESULTS) or b"")[:100]:
        return set()
    page = _read(folder / PAGE) or b""
    stems = _LINKED_FILE.findall(page.decode(errors="replace"))
    names = {DOCUMENT, RESULTS, CURVES}
    names |= {stem + end for stem in stems for end in (".pdf", ".svg", ".tex")}
    names |= {
        path.relative_to(folder).as_posix()
        for pattern in ("policies/*-seed-*.*", "logs/*-seed-*.log", "logs/*-runs.log")
        for path in folder.glob(pattern)
    }
    return {
        name
        for name in names | ({PAGE} if _OUR_PAGE in page else set())
        if (folder / name).is_file()
    }


def _set_aside(folder: Path, names: set[str]) -> list[str]:
    if not names:
        return []
    aside = next(path for n in count(1) if not (path := folder / f"earlier-report-{n}").exists())
    for name in names:
        _write(aside / name, (folder / name).read_bytes())
        if not name.startswith("policies/"):
            with suppress(PermissionError):
                (folder / name).unlink()
    return [
        f"The report that was in this folder may have been edited, so it is kept in {aside.name}."
    ]


def _is_unchanged(path: Path, digests: list[str]) -> bool:
    return (content := _read(path)) is not None and _digest(content) in digests


def _digest(content: bytes) -> str:
    """Git may change the line ends of a committed report, which is no edit."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:32]


def _read(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes()
    return None
