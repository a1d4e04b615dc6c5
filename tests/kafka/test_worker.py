import base64
import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest import mock

import httpx
import msgspec

from stream_monitor import Config, Monitor
from stream_monitor.kafka import saving, shift
from stream_monitor.kafka.maintenance import inspect
from stream_monitor.kafka.metrics import Metrics, serving
from stream_monitor.kafka.sending import send_feedback
from stream_monitor.kafka.topics import FEED, route
from stream_monitor.kafka.worker import Worker
from tests.kafka.support import alerts_of, by_turbine, readings, verdict, wait_for


def machine_events(plant):
    return [event for event in plant.read("incidents") if event["kind"] == "machine"]


def test_an_open_incident_goes_on_through_restarts_and_closes_once(plant):
    whole = readings(0, 1500, fault=range(400, 470))
    for start, stop, run in ((0, 440, plant.drain), (440, 460, plant.drain_and_crash)):
        plant.send(whole[start * 5 : stop * 5])
        run()
    plant.send(whole[460 * 5 :])
    assert plant.drain()["readings"] == 1040 * 5
    plant.assert_alerts_as_from_a_file(whole)
    expected = json.loads(msgspec.json.encode(Monitor(plant.config).process(whole).incidents))
    assert by_turbine(plant.read("incidents")) == by_turbine(expected)
    statuses = [event["status"] for event in machine_events(plant)]
    assert (statuses.count("opened"), statuses.count("closed")) == (1, 1)
    assert {health["turbine_id"] for health in plant.read("health")} == set(whole.turbine_ids)


def test_bad_records_are_rejected_with_their_bytes_and_the_stream_goes_on(plant):
    home, key = route("T-1", 2)
    good = b'{"turbine_id": "T-1", "timestamp": 5, "heat": 80, "shake": "Bad Input"}'
    bad = [(key, b"\xff{"), (None, good), (key, None), (key, b"x" * 990_000)]
    plant.put("readings", *((home, *record) for record in [*bad, (key, good), (key, good)]))
    naive = b'{"feedback_id":"f","incident_id":"T-1:1-1","turbine_id":"T-1","by":"","verdict":'
    naive += b'"confirm","timestamp":"2027-01-01T00:00:00"}'
    plant.put("feedback", (0, None, b"nonsense"), (0, None, naive))
    totals = plant.drain_and_crash()
    assert [totals[name] for name in ("rejects", "readings", "repeats")] == [6, 2, 1]
    assert plant.drain()["rejects"] == 0
    rejected = [r for r in plant.read("rejected") if r["source"].endswith("readings")]
    assert [(r["partition"], r["position"]) for r in rejected] == [(home, n) for n in range(4)]
    assert base64.b64decode(rejected[0]["value"]) == b"\xff{"
    assert "no key" in rejected[1]["reason"]
    assert "990000 bytes" in rejected[3]["reason"]


def test_a_verdict_counts_once_and_outlives_a_crash(plant):
    reference = Monitor(plant.config)
    plant.send(readings(0, 450))
    plant.drain_and_crash()
    answer = verdict(machine_events(plant)[0]["incident_id"], "new-normal")
    for _ in range(2):
        send_feedback(plant.kafka, answer)
    plant.drain_and_crash()
    plant.send(readings(450, 600))
    plant.drain_and_crash()
    plant.send(hotter := readings(600, 1200))
    plant.send(spike := replace(last := readings(1200, 1230), values=last.values + 40))
    plant.drain()
    before = reference.process(readings(0, 450))
    reference.apply(answer)
    after = [reference.process(batch) for batch in (readings(450, 600), hotter, spike)]
    assert by_turbine(plant.read("alerts")) == by_turbine(alerts_of(before, *after))
    mine = [e["status"] for e in plant.read("incidents") if e["incident_id"] == answer.incident_id]
    assert mine[-2:] == ["new-normal", "closed"]
    assert mine.count("new-normal") == 1


