"""What is flagged, what becomes an incident, and what is said of it."""

import numpy as np
import pytest

from stream_monitor import Config, Monitor, ReadingBatch
from stream_monitor.engine import Outcome
from stream_monitor.errors import InputError
from stream_monitor.simulator import independent_draws
from tests.engine.rig import config, events, reading_of, run, steady


def test_the_warm_up_is_not_judged():
    result = run(steady(600))
    assert (result.outcome[:500] == Outcome.WARMING_UP).all()
    assert np.isnan(result.score[:500]).all()
    assert np.isfinite(result.score[500:]).all()
    assert [h.condition for h in result.health([499, 500])] == ["warming_up", "healthy"]


def test_a_lone_spike_is_one_alert_and_no_incident():
    frame = steady(1500)
    frame.loc[1000, "shake"] += 50
    result = run(frame)
    (alert,) = result.alerts()
    assert not result.incidents
    assert (alert.incident_id, reading_of(alert.timestamp)) == (None, 1000)
    assert alert.reading == frame.loc[1000, ["heat", "shake", "flow"]].to_dict()
    assert alert.detectors["zscore"].vote
    assert (alert.sensors[0].name, round(alert.sensors[0].expected)) == ("shake", 40)


def test_lone_degraded_readings_are_found_with_precision_and_recall():
    batch, degraded = independent_draws(60_000, seed=1)
    flagged = Monitor().process(batch).flagged
    assert degraded[flagged].mean() >= 0.9
    assert flagged[1000:][degraded[1000:]].mean() >= 0.9


def test_healthy_readings_are_flagged_about_as_seldom_as_asked():
    frame = steady(100_000)
    rare, common = (run(frame, config(flag_one_in=n)).flagged.mean() for n in (10_000, 1000))
    assert 0 < rare < 4 / 10_000
    assert 0.3 / 1000 < common < 6 / 1000


def test_a_fault_is_one_incident_from_onset_to_end():
    frame = steady(2500)
    frame.loc[1000:1499, "heat"] += 4
    result = run(frame, config({"heat": {"unit": "°C"}, "shake": {}, "flow": {}}))
    (opened,), (closed,) = events(result), events(result, status="closed")
    assert abs(reading_of(opened.onset) - 1000) <= 5
    assert 1500 < reading_of(closed.timestamp) < 1650
    assert opened.sensors[0].observed - opened.sensors[0].expected == pytest.approx(4, abs=0.8)
    assert opened.summary.startswith("heat is ")
    assert "°C above expected" in opened.summary
    during = [a for a in result.alerts() if opened.timestamp <= a.timestamp]
    assert {a.incident_id for a in during[:400]} == {opened.incident_id, closed.incident_id}
    assert result.flagged[1530:].mean() < 0.005


def test_a_worsening_fault_escalates():
    frame = steady(2500)
    frame.loc[1000:, "heat"] += np.linspace(0, 12, 1500)
    opened, escalated = run(frame).incidents
    assert (opened.severity, escalated.severity) == ("warning", "critical")
    assert opened.incident_id == escalated.incident_id
    assert "rising since" in opened.summary


def test_wear_that_spreads_is_one_incident_and_a_new_fault_another():
    frame = steady(4000)
    frame.loc[1000:, "heat"] += np.linspace(0, 12, 3000)
    frame.loc[1000:, "shake"] += np.linspace(0, 5, 3000)
    frame.loc[3500:, "flow"] -= 6
    assert [e.sensors[0].name for e in events(run(frame))] == ["heat", "flow"]


def test_rattle_is_found_on_a_sensor_where_only_a_rise_is_harmful():
    frame = steady(2000)
    frame.loc[1200:, "shake"] = 40 + 2.5 * (frame.shake[1200:] - 40)
    (opened,) = events(run(frame, config({"heat": {}, "shake": {"harmful": "rise"}, "flow": {}})))
    assert opened.sensors[0].name == "shake"
    assert "fluctuating" in opened.summary


def test_a_sensor_that_parts_from_its_twin_is_blamed():
    frame = steady(3000)
    frame.loc[:2199, "shake"] = 0.95 * (frame.heat - 80) + 0.3 * (frame.shake - 40) + 40
    (opened,) = events(run(frame))
    assert opened.sensors[0].name in ("heat", "shake")
    assert reading_of(opened.timestamp) < 2400


def test_fixed_limits_hold_from_the_first_reading_and_are_never_learned():
    frame = steady(9000)
    frame.loc[100, "shake"] = 61
    sensors = {"heat": {"warn_above": 70}, "shake": {"trip_above": 60}, "flow": {}}
    result = run(frame, config(sensors, accept_after="1d"))
    assert result.flagged.all()
    assert "above its warning limit of 70" in events(result)[0].summary
    tripped = [e for e in result.incidents if "trip limit" in e.summary]
    assert [(reading_of(e.timestamp), e.severity) for e in tripped] == [(100, "critical")]


def test_several_detectors_can_be_made_to_agree():
    frame = steady(2500)
    frame.loc[800, "shake"] += 20
    frame.loc[1500:, "heat"] += 1.8
    alone, agreed = (run(frame, config(votes=k)).flagged for k in (1, 3))
    assert alone[800] == agreed[800] == True  # noqa: E712
    assert agreed[1600:].mean() < 0.1 < 0.9 < alone[1600:].mean()


def test_names_stay_text_in_alerts():
    name, frame = 'a,"b"\\\n☃', steady(700)
    frame.loc[600, "heat"] = 200
    frame = frame.rename(columns={"heat": name}).assign(turbine_id=name)
    (alert,) = run(frame, config({name: {"unit": name}, "shake": {}, "flow": {}})).alerts()
    assert alert.turbine_id == alert.sensors[0].name == alert.sensors[0].unit == name


def test_input_of_the_wrong_shape_is_refused():
    zeros = np.zeros(2, np.int64)
    with pytest.raises(InputError, match="vibration_rms"):
        Monitor().process(ReadingBatch(["T"], zeros, zeros, np.zeros((2, 3))))
    with pytest.raises(InputError, match="none of the configured channels"):
        Monitor(Config()).process(steady(5))
    assert len(Monitor(config()).process(steady(0)).score) == 0
