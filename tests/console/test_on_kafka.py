"""The console, feedback and notifications against the real broker."""

import itertools
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta

import httpx
import msgspec
import pytest
from playwright.sync_api import expect

from stream_monitor.config import Config
from stream_monitor.console.feed import Feed
from stream_monitor.console.notify import relay
from stream_monitor.errors import MonitorError
from stream_monitor.events import Feedback
from stream_monitor.kafka.clients import connect
from stream_monitor.kafka.sending import send_readings
from stream_monitor.kafka.subscription import Subscription
from stream_monitor.kafka.topics import delete_topics, ensure_topics
from stream_monitor.kafka.worker import Worker
from stream_monitor.simulator import Fault, Fleet
from tests.console.support import action, event, eventually, health


@pytest.fixture
def config(broker, prefix, hook):
    kafka = {"bootstrap_servers": broker, "prefix": prefix, "partitions": 2, "metrics_port": None}
    kafka |= {"session_timeout": "6s", "silence_after": "1h"}
    return Config(kafka=kafka, console={"webhook": {"url": hook.url}})


@pytest.fixture
def on_kafka(broker, prefix):
    return ["--kafka", broker, "--prefix", prefix]


def put(config, stream, *messages):
    values = [m if isinstance(m, bytes | None) else msgspec.json.encode(m) for m in messages]
    with connect(config.kafka) as client, client.producer() as producer:
        ensure_topics(client, [stream])
        producer.send(config.kafka.topic(stream), [(0, b"T-1", value) for value in values])
        producer.flush()


@contextmanager
def command(*arguments):
    line = [sys.executable, "-m", "stream_monitor", *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_fault_is_seen_accepted_as_normal_and_stays_closed_after_a_crash(
    config, on_kafka, page, cli, tmp_path
):
    settings = tmp_path / "config.yaml"
    settings.write_text("kafka: {session_timeout: 6s, silence_after: 1h, metrics_port: null}")
    faults = [Fault(0, "step", 1500, 9000, ("temperature_c",), size=5)]
    faults += [Fault(0, "stuck_sensor", 2100, 9000, ("pressure_bar",))]
    (readings,) = Fleet(1, 2300, faults=faults, stops=False, repairs=False).batches()
    send_readings(config, [readings[:1500]])
    with ExitStack() as stack:
        worker = stack.enter_context(command("run", "--config", settings, *on_kafka))
        console = stack.enter_context(
            command("console", "--port", 0, "--store", tmp_path, *on_kafka)
        )
        address = console.stdout.readline().split()[-1]
        page.goto(address)
        page.set_default_timeout(120_000)
        page.locator(".tiles .healthy").wait_for()

        send_readings(config, [readings[1500:1700]])
        page.locator(".card", has_text="temperature_c").click()
        page.locator(".chart .main-svg").first.wait_for()
        incident_id = page.locator("#summary code").inner_text()
        page.get_by_label("Your name").fill("Ana")
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="New normal").click()
        page.locator("#summary .badge", has_text="Closed").wait_for()
        expect(page.locator("#history")).to_contain_text("New normal · Ana")

        # The step goes on. The frozen sensor shows that the next worker has judged past it.
        worker.kill()
        send_readings(config, [readings[1700:]])
        stop = threading.Event()
        stack.enter_context(ThreadPoolExecutor()).submit(Worker(config).run, stop)
        stack.callback(stop.set)
        page.goto(address)
        page.locator(".card", has_text="Sensor fault").wait_for()

        listed = httpx.get(f"{address}/api/incidents", params={"q": "temperature_c"}).json()
        assert sorted((i["kind"], i["status"], i["verdict"]) for i in listed) == [
            ("machine", "closed", "new-normal"),
            ("rebaseline", "notice", None),
        ]
        late = cli("feedback", incident_id, "confirm", "--by", "Bo", "--wait", 30, *on_kafka)
        assert (late.returncode, late.stderr.count("No monitor")) == (0, 0)

        def incident():
            found = httpx.get(f"{address}/api/incident", params={"id": incident_id}).json()
            return found["verdict_by"] == "Bo" and found

        statuses = [one["status"] for one in eventually(incident)["events"]]
        assert [s for s in statuses if s != "escalated"] == [
            *("opened", "new-normal", "closed", "confirm")
        ]
        console.terminate()
        assert console.wait(10) == 0


