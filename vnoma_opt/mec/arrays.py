"""A `mec` instance from arrays, for the common case: each task has one link to each server."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vnoma_opt.core import fields as f
from vnoma_opt.core.arrays import Floats
from vnoma_opt.core.errors import InputError, located
from vnoma_opt.core.instance import Instance
from vnoma_opt.mec.building import Limits, build_slot
from vnoma_opt.mec.instance_file import BAND_SHARING, sharing_rule
from vnoma_opt.mec.sizes import Sizes, require_sizes
from vnoma_opt.mec.slot_checks import check_slots, require_amounts
from vnoma_opt.mec.types import BAND, FIXED_RATE, OWN_BANDWIDTH, SHARING, Slot

_RADIOS = {
    ("rate_bps",): FIXED_RATE,
    ("gain", "bandwidth_hz"): OWN_BANDWIDTH,
    ("gain", "band_hz"): BAND,
}


def from_arrays(
    *,
    server_cpu_hz: ArrayLike,
    data_bits: ArrayLike,
    cycles: ArrayLike,
    time_weight: ArrayLike,
    energy_weight: ArrayLike,
    rate_bps: ArrayLike | None = None,
    gain: ArrayLike | None = None,
    bandwidth_hz: ArrayLike | None = None,
    band_hz: ArrayLike | None = None,
    noise_w: float | str = 1e-13,
    tx_power_w: ArrayLike = 0.2,
    power_control: bool = False,
    local_cpu_hz: ArrayLike = 0.0,
    energy_coeff: ArrayLike = 1e-27,
    scalable: ArrayLike = False,
    splittable: ArrayLike = False,
    deadline_s: ArrayLike | None = None,
    drop_cost: ArrayLike | None = None,
    extra_s: ArrayLike = 0.0,
    extra_j: ArrayLike = 0.0,
    server_power_w: ArrayLike = 0.0,
    max_per_server: ArrayLike | None = None,
    sharing: str = "free",
    band_sharing: str = "free",
    name: str | None = None,
) -> Instance[Slot]:
    """Build a `mec` instance in which each task's link k goes to server k.

    `server_cpu_hz` gives the number of servers, and `data_bits` and `cycles` that of the tasks.
    One value stands for all. An array "by link" has the shape (tasks, servers). For several slots,
    put a slot axis first in any array. Give `rate_bps`, or `gain` with `bandwidth_hz` or `band_hz`.

    Args:
        server_cpu_hz: Each server's CPU.
        data_bits: Each task's size.
        cycles: Each task's work.
        time_weight: What a second costs each task.
        energy_weight: What a joule costs each task.
        rate_bps: The upload rate, by link. It is 0 where a task cannot reach a server.
        gain: The linear power gain, by link. It is 0 where a task cannot reach a server.
        bandwidth_hz: The bandwidth that an upload has to itself, by link.
        band_hz: The bandwidth of each server, which the uploads to it share.
        noise_w: The noise power, by which `gain` is divided.
        tx_power_w: Each task's transmit power.
        power_control: Whether the power is chosen, up to `tx_power_w`. It needs `bandwidth_hz`.
        local_cpu_hz: The clock of each task's device, or 0 if the task cannot run there.
        energy_coeff: Each device's joules for a cycle, over its clock squared.
        scalable: Whether each device can lower its clock.
        splittable: Whether each task can run partly on its device and partly on a server.
        deadline_s: Each task's deadline, or infinity for none.
        drop_cost: What it costs to drop each task, or infinity if it cannot be dropped.
        extra_s: Further seconds by link, such as those on the wire to a cloud.
        extra_j: Further joules by link.
        server_power_w: Each server's power while it runs a task.
        max_per_server: The most tasks that each server takes, or infinity.
        sharing: How a server's CPU is shared: `free`, `equal`, `proportional` or `none`.
        band_sharing: How `band_hz` is shared: `free`, `equal` or `proportional`.
        name: What results and reports call the instance.

    Returns:
        The instance, with its own read-only copy of the numbers.

    Raises:
        InputError: A shape does not fit, a value is out of range, or the arguments that give the
            rate do not go together.
    """
    radio_arrays = {"rate_bps": rate_bps, "gain": gain, "bandwidth_hz": bandwidth_hz}
    radio = _radio(radio_arrays | {"band_hz": band_hz}, power_control, band_sharing)
    by_server = _arrays(
        server_cpu_hz=server_cpu_hz,
        server_power_w=server_power_w,
        band_hz=band_hz,
        max_per_server=max_per_server,
    )
    by_task = _arrays(
        data_bits=data_bits,
        cycles=cycles,
        time_weight=time_weight,
        energy_weight=energy_weight,
        tx_power_w=tx_power_w,
        local_cpu_hz=local_cpu_hz,
        energy_coeff=energy_coeff,
        scalable=scalable,
        splittable=splittable,
        deadline_s=deadline_s,
        drop_cost=drop_cost,
    )
    by_link = _arrays(**radio_arrays, extra_s=extra_s, extra_j=extra_j)
    _refuse_columns(by_server | by_task, by_link)
    servers = np.atleast_1d(by_server["server_cpu_hz"]).shape[-1]
    lengths = [np.atleast_1d(by_task[key]).shape[-1] for key in ("data_bits", "cycles")]
    tasks = lengths[lengths[0] == 1]
    by_link = {key: _by_link(key, values, tasks, servers) for key, values in by_link.items()}
    groups = ((by_server, (servers,)), (by_task, (tasks,)), (by_link, (tasks, servers)))
    slots = max(
        len(a) if a.ndim > len(axes) else 1 for group, axes in groups for a in group.values()
    )
    require_sizes([Sizes(servers, tasks, tasks * servers)], slots)
    arrays = {
        key: f.numbers(key, values, slots, *axes)
        for group, axes in groups
        for key, values in group.items()
    }
    if gain is not None:
        noise = f.numbers("noise_w", noise_w)
        with located("noise_w: "):
            arrays["snr_per_w"] = arrays.pop("gain") / f.validate(noise, f.Positive)
    fixed = {
        "radio": radio,
        "power_control": power_control,
        "server_sharing": sharing_rule("sharing", sharing, SHARING),
        "band_sharing": sharing_rule("band_sharing", band_sharing, BAND_SHARING),
    }
    made = [_slot({key: a[t].ravel() for key, a in arrays.items()} | fixed) for t in range(slots)]
    return Instance("mec", check_slots(made), name)


def _radio(arrays: dict[str, Any], power_control: bool, band_sharing: str) -> int:
    given = tuple(key for key, values in arrays.items() if values is not None)
    if (radio := _RADIOS.get(given)) is None:
        raise InputError(
            "give rate_bps, or gain and bandwidth_hz, or gain and band_hz; "
            f"got {', '.join(given) or 'none of them'}"
        )
    if power_control and radio != OWN_BANDWIDTH:
        raise InputError("power_control: needs gain and bandwidth_hz")
    if band_sharing != "free" and radio != BAND:
        raise InputError("band_sharing: needs gain and band_hz")
    return radio


def _arrays(**given: ArrayLike | None) -> dict[str, Floats]:
    """Those that are given, checked here so that a message names the user's own index."""
    arrays = {key: f.numbers(key, values) for key, values in given.items() if values is not None}
    for key, values in arrays.items():
        require_amounts(key, values)
    return arrays


