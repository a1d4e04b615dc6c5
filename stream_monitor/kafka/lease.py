"""The right to write for some partitions, which lasts until the group rebalances."""

import threading
import time
import uuid
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from stream_monitor.config.kafka import Stream
from stream_monitor.kafka.clients import Client, Mark, Partition
from stream_monitor.kafka.clients.port import Closing, Membership
from stream_monitor.kafka.shard import Shard
from stream_monitor.kafka.snapshot import MANIFEST_KEY, encode_manifest
from stream_monitor.kafka.topics import ensure_topics

GROUP_SECONDS = 0.1  # between looks at the group
NOTE = "stream-monitor:"  # an offset without it was set by hand


class Interrupted(Exception):
    """The group is rebalancing, or the worker was told to stop."""


class Lease(Closing):
    """Writes in transactions that the broker refuses once these partitions are someone else's."""

    def __init__(self, client: Client, membership: Membership, stop: threading.Event) -> None:
        self.client, self.settings = client, client.settings
        self._membership, self._stop = membership, stop
        while not (assignment := membership.poll()):
            if stop.is_set():
                raise Interrupted
        self._assignment, self._checked = assignment, time.monotonic()
        self.began = time.monotonic()
        self.topics = ensure_topics(client)
        self.partitions = [self.partition("readings", n) for n in assignment.partitions]
        self.shards: dict[int, Shard] = {}
        self.writing = False
        """Whether a transaction is open."""
        self._note = NOTE + uuid.uuid4().hex
        # A worker writes under the id of its first partition. Claiming the id of every partition
        # aborts what a dead owner left open, which would hold up readers until it expired.
        ids = [f"{self.settings.prefix}-{number}" for number in assignment.partitions]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda name: client.producer(name).close(), ids[1:]))
        if ids:
            self._producer = client.producer(ids[0])

    def partition(self, stream: Stream, number: int) -> Partition:
        return Partition(self.settings.topic(stream), number)

    def check(self) -> None:
        """Follow the group. Call it only between transactions: it may give up the partitions."""
        if self._stop.is_set():
            raise Interrupted
        if time.monotonic() - self._checked > GROUP_SECONDS:
            if self._membership.poll() is not self._assignment:
                raise Interrupted
            self._checked = time.monotonic()

    def send(
        self, stream: Stream, records: Iterable[tuple[int, bytes | None, bytes | None]]
    ) -> None:
        self._begin()
        self._producer.send(self.settings.topic(stream), records)

    def _begin(self) -> None:
        if not self.writing:
            self.writing = True
            self._producer.begin()

    def commit(self) -> None:
        """Publish what was sent, together with every shard's offset and changed manifest."""
        self._begin()
        for number, shard in self.shards.items():
            if shard.amended or shard.silence.changed:
                shard.manifest.committed = shard.position
                shard.manifest.silences = shard.silence.stored
                self.send("state", [(number, MANIFEST_KEY, encode_manifest(shard.manifest))])
                shard.amended = shard.silence.changed = False
        # Offsets go with every transaction, moved or not: they are what the broker fences.
        marks = {s.partition: Mark(s.position, self._note) for s in self.shards.values()}
        self._producer.commit(marks, self._assignment)
        self.writing = False
        for shard in self.shards.values():
            shard.mark = marks[shard.partition]

    def close(self) -> None:
        if self.partitions:
            self._producer.close()