def test_workers_share_the_fleet_and_snapshot_as_they_go(plant, monkeypatch):
    monkeypatch.setattr(saving, "OLDEST", 0)
    with plant.running() as first:
        plant.send(readings(0, 420))
        with plant.running() as second:
            plant.send(readings(420, 440))
            wait_for(lambda: second.metrics.totals["readings"])
            wait_for(lambda: sum(each.snapshot_offset for each in inspect(plant.kafka)) == 2200)
        plant.send(readings(440, 460))
        wait_for(lambda: (first.metrics.totals + second.metrics.totals)["readings"] == 2300)
    plant.assert_alerts_as_from_a_file(readings(0, 460))


def test_four_workers_that_start_together_during_a_recovery_all_settle(plant):
    plant.configure({"partitions": 3})
    plant.send(readings(0, 420))
    plant.drain_and_crash()
    plant.send(readings(420, 450))
    with ThreadPoolExecutor(4) as pool:
        totals = sum(pool.map(lambda _: plant.drain(), range(4)), Counter())
    assert totals["readings"] == 150
    plant.assert_alerts_as_from_a_file(readings(0, 450))


def test_silence_of_a_turbine_and_of_the_feed_outlives_a_restart(plant, monkeypatch):
    def silences():
        events = plant.read("incidents")
        return [(e["turbine_id"], e["status"]) for e in events if e["kind"] == "silence"]

    def send_on(turbines):
        plant.send(readings(number := next(numbers), number + 1, turbines, interval=0.01))

    monkeypatch.setattr(shift, "SURVEY_SECONDS", 0.1)
    plant.configure({"silence_after": 0.8})
    numbers = iter(range(10, 10_000))
    plant.send(readings(0, 10, ["A", "B"], interval=0.01))
    with plant.running():
        wait_for(lambda: send_on(["A"]) or ("B", "opened") in silences())
        wait_for(lambda: silences()[-1] == (FEED, "opened"))
    seen = len(silences())
    with plant.running():
        send_on(["A", "B"])
        wait_for(lambda: len(silences()) >= seen + 2)
    assert sorted(silences()[seen : seen + 2]) == [(FEED, "closed"), ("B", "closed")]
    assert [status for name, status in silences() if name == "B"] == ["opened", "closed"]
    assert "A" not in dict(silences())


def test_a_partition_of_bad_records_does_not_hide_the_feeds_silence(plant, monkeypatch):
    monkeypatch.setattr(shift, "SURVEY_SECONDS", 0.1)
    plant.configure({"silence_after": 0.3})
    name = next(name for name in "ABCDEFGH" if route(name, 2)[0] == 1)
    plant.put("readings", (0, None, b"nonsense"))
    plant.send(readings(0, 10, [name], interval=0.01))
    with plant.running():
        assert wait_for(lambda: plant.read("incidents"), 20)[0]["turbine_id"] == FEED


def test_each_worker_gets_its_own_port_for_metrics_and_readiness(plant):
    plant.send(readings(0, 10))
    with (
        serving(Metrics(), "127.0.0.1", 0) as taken,
        plant.running() as worker,
        serving(worker.metrics, "127.0.0.1", taken) as port,
        httpx.Client(trust_env=False) as web,
    ):
        wait_for(lambda: worker.metrics.totals["readings"] == 50)
        statuses = [
            web.get(f"http://127.0.0.1:{number}/{path}").status_code
            for number in (taken, port)
            for path in ("healthz", "readyz")
        ]
        text = web.get(f"http://127.0.0.1:{port}/metrics").text
    assert statuses == [200, 503, 200, 200]
    assert "stream_monitor_readings_total 50.0" in text
    for name in ("alerts_total", "rejects_total", "lag_records", "latency_seconds", "restore_sec"):
        assert f"stream_monitor_{name}" in text


def test_a_worker_that_waits_to_join_its_group_stays_alive():
    worker, stop, client = Worker(Config()), threading.Event(), mock.MagicMock()
    polls = iter(range(5, -1, -1))
    client.join().__enter__().poll = lambda: None if next(polls) else stop.set()
    with (
        mock.patch("stream_monitor.kafka.worker.ensure_topics"),
        mock.patch.object(worker.metrics, "beat") as beat,
    ):
        worker._take_part(client, stop, None)
    assert beat.call_count == 6
