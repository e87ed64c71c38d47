"""The experience replay buffer: a ring of transitions for each seed."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vnoma_opt.core.limits import require_size

_MOST_BYTES = 8 * 2**30


class Replay:
    def __init__(self, rngs: Sequence[np.random.Generator], capacity: int, width: int) -> None:
        size = 4 * len(rngs) * capacity * width
        require_size("the replay's bytes (lower buffer_size or the seeds)", size, _MOST_BYTES)
        self.rngs, self.capacity = rngs, capacity
        self.rows = np.zeros((len(rngs), capacity, width), dtype=np.float32)
        self.added = np.zeros((), dtype=np.int64)

    @property
    def filled(self) -> NDArray[np.float32]:
        return self.rows[:, : min(int(self.added), self.capacity)]

    def add(self, *columns: NDArray[Any]) -> None:
        """Each column has a row a seed."""
        np.concatenate(columns, axis=1, out=self.rows[:, int(self.added) % self.capacity])
        self.added += 1

    def sample(self, size: int, device: torch.device) -> Tensor:
        """(seeds, size, width), drawn with replacement."""
        filled = self.filled
        batch = np.empty((len(filled), size, filled.shape[2]), dtype=np.float32)
        for rng, rows, drawn in zip(self.rngs, filled, batch, strict=True):
            rows.take((rng.random(size) * len(rows)).astype(np.intp), 0, drawn, "clip")
        return torch.from_numpy(batch).to(device)

    def state(self) -> Iterator[Any]:
        """Lazily, since what is filled depends on the count, which a checkpoint restores first."""
        yield self.added
        yield self.filled
