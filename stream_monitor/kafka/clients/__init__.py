"""Two client libraries behind one narrow port."""

from importlib.util import find_spec

from stream_monitor.config.kafka import Kafka
from stream_monitor.errors import InputError
from stream_monitor.kafka.clients.port import (
    BrokerError,
    Client,
    Mark,
    Partition,
    Reader,
    Records,
    RefusedError,
)

__all__ = [
    "BrokerError",
    "Client",
    "Mark",
    "Partition",
    "Reader",
    "Records",
    "RefusedError",
    "connect",
]


def connect(settings: Kafka) -> Client:
    """Connect with the configured library. Raises BrokerError if no broker answers."""
    for name in ("ca_file", "certificate_file", "key_file"):
        if (path := getattr(settings.security, name)) and not path.is_file():
            raise InputError(f"kafka.security.{name}: there is no file {path}")
    fast = find_spec("confluent_kafka") is not None
    if settings.client == "confluent" and not fast:
        raise InputError("kafka.client is confluent: pip install confluent-kafka for it")
    if fast and settings.client != "kafka-python":
        from stream_monitor.kafka.clients.confluent.client import ConfluentClient

        return ConfluentClient(settings)
    from stream_monitor.kafka.clients.python.client import PythonClient

    return PythonClient(settings)
