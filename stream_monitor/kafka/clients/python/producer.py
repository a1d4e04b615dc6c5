"""The producer, plain or transactional."""

from collections.abc import Iterable, Mapping
from typing import Any

from stream_monitor.kafka.clients import port
from stream_monitor.kafka.clients.deadline import closing
from stream_monitor.kafka.clients.port import Assignment, Mark, Partition
from stream_monitor.kafka.clients.python.calls import bounded, their_offsets, translated

UNSENT_BYTES = 16 << 20  # the library's own queue has no bound


class Producer(port.Producer):
    def __init__(self, producer: Any, patience: float | None) -> None:
        self._producer = producer
        self._patience = patience or port.DELIVERY_SECONDS
        self._unsent: list[Any] = []
        self._unsent_bytes = 0

    def send(self, topic: str, records: Iterable[tuple[int, bytes | None, bytes | None]]) -> None:
        send, unsent = self._producer.send, self._unsent
        with translated():
            for partition, key, value in records:
                unsent.append(send(topic, value, key, None, partition))
                self._unsent_bytes += len(value or b"") + 1000  # the library's objects per record
                if self._unsent_bytes > UNSENT_BYTES:
                    self.flush()

    def flush(self) -> None:
        with translated():
            self._producer.flush(self._patience)
            for future in self._unsent:
                if future.exception:
                    raise future.exception
        self._unsent.clear()
        self._unsent_bytes = 0

    def begin(self) -> None:
        with translated():
            self._producer.begin_transaction()

    def commit(self, marks: Mapping[Partition, Mark], assignment: Assignment) -> None:
        def commit() -> None:
            self.flush()
            self._producer.send_offsets_to_transaction(their_offsets(marks), assignment.proof)
            self._producer.commit_transaction()

        bounded(commit)

    def close(self) -> None:
        # `close` flushes first, and gives up on its thread if that fails.
        self._producer._sender.force_close()
        closing(self._producer.close, timeout=1)
