"""The times at which slots sample a trace."""

from dataclasses import dataclass

import numpy as np

from vnoma_opt.core.errors import InputError
from vnoma_opt.core.limits import MAX_SLOTS
from vnoma_opt.roads.options import Options
from vnoma_opt.roads.survey import Survey
from vnoma_opt.roads.times import milliseconds, written
from vnoma_opt.roads.trace import Trace

_GPS_GAP_STEPS = 5
_GPS_GAP_MS = (30_000, 600_000)


@dataclass(frozen=True)
class Window:
    start_ms: int
    every_ms: int
    slots: int
    max_gap_ms: int
    """A vehicle is absent between two fixes that are further apart."""

    @property
    def end_ms(self) -> int:
        return self.start_ms + (self.slots - 1) * self.every_ms


def choose_window(trace: Trace, survey: Survey, options: Options) -> Window:
    if not trace.timed and (options.start is not None or (options.slots or 1) > 1):
        raise InputError("has no time column, so it is one slot; drop --start and --slots")
    earliest_ms = min([survey.first_ms, *trace.steps_ms])
    span = f"the trace runs from {written(earliest_ms)} to {written(survey.last_ms)}"
    start_ms = survey.first_ms if options.start is None else milliseconds(str(options.start))
    if start_ms is None:
        forms = "seconds, HH:MM:SS or a date such as 2024-03-01T08:00:00"
        raise InputError(f"--start: expected {forms}, got {options.start!r}")
    if not earliest_ms <= start_ms <= survey.last_ms:
        raise InputError(f"--start {options.start}: {span}")
    every_ms = round(options.slot_seconds * 1000) if options.slot_seconds else survey.step_ms
    room = (survey.last_ms - start_ms) // every_ms + 1
    slots = int(options.slots or room)
    pace = f"of {every_ms / 1000:g} s from {written(start_ms)}"
    if slots > room:
        raise InputError(f"--slots {slots}: {span}, which holds only {room:,} {pace}")
    if slots > MAX_SLOTS:
        raise InputError(
            f"{slots:,} slots {pace} are past the limit of {MAX_SLOTS:,} ({span}); "
            "give --start, --slots or --slot-seconds"
        )
    if options.max_gap_s:
        max_gap_ms = round(options.max_gap_s * 1000)
    elif trace.steps_ms:  # a simulation lists every vehicle, so one that a step lacks is not there
        max_gap_ms = survey.step_ms * 3 // 2
    else:
        max_gap_ms = int(np.clip(_GPS_GAP_STEPS * survey.step_ms, *_GPS_GAP_MS))
    return Window(start_ms, every_ms, slots, max_gap_ms)