def _refuse_columns(vectors: dict[str, Floats], by_link: dict[str, Floats]) -> None:
    """A column, as MATLAB saves a vector, would otherwise be read as one value for each slot."""
    slots = {len(a) for a in vectors.values() if a.ndim == 2 and a.shape[1] > 1}
    slots |= {len(a) for a in by_link.values() if a.ndim == 3}
    for name, values in vectors.items():
        if values.shape[1:] == (1,) and len(values) not in {1, *slots}:
            raise InputError(
                f"{name}: the shape {values.shape} may be a vector or one value for each slot; "
                "flatten a vector, or give another array with the slot axis and all its other axes"
            )


def _by_link(name: str, values: Floats, tasks: int, servers: int) -> Floats:
    """A vector has one entry for each task or one for each server, as its length shows."""
    if values.shape != (tasks,):
        return values
    if tasks == servers > 1:
        raise InputError(
            f"{name}: {tasks} values may be for the tasks or for the servers; give the shape "
            f"({tasks}, 1) for the tasks, or (1, {tasks}) for the servers"
        )
    return values[:, None]


def _slot(columns: dict[str, Any]) -> Slot:
    task, server = np.indices((len(columns["cycles"]), len(columns["server_cpu_hz"]))).reshape(
        2, -1
    )
    local, limits = columns["local_cpu_hz"] > 0, Limits()
    for name in ("scalable", "splittable"):
        if columns[name].any() and not local.any():
            raise InputError(f"{name}: needs local_cpu_hz")
        columns[name] = local & (columns[name] > 0)
    if (seats := columns.pop("max_per_server", None)) is not None:
        limits.add_used(np.where(seats < np.inf, seats, len(local)), server >= 0, server)
    columns["energy_coeff"] = local * columns["energy_coeff"]
    columns["tx_power_w"] = columns["tx_power_w"][task]
    band = server if columns["radio"] == BAND else -1
    return build_slot(
        task, link_server=server, local=local, band=band, **columns, **limits.columns()
    )
