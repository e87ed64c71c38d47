"""The `mec` instance file."""

import math
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, TypeVar

import numpy as np
from msgspec import Meta

from vnoma_opt.core import fields as f
from vnoma_opt.core.arrays import Bools, Floats, Ints
from vnoma_opt.core.errors import InputError, located, unknown
from vnoma_opt.mec.sizes import Sizes, require_sizes
from vnoma_opt.mec.slot_checks import checked
from vnoma_opt.mec.types import (
    BAND,
    CHANNEL,
    FIXED_RATE,
    NO_RADIO,
    NONE,
    OWN_BANDWIDTH,
    SHARING,
    Slot,
)

T = TypeVar("T")

# A table or a MATLAB struct array gives every row every key, so an optional one may be empty.
Amount = f.Amount | f.Missing
Index = f.Index | f.Missing
Flag = bool | f.IndexBase | f.Missing

_RADIO_KEYS = ("rate_bps", "bandwidth_hz", "band", "channel", "snr_per_w", "receiver")
_RADIOS = {
    (): NO_RADIO,
    ("rate_bps",): FIXED_RATE,
    ("bandwidth_hz", "snr_per_w"): OWN_BANDWIDTH,
    ("bandwidth_hz", "snr_per_w", "power_control"): OWN_BANDWIDTH,
    ("band", "snr_per_w"): BAND,
    ("channel", "snr_per_w"): CHANNEL,
    ("channel", "snr_per_w", "receiver"): CHANNEL,
}
_ABSENT: tuple[Any, ...] = (None, (), [])
BAND_SHARING = SHARING[:NONE]


def one_of(words: Iterable[str]) -> Meta:
    """For the schema only. The reader checks the word itself, in any letter case."""
    return Meta(extra_json_schema={"enum": list(words)})


def sharing_rule(path: str, word: str, known: tuple[str, ...]) -> int:
    if (rule := str(word).strip().lower()) not in known:
        raise InputError(f"{path}: {unknown('rule', str(word), known)}")
    return known.index(rule)


class ServerEntry(f.Record, frozen=True):
    cpu_hz: f.Amount
    power_w: Amount = 0.0
    sharing: Annotated[str, one_of(SHARING)] | f.Missing = "free"
    position_m: f.Position = None
    id: f.Label | f.Missing = None


class BandEntry(f.Record, frozen=True):
    bandwidth_hz: f.Amount
    sharing: Annotated[str, one_of(BAND_SHARING)] | f.Missing = "free"


class ChannelEntry(f.Record, frozen=True):
    bandwidth_hz: f.Amount
    sic: Flag = False


class LimitEntry(f.Record, frozen=True):
    capacity: f.Amount


class ItemEntry(f.Record, frozen=True):
    limit: f.Index
    size: f.Amount
    cost: Amount = 0.0


class LocalEntry(f.Record, frozen=True):
    cpu_hz: f.Amount
    energy_coeff: f.Amount
    scalable: Flag = False


class UseEntry(f.Record, frozen=True):
    limit: f.Index
    amount: f.Amount


class LinkEntry(f.Record, frozen=True):
    server: f.Index
    tx_power_w: Amount = None
    extra_s: Amount = 0.0
    extra_j: Amount = 0.0
    uses: UseEntry | list[UseEntry] | None = None
    needs: f.Index | list[f.Index] | None = None
    rate_bps: Amount = None
    bandwidth_hz: Amount = None
    snr_per_w: f.Amount | list[f.Amount] | None = None
    power_control: Flag = False
    band: Index = None
    channel: Index = None
    receiver: Index = None


class TaskEntry(f.Record, frozen=True):
    data_bits: f.Amount
    cycles: f.Amount
    time_weight: f.Amount
    energy_weight: f.Amount
    links: LinkEntry | list[LinkEntry]
    deadline_s: f.Positive | f.Missing = None
    drop_cost: Amount = None
    splittable: Flag = False
    local: LocalEntry | f.Missing = None
    position_m: f.Position = None
    id: f.Label | f.Missing = None


