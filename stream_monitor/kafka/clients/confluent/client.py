"""Connecting, managing topics, and the settings of each part."""

import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

import confluent_kafka as rd
from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka import admin as _admin

from stream_monitor.config.kafka import Kafka
from stream_monitor.kafka.clients import port
from stream_monitor.kafka.clients.confluent.calls import translated
from stream_monitor.kafka.clients.confluent.consumers import Bookmarks, Membership, Reader
from stream_monitor.kafka.clients.confluent.producer import Producer
from stream_monitor.kafka.clients.deadline import awaited, closing
from stream_monitor.kafka.clients.port import Partition

rd_admin: Any = _admin  # only partly typed
_unheard = logging.Logger("librdkafka", logging.CRITICAL + 1)  # failures arrive as errors instead


def _answer(future: Any, seconds: float = port.CALL_SECONDS) -> Any:
    return awaited(future, seconds + 1)  # the request's own timeout gives the better message


class ConfluentClient(port.Client):
    name = "confluent"

    def __init__(self, settings: Kafka) -> None:
        super().__init__(settings)
        security = settings.security
        optional = {
            "ssl.ca.location": security.ca_file,
            "ssl.certificate.location": security.certificate_file,
            "ssl.key.location": security.key_file,
            "ssl.key.password": security.key_password and security.key_password.get_secret_value(),
            "sasl.mechanism": security.username and security.mechanism,
            "sasl.username": security.username,
            "sasl.password": security.password and security.password.get_secret_value(),
        }
        self._options: dict[str, Any] = {
            "bootstrap.servers": settings.bootstrap_servers,
            "client.id": "stream-monitor",
            "allow.auto.create.topics": False,
            "enable.metrics.push": False,
            "log_level": 0,
            "logger": _unheard,
            "reconnect.backoff.max.ms": 1000,
            "security.protocol": security.protocol,
            **{key: str(value) for key, value in optional.items() if value},
        }
        complaints: list[KafkaError] = []
        with translated():
            self._admin = rd_admin.AdminClient({**self._options, "error_cb": complaints.append})
        try:
            _answer(self._admin.describe_cluster(request_timeout=port.CONNECT_SECONDS))
        except KafkaException as error:
            self._admin.poll(0)
            reasons = [e.str() for e in complaints if e.code() != KafkaError._ALL_BROKERS_DOWN]
            raise self.unreachable(reasons[-1] if reasons else "no answer") from error

    def topics(self, names: Sequence[str]) -> dict[str, port.Topic]:
        found = {}
        wanted = rd.TopicCollection(list(names))
        answers = self._admin.describe_topics(wanted, request_timeout=port.CALL_SECONDS)
        for name, answer in answers.items():
            with translated(KafkaError.UNKNOWN_TOPIC_OR_PART):
                topic = _answer(answer)
                uuid = topic.topic_id
                halves = (uuid.get_most_significant_bits(), uuid.get_least_significant_bits())
                identity = "".join(f"{half % 2**64:016x}" for half in halves) if any(halves) else ""
                found[name] = port.Topic(len(topic.partitions), identity)
        return found

    def create_topic(self, name: str, partitions: int, options: Mapping[str, str]) -> None:
        topic = rd_admin.NewTopic(name, partitions, config=dict(options))
        with translated(KafkaError.TOPIC_ALREADY_EXISTS):
            _answer(self._admin.create_topics([topic], request_timeout=port.CALL_SECONDS)[name])

    def grow_topic(self, name: str, partitions: int) -> None:
        more = [rd_admin.NewPartitions(name, partitions)]
        with translated():
            _answer(self._admin.create_partitions(more, request_timeout=port.CALL_SECONDS)[name])

    def delete(self, topics: Sequence[str], group: str) -> None:
        with translated():
            answers = self._admin.delete_topics(list(topics), request_timeout=port.CALL_SECONDS)
            for answer in answers.values():
                _answer(answer)
        with suppress(KafkaException):
            gone = self._admin.delete_consumer_groups([group], request_timeout=port.CALL_SECONDS)
            _answer(gone[group])

    def offsets(
        self, partitions: Collection[Partition], edge: Literal["first", "stable", "end"]
    ) -> dict[Partition, int]:
        if not partitions:
            return {}
        spec = rd_admin.OffsetSpec.earliest() if edge == "first" else rd_admin.OffsetSpec.latest()
        levels = rd.IsolationLevel
        with translated():
            answers = self._admin.list_offsets(
                {TopicPartition(*partition): spec for partition in partitions},
                isolation_level=levels.READ_COMMITTED
                if edge == "stable"
                else levels.READ_UNCOMMITTED,
                request_timeout=port.CONNECT_SECONDS,
            )
            return {
                Partition(p.topic, p.partition): _answer(answer, port.CONNECT_SECONDS).offset
                for p, answer in answers.items()
            }

    def _consumer(self, group: str, options: Mapping[str, object]) -> rd.Consumer:
        manual = {"group.id": group, "enable.auto.commit": False, "enable.auto.offset.store": False}
        with translated():
            return rd.Consumer({**self._options, **manual, **options})

    def reader(self, *, timed: bool = False) -> port.Reader:
        options = {
            "isolation.level": "read_committed",
            "auto.offset.reset": "error",
            "check.crcs": True,
            "fetch.wait.max.ms": port.FETCH_WAIT_MS,
            "fetch.max.bytes": port.FETCH_BYTES,
            "max.partition.fetch.bytes": port.FETCH_BYTES // 2,
            "fetch.queue.backoff.ms": 10,
            "fetch.error.backoff.ms": 100,
            "queued.max.messages.kbytes": port.FETCH_BYTES // 1024,
        }
        # The library insists on a group, though a reader never joins or commits to it.
        return Reader(self._consumer(self.settings.prefix, options), timed)

    def bookmarks(self, group: str, *, settled: bool = False) -> port.Bookmarks:
        isolation = "read_committed" if settled else "read_uncommitted"
        return Bookmarks(self._consumer(group, {"isolation.level": isolation}))

    def join(self, group: str, topic: str) -> port.Membership:
        session_ms = int(self.settings.session_timeout.total_seconds() * 1000)
        options = {
            "session.timeout.ms": session_ms,
            "heartbeat.interval.ms": session_ms // 10,
            "max.poll.interval.ms": max(port.POLL_GAP_SECONDS * 1000, session_ms),
        }
        return Membership(self._consumer(group, options), topic)

    def producer(self, transactional_id: str | None = None) -> port.Producer:
        options = {
            **self._options,
            "batch.size": port.BATCH_BYTES,
            "delivery.report.only.error": True,
            "enable.idempotence": True,
            "message.max.bytes": 1 << 20,
            "queue.buffering.max.kbytes": 32 << 10,
        }
        if not transactional_id:
            options["message.timeout.ms"] = port.DELIVERY_SECONDS * 1000
            return Producer(options, port.DELIVERY_SECONDS)
        options["transactional.id"] = transactional_id
        options["transaction.timeout.ms"] = port.TRANSACTION_SECONDS * 1000
        options["retry.backoff.ms"] = 5  # paid between most transactions
        return Producer(options, port.CALL_SECONDS)

    def close(self) -> None:
        def free_admin() -> None:  # which is how the library closes it
            del self._admin

        closing(free_admin)
