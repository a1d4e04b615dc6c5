"""Readings with a blatant fault, and a monitor's topics seen from outside."""

import json
import threading
import time
import uuid
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from unittest import mock

import numpy as np

from stream_monitor import Config, Monitor, ReadingBatch
from stream_monitor.events import Feedback, wire
from stream_monitor.events.ids import turbine_of
from stream_monitor.events.times import SECOND
from stream_monitor.kafka.clients import Mark, Partition, Records, connect
from stream_monitor.kafka.sending import send_readings
from stream_monitor.kafka.shard import Shard
from stream_monitor.kafka.shift import Shift
from stream_monitor.kafka.snapshot import Manifest
from stream_monitor.kafka.subscription import Subscription
from stream_monitor.kafka.topics import ensure_topics
from stream_monitor.kafka.worker import Worker

PLANT = {"sensors": ["heat", "shake"], "detection": {"warmup": 200}}
TURBINES = ("T-1", "T-2", "T-3", "T-4", "T-5")
START = 1_460_000_000 * SECOND  # in 2016, long past any retention
FAULT = 400


def readings(first, stop, turbines=TURBINES, fault=range(FAULT, 10_000), interval=600):
    """Readings number `first` up to `stop`. The first turbine runs very hot during `fault`."""
    numbers = np.arange(first, stop)
    values = np.stack(
        [
            np.random.default_rng(list(name.encode())).normal((80, 4), (1, 0.2), (stop, 2))[first:]
            for name in turbines
        ],
        axis=1,
    )
    values[np.isin(numbers, fault), 0, 0] += 30
    turbine = np.tile(np.arange(len(turbines)), len(numbers))
    times = np.repeat(START + numbers * interval * SECOND, len(turbines))
    return ReadingBatch(list(turbines), turbine, times, values.reshape(-1, 2))


def records_of(batch, first=0):
    keys, values = wire.encode(batch, PLANT["sensors"])
    offsets = list(range(first, first + len(keys)))
    return Records(Partition("readings", 0), offsets, keys, values, [0.0])


def empty_shard(config=None):
    manifest = Manifest(partitions=1, topic_id="")
    return Shard(config or Config(**PLANT), Partition("readings", 0), manifest, 0)


def verdict(incident_id, what, **more):
    return Feedback(
        feedback_id=uuid.uuid4().hex,
        incident_id=incident_id,
        turbine_id=turbine_of(incident_id),
        timestamp=datetime(2027, 1, 1, tzinfo=UTC),
        verdict=what,
        by="ana",
        **more,
    )


def by_turbine(messages):
    grouped = defaultdict(list)
    for message in messages:
        grouped[message["turbine_id"]].append(message)
    return grouped


def alerts_of(*results):
    lines = b"".join(piece for result in results for piece in result.alert_lines())
    return [json.loads(line) for line in lines.splitlines()]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


class Plant:
    """One prefix on a broker."""

    def __init__(self, broker, prefix, client):
        self._where = {"bootstrap_servers": broker, "prefix": prefix, "client": client}
        self.configure()

    def configure(self, kafka=None, **sections):
        usual = {"partitions": 2, "session_timeout": 2, "metrics_port": None}
        self.config = Config(**PLANT | sections, kafka=self._where | usual | (kafka or {}))
        self.kafka = self.config.kafka

    def send(self, *batches):
        send_readings(self.config, batches)

    def put(self, stream, *records):
        with connect(self.kafka) as client, client.producer() as producer:
            ensure_topics(client, [stream])
            producer.send(self.kafka.topic(stream), records)
            producer.flush()

    def drain(self):
        worker = Worker(self.config)
        worker.run(drain=True)
        return worker.metrics.totals

    def drain_and_crash(self):
        """All is committed, but there is no closing snapshot."""
        with mock.patch.object(Shift, "finish"):
            return self.drain()

    @contextmanager
    def running(self):
        worker, stop = Worker(self.config), threading.Event()
        with ThreadPoolExecutor(1) as pool:
            ended = pool.submit(worker.run, stop)
            try:
                wait_for(lambda: worker.ready or ended.done())
                yield worker
            finally:
                stop.set()
                ended.result()

    def records(self, stream):
        with Subscription(self.kafka, [stream]) as subscription:
            return list(subscription.follow(drain=True))

    def read(self, stream):
        return [json.loads(value) for run in self.records(stream) for value in run.values]

    def set_offsets(self, offset):
        with connect(self.kafka) as client, client.bookmarks(self.kafka.prefix) as bookmarks:
            name, count = self.kafka.topic("readings"), self.kafka.partitions
            bookmarks.put({Partition(name, number): Mark(offset) for number in range(count)})

    def assert_alerts_as_from_a_file(self, batch):
        expected = alerts_of(Monitor(self.config).process(batch))
        assert len(expected) > 20
        assert by_turbine(self.read("alerts")) == by_turbine(expected)
