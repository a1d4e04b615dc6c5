"""The library's errors and offsets, in the port's terms."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import kafka
from kafka import errors

from stream_monitor.kafka.clients import port
from stream_monitor.kafka.clients.deadline import within
from stream_monitor.kafka.clients.port import BrokerError, Mark, Partition

T = TypeVar("T")

REFUSALS = (
    errors.AuthorizationError,
    errors.InvalidSessionTimeoutError,
    errors.MessageSizeTooLargeError,
    errors.PolicyViolationError,
    errors.SaslAuthenticationFailedError,
)


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except REFUSALS as error:
        raise port.RefusedError(f"Kafka refused: {error}") from error
    except (errors.KafkaError, OSError) as error:
        raise BrokerError(str(error) or type(error).__name__) from error


def bounded(call: Callable[..., T], *args: object, **options: object) -> T:
    """Many of the library's calls wait for as long as the broker is away."""
    with translated():
        return within(port.CALL_SECONDS, call, *args, **options)


def their_offsets(marks: Mapping[Partition, Mark]) -> dict[Any, Any]:
    # confluent-kafka ends a note with NUL, and reads past the end of one that has none.
    return {
        kafka.TopicPartition(*p): kafka.OffsetAndMetadata(offset, note and note + "\0")
        for p, (offset, note) in marks.items()
    }
