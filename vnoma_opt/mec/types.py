"""A `mec` slot and a decision for it, as frozen arrays.

A task's links are consecutive rows of the link arrays. Only a decision may have batch axes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vnoma_opt.core import fields as f
from vnoma_opt.core.arrays import Bools, Floats, Ints, freeze, sum_by
from vnoma_opt.core.errors import InputError

LOCAL, DROP = -1, -2
"""The choices other than a link."""

FREE, EQUAL, PROPORTIONAL, NONE = range(4)
SHARING = ("free", "equal", "proportional", "none")

NO_RADIO, FIXED_RATE, OWN_BANDWIDTH, BAND, CHANNEL = range(5)
"""How a link's rate is found."""

LIMIT_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False, kw_only=True)
class Slot:
    """One time slot of `mec`. `from_arrays`, `generate` and `load` make one.

    Args:
        server_cpu_hz: Each server's capacity.
        server_power_w: Its power while it runs a task.
        server_sharing: Its rule, as an index into `("free", "equal", "proportional", "none")`.
        server_position_m: Its x and y, or NaN.
        server_ids: Its label, or None.
        band_hz: Each band's width.
        band_sharing: Its rule, which is not `none`.
        channel_hz: Each channel's width.
        channel_sic: Whether its receivers cancel the stronger signals.
        limit_capacity: Each limit's capacity.
        item_limit: The limit on which each item counts.
        item_size: How much of that limit it takes.
        item_cost: What it costs if some chosen link needs it.
        data_bits: Each task's size.
        cycles: Its work.
        time_weight: What a second costs it.
        energy_weight: What a joule costs it.
        deadline_s: Its deadline, or infinity.
        drop_cost: What dropping it costs, or infinity if it cannot be dropped.
        splittable: Whether a part of it can stay on the device.
        local: Whether it can run on the device.
        local_cpu_hz: The device's clock, or 0.
        energy_coeff: The device's joules for a cycle, over its clock squared.
        scalable: Whether the device can lower its clock.
        position_m: The device's x and y, or NaN.
        task_ids: The task's label, or None.
        first_link: The row of each task's first link, and then the number of links.
        link_server: Each link's server.
        tx_power_w: Its transmit power, or the highest one under `power_control`.
        extra_s: Its further seconds, such as those on wires.
        extra_j: Its further joules.
        radio: How its rate is found: 0 nothing is sent, 1 `rate_bps`, 2 `bandwidth_hz`,
            3 `band` and 4 `channel`.
        rate_bps: Its given rate, or 0.
        bandwidth_hz: Its own bandwidth, or 0.
        snr_per_w: Its gain over the noise power, or 0. On a channel, see `snr_row`.
        power_control: Whether its power is chosen.
        band: Its band, or -1.
        channel: Its channel, or -1.
        receiver: The server that receives its signal.
        snr_row: Its row of `channel_snr_per_w`, or -1 if it is not on a channel.
        channel_snr_per_w: Rows of gains over the noise power, with a column for each server.
        use_link: The link of each use of a limit, in rising order.
        use_limit: The limit that is used.
        use_amount: How much of it is used.
        need_link: The link of each need of an item, in rising order. No pair comes twice.
        need_item: The item that is needed.
    """

    server_cpu_hz: Floats
    server_power_w: Floats
    server_sharing: Ints
    server_position_m: Floats
    server_ids: f.Labels

    band_hz: Floats
    band_sharing: Ints
    channel_hz: Floats
    channel_sic: Bools
    limit_capacity: Floats
    item_limit: Ints
    item_size: Floats
    item_cost: Floats

    data_bits: Floats
    cycles: Floats
    time_weight: Floats
    energy_weight: Floats
    deadline_s: Floats
    drop_cost: Floats
    splittable: Bools
    local: Bools
    local_cpu_hz: Floats
    energy_coeff: Floats
    scalable: Bools
    position_m: Floats
    task_ids: f.Labels
    first_link: Ints

    link_server: Ints
    tx_power_w: Floats
    extra_s: Floats
    extra_j: Floats
    radio: Ints
    rate_bps: Floats
    bandwidth_hz: Floats
    snr_per_w: Floats
    power_control: Bools
    band: Ints
    channel: Ints
    receiver: Ints
    snr_row: Ints
    channel_snr_per_w: Floats

    use_link: Ints
    use_limit: Ints
    use_amount: Floats
    need_link: Ints
    need_item: Ints

    def __post_init__(self) -> None:
        freeze(self)

    @property
    def tasks(self) -> int:
        return len(self.cycles)

    @property
    def servers(self) -> int:
        return len(self.server_cpu_hz)

    @property
    def links(self) -> int:
        return len(self.link_server)

    @property
    def link_task(self) -> Ints:
        return np.repeat(np.arange(self.tasks), np.diff(self.first_link))

    @property
    def signal_per_w(self) -> Floats:
        """Each link's gain over the noise power at its own receiver, whatever its radio."""
        signal, on = self.snr_per_w.copy(), self.channel >= 0
        signal[on] = self.channel_snr_per_w[self.snr_row[on], self.receiver[on]]
        return signal

    @cached_property
    def limit_room(self) -> Floats:
        """The most that each limit admits: its capacity if all its numbers are whole."""
        limits = np.concatenate([self.use_limit, self.item_limit])
        parts = np.concatenate([self.use_amount, self.item_size]) % 1
        inexact = sum_by(limits, parts, len(self.limit_capacity)) + self.limit_capacity % 1 > 0
        room = np.asarray(self.limit_capacity * (1 + LIMIT_TOLERANCE * inexact))
        room.setflags(write=False)
        return room.view()


@dataclass(frozen=True, eq=False)
class Decision:
    """What each task of a slot does. A NaN leaves a value to be filled in at its best.

    Args:
        choice: `LOCAL`, `DROP`, or the index of one of the task's own links.
        split: The share of the task that is offloaded: 0 unless it takes a link.
        local_hz: The device's clock.
        tx_power_w: The transmit power.
        cpu_hz: The task's share of its server.
        bandwidth_hz: The task's share of its band.
    """

    choice: Ints
    split: Floats
    local_hz: Floats
    tx_power_w: Floats
    cpu_hz: Floats
    bandwidth_hz: Floats

    @classmethod
    def of(cls, choice: Ints, split: Floats | float = 1.0) -> "Decision":
        """These choices and splits, with every clock, power and share left out."""
        given = np.asarray(choice)
        if given.dtype.kind not in "biu" and (given.dtype.kind != "f" or (given % 1 != 0).any()):
            raise InputError("choice: expected whole numbers: a link's index, LOCAL or DROP")
        choice = given.astype(np.int64, copy=False)
        if np.shape(split)[-1:] not in ((), (1,), choice.shape[-1:]):
            raise InputError(f"split: the shape {np.shape(split)} does not fit {choice.shape}")
        left_out = np.full((4, *choice.shape), np.nan)
        return cls(choice, np.where(choice >= 0, split, 0.0), *left_out)
