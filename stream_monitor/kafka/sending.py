"""Sending readings and operators' verdicts to the monitor."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

import msgspec
import numpy as np

from stream_monitor.config import Config
from stream_monitor.config.kafka import Kafka
from stream_monitor.events import Feedback, ReadingBatch
from stream_monitor.events.times import SECOND
from stream_monitor.events.wire import encode
from stream_monitor.kafka.clients import connect
from stream_monitor.kafka.clients.port import Closing
from stream_monitor.kafka.topics import ensure_topics, route

PIECE = 10_000  # readings between looks at the stop event
FLUSH_SECONDS = 5  # only a flush tells of readings that could not be delivered
TICK_SECONDS = 0.01  # readings that are due this close together go together
LONG_GAP = 3600 * SECOND  # an outage, or a wrong date, is not waited out


class Sender(Closing):
    """Puts readings on the readings topic, keyed by turbine.

    Records carry the time of sending. With a reading's own time, Kafka would find an old log
    past its retention and delete it.
    """

    def __init__(self, config: Config) -> None:
        self._config, self._flushed = config, time.monotonic()
        with ExitStack() as stack:
            client = stack.enter_context(connect(config.kafka))
            self._partitions = ensure_topics(client, ["readings"])["readings"].partitions
            self._producer = stack.enter_context(client.producer())
            self._open = stack.pop_all()

    def send(self, batch: ReadingBatch, per_record: int = 1) -> None:
        keys, values = encode(batch, self._config.channels, per_record)
        homes = {key: route(key.decode(), self._partitions)[0] for key in set(keys)}
        records = zip(map(homes.__getitem__, keys), keys, values, strict=True)
        self._producer.send(self._config.kafka.topic("readings"), records)
        if time.monotonic() - self._flushed > FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        self._producer.flush()
        self._flushed = time.monotonic()

    def __exit__(self, *error: object) -> None:
        with self._open:
            if error[0] is None:
                self.flush()

    def close(self) -> None:
        self._open.close()


def send_readings(
    config: Config,
    batches: Iterable[ReadingBatch],
    speed: float | None = None,
    stop: threading.Event | None = None,
) -> int:
    """Send at `speed` times the readings' own pace, or flat out. Returns how many were stored."""
    sent = 0
    with Sender(config) as sender:
        for piece in paced(batches, speed, stop or threading.Event()):
            sender.send(piece)
            sent += len(piece)
    return sent


def paced(
    batches: Iterable[ReadingBatch], speed: float | None, stop: threading.Event
) -> Iterator[ReadingBatch]:
    """The same readings in pieces, each when it is due."""
    clock, previous = None, None
    for batch in filter(len, batches):
        clock = clock or time.monotonic()
        due = np.full(len(batch), clock)
        if speed:
            steps = np.diff(batch.time, prepend=batch.time[0] if previous is None else previous)
            usual = np.quantile(steps[steps > 0], 0.5, method="lower") if steps.max() > 0 else 0
            due += np.cumsum(steps.clip(0, max(LONG_GAP, 10 * usual))) / (SECOND * speed)
            clock, previous = float(due[-1]), batch.time[-1]
        start = 0
        while start < len(batch):
            if stop.wait(min(max(due[start] - time.monotonic(), 0), threading.TIMEOUT_MAX)):
                return
            ready = int(np.searchsorted(due, time.monotonic() + TICK_SECONDS, "right"))
            end = min(max(ready, start + 1), start + PIECE)
            yield batch[start:end]
            start = end


def send_feedback(settings: Kafka, feedback: Feedback) -> None:
    """Returns once Kafka has stored the verdict."""
    with connect(settings) as client:
        partitions = ensure_topics(client, ["feedback"])["feedback"].partitions
        with client.producer() as producer:
            record = (*route(feedback.turbine_id, partitions), msgspec.json.encode(feedback))
            producer.send(settings.topic("feedback"), [record])
            producer.flush()
