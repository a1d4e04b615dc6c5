"""What may become the new normal, and what may not."""

from datetime import UTC, datetime

import numpy as np
import pytest

from stream_monitor import Monitor
from stream_monitor.events import Feedback
from tests.engine.rig import NAMES, config, events, notices, reading_of, run, steady

RISING = {name: {"harmful": "rise"} for name in NAMES}
DAY = 144
drift_tests = pytest.mark.parametrize("drift", ["adwin", "page_hinkley", "kswin"])


@drift_tests
def test_a_harmless_step_is_accepted_and_then_guarded(drift):
    frame = steady(5000)
    frame.loc[1500:3999, "heat"] -= 8
    result = run(frame, config(RISING, drift=drift))
    (notice,) = notices(result)
    assert (round(notice.sensors[0].expected), round(notice.sensors[0].observed)) == (80, 72)
    assert "harmless" in notice.summary
    assert result.flagged[:4000].sum() <= 3
    assert [reading_of(e.timestamp) // 100 for e in events(result)] == [40]


@drift_tests
def test_a_harmful_step_is_held_until_it_has_been_level_for_long(drift):
    frame = steady(9000)
    frame.loc[1500:, "heat"] += 6
    result = run(frame, config(drift=drift))
    (_,), (closed,), (notice,) = events(result), events(result, status="closed"), notices(result)
    accepted = reading_of(notice.timestamp)
    assert 30 * DAY <= accepted - 1500 <= 40 * DAY
    assert closed.timestamp == notice.timestamp
    assert result.flagged[1520:accepted].all()
    assert result.flagged[accepted + 1 :].mean() < 0.005


@pytest.mark.parametrize("days", [60, 365])
def test_wear_is_never_accepted_while_it_grows(days):
    frame = steady(2000 + days * DAY)
    frame.loc[2000:, "heat"] += np.linspace(0, 15, days * DAY)
    result = run(frame, config(RISING))
    (opened,) = events(result)
    assert (reading_of(opened.timestamp) - 2000) / (days * DAY) * 15 < 4.5
    assert not events(result, status="closed")
    assert result.flagged[-days * DAY // 2 :].all()


def test_wear_too_slow_to_show_within_a_block_is_not_accepted():
    frame = steady(2000 + 150 * DAY)
    frame.loc[2000:, "heat"] += np.linspace(4, 8, 150 * DAY)
    result = run(frame)
    assert len(events(result)) == 1
    assert not notices(result)


def test_a_growing_rattle_is_not_accepted():
    frame = steady(2000 + 150 * DAY)
    frame.loc[2000:, "shake"] += (frame.shake[2000:] - 40) * np.linspace(2, 8, 150 * DAY)
    result = run(frame)
    assert len(events(result)) == 1
    assert not notices(result)


def test_what_comes_and_goes_without_growing_is_accepted_after_twice_the_wait():
    frame = steady(2000 + 100 * DAY)
    frame.loc[2000:, "heat"] += 10.0 * (np.arange(100 * DAY) % 330 < 290)
    result = run(frame, config(RISING, warmup=1500))
    (_,), notice = events(result), notices(result)[0]
    assert "come and gone" in notice.summary
    assert 60 * DAY <= reading_of(notice.timestamp) - 2000 <= 80 * DAY


def test_small_drift_is_followed_and_announced():
    frame = steady(80_000)
    frame["heat"] += np.linspace(0, 1.7, 80_000)
    result = run(frame)
    assert not events(result)
    assert "slow drift" in notices(result)[0].summary


def after_verdict(verdict, frame, at=1600, **detection):
    monitor = Monitor(config(**detection))
    (opened,) = events(monitor.process(frame[:at]))
    feedback = Feedback(
        feedback_id="f",
        incident_id=opened.incident_id,
        turbine_id=opened.turbine_id,
        timestamp=datetime(2030, 1, 1, tzinfo=UTC),
        verdict=verdict,
        by="night shift",
    )
    said = monitor.apply(feedback)
    assert (said[0].status, said[0].by) == (verdict, "night shift")
    return [event.status for event in said[1:]], monitor.process(frame[at:])


@pytest.mark.parametrize("at", [1515, 2500])
@pytest.mark.parametrize(("step", "noise"), [(2.5, 1), (30, 1), (5, 3)])
def test_a_new_normal_stays_closed_and_is_guarded(at, step, noise):
    frame = steady(9000)
    frame.loc[1500:, "heat"] = 80 + step + noise * (frame.heat[1500:] - 80)
    frame.loc[8000:, "heat"] += 5 * noise
    followed, later = after_verdict("new-normal", frame, at + 100 * (step < 30))
    assert followed == ["notice", "closed"]
    assert [reading_of(e.timestamp) // 100 for e in events(later)] == [80]


@pytest.mark.parametrize("lasts", [True, False])
def test_a_false_alarm_is_not_raised_again(lasts):
    frame = steady(9000)
    frame.loc[1500 : 9000 if lasts else 1800, "heat"] += 4
    followed, later = after_verdict("false-alarm", frame)
    assert followed == ["closed"]
    assert not events(later)


def test_a_confirmed_fault_is_never_accepted():
    frame = steady(6000)
    frame.loc[1500:, "heat"] += 6
    followed, later = after_verdict("confirm", frame, accept_after="1d")
    assert followed == later.incidents == []
    assert later.flagged.all()
