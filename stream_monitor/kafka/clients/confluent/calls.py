"""The library's errors and offsets, in the port's terms."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from stream_monitor.kafka.clients import port
from stream_monitor.kafka.clients.deadline import within
from stream_monitor.kafka.clients.port import BrokerError, Mark, Partition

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


@contextmanager
def translated(*harmless: int) -> Iterator[None]:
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


def bounded(call: Callable[..., object], *args: object) -> None:
    """For a transaction's calls, which may ignore their timeout when the broker has restarted."""
    with translated():
        within(port.CALL_SECONDS + 1, call, *args, port.CALL_SECONDS)


def their_offsets(marks: Mapping[Partition, Mark]) -> list[TopicPartition]:
    return [TopicPartition(*partition, *mark) for partition, mark in marks.items()]
