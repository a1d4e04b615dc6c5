from datetime import timedelta

import pytest

from stream_monitor.events.times import SECOND
from stream_monitor.kafka.silence import Silence
from stream_monitor.kafka.topics import FEED
from tests.kafka.support import readings, verdict

BOTH = ["A", "B"]


def told(events):
    return [(event.turbine_id, event.status) for event in events]


def live(silence, first, stop, turbines, interval=1):
    """Readings at their own pace, with a look at the clock after each."""
    events = []
    for number in range(first, stop):
        events += silence.hear(readings(number, number + 1, turbines, interval=interval))
        events += silence.wait(interval, feed_moved=True, owns_feed=True)
    return events


@pytest.fixture
def silence():
    watching = Silence(timedelta(seconds=30))
    assert live(watching, 0, 10, BOTH) == []
    return watching


def test_a_turbine_that_stops_gets_one_incident_which_its_next_reading_closes(silence):
    assert live(silence, 10, 35, ["A"]) == []
    (opened,) = live(silence, 35, 200, ["A"])
    (closed,) = live(silence, 200, 210, BOTH)
    assert told([opened, closed]) == [("B", "opened"), ("B", "closed")]
    assert (opened.kind, opened.incident_id) == ("silence", closed.incident_id)
    assert (closed.timestamp - closed.onset).total_seconds() == 191


def test_a_turbine_that_reports_rarely_gets_five_of_its_intervals():
    silence = Silence(timedelta(seconds=30))
    assert live(silence, 0, 10, BOTH, 600) + live(silence, 10, 14, ["A"], 600) == []
    assert told(live(silence, 14, 16, ["A"], 600)) == [("B", "opened")]


def test_an_outage_of_the_feed_is_one_incident_and_blames_no_turbine(silence):
    quiet = [e for _ in range(500) for e in silence.wait(1, feed_moved=False, owns_feed=True)]
    back = live(silence, 510, 515, ["A"]) + live(silence, 515, 600, BOTH)
    assert told(quiet + back) == [(FEED, "opened"), (FEED, "closed")]
    assert quiet[0].incident_id == back[0].incident_id


@pytest.mark.parametrize("years", [-30, 30])
def test_one_wrong_date_neither_fires_nor_blinds_the_timer(silence, years):
    odd = readings(10, 11, ["B"], interval=1)
    odd.time[:] += years * 365 * 86400 * SECOND
    assert silence.hear(odd) + live(silence, 11, 12, BOTH) + live(silence, 12, 35, ["A"]) == []
    assert told(live(silence, 35, 50, ["A"])) == [("B", "opened")]


def test_a_dismissed_turbine_is_left_alone_until_it_sends_again(silence):
    (opened,) = live(silence, 10, 60, ["A"])
    assert told(silence.apply(verdict(opened.incident_id, "shelve"))) == [("B", "shelve")]
    answer = silence.apply(verdict(opened.incident_id, "new-normal"))
    assert told(answer) == [("B", "new-normal"), ("B", "closed")]
    assert live(silence, 60, 200, ["A"]) + live(silence, 200, 210, BOTH) == []
    assert told(live(silence, 210, 260, ["A"])) == [("B", "opened")]
