"""The console as an ordinary consumer of the monitor's topics."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import msgspec
import structlog

from stream_monitor.config import Config
from stream_monitor.config.kafka import Stream
from stream_monitor.console.store import Message, Store
from stream_monitor.errors import MonitorError
from stream_monitor.events import Feedback, Health, IncidentEvent
from stream_monitor.kafka.clients import Partition, Records
from stream_monitor.kafka.sending import send_feedback
from stream_monitor.kafka.subscription import Subscription

STREAMS: dict[Stream, type[Message]] = {
    "incidents": IncidentEvent,
    "health": Health,
    "feedback": Feedback,
}
RECORDS_PER_WRITE = 500  # pages wait while the store is written
BEHIND_SECONDS = 5
PRUNE_SECONDS = 3600

M = TypeVar("M", bound=Message)
log = structlog.get_logger()


def decoded(records: Records, kind: type[M]) -> Iterator[tuple[int, M]]:
    """Each message with its index in `records`. One that cannot be read is logged and skipped."""
    for index, value in enumerate(records.values):
        try:
            yield index, msgspec.json.decode(value or b"", type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            place = {"topic": records.partition.topic, "offset": records.offsets[index]}
            log.warning("Skipped a message that cannot be read", **place, reason=str(error))


class Feed:
    """Fills a store from the topics, and sends verdicts back.

    The store is a file in `folder`, or in memory. `watch` sees each incident event that is read.
    """

    def __init__(
        self,
        config: Config,
        folder: Path | None,
        watch: Callable[[IncidentEvent], None] = lambda _: None,
    ) -> None:
        self._config, self._watch = config, watch
        self.name = config.kafka.prefix
        self._kinds = {config.kafka.topic(stream): kind for stream, kind in STREAMS.items()}
        with Subscription(config.kafka, list(STREAMS)) as first_look:
            self._topic_ids = first_look.topic_ids
        # Named after the topics' ids, so that other clusters' and remade topics' data never mix.
        ids = hashlib.sha256(repr(sorted(self._topic_ids.items())).encode()).hexdigest()[:12]
        path = folder / f"console-{self.name}-{ids}.sqlite" if folder else None
        with ExitStack() as stack:
            self.store = stack.enter_context(closing(Store(path)))
            starts = {Partition(*key): offset for key, offset in self.store.positions().items()}
            self._topics = stack.enter_context(
                Subscription(config.kafka, list(STREAMS), starts=starts)
            )
            self._open = stack.pop_all()
        self._current = self._pruned = -float("inf")

    @property
    def trouble(self) -> str | None:
        if not self._topics.connected:
            return f"Kafka at {self._config.kafka.bootstrap_servers} cannot be reached."
        if time.monotonic() - self._current > BEHIND_SECONDS:
            return "The console is behind Kafka."
        return None

    def send(self, feedback: Feedback) -> None:
        send_feedback(self._config.kafka, feedback)

    def catch_up(self, seconds: float) -> None:
        """Read what is there already, for at most this long."""
        deadline = time.monotonic() + seconds
        self._read()
        while not self._topics.drained and time.monotonic() < deadline:
            self._read()

    def follow(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._read()

    def close(self) -> None:
        self._open.close()

    def _read(self) -> None:
        arrived = self._topics.poll()
        if self._topics.topic_ids != self._topic_ids:
            raise MonitorError(
                f"The topics of {self.name} were deleted. Start the console again to follow the "
                "new ones."
            )
        for records in arrived:
            for start in range(0, len(records.offsets), RECORDS_PER_WRITE):
                self._keep(records.cut(start, start + RECORDS_PER_WRITE))
        if self._topics.caught_up:
            self._current = time.monotonic()
            if self._current - self._pruned > PRUNE_SECONDS:
                self.store.prune(self._config.console.retention, datetime.now(UTC))
                self._pruned = self._current

    def _keep(self, records: Records) -> None:
        kind = self._kinds[records.partition.topic]
        messages = [(message, records.times[i]) for i, message in decoded(records, kind)]
        self.store.add(messages, {records.partition: records.offsets[-1] + 1})
        for message, _ in messages:
            if isinstance(message, IncidentEvent):
                self._watch(message)
