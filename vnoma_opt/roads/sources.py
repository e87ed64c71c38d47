"""The files that a name, a folder or a pattern stands for."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from vnoma_opt.core.errors import InputError, located
from vnoma_opt.core.files import matching_files, reading
from vnoma_opt.roads.options import Paths

# What systems and data sets put beside the data, and what `generate` itself writes.
_NOT_DATA = re.compile(
    r"(\.|~\$|read_?me|licen[cs]e).*|_cabs\.txt|labels\.txt|thumbs\.db|desktop\.ini"
    r"|.*(meta\.csv|\.(pdf|docx?|md|png|jpe?g|svg|json|json\.gz|zip|rar|7z|tar|tar\.gz|tgz))",
    re.IGNORECASE,
)


def listed(given: Paths | None) -> list[str]:
    names = [given] if isinstance(given, str | os.PathLike) else given or ()
    return [os.fspath(name) for name in names]


def data_files(given: Paths | None) -> tuple[list[Path], list[Path]]:
    """The files to read, each once, and those that are passed over."""
    found: list[Path] = []
    for name in listed(given):
        for path in matching_files(name):
            found += sorted(_inside(path)) if path.is_dir() else [path]
            if not path.exists():  # said before a long read
                with located(f"{path}: "), reading(path):
                    pass
    found = list({path.resolve(): path for path in found}.values())
    if list(map(Path, listed(given))) == found[:1] == found:
        return found, []
    if not (files := [path for path in found if not _NOT_DATA.fullmatch(path.name)]):
        raise InputError(f"{', '.join(listed(given))}: holds no file of positions")
    return files, sorted({*found} - {*files})


def _inside(folder: Path) -> Iterator[Path]:
    """Hidden folders, such as Jupyter's checkpoints, hold old copies."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, name) for name in names)


def named(files: list[Path]) -> str:
    """For the start of a message."""
    return f"{files[0]} and {len(files) - 1:,} more: " if files[1:] else f"{files[0]}: "


def vehicle_names(files: list[Path], pattern: str) -> dict[Path, str]:
    """The id of each file's one vehicle: what `pattern` finds in its path, or else its name."""
    paths = [path.absolute().as_posix() for path in files]
    shared = os.path.commonprefix(paths).rfind("/") + 1  # noqa: RUF071 (commonpath needs one drive)
    names = [re.sub(r"(\.[a-z]\w*)+$", "", path[shared:], flags=re.IGNORECASE) for path in paths]
    if len(set(names)) < len(names):
        names = [path[shared:] for path in paths]
    return {
        file: found[1] if (found := re.search(pattern, path)) else name if files[1:] else "0"
        for file, path, name in zip(files, paths, names, strict=True)
    }
