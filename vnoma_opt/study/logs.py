"""What a user's code prints during a run or a training."""

from contextlib import suppress
from pathlib import Path

LOGS = "logs"
"""The folder in a study's output."""
RUN_LOG_BYTES = 20_000
TRAINING_LOG_BYTES = 2_000_000


class Log:
    """Keeps the start and the end of a long output. A `live` file has all of it until `close`."""

    def __init__(self, most_bytes: int, live: Path | None = None) -> None:
        self._half, self._live = most_bytes // 2, live
        self._kept, self._written = bytearray(), 0

    def write(self, printed: bytes) -> None:
        if self._live:
            with suppress(OSError):  # the store reports a full disk
                self._live.parent.mkdir(exist_ok=True)
                with self._live.open("ab" if self._written else "wb") as file:
                    file.write(printed)
        self._written += len(printed)
        self._kept += printed
        del self._kept[self._half : -self._half]

    def close(self) -> None:
        if self._live and self._written:
            with suppress(OSError):  # Windows cannot remove a file that an editor has open
                self._live.unlink()

    @property
    def text(self) -> str:
        lost = self._written - len(self._kept)
        note = f"\n[{lost:,} bytes are left out here]\n".encode() if lost else b""
        return (self._kept[: self._half] + note + self._kept[self._half :]).decode(errors="replace")
