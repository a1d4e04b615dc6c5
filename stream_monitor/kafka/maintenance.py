"""Looking at and changing the stored state while no worker runs."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import msgspec

from stream_monitor.config import Config
from stream_monitor.config.kafka import Kafka
from stream_monitor.engine import Monitor
from stream_monitor.errors import InputError, MonitorError
from stream_monitor.events import IncidentEvent, ReadingBatch
from stream_monitor.kafka.clients import connect
from stream_monitor.kafka.lease import Interrupted, Lease
from stream_monitor.kafka.metrics import Metrics
from stream_monitor.kafka.outbox import Outbox
from stream_monitor.kafka.recovery import recover
from stream_monitor.kafka.saving import Saver
from stream_monitor.kafka.shard import Shard
from stream_monitor.kafka.snapshot import Manifest, Silences, StateError, config_of
from stream_monitor.kafka.store import Store, read_spans
from stream_monitor.kafka.topics import FEED, ensure_topics, partitions_of, route

DISCARDED = "Closed because an operator discarded what the monitor had learned."


@dataclass
class Standing:
    """Where one partition stands."""

    partition: int
    committed: int | None
    lag: int
    """Records that await judging."""
    turbines: int = 0
    """In the snapshot."""
    snapshot_offset: int | None = None
    snapshot_time: float | None = None
    snapshot_bytes: int = 0
    problem: str | None = None


def inspect(settings: Kafka) -> list[Standing]:
    """Read and check every snapshot. It changes nothing, so workers may be running."""
    with connect(settings) as client, client.reader() as reader:
        readings, state = settings.topic("readings"), settings.topic("state")
        topics = client.topics([readings, state])
        if readings not in topics:
            raise InputError(f"There is no topic {readings}. Check --kafka and --prefix.")
        partitions = partitions_of(readings, topics[readings])
        with client.bookmarks(settings.prefix) as bookmarks:
            marks = bookmarks.get(partitions)
        firsts, ends = client.offsets(partitions, "first"), client.offsets(partitions, "stable")
        standings = []
        for partition in partitions:
            number = partition.number
            committed = marks[partition].offset if partition in marks else None
            lag = max(ends[partition] - max(committed or 0, firsts[partition]), 0)
            standings.append(standing := Standing(number, committed, lag))
            if state not in topics or number >= topics[state].partitions:
                continue
            try:
                store = Store(client, reader, [number])
                if number in store.manifests and (snapshot := store.manifests[number].snapshot):
                    store.state(number, snapshot)
                    standing.turbines, standing.snapshot_bytes = snapshot.turbines, snapshot.size
                    standing.snapshot_offset = snapshot.offset
                    standing.snapshot_time = snapshot.taken
            except StateError as error:
                standing.problem = str(error)
        return standings


@contextmanager
def _alone(settings: Kafka) -> Iterator[Lease]:
    """Join the group as a worker does, so that the broker fences whoever is in the wrong."""
    busy = MonitorError(f"Workers of the group {settings.prefix} are running. Stop them first.")
    with connect(settings) as client:
        ensure_topics(client)
        with (
            client.join(settings.prefix, settings.topic("readings")) as membership,
            Lease(client, membership, threading.Event()) as lease,
        ):
            if len(lease.partitions) < lease.topics["readings"].partitions:
                raise busy
            try:
                yield lease
            except Interrupted:
                raise busy from None


def _save(
    lease: Lease, discarded: Callable[[str], bool], opened: Sequence[IncidentEvent] = ()
) -> None:
    """Store the shards, and close the incidents of turbines whose state is gone."""
    closed = [
        msgspec.structs.replace(event, status="closed", summary=DISCARDED)
        for event in _open_incidents(lease)
        if discarded(event.turbine_id)
    ]
    with Saver(lease) as saver:
        saver.save(lease.shards.values(), reopen=True)
    outbox = Outbox(lease, Metrics())
    outbox.incidents([*closed, *opened])
    outbox.commit()


def _open_incidents(lease: Lease) -> list[IncidentEvent]:
    """Taken from the topic, since the state may be unreadable."""
    client, latest = lease.client, {}
    partitions = partitions_of(lease.settings.topic("incidents"), lease.topics["incidents"])
    firsts, ends = client.offsets(partitions, "first"), client.offsets(partitions, "end")
    spans = {partition: range(firsts[partition], ends[partition]) for partition in partitions}
    with client.reader() as reader:
        for records in read_spans(reader, spans, lease.check):
            for value in filter(None, records.values):
                with suppress(ValueError, RecursionError, msgspec.DecodeError):
                    event = msgspec.json.decode(value, type=IncidentEvent)
                    if event.status in ("opened", "escalated"):
                        latest[event.incident_id] = event
                    elif event.status == "closed":
                        latest.pop(event.incident_id, None)
    return list(latest.values())


def reset(settings: Kafka, numbers: Collection[int] = (), *, from_start: bool = False) -> None:
    """Discard the state of these partitions, or of all, even if it cannot be read."""
    with _alone(settings) as lease:
        client, readings = lease.client, lease.topics["readings"]
        if unknown := [n for n in numbers if n not in range(readings.partitions)]:
            last = readings.partitions - 1
            raise InputError(f"There is no partition {unknown[0]}; they are 0 to {last}.")
        partitions = [p for p in lease.partitions if not numbers or p.number in numbers]
        with client.bookmarks(settings.prefix, settled=True) as bookmarks:
            marks = {} if from_start else bookmarks.get(partitions)
        firsts, ends = client.offsets(partitions, "first"), client.offsets(lease.partitions, "end")
        feedback = partitions_of(settings.topic("feedback"), lease.topics["feedback"])
        answered = {p.number: end for p, end in client.offsets(feedback, "end").items()}
        for partition in partitions:
            manifest = Manifest(
                partitions=readings.partitions, topic_id=readings.id, feedback_offsets=answered
            )
            position = min(marks[partition].offset, ends[partition]) if partition in marks else 0
            position = max(position, firsts[partition])
            shard = Shard(Config(kafka=settings), partition, manifest, position)
            lease.shards[partition.number] = shard
        speaker = min((p.number for p in lease.partitions if ends[p]), default=0)

        def home(name: str) -> int:
            return speaker if name == FEED else route(name, readings.partitions)[0]

        _save(lease, lambda name: home(name) in lease.shards)


def forget(settings: Kafka, turbine_ids: Collection[str]) -> None:
    """Discard what is learned of these turbines."""
    with _alone(settings) as lease:
        config, old = _recover_as_stored(lease)
        if unknown := [name for name in turbine_ids if not any(name in shard for shard in old)]:
            raise InputError(f"There is no state for the turbine {unknown[0]!r}.")
        for shard in old:
            kept = [name for name in shard.turbine_ids if name not in turbine_ids]
            _rebuild(lease, config, shard, [(shard, kept)])
        _save(lease, turbine_ids.__contains__)


def repartition(settings: Kafka) -> int:
    """Move each turbine's state to the partition that its key now has. Returns how many moved."""
    with _alone(settings) as lease:
        (config, old), count = _recover_as_stored(lease), lease.topics["readings"].partitions
        answered: dict[int, int] = {}
        for shard in old:
            for source, offset in shard.manifest.feedback_offsets.items():
                answered[source] = max(offset, answered.get(source, 0))
        homes = [(shard, _by_partition(shard.turbine_ids, count)) for shard in old]
        for shard in old:
            number = shard.partition.number
            fresh = _rebuild(lease, config, shard, [(s, names[number]) for s, names in homes])
            fresh.manifest.partitions, fresh.manifest.warm = count, True
            fresh.manifest.feedback_offsets = answered
        _save(lease, lambda _: False)
        return sum(len(shard) - len(names[shard.partition.number]) for shard, names in homes)


