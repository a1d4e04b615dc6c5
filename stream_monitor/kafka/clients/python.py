"""The port on kafka-python."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Literal, TypeVar

import kafka
from kafka import errors

from stream_monitor.config.kafka import Kafka
from stream_monitor.kafka.clients import port
from stream_monitor.kafka.clients.deadline import closing, within
from stream_monitor.kafka.clients.port import Assignment, BrokerError, Mark, Partition, Records

T = TypeVar("T")

UNSENT_BYTES = 16 << 20  # the library's own queue has no bound
TRICKLE, TOP_UP_MS = 2000, 8
REFUSALS = (
    errors.AuthorizationError,
    errors.InvalidSessionTimeoutError,
    errors.MessageSizeTooLargeError,
    errors.PolicyViolationError,
    errors.SaslAuthenticationFailedError,
)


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
_library_log.propagate = False


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except REFUSALS as error:
        raise port.RefusedError(f"Kafka refused: {error}") from error
    except (errors.KafkaError, OSError) as error:
        raise BrokerError(str(error) or type(error).__name__) from error


def _call(call: Callable[..., T], *args: object, **options: object) -> T:
    """Many of the library's calls wait for as long as the broker is away."""
    with _translated():
        return within(port.CALL_SECONDS, call, *args, **options)


def _theirs(marks: Mapping[Partition, Mark]) -> dict[Any, Any]:
    # confluent-kafka ends a note with NUL, and reads past the end of one that has none.
    return {
        kafka.TopicPartition(*p): kafka.OffsetAndMetadata(offset, note and note + "\0")
        for p, (offset, note) in marks.items()
    }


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
            self._admin = _call(kafka.KafkaAdminClient, **self._options)
        except BrokerError as error:
            reason = _complaint.text or "no answer"
            if security.username and "disconnected" in reason:  # over TLS it misses the refusal
                reason += ", as happens when authentication fails"
            raise self.unreachable(reason) from error

    def topics(self, names: Sequence[str]) -> dict[str, port.Topic]:
        found = {}
        for topic in _call(self._admin.describe_topics, list(names)):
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

        _call(create)

    def grow_topic(self, name: str, partitions: int) -> None:
        _call(self._admin.create_partitions, {name: partitions})

    def delete(self, topics: Sequence[str], group: str) -> None:
        _call(self._admin.delete_topics, list(topics))
        with suppress(BrokerError):
            _call(self._admin.delete_groups, [group])

    def offsets(
        self, partitions: Collection[Partition], edge: Literal["first", "stable", "end"]
    ) -> dict[Partition, int]:
        spec = kafka.OffsetSpec.EARLIEST if edge == "first" else kafka.OffsetSpec.LATEST
        specs = {kafka.TopicPartition(*partition): spec for partition in partitions}
        level = "read_committed" if edge == "stable" else "read_uncommitted"
        with _translated():
            found = within(port.CONNECT_SECONDS, self._admin.list_partition_offsets, specs, level)
        return {Partition(*partition): entry.offset for partition, entry in found.items()}

    def _consumer(self, **options: object) -> Any:
        return _call(
            kafka.KafkaConsumer,
            **self._options,
            **options,
            allow_auto_create_topics=False,
            enable_auto_commit=False,
            metrics_enabled=False,
        )

    def reader(self, *, timed: bool = False) -> port.Reader:
        return _Reader(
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
        return _Bookmarks(self._consumer(group_id=group, isolation_level=isolation))

    def join(self, group: str, topic: str) -> port.Membership:
        session_ms = int(self.settings.session_timeout.total_seconds() * 1000)
        consumer = self._consumer(
            group_id=group,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=session_ms // 10,
            max_poll_interval_ms=max(port.POLL_GAP_SECONDS * 1000, session_ms),
            retry_backoff_ms=20,
        )
        return _Membership(consumer, topic)

    def producer(self, transactional_id: str | None = None) -> port.Producer:
        producer = _call(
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
        wrapped = _Producer(producer, port.CALL_SECONDS if transactional_id else None)
        if transactional_id:
            try:
                _call(producer.init_transactions)
            except BaseException:
                wrapped.close()
                raise
        return wrapped

    def close(self) -> None:
        closing(self._admin.close)


class _Consuming(port.Closing):
    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer

    def close(self) -> None:
        closing(self._consumer.close, autocommit=False, timeout_ms=1000)


class _Reader(_Consuming, port.Reader):
    def __init__(self, consumer: Any, timed: bool) -> None:
        super().__init__(consumer)
        self._timed = slice(None if timed else 1)

    def assign(self, starts: Mapping[Partition, int]) -> None:
        self._consumer.assign([kafka.TopicPartition(*partition) for partition in starts])
        for partition, offset in starts.items():
            self._consumer.seek(kafka.TopicPartition(*partition), offset)

    def poll(self, seconds: float) -> list[Records]:
        with _translated():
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
        with _translated():
            found = {p: self._consumer.position(p, 1000) for p in self._consumer.assignment()}
        return {Partition(*partition): offset for partition, offset in found.items()}


class _Bookmarks(_Consuming, port.Bookmarks):
    def get(self, partitions: Collection[Partition]) -> dict[Partition, Mark]:
        def fetch(partition: Partition) -> Any:
            return self._consumer.committed(
                kafka.TopicPartition(*partition), True, port.CALL_SECONDS * 1000
            )

        found = {partition: _call(fetch, partition) for partition in partitions}
        return {
            partition: Mark(mark.offset, (mark.metadata or "").rstrip("\0"))
            for partition, mark in found.items()
            if mark
        }

    def put(self, marks: Mapping[Partition, Mark]) -> None:
        _call(self._consumer.commit, _theirs(marks))


class _Membership(_Consuming, port.Membership, kafka.ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, consumer: Any, topic: str) -> None:
        super().__init__(consumer)
        consumer.subscribe([topic], listener=self)
        # Otherwise the first assignment is made from old metadata, and is soon made again.
        try:
            _call(consumer.topics)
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
        with _translated():
            if self.assignment:
                self._consumer.poll(0)
            if not self.assignment:
                # A join that ends between two polls is thrown away and made again, so stay in.
                self._consumer.poll(100)
        return self.assignment


class _Producer(port.Producer):
    def __init__(self, producer: Any, patience: float | None) -> None:
        self._producer = producer
        self._patience = patience or port.DELIVERY_SECONDS
        self._unsent: list[Any] = []
        self._unsent_bytes = 0

    def send(self, topic: str, records: Iterable[tuple[int, bytes | None, bytes | None]]) -> None:
        send, unsent = self._producer.send, self._unsent
        with _translated():
            for partition, key, value in records:
                unsent.append(send(topic, value, key, None, partition))
                self._unsent_bytes += len(value or b"") + 1000  # the library's objects per record
                if self._unsent_bytes > UNSENT_BYTES:
                    self.flush()

    def flush(self) -> None:
        with _translated():
            self._producer.flush(self._patience)
            for future in self._unsent:
                if future.exception:
                    raise future.exception
        self._unsent.clear()
        self._unsent_bytes = 0

    def begin(self) -> None:
        with _translated():
            self._producer.begin_transaction()

    def commit(self, marks: Mapping[Partition, Mark], assignment: Assignment) -> None:
        def commit() -> None:
            self.flush()
            self._producer.send_offsets_to_transaction(_theirs(marks), assignment.proof)
            self._producer.commit_transaction()

        _call(commit)

    def close(self) -> None:
        # `close` flushes first, and gives up on its thread if that fails.
        self._producer._sender.force_close()
        closing(self._producer.close, timeout=1)
