"""The incidents topic, relayed to a webhook at least once.

The topic is the only state. At each start it is read from the beginning: events before the
committed offset are recalled in silence, which restores what is open and what is shelved. The
commit's note says up to when the ends of shelvings have been announced.
"""

import hashlib
import threading
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from datetime import UTC, datetime

import msgspec
import structlog

from stream_monitor.config import Config
from stream_monitor.console.feed import decoded
from stream_monitor.console.notify.delivery import Receiver, StoppedError
from stream_monitor.console.notify.notifier import Notifier
from stream_monitor.errors import InputError, MonitorError
from stream_monitor.events import IncidentEvent
from stream_monitor.events.times import EPOCH
from stream_monitor.kafka.clients import Mark, Partition
from stream_monitor.kafka.subscription import Subscription

log = structlog.get_logger()


def relay(
    config: Config,
    *,
    from_start: bool = False,
    drain: bool = False,
    stop: threading.Event | None = None,
    show: Callable[[bytes], None] = lambda _: None,
) -> None:
    """Post events until `stop` or, with `drain`, until none is left. `show` sees each one posted.

    Each URL has its own place in the topic. A new URL is told what is open now or, with
    `from_start` or `drain`, everything.
    """
    if not config.console.webhook.url:
        raise InputError("Give the webhook's URL in STREAM_MONITOR_CONSOLE__WEBHOOK__URL.")
    url = config.console.webhook.url.get_secret_value().strip()
    group = f"{config.kafka.prefix}.notify.{hashlib.sha256(url.encode()).hexdigest()[:16]}"
    stop, everything = stop or threading.Event(), from_start or drain
    with closing(Receiver(url, stop)) as receiver, suppress(StoppedError):
        notifier = Notifier(config.console, receiver.post)
        with Subscription(config.kafka, ["incidents"], group=group, from_start=everything) as topic:
            subscriber = _Subscriber(topic, notifier, show)
            with Subscription(config.kafka, ["incidents"]) as history:
                subscriber.recall(history, stop)
            subscriber.follow(stop, drain)


class _Subscriber:
    def __init__(
        self, topic: Subscription, notifier: Notifier, show: Callable[[bytes], None]
    ) -> None:
        self._topic, self._notifier, self._show = topic, notifier, show
        self._topic_ids = topic.topic_ids
        self._done: dict[Partition, int] = dict(topic.positions)

    def recall(self, history: Subscription, stop: threading.Event) -> None:
        marks = self._topic.marks
        if not marks:  # what happens from now on must not be missed, even if the first post fails
            self._topic.commit({p: Mark(offset) for p, offset in self._done.items()})
        while any(history.positions[p] < offset for p, offset in self._done.items()):
            if stop.is_set():
                raise StoppedError
            for records in history.poll():
                note = marks[records.partition].note if records.partition in marks else ""
                settled = datetime.fromisoformat(note) if note else EPOCH
                for index, event in decoded(records, IncidentEvent):
                    if records.offsets[index] < self._done[records.partition]:
                        self._notifier.recall(event, settled)
        if not any(mark.note for mark in marks.values()):
            self._posted(self._notifier.announce_open(datetime.now(UTC)))
            self._commit()

    def follow(self, stop: threading.Event, drain: bool) -> None:
        log.info("Posting incidents", resumed=bool(self._topic.marks))
        while not stop.is_set():
            arrived = self._topic.poll()
            if self._topic.topic_ids != self._topic_ids:
                raise MonitorError("The incidents topic was deleted. Start the subscriber again.")
            for records in arrived:
                for index, event in decoded(records, IncidentEvent):
                    posted = self._notifier.deliver(event, datetime.now(UTC))
                    self._done[records.partition] = records.offsets[index] + 1
                    if posted:
                        self._posted([event])
            finished = drain and self._topic.drained
            # A backlog may hold the close of what a reminder would be about.
            if self._topic.caught_up or finished:
                self._posted(self._notifier.tick(datetime.now(UTC)))
            if arrived:
                self._commit()
            if finished:
                return

    def _posted(self, events: Iterable[IncidentEvent]) -> None:
        for event in events:
            self._commit()
            self._show(msgspec.json.encode(event))

    def _commit(self) -> None:
        note = self._notifier.settled(datetime.now(UTC)).isoformat()
        self._topic.commit({p: Mark(offset, note) for p, offset in self._done.items()})
