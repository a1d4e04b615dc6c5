import threading
import time
from unittest import mock

import numpy as np
import pytest

from stream_monitor.events.times import SECOND
from stream_monitor.kafka import sending
from stream_monitor.kafka.clients import BrokerError
from stream_monitor.kafka.sending import Sender, paced
from stream_monitor.kafka.topics import route
from tests.kafka.support import readings


@pytest.mark.parametrize(
    ("key", "java_hash"),  # as in Apache Kafka's own tests of Utils.murmur2
    [("21", -973932308), ("foobar", -790332482), ("abc", 479470107)],
)
def test_a_key_goes_where_java_sends_it(key, java_hash):
    for count in (1, 7, 8, 1000):
        assert route(key, count) == ((java_hash & 0x7FFFFFFF) % count, key.encode())


def test_readings_share_partitions_with_librdkafka_and_are_stamped_now(plant):
    library = pytest.importorskip("confluent_kafka")
    plant.configure({"partitions": 5})
    names = [f"T-{number}ü" for number in range(30)]
    plant.send(readings(0, 1, names))
    options = {"bootstrap.servers": plant.kafka.bootstrap_servers, "partitioner": "murmur2_random"}
    theirs = library.Producer(options)
    for name in names:
        theirs.produce(plant.kafka.topic("readings"), b"", name)
    theirs.flush()
    runs = plant.records("readings")
    assert sum(len(run.keys) for run in runs) == 60
    assert len({(key, run.partition) for run in runs for key in run.keys}) == 30
    assert min(stamp for run in runs for stamp in run.times) > time.time() - 600


def test_pacing_keeps_the_order_and_is_never_early():
    batch, began = readings(0, 30), time.monotonic()
    pieces = [
        (p, time.monotonic()) for p in paced([batch[:70], batch[70:]], 60_000, threading.Event())
    ]
    np.testing.assert_array_equal(np.concatenate([p.time for p, _ in pieces]), batch.time)
    for piece, sent in pieces:
        assert sent - began > (piece.time[-1] - batch.time[0]) / SECOND / 60_000 - 0.011


def test_a_wrong_date_is_not_waited_for_and_a_stop_ends_the_wait():
    batch, stop = readings(0, 10, ["T-1"], interval=1), threading.Event()
    batch.time[5] += 10**9 * SECOND
    assert sum(map(len, paced([batch], 100_000, stop))) == 10
    slow = paced([batch], 1e-6, stop)
    assert len(next(slow)) == 1
    stop.set()
    assert list(slow) == []


def test_a_slow_sender_hears_of_lost_readings_without_waiting_for_its_end(plant, monkeypatch):
    monkeypatch.setattr(sending, "FLUSH_SECONDS", 0)
    with (
        Sender(plant.config) as sender,
        mock.patch.object(sender._producer, "flush", side_effect=BrokerError("timed out")),
        pytest.raises(BrokerError),
    ):
        sender.send(readings(0, 1))
