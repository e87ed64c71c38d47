"""A JSON header and named arrays in one `.npz` file. Reading one runs no code."""

import io
import json
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from vnoma_opt.core.errors import InputError
from vnoma_opt.core.fields import require_known_format
from vnoma_opt.core.files import to_json
from vnoma_opt.core.limits import require_size

_HEADER = "header.json"


def write(file: IO[bytes], header: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> None:
    import zipfile  # not at start-up, which every `solve` pays for

    with zipfile.ZipFile(file, "w") as archive:
        # The header names the arrays, since no checksum covers the zip's own list of them.
        archive.writestr(zipfile.ZipInfo(_HEADER), to_json(header | {"arrays": list(arrays)}))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _array(content: bytes) -> NDArray[Any]:
    return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)


def read(
    file: io.BufferedIOBase, kind: str, most_bytes: int
) -> tuple[Any, dict[str, NDArray[Any]]]:
    """The header, whose `kind` and `format` are checked, and the arrays."""
    import zipfile

    if file.read(2) != b"PK":
        raise InputError(f"is not a {kind} file; `vnoma-opt train` writes one")
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            require_size("the unpacked bytes", sum(each.file_size for each in members), most_bytes)
            header = json.loads(archive.read(_HEADER)) if _HEADER in archive.namelist() else {}
            require_known_format(header)
            if header.get("kind") != kind:
                raise InputError(f"is not a {kind} file; `vnoma-opt train` writes one")
            arrays = {name: _array(archive.read(f"{name}.npy")) for name in header.pop("arrays")}
            return header, arrays
    except InputError:
        raise
    except Exception:  # zipfile, its codecs and NumPy's header parser raise a dozen kinds
        raise InputError(f"is a truncated or damaged {kind} file") from None
