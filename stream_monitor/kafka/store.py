"""Reading stretches of topics, and snapshots from the state topic."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from stream_monitor.engine import State
from stream_monitor.kafka.clients import BrokerError, Client, Partition, Reader, Records
from stream_monitor.kafka.clients.port import TRANSACTION_SECONDS
from stream_monitor.kafka.snapshot import (
    MANIFEST_KEY,
    Manifest,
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


@dataclass
class Stored:
    """The end of one partition of the state topic."""

    partition: Partition
    start: int
    """Where the part that has been read begins."""
    table: Table = field(default_factory=dict)
    manifest: Manifest | None = None

    def state(self) -> State | None:
        """Decode the snapshot, and let go of its chunks."""
        table, self.table = self.table, {}
        if not (self.manifest and self.manifest.snapshot):
            return None
        with refusing(self.partition):
            return decode_state(table, self.manifest.snapshot)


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


def load(
    client: Client,
    reader: Reader,
    numbers: Iterable[int],
    check: Callable[[], None] = lambda: None,
    *,
    chunks: bool = True,
) -> dict[int, Stored]:
    """Each partition's latest manifest and, with `chunks`, its snapshot.

    The topic is read from the end, so old snapshots that await compaction cost nothing.
    """
    partitions = [Partition(client.settings.topic("state"), number) for number in numbers]
    firsts = client.offsets(partitions, "first")
    found = {p: Stored(p, end) for p, end in client.offsets(partitions, "end").items()}

    def read_back(starts: Mapping[Partition, int]) -> None:
        spans = {p: range(max(at, firsts[p]), found[p].start) for p, at in starts.items()}
        older: dict[Partition, Table] = {partition: {} for partition in spans}
        for records in read_spans(reader, spans, check):
            older[records.partition].update(zip(records.keys, records.values, strict=True))
        for partition, table in older.items():
            stored = found[partition]
            stored.table = table | stored.table
            stored.start = min(stored.start, spans[partition].start)

    look = FIRST_LOOK
    while unknown := [
        p for p, s in found.items() if MANIFEST_KEY not in s.table and s.start > firsts[p]
    ]:
        read_back({partition: found[partition].start - look for partition in unknown})
        look *= 2
    starts = {}
    for partition, stored in found.items():
        if (record := stored.table.get(MANIFEST_KEY)) is not None:
            with refusing(partition):
                stored.manifest = decode_manifest(record)
            if chunks and stored.manifest.snapshot:
                starts[partition] = stored.manifest.snapshot.first
    read_back(starts)
    return {partition.number: stored for partition, stored in sorted(found.items())}
