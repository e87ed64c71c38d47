"""Stand-ins for the clock, so that no test depends on the machine's load."""

import time
from itertools import count


def use_clock(monkeypatch, read):
    monkeypatch.setattr(time, "monotonic", read)


def jumping(seconds):
    """A clock that moves on by this much whenever it is read."""
    return count(0.0, seconds).__next__