def warm_start(config: Config, batches: Iterable[ReadingBatch], *, replace: bool) -> list[str]:
    """Learn from history and store the outcome. Returns the turbines' ids.

    History gives no alerts. An incident that is still open at its end is published, and goes on.
    """
    connect(config.kafka).close()  # fail before the long part
    monitor, unfinished = Monitor(config), defaultdict[str, list[IncidentEvent]](list)
    for batch in batches:
        for event in monitor.process(batch).incidents:
            unfinished[event.incident_id].append(event)
            if event.status in ("closed", "notice"):
                del unfinished[event.incident_id]
    learned = set(monitor.turbine_ids)
    with _alone(config.kafka) as lease:
        with lease.client.reader() as reader:
            recover(config, lease, reader, {})
        old = list(lease.shards.values())
        known = [name for shard in old for name in shard.turbine_ids if name in learned]
        if known and not replace:
            raise InputError(
                f"The monitor has state for {len(known)} of these turbines already, such as "
                f"{known[0]!r}. Add --replace to put the logs' in its place."
            )
        homes = _by_partition(monitor.turbine_ids, len(old))
        for shard in old:
            kept = [name for name in shard.turbine_ids if name not in learned]
            fresh = _rebuild(lease, config, shard, [(shard, kept)])
            if names := homes[shard.partition.number]:
                fresh.restore(monitor.state(names))
                fresh.manifest.warm = True
        _save(lease, learned.__contains__, [e for events in unfinished.values() for e in events])
    return monitor.turbine_ids


def _recover_as_stored(lease: Lease) -> tuple[Config, list[Shard]]:
    """Recover under the state's own config, so that these commands need no --config."""
    with lease.client.reader() as reader:
        numbers = range(min(lease.topics["state"].partitions, len(lease.partitions)))
        found = Store(lease.client, reader, numbers, lease.check).manifests.values()
        snapshots = [manifest.snapshot for manifest in found if manifest.snapshot]
        if not snapshots:
            raise InputError(f"There is no state under the prefix {lease.settings.prefix}.")
        newest = max(snapshots, key=lambda snapshot: (snapshot.turbines > 0, snapshot.taken))
        config = config_of(newest).model_copy(update={"kafka": lease.settings})
        recover(config, lease, reader, {}, any_count=True)
    return config, [lease.shards[number] for number in sorted(lease.shards)]


def _by_partition(turbine_ids: Iterable[str], count: int) -> dict[int, list[str]]:
    homes = defaultdict[int, list[str]](list)
    for name in turbine_ids:
        homes[route(name, count)[0]].append(name)
    return homes


def _rebuild(
    lease: Lease, config: Config, shard: Shard, parts: Sequence[tuple[Shard, list[str]]]
) -> Shard:
    """Put in a shard's place one that holds these turbines of these shards."""
    manifest = msgspec.structs.replace(shard.manifest)
    fresh = Shard(config, shard.partition, manifest, shard.position)
    fresh.silence.stored = Silences(feed=shard.silence.stored.feed)
    for source, names in parts:
        if names:
            fresh.restore(source.state(names))
            fresh.silence.inherit(source.silence)
    lease.shards[shard.partition.number] = fresh
    return fresh
