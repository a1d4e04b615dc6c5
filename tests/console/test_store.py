import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_monitor.console.fleet import fleet, freshness
from stream_monitor.console.store import MAX_SAMPLES, Store
from stream_monitor.errors import InputError, MonitorError
from stream_monitor.events.times import to_microseconds
from tests.console.support import action, event, health, minute, publish

DAY = 86_400
STORY = [
    event(),
    action("acknowledge"),
    event("escalated", at=20, severity="critical", summary="Worse."),
    event("closed", at=30, severity="info", summary="Over."),
    action("confirm", by="Bo"),
]


def now():
    return datetime.now(UTC)


def states(store):
    return [(turbine.turbine_id, turbine.state) for turbine in fleet(store, now())]


def test_a_verdict_after_the_close_is_kept_and_changes_nothing_else(store):
    publish(store, *STORY)
    (incident,) = store.incidents()
    assert (incident.status, incident.severity) == ("closed", "critical")
    assert (incident.onset, incident.opened, incident.closed) == (minute(5), minute(10), minute(30))
    assert (incident.verdict, incident.verdict_by) == ("confirm", "Bo")
    assert (incident.verdict_at, incident.summary) == (STORY[-1].timestamp, "Worse.")


def test_an_escalation_needs_a_new_acknowledgement(store):
    publish(store, *STORY[:2])
    assert store.incidents()[0].acknowledged_by == "Ana"
    publish(store, STORY[2])
    assert store.incidents()[0].acknowledged_by is None


@given(st.lists(st.tuples(st.integers(0, len(STORY)), st.integers(0, len(STORY)))))
def test_reading_any_stretch_again_changes_nothing(stretches):
    with closing(Store()) as store:
        store.add(records := list(zip(STORY, range(len(STORY)), strict=True)))
        once = store.incidents()
        for start, end in stretches:
            store.add(records[start:end])
        assert store.incidents() == once
        assert store.events("T-1:100-1") == STORY


def test_an_incident_opens_again_when_its_readings_are_judged_again(store):
    publish(store, event(), event("closed", summary="Discarded."), ago=60)
    publish(store, event())
    assert states(store) == [("T-1", "incident")]


def test_a_retired_turbine_is_not_shown_as_healthy(store):
    publish(store, health(), event(kind="silence"), ago=60)
    publish(store, action("new-normal"), event("closed", kind="silence"), ago=30)
    assert states(store) == [("T-1", "stopped")]
    publish(store, health(at=20))
    assert states(store) == [("T-1", "healthy")]


def test_a_full_disk_is_explained(store):
    store._db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(MonitorError, match=r"full.*--store"):
        publish(store, event(summary="x" * 50_000))


def test_the_fleet_is_listed_worst_first(store):
    publish(store, health("T-10"), health("T-9"), health("warm", condition="warming_up"))
    publish(
        store,
        *(event(turbine=name) for name in ("a-seen", "new", "shelved", "back")),
        action("acknowledge", "a-seen"),
        action("shelve", "shelved", until=now() + timedelta(hours=1)),
        action("shelve", "back", until=now() - timedelta(hours=1)),
        event(turbine="quiet", kind="silence"),
        event(turbine="stuck", kind="sensor"),
        event(turbine="worst", kind="sensor"),
        event(turbine="worst", serial=2, severity="critical"),
    )
    assert states(store) == [
        *((name, "incident") for name in ("worst", "back", "new", "a-seen")),
        *[("stuck", "sensor_fault"), ("quiet", "silent"), ("shelved", "shelved")],
        *[("warm", "warming_up"), ("T-9", "healthy"), ("T-10", "healthy")],
    ]


def test_a_close_clears_the_turbine_before_its_next_report(store):
    publish(store, event(), health(condition="incident"), event("closed"))
    assert states(store) == [("T-1", "healthy")]


def test_a_reading_dated_years_ahead_does_not_stay_the_latest(store):
    publish(store, health(at=10**7, condition="sensor_fault"), health(at=11))
    assert store.health("T-1").timestamp == minute(11)


@pytest.mark.parametrize(
    ("agos", "state"),
    [
        ([], "waiting"),
        ([12, 6], "live"),
        ([66, 60], "stale"),
        ([1500, 900], "live"),  # a fleet that reports every ten minutes, and is a little late
        ([2400, 1800], "stale"),
        ([DAY], "stale"),
        ([61, 60.5, 60], "stale"),
        ([1101, 1100, 502, 501, 500], "live"),  # a gateway that uploads in bursts
        ([3700, *range(400, 59, -10)], "stale"),  # an old outage is no excuse
    ],
)
def test_staleness_follows_the_pace_of_publishing_not_reading_times(store, agos, state):
    for ago in agos:
        publish(store, health(at=-ago), ago=ago)
    assert freshness(store, None, now()).state == state


def test_retention_goes_by_the_wall_clock_and_keeps_what_is_open(store):
    old = [event(serial=1), event("closed", serial=1), event(serial=2), health(at=1)]
    publish(store, *old, event(turbine="retired"), health("retired"), ago=40 * DAY)
    publish(store, event(serial=3), event("closed", serial=3), health(at=2))
    store.prune(timedelta(days=30), now())
    assert [i.incident_id for i in store.incidents()] == ["T-1:100-2", "T-1:100-3"]
    assert store.events("T-1:100-1") == store.samples("retired") == []
    assert len(store.samples("T-1")) == 1


def test_history_is_bounded_and_keeps_its_span_and_recent_detail(store):
    publish(store, *(health(at=n) for n in range(10_000)))
    minutes = [(s.time - to_microseconds(minute(0))) // 60_000_000 for s in store.samples("T-1")]
    assert MAX_SAMPLES / 2 < len(minutes) <= MAX_SAMPLES
    assert minutes[0] == 0
    assert minutes[-50:] == list(range(9950, 10_000))
    assert max(b - a for a, b in pairwise(minutes)) < 100


def test_a_file_keeps_incidents_and_positions(tmp_path):
    path = tmp_path / "new folder" / "console.sqlite"
    with closing(Store(path)) as store:
        store.add([(event(), 1.0)], {("incidents", 3): 17})
    with closing(Store(path)) as store:
        assert (store.count(), store.positions()) == (1, {("incidents", 3): 17})


def run_sql(statement):
    def change(path):
        with closing(sqlite3.connect(path)) as db:
            db.executescript(statement)

    return change


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (run_sql("PRAGMA user_version = 2"), "newer"),
        (run_sql("PRAGMA application_id = 0"), "another program"),
        (lambda path: path.write_text("turbine_id,timestamp\n" * 99), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096), "damaged"),
    ],
)
def test_an_unusable_file_is_refused_and_left_alone(tmp_path, spoil, reason):
    path = tmp_path / "console.sqlite"
    Store(path).close()
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(InputError, match=f"console.sqlite .*{reason}.*--store"):
        Store(path)
    assert path.read_bytes() == before