class SlotEntry(f.Record, frozen=True):
    servers: ServerEntry | Annotated[list[ServerEntry], Meta(min_length=1)]
    tasks: TaskEntry | list[TaskEntry]
    bands: BandEntry | list[BandEntry] | None = None
    channels: ChannelEntry | list[ChannelEntry] | None = None
    limits: LimitEntry | list[LimitEntry] | None = None
    items: ItemEntry | list[ItemEntry] | None = None


class MecInstance(f.Header, frozen=True):
    """A mec instance."""

    slots: SlotEntry | Annotated[list[SlotEntry], Meta(min_length=1)]


def read_slots(file: MecInstance) -> tuple[Slot, ...]:
    entries = f.listed(file.slots)
    require_sizes([_sizes(entry) for entry in entries])
    slots = []
    for index, entry in enumerate(entries):
        with located(f"slots[{index}]."):
            slots.append(checked(_read_slot(entry, int(file.index_base))))
    return tuple(slots)


def _sizes(entry: SlotEntry) -> Sizes:
    links = [f.listed(task.links) for task in f.listed(entry.tasks)]
    on_channels = [sum(type(link.channel) is float for link in own) for own in links]
    shared: tuple[Any, ...] = (entry.bands, entry.channels, entry.limits, entry.items)
    return Sizes(
        servers=len(f.listed(entry.servers)),
        tasks=len(links),
        links=sum(map(len, links)),
        channel_links=sum(on_channels),
        channel_tasks=sum(map(bool, on_channels)),
        shared=sum(len(_all(each)) for each in shared),
    )


def _read_slot(entry: SlotEntry, base: int) -> Slot:
    servers, tasks = f.listed(entry.servers), f.listed(entry.tasks)
    links = [link for task in tasks for link in f.listed(task.links)]
    bands, channels = _all(entry.bands), _all(entry.channels)
    limits, items = _all(entry.limits), _all(entry.items)
    devices = [f.present(task.local) or LocalEntry(0.0, 0.0) for task in tasks]
    first_link = np.cumsum([0, *(len(f.listed(task.links)) for task in tasks)])
    counts = {
        "server": len(servers),
        "band": len(bands),
        "channel": len(channels),
        "limit": len(limits),
        "item": len(items),
    }
    item_limit = [
        _index(f"items[{n}].limit", item.limit, "limit", counts, base)
        for n, item in enumerate(items)
    ]
    return Slot(
        server_cpu_hz=f.column(servers, "cpu_hz"),
        server_power_w=optional(servers, "power_w"),
        server_sharing=_sharing(servers, "servers", SHARING),
        server_position_m=f.positions(servers, "servers"),
        server_ids=tuple(f.present(server.id) for server in servers),
        band_hz=f.column(bands, "bandwidth_hz"),
        band_sharing=_sharing(bands, "bands", BAND_SHARING),
        channel_hz=f.column(channels, "bandwidth_hz"),
        channel_sic=_flags(channels, "sic"),
        limit_capacity=f.column(limits, "capacity"),
        item_limit=np.array(item_limit, np.int64),
        item_size=f.column(items, "size"),
        item_cost=optional(items, "cost"),
        data_bits=f.column(tasks, "data_bits"),
        cycles=f.column(tasks, "cycles"),
        time_weight=f.column(tasks, "time_weight"),
        energy_weight=f.column(tasks, "energy_weight"),
        deadline_s=optional(tasks, "deadline_s", math.inf),
        drop_cost=optional(tasks, "drop_cost", math.inf),
        splittable=_flags(tasks, "splittable"),
        local=_flags(tasks, "local"),
        local_cpu_hz=f.column(devices, "cpu_hz"),
        energy_coeff=f.column(devices, "energy_coeff"),
        scalable=_flags(devices, "scalable"),
        position_m=f.positions(tasks, "tasks"),
        task_ids=tuple(f.present(task.id) for task in tasks),
        first_link=first_link,
        **_read_links(links, first_link, counts, base),
    )


