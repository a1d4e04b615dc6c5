"""Many files, clocks that misbehave, and whose readings a file holds."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stream_monitor.logs.sorting import Sorter
from tests.logs.support import assert_same, clean, frame_of, opened, read, saved

pytestmark = pytest.mark.usefixtures("small_blocks")
FLEET = clean()
ONE = clean(turbines=["turbine"])
BARE = ONE.drop(columns="turbine_id")


@settings(max_examples=40, derandomize=True, suppress_health_check=list(HealthCheck), deadline=None)
@given(st.integers(0, 2**32), st.sampled_from([1, 5, 10_000]), st.integers(1, 30))
def test_the_sorter_is_a_stable_sort(seed, spread, pieces):
    keys = np.random.default_rng(seed).integers(spread, size=1500)
    matrix = np.column_stack([keys, np.arange(len(keys))])
    with Sorter() as sorter:
        for piece in np.array_split(matrix, pieces):
            sorter.add(piece)
        result = np.concatenate(list(sorter.sorted()))
    assert result[:, 1].tolist() == np.argsort(keys, kind="stable").tolist()


def test_files_in_any_order_and_form(tmp_path):
    FLEET[160:].to_parquet(tmp_path / "a.parquet")
    saved(tmp_path / "b.csv", FLEET[:80][::-1])
    saved(tmp_path / "c.csv", FLEET[80:160].iloc[:, ::-1].rename(columns=str.upper))
    saved(tmp_path / "d.csv", FLEET[:0])
    paths = sorted(tmp_path.iterdir())
    assert_same(read(*paths), FLEET)
    assert read(*paths[::-1], paths[0]).equals(read(*paths))
    assert read(tmp_path).equals(read(*paths))


def test_overlapping_exports_put_repeats_side_by_side(tmp_path):
    got = read(saved(tmp_path / "a.csv", BARE[:130]), saved(tmp_path / "b.csv", BARE[120:]))
    assert_same(got, pd.concat([ONE[:130], ONE[120:]]).sort_index())


def test_stray_dates_and_a_clock_step_move_no_row(tmp_path):
    frame = ONE.copy()
    frame.loc[30:32, "timestamp"] += pd.Timedelta(days=4000)
    frame.loc[150, "timestamp"] -= pd.Timedelta(days=4000)
    frame.loc[200:, "timestamp"] -= pd.Timedelta(hours=7)
    assert_same(read(saved(tmp_path / "all.csv", frame)), frame)
    assert_same(read(saved(tmp_path / "back.csv", frame[::-1])), frame)
    halves = saved(tmp_path / "b.csv", frame[:120]), saved(tmp_path / "a.csv", frame[120:])
    assert_same(read(*halves), frame)


def test_by_time_interleaves_turbines(tmp_path):
    log = opened(saved(tmp_path / "log.csv", FLEET.sort_values(["turbine_id", "timestamp"])))
    assert frame_of(log, by_time=True).timestamp.is_monotonic_increasing
    assert_same(frame_of(log, by_time=True), frame_of(log))


def test_a_fleet_larger_than_the_first_look_newest_first(tmp_path):
    fleet = clean(600, [f"T{n}" for n in range(100)])
    assert_same(read(saved(tmp_path / "log.csv", fleet[::-1])), fleet)


def test_progress_rises_to_one(tmp_path):
    log = opened(saved(tmp_path / "a.csv", FLEET[:100]), saved(tmp_path / "b.csv", FLEET[100:]))
    shares = [chunk.progress for chunk in log.chunks()]
    assert shares == sorted(shares)
    assert shares[-1] == 1


@pytest.mark.parametrize("step", ["10min", "1h"])
@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("start", ["2026-10-24 20:00", "2026-03-28 20:00"])
def test_local_time_across_a_clock_change(tmp_path, step, way, start):
    frame = clean(start=start, step=step)
    local = frame.timestamp.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")
    path = saved(tmp_path / "log.csv", frame.assign(timestamp=local.dt.tz_localize(None))[::way])
    assert_same(read(path, timezone="Europe/Berlin"), frame)


def test_a_stated_offset_beats_the_time_zone(tmp_path):
    path = saved(tmp_path / "log.csv", ONE.assign(timestamp=ONE.timestamp.dt.tz_localize("UTC")))
    assert_same(read(path, timezone="Asia/Tokyo"), ONE)


def test_a_time_that_the_clocks_skipped_is_rejected(tmp_path):
    text = "time,x\n2026-03-29 01:30,1.5\n2026-03-29 02:30,2.5\n2026-03-29 03:30,0.5\n"
    log = opened(saved(tmp_path / "log.csv", text), timezone="Europe/Berlin")
    [rejected] = [row for chunk in log.chunks() for row in chunk.rejected]
    assert rejected.reason == "'2026-03-29 02:30' is not a time in Europe/Berlin"


@pytest.mark.parametrize(
    ("names", "together", "flags", "turbines"),
    [
        (["T01.csv", "T07.csv"], True, {}, ["T01", "T07"]),
        (["T01.csv", "T07.csv"], False, {}, ["T01", "T07"]),
        (["north.csv", "south.csv"], True, {}, ["north", "south"]),
        (["north/2026.csv", "south/2026.csv"], True, {}, ["north", "south"]),
        (["T07_2026-01.csv", "T07_2026-02.csv"], False, {}, ["T07"]),
        (["T07_old.csv", "T07_new.csv"], False, {}, ["T07"]),
        (["jan.csv", "feb.csv"], False, {}, ["turbine"]),
        (["part-00001-ab.csv", "part-00002-cd.csv"], False, {}, ["turbine"]),
        (["first.csv", "second.csv"], False, {}, ["turbine"]),
        (["1.csv", "2.csv"], False, {"turbine": "file"}, ["1", "2"]),
        (["T01.csv", "T07.csv"], False, {"turbine_id": "G4"}, ["G4"]),
    ],
)
def test_turbines_with_no_column(tmp_path, names, together, flags, turbines):
    frames = (BARE, BARE) if together else (BARE[:120], BARE[120:])
    paths = [saved(tmp_path / name, frame) for name, frame in zip(names, frames, strict=True)]
    assert sorted(set(read(*paths, **flags).turbine_id)) == turbines


def test_files_with_other_sensors_are_joined_on_time(tmp_path):
    heat = saved(tmp_path / "heat.csv", BARE[["timestamp", "oil_temp"]])
    motion = saved(tmp_path / "motion.csv", BARE[["timestamp", "speed", "tilt"]])
    assert_same(read(heat, motion), ONE)


def test_rows_with_no_time_are_counted_across_files(tmp_path):
    rows = FLEET.drop(columns="timestamp")
    paths = saved(tmp_path / "part10.csv", rows[100:]), saved(tmp_path / "part9.csv", rows[:100])
    log = opened(*paths, interval="2h")
    assert_same(frame_of(log), clean(start="1970-01-01"))
    assert not log.dated


def test_long_form_keeps_a_second_value_and_takes_a_label_tag(tmp_path):
    rows = [("00", "a", 1.5), ("00", "b", 2), ("00", "anomaly", 0), ("10", "a", 3)]
    rows += [("10", "a", 4), ("10", "b", "Bad Input"), ("10", "anomaly", 1), ("10", "mode", "run")]
    text = "time,tag,value\n" + "".join(f"2026-01-01 00:{m},{tag},{v}\n" for m, tag, v in rows)
    log = opened(saved(tmp_path / "log.csv", text))
    got = frame_of(log).fillna(-1)
    assert got.iloc[:, 2:].to_numpy().tolist() == [[1.5, 2, False], [3, -1, True], [4, -1, False]]
    assert log.text == {"b": 1}
