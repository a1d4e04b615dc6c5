"""The port on confluent-kafka, which wraps librdkafka."""

import logging
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import Any, Literal

import confluent_kafka as rd
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka import admin as _admin

from stream_monitor.config.kafka import Kafka
from stream_monitor.kafka.clients import port
from stream_monitor.kafka.clients.deadline import awaited, closing, within
from stream_monitor.kafka.clients.port import Assignment, BrokerError, Mark, Partition, Records

rd_admin: Any = _admin  # only partly typed

REFUSALS = (
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.POLICY_VIOLATION,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError._INVALID_ARG,
)

_unheard = logging.Logger("librdkafka", logging.CRITICAL + 1)  # failures arrive as errors instead


@contextmanager
def _translated(*harmless: int) -> Iterator[None]:
    try:
        yield
    except (KafkaException, SystemError) as exception:
        # A fatal error that is raised among delivery reports comes wrapped in a SystemError.
        cause = exception.__cause__ if isinstance(exception, SystemError) else exception
        if not isinstance(cause, KafkaException):
            raise
        error = cause.args[0]
        if error.code() in REFUSALS:
            raise port.RefusedError(f"Kafka refused: {error.str()}") from exception
        if error.code() not in harmless:
            raise BrokerError(error.str()) from exception


def _answer(future: Any, seconds: float = port.CALL_SECONDS) -> Any:
    return awaited(future, seconds + 1)  # the request's own timeout gives the better message


def _note(entry: TopicPartition) -> str:
    try:
        return entry.metadata or ""
    except UnicodeDecodeError:  # the library reads past the end of another program's note
        return ""


def _theirs(marks: Mapping[Partition, Mark]) -> list[TopicPartition]:
    return [TopicPartition(*partition, *mark) for partition, mark in marks.items()]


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
        with _translated():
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
            with _translated(KafkaError.UNKNOWN_TOPIC_OR_PART):
                topic = _answer(answer)
                uuid = topic.topic_id
                halves = (uuid.get_most_significant_bits(), uuid.get_least_significant_bits())
                identity = "".join(f"{half % 2**64:016x}" for half in halves) if any(halves) else ""
                found[name] = port.Topic(len(topic.partitions), identity)
        return found

    def create_topic(self, name: str, partitions: int, options: Mapping[str, str]) -> None:
        topic = rd_admin.NewTopic(name, partitions, config=dict(options))
        with _translated(KafkaError.TOPIC_ALREADY_EXISTS):
            _answer(self._admin.create_topics([topic], request_timeout=port.CALL_SECONDS)[name])

    def grow_topic(self, name: str, partitions: int) -> None:
        more = [rd_admin.NewPartitions(name, partitions)]
        with _translated():
            _answer(self._admin.create_partitions(more, request_timeout=port.CALL_SECONDS)[name])

    def delete(self, topics: Sequence[str], group: str) -> None:
        with _translated():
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
        with _translated():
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
        with _translated():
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
        return _Reader(self._consumer(self.settings.prefix, options), timed)

    def bookmarks(self, group: str, *, settled: bool = False) -> port.Bookmarks:
        isolation = "read_committed" if settled else "read_uncommitted"
        return _Bookmarks(self._consumer(group, {"isolation.level": isolation}))

    def join(self, group: str, topic: str) -> port.Membership:
        session_ms = int(self.settings.session_timeout.total_seconds() * 1000)
        options = {
            "session.timeout.ms": session_ms,
            "heartbeat.interval.ms": session_ms // 10,
            "max.poll.interval.ms": max(port.POLL_GAP_SECONDS * 1000, session_ms),
        }
        return _Membership(self._consumer(group, options), topic)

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
            return _Producer(options, port.DELIVERY_SECONDS)
        options["transactional.id"] = transactional_id
        options["transaction.timeout.ms"] = port.TRANSACTION_SECONDS * 1000
        options["retry.backoff.ms"] = 5  # paid between most transactions
        return _Producer(options, port.CALL_SECONDS)

    def close(self) -> None:
        def free_admin() -> None:  # which is how the library closes it
            del self._admin

        closing(free_admin)


class _Consuming(port.Closing):
    def __init__(self, consumer: rd.Consumer) -> None:
        self._consumer = consumer

    def close(self) -> None:
        closing(self._consumer.close)


class _Reader(_Consuming, port.Reader):
    def __init__(self, consumer: rd.Consumer, timed: bool) -> None:
        super().__init__(consumer)
        self._timed = slice(None if timed else 1)
        self._starts: dict[Partition, int] = {}

    def assign(self, starts: Mapping[Partition, int]) -> None:
        self._starts = dict(starts)
        with _translated():
            self._consumer.unassign()  # forgets the old positions
            self._consumer.assign([TopicPartition(*p, offset) for p, offset in starts.items()])
            for topic in {partition.topic for partition in starts}:
                self._consumer.list_topics(topic, port.CALL_SECONDS)  # or it asks a second later

    def poll(self, seconds: float) -> list[Records]:
        with _translated():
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
        with _translated():
            found = self._consumer.position([TopicPartition(*p) for p in self._starts])
        starts = self._starts.items()
        return {p: max(start, at.offset) for (p, start), at in zip(starts, found, strict=True)}


class _Bookmarks(_Consuming, port.Bookmarks):
    def get(self, partitions: Collection[Partition]) -> dict[Partition, Mark]:
        if not partitions:
            return {}
        with _translated():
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
        with _translated():
            commit = self._consumer.commit
            within(port.CALL_SECONDS, commit, offsets=_theirs(marks), asynchronous=False)


class _Membership(_Consuming, port.Membership):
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
        with _translated():
            event = self._consumer.poll(0 if self.assignment else 0.05)
            if event is not None:
                raise KafkaException(event.error())
        return self.assignment


class _Producer(port.Producer):
    def __init__(self, options: dict[str, Any], patience: float) -> None:
        self._patience = patience
        self._known: set[str] = set()
        failures: list[KafkaError] = []
        self._failures = failures
        with _translated():
            if "transactional.id" in options:  # a record that fails makes the commit fail
                self._producer = rd.Producer(options)
                self._producer.init_transactions(port.CALL_SECONDS)
            else:
                report = {"on_delivery": lambda error, _: failures.append(error)}
                self._producer = rd.Producer(options | report)

    def send(self, topic: str, records: Iterable[tuple[int, bytes | None, bytes | None]]) -> None:
        produce = self._producer.produce
        with _translated():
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
        with _translated():
            while self._producer.flush(0.5):  # short waits let signals through
                if time.monotonic() > deadline:
                    raise BrokerError(f"no answer in {self._patience:.0f} s")
            if self._failures:
                raise KafkaException(self._failures[0])

    def begin(self) -> None:
        with _translated():
            self._producer.begin_transaction()

    def commit(self, marks: Mapping[Partition, Mark], assignment: Assignment) -> None:
        self.flush()
        with _translated():
            self._producer.send_offsets_to_transaction(
                _theirs(marks), assignment.proof, port.CALL_SECONDS
            )
            self._producer.commit_transaction(port.CALL_SECONDS)

    def close(self) -> None:
        def free_producer() -> None:  # its `close` would wait to deliver what is left
            del self._producer

        closing(free_producer)
