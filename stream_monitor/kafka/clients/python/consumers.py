"""The three parts that are each a consumer of the library's."""

from collections.abc import Collection, Mapping
from typing import Any

import kafka

from stream_monitor.kafka.clients import port
from stream_monitor.kafka.clients.deadline import closing
from stream_monitor.kafka.clients.port import Assignment, Mark, Partition, Records
from stream_monitor.kafka.clients.python.calls import bounded, their_offsets, translated

TRICKLE, TOP_UP_MS = 2000, 8  # a poll with fewer records waits this long for more


class _Consuming(port.Closing):
    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer

    def close(self) -> None:
        closing(self._consumer.close, autocommit=False, timeout_ms=1000)


class Reader(_Consuming, port.Reader):
    def __init__(self, consumer: Any, timed: bool) -> None:
        super().__init__(consumer)
        self._timed = slice(None if timed else 1)

    def assign(self, starts: Mapping[Partition, int]) -> None:
        self._consumer.assign([kafka.TopicPartition(*partition) for partition in starts])
        for partition, offset in starts.items():
            self._consumer.seek(kafka.TopicPartition(*partition), offset)

    def poll(self, seconds: float) -> list[Records]:
        with translated():
            fetched = self._consumer.poll(seconds * 1000)
            if 0 < sum(map(len, fetched.values())) < TRICKLE:
                # Those were fetched ahead, a whole step ago. What has come since is one trip away.
                for partition, records in self._consumer.poll(TOP_UP_MS).items():
                    fetched.setdefault(partition, []).extend(records)
        return [
            Records(
                Partition(*partition),
                [record.offset for record in records],
                [record.key for record in records],
                [record.value for record in records],
                [record.timestamp / 1000 for record in records[self._timed]],
            )
            for partition, records in fetched.items()
        ]

    def positions(self) -> dict[Partition, int]:
        with translated():
            found = {p: self._consumer.position(p, 1000) for p in self._consumer.assignment()}
        return {Partition(*partition): offset for partition, offset in found.items()}


class Bookmarks(_Consuming, port.Bookmarks):
    def get(self, partitions: Collection[Partition]) -> dict[Partition, Mark]:
        def fetch(partition: Partition) -> Any:
            return self._consumer.committed(
                kafka.TopicPartition(*partition), True, port.CALL_SECONDS * 1000
            )

        found = {partition: bounded(fetch, partition) for partition in partitions}
        return {
            partition: Mark(mark.offset, (mark.metadata or "").rstrip("\0"))
            for partition, mark in found.items()
            if mark
        }

    def put(self, marks: Mapping[Partition, Mark]) -> None:
        bounded(self._consumer.commit, their_offsets(marks))


class Membership(_Consuming, port.Membership, kafka.ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, consumer: Any, topic: str) -> None:
        super().__init__(consumer)
        consumer.subscribe([topic], listener=self)
        # Otherwise the first assignment is made from old metadata, and is soon made again.
        try:
            bounded(consumer.topics)
        except BaseException:
            self.close()
            raise

    def on_partitions_revoked(self, _: object) -> None:
        self.assignment = None

    def on_partitions_assigned(self, assigned: Collection[Any]) -> None:
        for partition in assigned:
            self._consumer.seek(partition, 0)
            self._consumer.pause(partition)
        # Taken now: a member that was thrown out reports no generation, which no broker fences.
        proof = self._consumer.group_metadata()
        self.assignment = Assignment(sorted(p.partition for p in assigned), proof)

    def poll(self) -> Assignment | None:
        with translated():
            if self.assignment:
                self._consumer.poll(0)
            if not self.assignment:
                # A join that ends between two polls is thrown away and made again, so stay in.
                self._consumer.poll(100)
        return self.assignment