def _read_links(
    links: list[LinkEntry], first_link: Ints, counts: dict[str, int], base: int
) -> dict[str, Any]:
    def index(key: str, value: Any, kind: str, otherwise: int = -1) -> int:
        return _index(key, value, kind, counts, base) if type(value) is float else otherwise

    rows: list[tuple[int, ...]] = []
    uses: list[tuple[int, int, float]] = []
    needs: list[tuple[int, int]] = []
    snr_rows: dict[tuple[float, ...], int] = {}
    for row, link in enumerate(links):
        try:
            radio, server = _radio(link), index(".server", link.server, "server")
            snr_row = -1
            if radio == CHANNEL:
                snr = _all(link.snr_per_w)
                f.require_length(".snr_per_w", snr, counts["server"], "on a channel, one a server")
                snr_row = snr_rows.setdefault(tuple(snr), len(snr_rows))
            band = index(".band", link.band, "band")
            channel = index(".channel", link.channel, "channel")
            receiver = index(".receiver", link.receiver, "server", server)
            rows.append((radio, server, band, channel, receiver, snr_row))
            for n, use in enumerate(_all(link.uses)):
                uses.append((row, index(f".uses[{n}].limit", use.limit, "limit"), use.amount))
            for item in dict.fromkeys(_all(link.needs)):
                needs.append((row, index(".needs", item, "item")))
        except InputError as error:
            task = np.searchsorted(first_link, row, side="right") - 1
            raise InputError(f"tasks[{task}].links[{row - first_link[task]}]{error}") from None

    names = ("radio", "link_server", "band", "channel", "receiver", "snr_row")
    indices = np.array(rows, np.int64).reshape(-1, len(names)).T
    columns: dict[str, Any] = dict(zip(names, indices, strict=True))
    use_link, use_limit, use_amount = np.array(uses, float).reshape(-1, 3).T
    need_link, need_item = np.array(needs, np.int64).reshape(-1, 2).T
    amounts = ("tx_power_w", "extra_s", "extra_j", "rate_bps", "bandwidth_hz", "snr_per_w")
    columns |= {name: optional(links, name) for name in amounts}
    return columns | {
        "snr_per_w": np.where(columns["radio"] == CHANNEL, 0.0, columns["snr_per_w"]),
        "power_control": _flags(links, "power_control"),
        "channel_snr_per_w": np.array(list(snr_rows), float).reshape(-1, counts["server"]),
        "use_link": use_link.astype(np.int64),
        "use_limit": use_limit.astype(np.int64),
        "use_amount": use_amount,
        "need_link": need_link,
        "need_item": need_item,
    }


def _radio(link: LinkEntry) -> int:
    given = tuple(key for key in _RADIO_KEYS if getattr(link, key) not in _ABSENT)
    given += ("power_control",) if link.power_control else ()
    if (radio := _RADIOS.get(given)) is None:
        raise InputError(
            f": has {', '.join(given)}, but a link's rate comes from one of these: rate_bps; "
            "bandwidth_hz and snr_per_w, perhaps with power_control; band and snr_per_w; "
            "channel and snr_per_w, perhaps with receiver"
        )
    if "snr_per_w" in given and link.tx_power_w in _ABSENT:
        raise InputError(".tx_power_w: is missing, and snr_per_w needs it")
    if radio != CHANNEL and link.snr_per_w and isinstance(link.snr_per_w, list):
        raise InputError(".snr_per_w: expected one number, since only a channel takes a list")
    return radio


def _index(path: str, index: float, kind: str, counts: dict[str, int], base: int) -> int:
    if not counts[kind]:
        raise InputError(f"{path}: names {kind} {index:.0f}, but the slot has no `{kind}s`")
    return f.require_index(path, index, counts[kind], kind, base)


def _all(value: T | list[T] | None) -> list[T]:
    return [] if value is None else f.listed(value)


def optional(records: Sequence[f.Record], name: str, otherwise: float = 0.0) -> Floats:
    """A column of numbers, with `otherwise` where an entry has none."""
    values = (getattr(record, name) for record in records)
    return np.array([value if type(value) is float else otherwise for value in values], float)


