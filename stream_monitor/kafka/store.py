"""Reading stretches of topics, and snapshots from the state topic."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from stream_monitor.engine import State
from stream_monitor.kafka.clients import BrokerError, Client, Partition, Reader, Records
from stream_monitor.kafka.clients.port import TRANSACTION_SECONDS
from stream_monitor.kafka.snapshot import (
    MANIFEST_KEY,
    Manifest,
    Snapshot,
    StateError,
    decode_manifest,
    decode_state,
)

STALL_SECONDS = 2 * TRANSACTION_SECONDS  # outlasts a transaction that is left open
FIRST_LOOK = 4  # offsets from the end; the manifest and its marker are usually the last two

Table = dict[bytes | None, bytes | None]


def read_spans(
    reader: Reader, spans: Mapping[Partition, range], check: Callable[[], None]
) -> Iterator[Records]:
    """The committed records at these offsets. `check` is called between polls.

    It ends by position, since the last offset may be a transaction marker that no poll returns.
    """
    left = {partition: span.start for partition, span in spans.items() if span}
    while left:
        reader.assign(left)
        moved, reading = time.monotonic(), len(left)
        while len(left) == reading:
            check()
            for records in reader.poll(0.05):
                if inside := bisect_left(records.offsets, spans[records.partition].stop):
                    yield records.cut(0, inside)
            positions = reader.positions()
            if positions != left:
                moved = time.monotonic()
            elif time.monotonic() - moved > STALL_SECONDS:
                raise BrokerError(f"nothing more can be read from {next(iter(left)).topic}")
            left = {p: at for p, at in positions.items() if at < spans[p].stop}


@contextmanager
def refusing(partition: Partition) -> Iterator[None]:
    try:
        yield
    except StateError as error:
        raise StateError(
            f"The state in partition {partition.number} of {partition.topic} {error}. It has been "
            "left as it is. Run the release that wrote it, or discard it with "
            f"`stream-monitor state reset --partition {partition.number}`."
        ) from error


class Store:
    """Some partitions of the state topic, read from the end backwards.

    Old snapshots that await compaction are therefore never read.
    """

    def __init__(
        self,
        client: Client,
        reader: Reader,
        numbers: Iterable[int],
        check: Callable[[], None] = lambda: None,
    ) -> None:
        self._topic, self._reader, self._check = client.settings.topic("state"), reader, check
        partitions = [self.partition(number) for number in numbers]
        self._firsts = client.offsets(partitions, "first")
        self._starts = client.offsets(partitions, "end")  # of what has been read
        self._tables: dict[Partition, Table] = {partition: {} for partition in partitions}
        look = FIRST_LOOK
        while unknown := [
            partition
            for partition, start in self._starts.items()
            if MANIFEST_KEY not in self._tables[partition] and start > self._firsts[partition]
        ]:
            self._read_back({partition: self._starts[partition] - look for partition in unknown})
            look *= 2
        self.manifests: dict[int, Manifest] = {}
        """The latest of each partition that has one."""
        for partition, table in self._tables.items():
            if (record := table.get(MANIFEST_KEY)) is not None:
                with refusing(partition):
                    self.manifests[partition.number] = decode_manifest(record)

    def partition(self, number: int) -> Partition:
        return Partition(self._topic, number)

    def state(self, number: int, snapshot: Snapshot) -> State:
        """Read a snapshot, once. One at a time keeps a restore's memory small."""
        partition = self.partition(number)
        self._read_back({partition: snapshot.first})
        with refusing(partition):
            return decode_state(self._tables.pop(partition), snapshot)

    def _read_back(self, starts: Mapping[Partition, int]) -> None:
        spans = {p: range(max(at, self._firsts[p]), self._starts[p]) for p, at in starts.items()}
        older: dict[Partition, Table] = {partition: {} for partition in spans}
        for records in read_spans(self._reader, spans, self._check):
            older[records.partition].update(zip(records.keys, records.values, strict=True))
        for partition, table in older.items():
            self._tables[partition] = table | self._tables[partition]
            self._starts[partition] = min(self._starts[partition], spans[partition].start)
