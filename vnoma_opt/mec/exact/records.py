"""A slot as the compiled code sees it (docs/theory-mec.md, section 1).

Servers, bands and channels are all *resources*, in that order. One more, the last, is "none".
"""

from typing import Any, NamedTuple

import numpy as np

from vnoma_opt.core.arrays import Bools, Floats, Ints

Records = Any
"""An array of one of the record types here, or one record of it."""

FREE, EQUAL, PROPORTIONAL, UNSHARED, INTERFERING, CANCELLING = range(6)
"""A resource's rule. The first four are numbered as a slot's `sharing` is."""

NEVER = 1e100
"""Stands for the seconds of work at rate 0, since 0 times infinity has no value."""

OPTION = np.dtype(
    [
        ("cost", "f8"),  # of the whole task, whatever its shares
        ("extra_s", "f8"),
        ("air_s", "f8"),  # with the whole band, the highest power and no interference
        ("air_w", "f8"),  # powers and joules are multiplied by the energy weight
        ("run_s", "f8"),  # with the whole server
        ("run_w", "f8"),
        ("local_s", "f8"),  # at the highest clock
        ("local_j", "f8"),
        ("time_weight", "f8"),
        ("deadline_s", "f8"),
        ("snr", "f8"),  # at the highest power
        ("tx_power_w", "f8"),
        ("task", "i4"),
        ("choice", "i4"),
        ("radio", "i4"),  # the resource of the upload
        ("server", "i4"),
        ("receiver", "i4"),
        ("snr_row", "i4"),
        ("first_claim", "i4"),
        ("end_claim", "i4"),
        ("radio_rule", "i1"),
        ("server_rule", "i1"),
        ("is_local", "?"),
        ("splittable", "?"),
        ("sets_clock", "?"),
        ("sets_power", "?"),
        ("scalable", "?"),  # it sets the clock, and a lower one saves something
        ("power_control", "?"),  # likewise
    ],
    align=True,
)
"""One thing that a task can do: take a link, run on its device, or be dropped."""

CLAIM = np.dtype([("amount", "f8"), ("cost", "f8"), ("limit", "i4"), ("item", "i4")], align=True)
"""An option's use of a limit, with the item -1, or its need of an item."""


class Table(NamedTuple):
    options: Records
    first_option: Ints
    """Of each task, and then the number of options."""
    rules: Ints
    snr_per_w: Floats
    claims: Records
    room: Floats
    """Of each limit."""
    items: int
    held_cost: float = 0.0
    """Of items that a node holds whether or not they are needed."""


class Restriction(NamedTuple):
    """What a node of the search allows, and what follows from its decided tasks."""

    allowed: Bools
    least_split: Floats
    most_split: Floats
    decided: Ints
    """Each task's one remaining option, or -1."""
    delays: Floats
    """For each option, the four numbers of `congestion.least_delays` beside the decided tasks."""
    claim_share: Floats
    """The part of each claim that its option is charged for."""
    per_unit: Floats
    """One over each limit's room, or 0 if the allowed options cannot exceed it."""


class Blocks(NamedTuple):
    """Disjoint sets of options. A block owns the resources and limits that no other option uses."""

    home: Ints
    """Each option's block, or -1."""
    first_member: Ints
    members: Ints
    owned: Bools
    """For each resource, and then each limit."""
    first_row: Ints
    rows: Ints
    """What each block owns, in that numbering: its free resources first, and no channel."""
    free_rows: Ints
    """How many of each block's rows are free resources."""
    row: Ints
    """Each resource's and limit's place among its owner's rows, or -1."""
    free_row: Ints
    """The same, for free resources alone."""
    claims: Records
    """With no cost where no block owns the limit."""
    order: Ints
    """Of the tasks in the master, which keeps its factors sparse."""
    levels: Floats
    """Where the search for each owned resource's level starts. Pricing updates it."""
