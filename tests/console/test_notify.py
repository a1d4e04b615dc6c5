import json
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_monitor.config.console import Console
from stream_monitor.console.notify.delivery import Receiver, StoppedError
from stream_monitor.console.notify.notifier import Notifier
from stream_monitor.errors import InputError, MonitorError
from tests.console.support import ODD_NAME, action, event

NOW = datetime(2027, 1, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)
SHELVE = action("shelve", until=NOW + HOUR)
WORSE = event("escalated", at=20, severity="critical", summary="Worse.")


def notifier(**webhook):
    posts = []
    settings = Console(url="https://console.example", webhook=webhook)
    return Notifier(settings, lambda body: posts.append(msgspec.to_builtins(body))), posts


def deliver(to, *events):
    for one in events:
        to.deliver(one, NOW)


def test_whoever_hears_of_an_incident_hears_of_its_end():
    to, posts = notifier(min_severity="critical")
    deliver(to, event(), WORSE, event("closed", severity="info"))
    deliver(to, event(serial=2), event("closed", serial=2), event("notice", serial=3))
    assert [post["status"] for post in posts] == ["escalated", "closed"]


def test_what_a_shelving_held_back_is_posted_once_when_it_ends():
    to, posts = notifier()
    deliver(to, event(), SHELVE, WORSE)
    to.tick(NOW + HOUR / 2)
    assert [post["status"] for post in posts] == ["opened", "shelve"]
    to.tick(NOW + HOUR)
    to.tick(NOW + 2 * HOUR)
    assert [(p["severity"], p["summary"]) for p in posts[2:]] == [
        ("critical", "No longer shelved: Worse.")
    ]


def test_a_close_ends_the_shelving():
    to, posts = notifier()
    deliver(to, event(), SHELVE, event("closed"))
    to.tick(NOW + 2 * HOUR)
    assert [post["status"] for post in posts] == ["opened", "shelve", "closed"]


@given(st.lists(st.tuples(st.sampled_from("AB"), st.integers(-3, 4), st.booleans()), max_size=25))
def test_restarts_change_nothing_that_is_posted(steps):
    def run(restarts):
        to, posts = notifier()
        everything, log = [posts], []
        for hour, (turbine, choice, restart) in enumerate(steps):
            now = NOW + hour * HOUR
            if choice > 0:
                log.append(event("shelve", turbine, until=now + choice * HOUR))
            else:
                log.append(event(("opened", "escalated", "closed", "confirm")[choice], turbine))
            to.deliver(log[-1], now)
            to.tick(now)
            if restart and restarts:
                settled = to.settled(now)
                to, posts = notifier()
                everything.append(posts)
                for old in log:
                    to.recall(old, settled)
        return sorted(json.dumps(post) for posts in everything for post in posts)

    assert run(restarts=True) == run(restarts=False)


def test_slack_gets_names_as_text_within_its_limits():
    to, posts = notifier(format="slack")
    deliver(to, event(turbine=ODD_NAME, summary="<" * 2000))
    section, details, link = posts[0]["blocks"]
    assert "&lt;!channel&gt;" in posts[0]["text"]
    assert "<" not in json.dumps([posts[0]["text"], section, details])
    assert section["text"]["type"] == "plain_text"
    assert len(section["text"]["text"]) <= 3000
    assert details["elements"][0]["text"] == "temperature_c: 98.0 °C (expected 85.0)"
    assert link["elements"][0]["text"].startswith("<https://console.example/incident?id=%3D1")


def test_alertmanager_sees_an_alert_for_as_long_as_it_is_open_and_not_shelved():
    to, posts = notifier(format="alertmanager")

    def firing(now=NOW):
        ends = {}
        for alert in (alert for post in posts for alert in post):
            start, end = (datetime.fromisoformat(alert[key]) for key in ("startsAt", "endsAt"))
            assert start <= min(end, now)
            ends[alert["labels"]["severity"]] = end
        return [severity for severity, end in ends.items() if end > now]

    deliver(to, event())
    assert firing() == ["warning"]
    deliver(to, WORSE)
    assert firing() == ["critical"]
    deliver(to, SHELVE)
    to.tick(NOW)
    assert firing() == []
    to.tick(NOW + HOUR)
    assert firing(NOW + HOUR) == ["critical"]
    posts.clear()  # Alertmanager restarts
    to.tick(NOW + 2 * HOUR)
    assert firing(NOW + 2 * HOUR) == ["critical"]
    to.deliver(event("closed"), NOW + 2 * HOUR)
    assert firing(NOW + 2 * HOUR) == []


class Pauses(threading.Event):
    """A stop signal that notes each wait and skips it."""

    def __init__(self):
        super().__init__()
        self.seconds = []

    def wait(self, seconds):
        self.seconds.append(seconds)


def test_retries_back_off_and_honour_retry_after(hook):
    in_a_minute = format_datetime(datetime.now(UTC) + timedelta(seconds=60), usegmt=True)
    asks = ["30", in_a_minute, "9" * 400, "soon", "-5", "nan"]
    hook.replies = iter(
        [(429, {"Retry-After": ask}, "") for ask in asks] + [(None, {}, ""), (503, {}, "")] * 6
    )
    with closing(Receiver(hook.url, pauses := Pauses())) as receiver:
        receiver.post({"n": 1})
    assert hook.accepted == [{"n": 1}]
    assert pauses.seconds[:3] == [30, pytest.approx(55, abs=5), 3600]
    assert pauses.seconds[3:12] == sorted(pauses.seconds[3:12])
    assert pauses.seconds[3] < 1 < 30 <= pauses.seconds[-1] <= 60


@pytest.mark.parametrize(("text", "shown"), [("no_service", True), ("No /services/SECRET", False)])
def test_a_refusal_stops_delivery_and_never_shows_the_url(hook, text, shown):
    hook.replies = iter([(404, {}, text)])
    with closing(Receiver(hook.url, Pauses())) as receiver, pytest.raises(MonitorError) as error:
        receiver.post({})
    assert "127.0.0.1 answered 404" in str(error.value)
    assert (text in str(error.value), "SECRET" in str(error.value)) == (shown, False)


def test_stopping_ends_the_retries(hook):
    hook.replies = iter([(429, {"Retry-After": "600"}, "")])
    threading.Timer(0.2, (stop := threading.Event()).set).start()
    with closing(Receiver(hook.url, stop)) as receiver, pytest.raises(StoppedError):
        receiver.post({})


@pytest.mark.parametrize(
    "url",
    [
        "",
        "hooks.example/SECRET",
        "ftp://a/SECRET",
        "http://a:SECRET",
        "http://a..b/SECRET",
        "http://a:99999/SECRET",
    ],
)
def test_a_bad_url_is_refused_unseen(url):
    with pytest.raises(InputError) as error:
        Receiver(url, Pauses())
    assert "SECRET" not in str(error.value)
