"""The three parts that are each a consumer of the library's."""

from collections.abc import Collection, Mapping
from itertools import groupby
from typing import Any

import confluent_kafka as rd
from confluent_kafka import KafkaException, Message, TopicPartition

from stream_monitor.kafka.clients import port
from stream_monitor.kafka.clients.confluent.calls import their_offsets, translated
from stream_monitor.kafka.clients.deadline import closing, within
from stream_monitor.kafka.clients.port import Assignment, Mark, Partition, Records


def _note(entry: TopicPartition) -> str:
    try:
        return entry.metadata or ""
    except UnicodeDecodeError:  # the library reads past the end of another program's note
        return ""


class _Consuming(port.Closing):
    def __init__(self, consumer: rd.Consumer) -> None:
        self._consumer = consumer

    def close(self) -> None:
        closing(self._consumer.close)


class Reader(_Consuming, port.Reader):
    def __init__(self, consumer: rd.Consumer, timed: bool) -> None:
        super().__init__(consumer)
        self._timed = slice(None if timed else 1)
        self._starts: dict[Partition, int] = {}

    def assign(self, starts: Mapping[Partition, int]) -> None:
        self._starts = dict(starts)
        with translated():
            self._consumer.unassign()  # forgets the old positions
            self._consumer.assign([TopicPartition(*p, offset) for p, offset in starts.items()])
            for topic in {partition.topic for partition in starts}:
                self._consumer.list_topics(topic, port.CALL_SECONDS)  # or it asks a second later

    def poll(self, seconds: float) -> list[Records]:
        with translated():
            # `consume` waits out its timeout unless it fills, so wait for one record only.
            messages = self._consumer.consume(1, seconds)
            if messages:
                messages += self._consumer.consume(port.POLL_RECORDS, 0)
            for error in filter(None, map(Message.error, messages)):
                raise KafkaException(error)
        runs: dict[Any, list[Any]] = {}
        for topic, of_topic in groupby(messages, Message.topic):
            for number, run in groupby(of_topic, Message.partition):
                runs.setdefault((topic, number), []).extend(run)
        return [
            Records(
                Partition(*partition),
                [message.offset() for message in run],
                [message.key() for message in run],
                [message.value() for message in run],
                [message.timestamp()[1] / 1000 for message in run[self._timed]],
            )
            for partition, run in runs.items()
        ]

    def positions(self) -> dict[Partition, int]:
        with translated():
            found = self._consumer.position([TopicPartition(*p) for p in self._starts])
        starts = self._starts.items()
        return {p: max(start, at.offset) for (p, start), at in zip(starts, found, strict=True)}


class Bookmarks(_Consuming, port.Bookmarks):
    def get(self, partitions: Collection[Partition]) -> dict[Partition, Mark]:
        if not partitions:
            return {}
        with translated():
            wanted = [TopicPartition(*partition) for partition in partitions]
            found = self._consumer.committed(wanted, port.CALL_SECONDS)
            for entry in found:
                if entry.error:  # not to be taken for "nothing is committed"
                    raise KafkaException(entry.error)
        return {
            Partition(entry.topic, entry.partition): Mark(entry.offset, _note(entry))
            for entry in found
            if entry.offset >= 0
        }

    def put(self, marks: Mapping[Partition, Mark]) -> None:
        with translated():
            commit = self._consumer.commit
            within(port.CALL_SECONDS, commit, offsets=their_offsets(marks), asynchronous=False)


class Membership(_Consuming, port.Membership):
    def __init__(self, consumer: rd.Consumer, topic: str) -> None:
        super().__init__(consumer)
        consumer.subscribe([topic], on_assign=self._assigned, on_revoke=self._revoked)

    def _revoked(self, *_: object) -> None:
        self.assignment = None

    def _assigned(self, consumer: rd.Consumer, assigned: list[TopicPartition]) -> None:
        proof = consumer.consumer_group_metadata()
        consumer.assign([])
        self.assignment = Assignment(sorted(p.partition for p in assigned), proof)

    def poll(self) -> Assignment | None:
        with translated():
            event = self._consumer.poll(0 if self.assignment else 0.05)
            if event is not None:
                raise KafkaException(event.error())
        return self.assignment
