"""Reading the monitor's output, as any downstream consumer does."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack

import structlog

from stream_monitor.config.kafka import Kafka, Stream
from stream_monitor.kafka.clients import BrokerError, Mark, Partition, Records, connect
from stream_monitor.kafka.clients.port import Closing
from stream_monitor.kafka.topics import ensure_topics, partitions_of

log = structlog.get_logger()

CHECK_SECONDS = 3  # clients retry in silence, so only a question shows that the broker is gone
RENEW_SECONDS = 3600  # a broker forgets an offset that is not committed again within a week


class Subscription(Closing):
    """Committed records of some streams. It rides out the broker's restarts.

    Each partition starts at its offset in `starts`, else at the offset that `group` has
    committed, else at the beginning or, without `from_start`, the end.
    """

    def __init__(
        self,
        settings: Kafka,
        streams: Sequence[Stream],
        *,
        from_start: bool = True,
        group: str | None = None,
        starts: Mapping[Partition, int] | None = None,
    ) -> None:
        self._settings, self._streams, self._group = settings, streams, group
        self._open = ExitStack()
        self.positions = dict(starts or {})
        """The next offsets to read."""
        self.marks: dict[Partition, Mark] = {}
        """What the group had committed at the start."""
        self.topic_ids: dict[str, str] = {}
        """By topic name. An id changes when its topic is deleted and made again."""
        self.connected = False
        self._ends_at_start: dict[Partition, int] = {}
        self._place: dict[Partition, Mark] = {}
        self._renewal = 0.0
        self._connect(from_start)
        self._ends_at_start, self._place = dict(self._ends), dict(self.marks)
        self.commit({})

    def _connect(self, from_start: bool) -> None:
        with ExitStack() as stack:
            self._client = client = stack.enter_context(connect(self._settings))
            found = ensure_topics(client, self._streams)
            topics = {self._settings.topic(stream): topic for stream, topic in found.items()}
            partitions = [p for name, topic in topics.items() for p in partitions_of(name, topic)]
            remade = [name for name, old in self.topic_ids.items() if topics[name].id != old]
            known = {p: at for p, at in self.positions.items() if p.topic not in remade}
            if self._group:
                self._bookmarks = stack.enter_context(client.bookmarks(self._group))
                self.marks = self.marks if self.topic_ids else self._bookmarks.get(partitions)
                known = {p: m.offset for p, m in self.marks.items() if not self.topic_ids} | known
            firsts = client.offsets(partitions, "first")
            self._ends = client.offsets(partitions, "stable")
            positions = {p: known.get(p, (firsts if from_start else self._ends)[p]) for p in firsts}
            for partition, end in client.offsets(partitions, "end").items():
                if not firsts[partition] <= positions[partition] <= end:
                    log.warning(
                        "The place to read from is gone; reading from the oldest record kept",
                        topic=partition.topic,
                        partition=partition.number,
                        wanted=positions[partition],
                        oldest=firsts[partition],
                    )
                    positions[partition] = firsts[partition]
            self._reader = stack.enter_context(client.reader(timed=True))
            self._reader.assign(positions)
            self._topics, self.positions = topics, positions
            for old in (self._ends_at_start, self._place):
                for partition in [p for p in old if p.topic in remade]:
                    del old[partition]
            self.topic_ids = {name: topic.id for name, topic in topics.items()}
            self._checked, self.connected = time.monotonic(), True
            self._open = stack.pop_all()

    @property
    def drained(self) -> bool:
        """Whether all that was there at the start has been read."""
        return all(self.positions[p] >= end for p, end in self._ends_at_start.items())

    @property
    def caught_up(self) -> bool:
        """Whether all that was there a few seconds ago has been read."""
        return self.connected and all(self.positions[p] >= end for p, end in self._ends.items())

    def poll(self, seconds: float = 0.2) -> list[Records]:
        """What has arrived. While the broker is away: nothing, and `connected` is false."""
        try:
            if not self.connected:
                self._connect(from_start=True)
                log.info("Reading from Kafka again")
            if time.monotonic() - self._checked > CHECK_SECONDS:
                self._ends = self._client.offsets(self.positions, "stable")
                if self._client.topics(list(self._topics)) != self._topics:
                    raise BrokerError("the topics have changed")
                self._checked = time.monotonic()
            if time.monotonic() > self._renewal:
                self.commit({})
            arrived = self._reader.poll(seconds)
            self.positions = self._reader.positions()
        except BrokerError as error:
            if self.connected:
                log.warning("Lost Kafka; trying again until it is back", reason=str(error))
            self.close()
            time.sleep(seconds)
            return []
        return arrived

    def commit(self, marks: Mapping[Partition, Mark]) -> None:
        """Keep the group's place. If the broker is away, a later poll commits it."""
        self._place |= marks
        self._renewal = time.monotonic() + CHECK_SECONDS
        try:
            if self.connected and self._place:
                self._bookmarks.put(self._place)
                self._renewal = time.monotonic() + RENEW_SECONDS
        except BrokerError as error:
            log.warning("Could not commit", group=self._group, reason=str(error))

    def follow(
        self, stop: threading.Event | None = None, *, drain: bool = False
    ) -> Iterator[Records]:
        """Records until `stop`, or until drained. With a group, each is committed once handled."""
        new = {p: Mark(at) for p, at in self.positions.items() if p not in self.marks}
        if self._group and new:
            self.commit(new)  # even if nothing comes now, so that nothing is missed later
        while not (stop and stop.is_set()) and not (drain and self.drained):
            for records in self.poll():
                yield records
                if self._group:
                    self.commit({records.partition: Mark(records.offsets[-1] + 1)})

    def close(self) -> None:
        self.connected = False
        self._open.close()
