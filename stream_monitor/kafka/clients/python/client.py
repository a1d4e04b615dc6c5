"""Connecting, managing topics, and the settings of each part."""

import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

import kafka
from kafka import errors

from stream_monitor.config.kafka import Kafka
from stream_monitor.kafka.clients import port
from stream_monitor.kafka.clients.deadline import closing, within
from stream_monitor.kafka.clients.port import BrokerError, Partition
from stream_monitor.kafka.clients.python.calls import bounded, translated
from stream_monitor.kafka.clients.python.consumers import Bookmarks, Membership, Reader
from stream_monitor.kafka.clients.python.producer import Producer


class _FirstComplaint(logging.Handler):
    """The library says why it cannot connect only in its log."""

    text = ""

    def emit(self, record: logging.LogRecord) -> None:
        if str(record.msg).startswith("Bootstrap connection") and isinstance(record.args, tuple):
            self.text = self.text or str(record.args[1])


_complaint = _FirstComplaint()
_library_log = logging.getLogger("kafka")
_library_log.setLevel(logging.WARNING)  # its debug lines hold the password
_library_log.addHandler(_complaint)
_library_log.propagate = False  # it logs every retry; what stops the work is raised


class PythonClient(port.Client):
    name = "kafka-python"

    def __init__(self, settings: Kafka) -> None:
        super().__init__(settings)
        security = settings.security
        self._options = {
            "bootstrap_servers": settings.bootstrap_servers.split(","),
            "bootstrap_timeout_ms": port.CONNECT_SECONDS * 1000,
            "client_id": "stream-monitor",
            "reconnect_backoff_max_ms": 1000,
            "security_protocol": security.protocol,
            "ssl_cafile": security.ca_file,
            "ssl_certfile": security.certificate_file,
            "ssl_keyfile": security.key_file,
            "ssl_password": security.key_password and security.key_password.get_secret_value(),
            "sasl_mechanism": security.mechanism,
            "sasl_plain_username": security.username,
            "sasl_plain_password": security.password and security.password.get_secret_value(),
        }
        _complaint.text = ""
        try:
            self._admin = bounded(kafka.KafkaAdminClient, **self._options)
        except BrokerError as error:
            reason = _complaint.text or "no answer"
            if security.username and "disconnected" in reason:  # over TLS it misses the refusal
                reason += ", as happens when authentication fails"
            raise self.unreachable(reason) from error

    def topics(self, names: Sequence[str]) -> dict[str, port.Topic]:
        found = {}
        for topic in bounded(self._admin.describe_topics, list(names)):
            if topic["error_code"] == errors.TopicAuthorizationFailedError.errno:
                raise port.RefusedError(f"Kafka refused access to the topic {topic['name']}")
            if not topic["error_code"]:
                identity = str(topic.get("topic_id") or "").replace("-", "")
                found[topic["name"]] = port.Topic(len(topic["partitions"]), identity)
        return found

    def create_topic(self, name: str, partitions: int, options: Mapping[str, str]) -> None:
        def create() -> None:
            with suppress(errors.TopicAlreadyExistsError):
                self._admin.create_topics(
                    {name: {"num_partitions": partitions, "configs": options}}
                )

        bounded(create)

    def grow_topic(self, name: str, partitions: int) -> None:
        bounded(self._admin.create_partitions, {name: partitions})

    def delete(self, topics: Sequence[str], group: str) -> None:
        bounded(self._admin.delete_topics, list(topics))
        with suppress(BrokerError):
            bounded(self._admin.delete_groups, [group])

    def offsets(
        self, partitions: Collection[Partition], edge: Literal["first", "stable", "end"]
    ) -> dict[Partition, int]:
        spec = kafka.OffsetSpec.EARLIEST if edge == "first" else kafka.OffsetSpec.LATEST
        specs = {kafka.TopicPartition(*partition): spec for partition in partitions}
        level = "read_committed" if edge == "stable" else "read_uncommitted"
        with translated():
            found = within(port.CONNECT_SECONDS, self._admin.list_partition_offsets, specs, level)
        return {Partition(*partition): entry.offset for partition, entry in found.items()}

    def _consumer(self, **options: object) -> Any:
        return bounded(
            kafka.KafkaConsumer,
            **self._options,
            **options,
            allow_auto_create_topics=False,
            enable_auto_commit=False,
            metrics_enabled=False,
        )

    def reader(self, *, timed: bool = False) -> port.Reader:
        return Reader(
            self._consumer(
                isolation_level="read_committed",
                auto_offset_reset="none",
                enable_incremental_fetch_sessions=False,
                fetch_max_wait_ms=port.FETCH_WAIT_MS,
                fetch_max_bytes=port.FETCH_BYTES,
                max_partition_fetch_bytes=port.FETCH_BYTES // 2,
                max_poll_records=port.POLL_RECORDS,
                retry_backoff_ms=10,  # also how long a poll naps when no fetch is under way
            ),
            timed,
        )

    def bookmarks(self, group: str, *, settled: bool = False) -> port.Bookmarks:
        isolation = "read_committed" if settled else "read_uncommitted"
        return Bookmarks(self._consumer(group_id=group, isolation_level=isolation))

    def join(self, group: str, topic: str) -> port.Membership:
        session_ms = int(self.settings.session_timeout.total_seconds() * 1000)
        consumer = self._consumer(
            group_id=group,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=session_ms // 10,
            max_poll_interval_ms=max(port.POLL_GAP_SECONDS * 1000, session_ms),
            retry_backoff_ms=20,
        )
        return Membership(consumer, topic)

    def producer(self, transactional_id: str | None = None) -> port.Producer:
        producer = bounded(
            kafka.KafkaProducer,
            **self._options,
            allow_auto_create_topics=False,
            batch_size=port.BATCH_BYTES,
            delivery_timeout_ms=port.DELIVERY_SECONDS * 1000,
            enable_idempotence=True,
            linger_ms=50 if transactional_id else 5,  # a commit sends at once in any case
            max_block_ms=port.CALL_SECONDS * 1000,
            metrics_enabled=False,
            retry_backoff_ms=5 if transactional_id else 100,  # paid between most transactions
            transactional_id=transactional_id,
            transaction_timeout_ms=port.TRANSACTION_SECONDS * 1000,
        )
        wrapped = Producer(producer, port.CALL_SECONDS if transactional_id else None)
        if transactional_id:
            try:
                bounded(producer.init_transactions)
            except BaseException:
                wrapped.close()
                raise
        return wrapped

    def close(self) -> None:
        closing(self._admin.close)
