"""A study's results in one SQLite file: a record is either there in whole, or not at all."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from vnoma_opt.core.errors import InputError
from vnoma_opt.study.records import STORE_FORMAT

T = TypeVar("T")

FILE_NAME = "runs.sqlite"
MANIFEST = "manifest"

_ADVICE = {
    "SQLITE_BUSY": "another bench or report is using it",
    "SQLITE_FULL": "the disk is full. Finished runs are kept: make room and run the same command",
    "SQLITE_IOERR": "it cannot be written (is the disk full?). Finished runs are kept",
    "SQLITE_NOTADB": "it is damaged, or is no store of results; move it away to start again",
    "SQLITE_CORRUPT": "it is damaged; move it away to start again",
}


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, key: str, shape: type[T]) -> T | None:
        row = self._database.execute("SELECT value FROM records WHERE key = ?", (key,)).fetchone()
        return None if row is None else msgspec.msgpack.decode(row[0], type=shape)

    def put(self, records: Mapping[str, Any]) -> None:
        """All of them in one transaction."""
        rows = [(key, msgspec.msgpack.encode(record)) for key, record in records.items()]
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO records VALUES (?, ?)", rows)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made a folder: {error.strerror}") from None


@contextmanager
def opened(folder: Path, *, create: bool = False) -> Iterator[Store]:
    """The store is locked while it is open."""
    path = folder / FILE_NAME
    if create:
        make_folder(folder)
    elif not path.is_file():
        raise InputError(f"{folder}: holds no stored results ({FILE_NAME}); run `bench` first")
    try:
        with closing(sqlite3.connect(path, timeout=1.0)) as database:
            # With an exclusive lock the log needs no shared memory, which network disks lack.
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > STORE_FORMAT:
                raise InputError(
                    f"{path}: format {version} is newer than this release reads; upgrade vnoma-opt"
                )
            database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, value BLOB NOT NULL);"
                f"PRAGMA user_version = {STORE_FORMAT};"
            )
            yield Store(database)
    except sqlite3.Error as error:
        kind = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        raise InputError(f"{path}: {_ADVICE.get(kind, error)}") from None
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: a record is damaged: {error}") from None
