"""The producer, plain or transactional."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

import confluent_kafka as rd
from confluent_kafka import KafkaError, KafkaException

from stream_monitor.kafka.clients import port
from stream_monitor.kafka.clients.confluent.calls import bounded, their_offsets, translated
from stream_monitor.kafka.clients.deadline import closing
from stream_monitor.kafka.clients.port import Assignment, BrokerError, Mark, Partition


class Producer(port.Producer):
    def __init__(self, options: dict[str, Any], patience: float) -> None:
        self._patience = patience
        self._known: set[str] = set()
        failures: list[KafkaError] = []
        self._failures = failures
        with translated():
            if "transactional.id" in options:  # a record that fails makes the commit fail
                self._producer = rd.Producer(options)
                bounded(self._producer.init_transactions)
            else:
                report = {"on_delivery": lambda error, _: failures.append(error)}
                self._producer = rd.Producer(options | report)

    def send(self, topic: str, records: Iterable[tuple[int, bytes | None, bytes | None]]) -> None:
        produce = self._producer.produce
        with translated():
            if topic not in self._known:  # left to itself, the library may take a second to ask
                self._producer.list_topics(topic, port.CALL_SECONDS)
                self._known.add(topic)
            for partition, key, value in records:
                try:
                    produce(topic, value, key, partition)
                except BufferError:
                    self.flush()
                    produce(topic, value, key, partition)

    def flush(self) -> None:
        deadline = time.monotonic() + self._patience
        with translated():
            while self._producer.flush(0.5):  # short waits let signals through
                if time.monotonic() > deadline:
                    raise BrokerError(f"no answer in {self._patience:.0f} s")
            if self._failures:
                raise KafkaException(self._failures[0])

    def begin(self) -> None:
        with translated():
            self._producer.begin_transaction()

    def commit(self, marks: Mapping[Partition, Mark], assignment: Assignment) -> None:
        self.flush()
        bounded(self._producer.send_offsets_to_transaction, their_offsets(marks), assignment.proof)
        bounded(self._producer.commit_transaction)

    def close(self) -> None:
        def free_producer() -> None:  # its `close` would wait to deliver what is left
            del self._producer

        closing(free_producer)