def _flags(records: Sequence[f.Record], name: str) -> Bools:
    return np.array([bool(getattr(record, name)) for record in records], bool)


def _sharing(records: Sequence[ServerEntry | BandEntry], path: str, known: tuple[str, ...]) -> Ints:
    words = (f.present(record.sharing) or "free" for record in records)
    rules = [sharing_rule(f"{path}[{n}].sharing", word, known) for n, word in enumerate(words)]
    return np.array(rules, np.int64)


def write_slots(slots: tuple[Slot, ...]) -> dict[str, Any]:
    return {"slots": [_write_slot(slot) for slot in slots]}


def _write_slot(slot: Slot) -> dict[str, Any]:
    sharing = np.array(SHARING)
    servers = f.entries(
        cpu_hz=slot.server_cpu_hz, power_w=slot.server_power_w, sharing=sharing[slot.server_sharing]
    )
    lists = {
        "servers": f.with_optional(servers, position_m=slot.server_position_m, id=slot.server_ids),
        "bands": f.entries(bandwidth_hz=slot.band_hz, sharing=sharing[slot.band_sharing]),
        "channels": f.entries(bandwidth_hz=slot.channel_hz, sic=slot.channel_sic),
        "limits": f.entries(capacity=slot.limit_capacity),
        "items": f.entries(limit=slot.item_limit, size=slot.item_size, cost=slot.item_cost),
    }
    return {key: rows for key, rows in lists.items() if rows} | {"tasks": _write_tasks(slot)}


def _write_tasks(slot: Slot) -> list[dict[str, Any]]:
    names = ("data_bits", "cycles", "time_weight", "energy_weight")
    tasks = f.entries(**{name: getattr(slot, name) for name in names})
    put(tasks, "deadline_s", slot.deadline_s, slot.deadline_s < np.inf)
    put(tasks, "drop_cost", slot.drop_cost, slot.drop_cost < np.inf)
    put(tasks, "splittable", slot.splittable, slot.splittable)
    devices = f.entries(cpu_hz=slot.local_cpu_hz, energy_coeff=slot.energy_coeff)
    put(devices, "scalable", slot.scalable, slot.scalable)
    put(tasks, "local", np.array(devices, object), slot.local)
    f.with_optional(tasks, position_m=slot.position_m, id=slot.task_ids)
    links, first = _write_links(slot), slot.first_link.tolist()
    return [task | {"links": links[first[n] : first[n + 1]]} for n, task in enumerate(tasks)]


def _write_links(slot: Slot) -> list[dict[str, Any]]:
    links, radio = f.entries(server=slot.link_server), slot.radio
    written = {
        "tx_power_w": (radio != NO_RADIO) | (slot.tx_power_w > 0),
        "rate_bps": radio == FIXED_RATE,
        "bandwidth_hz": radio == OWN_BANDWIDTH,
        "band": radio == BAND,
        "channel": radio == CHANNEL,
        "snr_per_w": (radio == OWN_BANDWIDTH) | (radio == BAND),
        "power_control": slot.power_control,
        "receiver": slot.receiver != slot.link_server,
        "extra_s": slot.extra_s > 0,
        "extra_j": slot.extra_j > 0,
    }
    for key, where in written.items():
        put(links, key, getattr(slot, key), where)
    snr_rows = slot.channel_snr_per_w.tolist()
    for row in np.flatnonzero(radio == CHANNEL).tolist():
        links[row]["snr_per_w"] = snr_rows[slot.snr_row[row]]
    uses = f.entries(limit=slot.use_limit, amount=slot.use_amount)
    for row, use in zip(slot.use_link.tolist(), uses, strict=True):
        links[row].setdefault("uses", []).append(use)
    for row, item in zip(slot.need_link.tolist(), slot.need_item.tolist(), strict=True):
        links[row].setdefault("needs", []).append(item)
    return links


def put(entries: list[dict[str, Any]], key: str, values: Any, where: Bools) -> None:
    """Add a column to some of a file's entries."""
    for row, value in zip(np.flatnonzero(where).tolist(), values[where].tolist(), strict=True):
        entries[row][key] = value