def test_the_store_resumes_is_rebuilt_and_never_outlives_its_topics(config, tmp_path):
    def read(folder):
        seen = []
        with closing(Feed(config, folder, seen.append)) as feed:
            feed.catch_up(30)
            return feed.store.incidents(), feed.store.conditions(), len(seen)

    put(config, "incidents", event(), b"{", b"\xff", None, b'{"status": "opened"}')
    put(config, "health", health())
    read(tmp_path)
    put(config, "incidents", event("closed"))
    incidents, conditions, newly_read = read(tmp_path)
    assert ([i.status for i in incidents], newly_read) == (["closed"], 1)
    assert read(tmp_path / "fresh") == (incidents, conditions, 2)
    delete_topics(config.kafka)
    eventually(lambda: read(tmp_path) == ([], {}, 0))


def test_feedback_waits_in_its_topic_and_an_unknown_incident_is_refused(config, on_kafka, cli):
    put(config, "incidents", event())
    for arguments, reason in [
        (("T-1:100-2", "confirm"), "latest are T-1:100-1"),
        (("T-2:100-1", "confirm"), "no incident 'T-2:100-1'"),
        (("T-1", "confirm"), "not an incident id"),
        (("T-1:100-1", "maybe"), "'false-alarm'"),
        (("T-1:100-1", "shelve", "--for", "soon"), "--for: Give a time"),
        (("T-1:100-1", "shelve", "--for", "8"), "--for: Give a time"),
    ]:
        refused = cli("feedback", *arguments, *on_kafka)
        assert refused.returncode == 2
        assert reason in refused.stderr
    sent = cli("feedback", "T-1:100-1", "shelve", "--for", "90m", "--wait", 0, *on_kafka)
    assert (sent.returncode, "No monitor has applied it yet" in sent.stderr) == (0, True)
    with Subscription(config.kafka, ["feedback"]) as topic:
        (value,) = (value for records in topic.follow(drain=True) for value in records.values)
    feedback = msgspec.json.decode(value, type=Feedback)
    assert feedback.until - feedback.timestamp == timedelta(minutes=90)


def test_a_receiver_that_fails_and_rate_limits_gets_every_incident(config, on_kafka, cli, hook):
    events = [event(status, serial=n) for n in range(10) for status in ("opened", "closed")]
    put(config, "incidents", *events)
    accept, limit = (200, {}, "ok"), (429, {"Retry-After": "1"}, "")
    trouble = [(500, {}, ""), accept, (None, {}, ""), (429, {}, ""), accept]
    hook.replies = iter([limit, *trouble * 3, (410, {}, "")])
    arguments = ("subscribe", "incidents", "--webhook", hook.url, "--drain", "--json", *on_kafka)
    refused = cli(*arguments)
    assert (refused.returncode, len(hook.accepted)) == (1, 6)
    assert hook.calls[1] - hook.calls[0] >= 1
    hook.replies = itertools.cycle(trouble)
    rest = cli(*arguments)
    assert hook.accepted == msgspec.to_builtins(events)
    assert [json.loads(line) for line in rest.stdout.splitlines()] == hook.accepted[6:]
    assert "SECRET" not in refused.stderr + rest.stderr


def test_a_shelving_outlasts_restarts_and_its_end_is_posted_once(config, hook, monkeypatch):
    def posted():
        hook.accepted.clear()
        relay(config, drain=True)
        return [(post["status"], post["summary"]) for post in hook.accepted]

    put(config, "incidents", event(), action("shelve", until=datetime.now(UTC) + timedelta(1)))
    assert len(posted()) == 2
    put(config, "incidents", event("escalated", severity="critical", summary="Worse."))
    assert posted() == []

    class TwoDaysOn(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(2)

    monkeypatch.setattr("stream_monitor.console.notify.subscriber.datetime", TwoDaysOn)
    assert posted() == [("escalated", "No longer shelved: Worse.")]
    assert posted() == []


def test_a_new_receiver_hears_what_is_open_and_misses_nothing_after(config, hook):
    put(config, "incidents", event(), event("closed"), event(serial=2, summary="Hot."))
    hook.replies = iter([(403, {}, "")])
    with pytest.raises(MonitorError, match="403"):
        relay(config)
    put(config, "incidents", event(serial=3, summary="Loud."), event("closed", serial=3))
    relay(config, drain=True)
    assert [post["summary"] for post in hook.accepted[:-1]] == ["Still open: Hot.", "Loud."]
