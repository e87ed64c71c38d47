import numpy as np
import pytest

from tests.roads.samples import gps_rows, imported, positions, sumo_csv, text, truth
from vnoma_opt import InputError
from vnoma_opt.roads import runs, table, trace


@pytest.mark.parametrize(
    ("options", "times"),
    [
        ({"start": 100}, range(100, 112)),
        ({"start": "00:01:47", "slots": 2}, [107, 108]),
        ({"slot_seconds": 2.5}, [102, 104.5, 107, 109.5]),
        ({"start": 106.75, "slot_seconds": 0.25, "slots": 7}, np.arange(106.75, 108.5, 0.25)),
    ],
)
def test_slots_sample_the_trace_at_the_times_asked_for(tmp_path, options, times):
    found = positions(tmp_path, sumo_csv(), **options)
    for car, expected in truth(times).items():
        np.testing.assert_allclose(found[car], expected, atol=0.0051)


def test_a_fleet_is_the_vehicles_present_longest_in_the_slots(tmp_path):
    assert list(positions(tmp_path, sumo_csv(), vehicles=2)) == ["long", "middle"]
    early = [["early", t, 500, 0] for t in range(9)]
    late = [["late", t, 600, 0] for t in range(7, 12)]
    content = text([["id", "time", "x", "y"], *early, *late])
    assert list(positions(tmp_path, content, vehicles=1)) == ["early"]
    assert list(positions(tmp_path, content, vehicles=1, start=8)) == ["late"]


def test_a_long_gap_is_not_interpolated_unless_asked(tmp_path):
    times = [0, 7, 20, 30, 900, 910]
    content = text([["id", "time", "x", "y"], *(["a", t, 500 + t, 0] for t in times)])
    x = positions(tmp_path, content)["a"][:, 0]
    np.testing.assert_equal(x, [500, 510, 520, 530, *[np.nan] * 86, 1400, 1410])
    x = positions(tmp_path, content, max_gap_s=870)["a"][:, 0]
    np.testing.assert_equal(x, range(500, 1411, 10))


def test_shuffled_irregular_fixes_match_a_plain_interpolation(tmp_path, monkeypatch):
    # So that the file is read, and its scratch copy written, in parts.
    monkeypatch.setattr(runs, "_RUN_CHARACTERS", 5000)
    monkeypatch.setattr(table, "_BLOCK_BYTES", 10_000)
    monkeypatch.setattr(trace, "_BUFFERED", 1500)
    rng, rows, expected = np.random.default_rng(3), [], {}
    slot_times = np.arange(200, 500, 7)
    for car in map(str, range(150)):
        times = rng.integers(200) + rng.choice([1, 4, 19, 20, 21, 60], 30).cumsum()
        x, y = rng.integers(300, 2000, (2, 30))
        rows += zip([car] * 30, times, x, y, strict=True)
        track = np.full((len(slot_times), 2), np.nan)
        for slot, time in enumerate(slot_times):
            before, after = times[times <= time], times[times >= time]
            if len(before) and len(after) and after[0] - before[-1] <= 20:
                track[slot] = np.interp(time, times, x), np.interp(time, times, y)
        expected[car] = track
    content = text([["id", "time", "x", "y"], *rng.permutation(rows)])
    options = {"start": 200, "slot_seconds": 7, "slots": len(slot_times), "max_gap_s": 20}
    found = positions(tmp_path, content, **options)
    assert found.keys() == {car for car, track in expected.items() if not np.isnan(track).all()}
    for car, track in found.items():
        np.testing.assert_allclose(track, expected[car], atol=0.0051)
    longest = sorted(expected, key=lambda car: (np.isnan(expected[car]).sum(), car))[:20]
    few = positions(tmp_path, content, vehicles=20, **options)
    np.testing.assert_equal(list(few.items()), [(car, found[car]) for car in longest])


def test_a_dated_trace_starts_at_a_date(tmp_path):
    window = imported(tmp_path, text(gps_rows()), start="2024-03-02T08:01:50").roads.window
    assert (window.start_ms, window.slots) == (1_709_366_510_000, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": 5}, "the trace runs from 100 s to 111 s"),
        ({"start": "soon"}, "--start soon: expected seconds"),
        ({"start": 100, "slots": 2}, "no vehicle is present in the slots from 100 s to 101 s"),
        ({"slots": 11}, "holds only 10 slots of 1 s from 102 s"),
        ({"vehicles": 4}, "hold only 3"),
        ({"slot_seconds": 0}, "slot_seconds: expected a number >= 0.001"),
        ({"time_format": "dd/mm"}, "--time-format: expected"),
    ],
)
def test_what_the_trace_cannot_give_is_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        positions(tmp_path, sumo_csv(), **options)


def test_a_horizon_past_the_limits_is_refused_before_it_is_built(tmp_path):
    rows = [[car, t, 500, 0] for car in range(40) for t in (0, 1, 2, 99_000)]
    content = text([["id", "time", "x", "y"], *rows])
    with pytest.raises(InputError, match=r"990,001 slots .* past the limit"):
        positions(tmp_path, content, slot_seconds=0.1)
    with pytest.raises(InputError, match="3,960,040 tasks are past the limit"):
        positions(tmp_path, content, max_gap_s=1e5)
