"""Opening a user's file, gzipped or not, as a stream of bytes."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vnoma_opt.core.errors import InputError

Bytes = io.BufferedReader | gzip.GzipFile


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def reading(path: Path) -> Iterator[Bytes]:
    """A failure to open or unpack the file, here or in the block, becomes an `InputError`."""
    try:
        with gzip.open(path) if is_gzip(path) else path.open("rb") as stream:
            yield stream
    except EOFError:
        raise InputError("cannot be read: the gzip data is truncated") from None
    except (OSError, zlib.error) as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', None) or error}") from None
