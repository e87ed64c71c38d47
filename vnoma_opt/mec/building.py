"""Making a slot from the arrays of only those features that it has."""

from typing import Any

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints
from vnoma_opt.mec.slot_checks import COLUMNS, DTYPES, KINDS
from vnoma_opt.mec.types import Slot

_DEFAULTS = {
    "deadline_s": np.inf,
    "drop_cost": np.inf,
    "position_m": np.nan,
    "server_position_m": np.nan,
    "band": -1,
    "channel": -1,
    "snr_row": -1,
}


def build_slot(link_task: Ints, **given: Any) -> Slot:
    """A slot, not yet checked, in which a field that is left out is 0 or has its file's default.

    `link_task` is each link's task, in rising order. The first field of each of `COLUMNS` gives
    that kind's count, and its other fields may be single values.
    """
    given.setdefault("receiver", given["link_server"])
    no_snr = np.zeros((0, len(given["server_cpu_hz"])))
    arrays: dict[str, Any] = {"channel_snr_per_w": no_snr} | given
    for names in COLUMNS.values():
        rows = len(given.get(names[0], ()))
        for name in names:
            if name.endswith("_ids"):
                arrays[name] = tuple(given.get(name, (None,) * rows))
            else:
                shape = (rows, 2) if name.endswith("position_m") else (rows,)
                arrays[name] = np.empty(shape, DTYPES[KINDS[name]])
                arrays[name][...] = given.get(name, _DEFAULTS.get(name, 0))
    arrays["first_link"] = np.searchsorted(link_task, np.arange(len(arrays["cycles"]) + 1))
    return Slot(**arrays)


def lower_powers(tx_power_w: Floats, level: Ints, levels: int) -> Floats:
    """Level 0 is the full power, and the others fall from it in equal steps."""
    return tx_power_w * (1 - level / levels)


class Limits:
    """Collects a slot's limits, and the links' uses of them."""

    def __init__(self) -> None:
        self._capacity: list[float] = []
        self._uses: list[tuple[Ints, Ints, Floats]] = []

    def add(self, capacity: Floats) -> int:
        """Add limits, and return the index of the first."""
        self._capacity += capacity.tolist()
        return len(self._capacity) - len(capacity)

    def add_used(self, capacity: Floats, users: Bools, limit: Ints, amount: Any = 1.0) -> None:
        """Add limits, of which each link among `users` takes its `amount` of its `limit`."""
        amounts = np.broadcast_to(amount, users.shape)
        self._uses.append(
            (np.flatnonzero(users), self.add(capacity) + limit[users], amounts[users])
        )

    def columns(self) -> dict[str, Any]:
        columns: dict[str, Any] = {"limit_capacity": self._capacity}
        if self._uses:
            link, limit, amount = map(np.concatenate, zip(*self._uses, strict=True))
            order = np.argsort(link, kind="stable")
            columns.update(use_link=link[order], use_limit=limit[order], use_amount=amount[order])
        return columns
