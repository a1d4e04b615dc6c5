"""Faults of the instruments and the clock are not faults of the turbine."""

import numpy as np
import pandas as pd
import pytest

from stream_monitor.engine import Outcome
from tests.engine.rig import NAMES, config, events, reading_of, run, steady


def with_late_fault(frame):
    frame.loc[1800:, "heat"] += 5
    return frame


def first_names(result, kind="machine"):
    return [event.sensors[0].name for event in events(result, kind)]


@pytest.mark.parametrize("at", [0, 300, 900])
def test_a_missing_value_costs_only_that_sensor(at):
    frame = with_late_fault(steady(2000))
    frame.loc[at, "heat"] = np.nan
    result = run(frame)
    assert np.isfinite(result.score[500:]).all()
    assert (first_names(result), first_names(result, "sensor")) == (["heat"], [])


@pytest.mark.parametrize("at", [0, 100, 900])
@pytest.mark.parametrize("value", [3.4e38, -9999, np.inf, 65535])
def test_a_sentinel_is_reported_and_never_learned(at, value):
    frame = with_late_fault(steady(2000))
    frame.loc[at, "heat"] = value
    result = run(frame)
    assert result.faulty[at].tolist() == [True, False, False]
    assert not result.flagged[at]
    assert first_names(result, "sensor") == ["heat"]
    assert len(events(result, "sensor", "closed")) == 1
    assert 1800 < reading_of(events(result)[0].timestamp) < 1820


def test_a_sensor_that_reads_about_999_may_read_999():
    frame = steady(2000).assign(heat=lambda f: (f.heat * 3 + 760).round())
    assert (frame.heat == 999).any()
    assert not events(run(frame), "sensor")


def test_a_glitch_in_the_warm_up_blinds_nothing():
    frame = with_late_fault(steady(2000))
    frame.loc[[5, 400], "heat"] = 1e7
    assert 1800 < reading_of(events(run(frame))[0].timestamp) < 1820


def test_a_value_outside_the_valid_range_is_the_sensors_fault():
    frame = steady(1000)
    frame.loc[700:760, "heat"] += 100
    result = run(frame, config({"heat": {"valid_range": [0, 150]}, "shake": {}, "flow": {}}))
    assert (first_names(result), first_names(result, "sensor")) == ([], ["heat"])
    assert "outside its valid range" in result.incidents[0].summary


@pytest.mark.parametrize("value", [None, 0.0, 120.0])
def test_a_frozen_sensor_is_one_sensor_incident(value):
    frame = steady(3000)
    frame.loc[1000:2000, "heat"] = frame.heat[999] if value is None else value
    result = run(frame)
    assert (first_names(result), first_names(result, "sensor")) == ([], ["heat"])
    assert reading_of(events(result, "sensor")[0].onset) in range(999, 1013)
    assert len(events(result, "sensor", "closed")) == 1


def test_a_frozen_logger_is_one_incident():
    frame = steady(2000)
    frame.loc[1000:1300, NAMES] = frame.loc[999, NAMES].to_numpy(float)
    result = run(frame)
    assert (len(events(result)), len(events(result, "sensor"))) == (0, 1)


def test_a_sensor_that_stops_reporting_is_told_of():
    frame = steady(2000)
    frame.loc[1000:, "shake"] = np.nan
    result = run(frame)
    assert (first_names(result), first_names(result, "sensor")) == ([], ["shake"])


def test_a_sensor_that_always_reports_seldom_is_judged():
    frame = steady(6000)
    frame.loc[5000:, "flow"] += 8
    frame.loc[frame.index % 10 != 0, "flow"] = np.nan
    result = run(frame)
    assert (first_names(result), first_names(result, "sensor")) == (["flow"], [])


@pytest.mark.parametrize("level", [0.0, 2000.0])
def test_power_at_its_rating_or_at_zero_is_not_frozen(level):
    frame = steady(2000)
    frame["flow"] = np.random.default_rng(1).uniform(100, 1950, 2000)
    frame.loc[1000:1400, "flow"] = level
    assert not events(run(frame), "sensor")


@pytest.mark.parametrize("pattern", [[81], [81, 80], [79, 80, 80, 81]])
def test_a_coarse_sensor_may_move_one_step(pattern):
    frame = steady(2000).assign(heat=80.0)
    frame.loc[1000:, "heat"] = np.resize(pattern, 1000)
    assert not [a for a in run(frame).alerts() if a.sensors[0].name == "heat"]


def test_a_sensor_that_never_moved_may_not_leap():
    frame = steady(2000).assign(heat=80.0)
    frame.loc[1000:, "heat"] = 95.0
    assert first_names(run(frame)) == ["heat"]


def test_exact_multiples_and_identical_rows_stay_finite():
    frame = steady(2000).assign(shake=lambda f: 2 * f.heat, flow=20.0)
    frame.loc[1500, "shake"] += 12
    result = run(frame)
    assert np.isfinite(result.detector_scores[600:]).all()
    assert np.flatnonzero(result.flagged).tolist() == [1500]
    assert np.isfinite(run(frame.assign(heat=1.0, shake=2.0)).score[500:]).all()


def test_an_angle_has_no_jump_at_north():
    frame = steady(2000).assign(flow=lambda f: (f.flow * 2 - 40) % 360)
    frame.loc[1500, "flow"] = 40
    result = run(frame, config({"heat": {}, "shake": {}, "flow": {"angle": True}}))
    assert np.flatnonzero(result.flagged).tolist() == [1500]


def test_exact_repeats_are_dropped():
    frame = steady(1500)
    result = run(pd.concat([frame[:1000], frame[600:]], ignore_index=True))
    repeat = result.outcome == Outcome.REPEAT
    assert np.flatnonzero(repeat).tolist() == list(range(1000, 1400))
    np.testing.assert_array_equal(result.score[~repeat], run(frame).score)


@pytest.mark.parametrize("years", [-10, 10])
def test_a_stray_date_neither_blinds_nor_fires_a_timer(years):
    frame = steady(4000)
    frame.loc[1000:, "heat"] += 5
    frame.loc[[700, 2500], "timestamp"] += pd.Timedelta(days=365 * years)
    result = run(frame)
    assert [e.status for e in result.incidents if e.status != "escalated"] == ["opened"]
    assert result.flagged[1020:].all()


def test_a_late_backlog_is_judged():
    frame = with_late_fault(steady(2200))
    result = run(pd.concat([frame[:1000], frame[1300:1700], frame[1000:1300], frame[1700:]]))
    assert np.isfinite(result.score[500:]).all()
    assert first_names(result) == ["heat"]
