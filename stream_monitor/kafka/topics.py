"""The topics, and which partition a turbine's records go to."""

import time
from collections.abc import Iterable
from functools import lru_cache
from typing import get_args

from kafka.partitioner.default import murmur2

from stream_monitor.config.kafka import Kafka, Stream
from stream_monitor.kafka.clients import BrokerError, Client, Partition, connect
from stream_monitor.kafka.clients.port import CALL_SECONDS, Topic

FEED = "*"
"""The `turbine_id` of an incident of the whole feed."""

STREAMS: tuple[Stream, ...] = get_args(Stream)
QUIET_STREAMS = ("incidents", "rejected", "feedback")  # one partition each, so one order

_DAY_MS = 86_400_000
_SEGMENT = {"segment.bytes": str(64 << 20)}  # only closed segments are compacted or deleted
_HISTORY = {"retention.ms": str(730 * _DAY_MS)}  # consoles are rebuilt from these
OPTIONS: dict[Stream, dict[str, str]] = {
    "incidents": _HISTORY,
    "feedback": _HISTORY,
    "health": {**_SEGMENT, "retention.ms": str(7 * _DAY_MS), "retention.bytes": str(256 << 20)},
    "state": {**_SEGMENT, "cleanup.policy": "compact"},
}


def ensure_topics(client: Client, streams: Iterable[Stream] = STREAMS) -> dict[Stream, Topic]:
    """Create those of these topics that are missing, and describe them all."""
    settings = client.settings
    names = {stream: settings.topic(stream) for stream in streams}
    readings = settings.topic("readings")
    deadline = time.monotonic() + CALL_SECONDS
    while time.monotonic() < deadline:
        found = client.topics(list({readings, *names.values()}))
        missing = [stream for stream, name in names.items() if name not in found]
        if not missing:
            return {stream: found[name] for stream, name in names.items()}
        wide = found[readings].partitions if readings in found else settings.partitions
        for stream in missing:
            count = 1 if stream in QUIET_STREAMS else wide
            client.create_topic(names[stream], count, OPTIONS.get(stream, {}))
        _await_leaders(client, [names[stream] for stream in missing], deadline)
    raise BrokerError(f"Kafka at {settings.bootstrap_servers} did not create the topics in time")


def _await_leaders(client: Client, names: list[str], deadline: float) -> None:
    while time.monotonic() < deadline:
        found = client.topics(names)
        try:
            for name, topic in found.items():
                client.offsets(partitions_of(name, topic), "end")
            if len(found) == len(names):
                return
        except BrokerError:
            pass
        time.sleep(0.05)


def delete_topics(settings: Kafka) -> None:
    """Delete all of a prefix's topics and its group, as a demo does when it ends."""
    with connect(settings) as client:
        if found := client.topics([settings.topic(stream) for stream in STREAMS]):
            client.delete(list(found), settings.prefix)


def partitions_of(name: str, topic: Topic) -> list[Partition]:
    return [Partition(name, number) for number in range(topic.partitions)]


@lru_cache(maxsize=1 << 17)
def route(turbine_id: str, partitions: int) -> tuple[int, bytes]:
    """A turbine's partition and key. The partition is the one that Java's producer picks."""
    key = turbine_id.encode()
    return (murmur2(key) & 0x7FFFFFFF) % partitions, key
