"""Converting an instance of one of the papers' problems into `mec`."""

from dataclasses import replace
from typing import Any

import numpy as np

from vnoma_opt import edge_cloud, mec, noma
from vnoma_opt.api.instances import InstanceLike, load
from vnoma_opt.core import fields as f
from vnoma_opt.core.errors import InputError, located
from vnoma_opt.core.instance import Instance
from vnoma_opt.edge_cloud import to_mec as from_edge_cloud
from vnoma_opt.mec.sizes import require_sizes
from vnoma_opt.noma import to_mec as from_noma

_CONVERTERS: dict[type, Any] = {noma.Slot: from_noma, edge_cloud.Slot: from_edge_cloud}
_ENERGY_COEFF = 1e-27


class _Options(f.Record, frozen=True):
    time_weight: f.Amount = 0.0
    energy_weight: f.Amount = 1.0
    local_cpu_hz: f.Amount | None = None
    energy_coeff: f.Amount | None = None
    power_levels: f.Count = 1
    drop_cost: f.Amount | None = None


def convert(
    instance: InstanceLike,
    *,
    time_weight: float = 0.0,
    energy_weight: float = 1.0,
    local_cpu_hz: float | None = None,
    energy_coeff: float | None = None,
    power_levels: int = 1,
    drop_cost: float | None = None,
) -> Instance[mec.Slot]:
    """Convert a `noma` or `edge-cloud` instance into `mec`. Without options, the optimum is kept.

    Args:
        instance: An instance, its file, or the name of an instance of the suite.
        time_weight: What a second of a task's delay costs.
        energy_weight: What a joule costs.
        local_cpu_hz: Lets every task run on its vehicle, at this clock; 0 lets none do so. By
            default `noma`'s vehicles keep their clocks, and `edge-cloud`'s cannot run tasks.
        energy_coeff: A vehicle's joules for a cycle, over its clock squared. The default is
            the `noma` instance's own, and 1e-27 for `edge-cloud`.
        power_levels: Lets each upload choose among this many equal steps up to its power.
        drop_cost: Lets every task be dropped at this cost.

    Returns:
        The `mec` instance, with the same slots, tasks and servers in the same order.

    Raises:
        InputError: The instance is of another problem, an option is out of range, or the result
            would be past the size limits of `mec`.
    """
    given = {
        "time_weight": time_weight,
        "energy_weight": energy_weight,
        "local_cpu_hz": local_cpu_hz,
        "energy_coeff": energy_coeff,
        "power_levels": power_levels,
        "drop_cost": drop_cost,
    }
    options, source = f.validate(given, _Options), load(instance)
    converter, levels = _CONVERTERS.get(type(source.slots[0])), int(options.power_levels)
    if source.code or not converter:
        raise InputError(f"only noma and edge-cloud can be converted, but this is {source.problem}")
    with located("too large for mec: "):
        require_sizes([converter.sizes(slot, levels) for slot in source.slots])
    slots = tuple(_with_options(converter.to_mec(slot, levels), options) for slot in source.slots)
    changed = "".join(
        f", {key}={value:g}"
        for key in given
        if (value := getattr(options, key)) != getattr(_Options(), key)
    )
    name = source.name or source.problem
    return load(Instance("mec", slots, f"{name}-as-mec", f"Converted from {name}{changed}"))


def _with_options(slot: mec.Slot, options: _Options) -> mec.Slot:
    def each(value: float) -> Any:
        return np.full(slot.tasks, value)

    local, cpu_hz = slot.local, slot.local_cpu_hz
    if options.local_cpu_hz is not None:
        local, cpu_hz = each(options.local_cpu_hz > 0), each(options.local_cpu_hz)
    coeff = np.where(slot.local, slot.energy_coeff, _ENERGY_COEFF)
    if options.energy_coeff is not None:
        if not local.all():
            raise InputError("energy_coeff: needs a local_cpu_hz above 0")
        coeff = each(options.energy_coeff)
    return replace(
        slot,
        time_weight=each(options.time_weight),
        energy_weight=each(options.energy_weight),
        local=local,
        local_cpu_hz=cpu_hz,
        energy_coeff=np.where(local, coeff, 0.0),
        drop_cost=each(np.inf if options.drop_cost is None else options.drop_cost),
    )
