"""Taking over partitions: load each snapshot, then replay in silence to the committed offset."""

import structlog

from stream_monitor.config import Config
from stream_monitor.errors import InputError
from stream_monitor.kafka.clients import Mark, Reader
from stream_monitor.kafka.lease import NOTE, Lease
from stream_monitor.kafka.shard import Shard
from stream_monitor.kafka.snapshot import Manifest, StateError, config_of, learning_config
from stream_monitor.kafka.store import Store, read_spans, refusing

log = structlog.get_logger()


def recover(
    config: Config, lease: Lease, reader: Reader, held: dict[int, Shard], *, any_count: bool = False
) -> list[Shard]:
    """Fill `lease.shards`. Returns those that must be saved before they judge anything.

    Shards in `held` are taken out of it, and kept if no one has committed for them since.
    """
    client, readings = lease.client, lease.topics["readings"]
    with client.bookmarks(lease.settings.prefix, settled=True) as bookmarks:
        marks = bookmarks.get(lease.partitions)
    for partition in lease.partitions:
        shard = held.get(partition.number)
        if shard is not None and shard.mark and shard.mark == marks.get(partition):
            lease.shards[partition.number] = shard
    held.clear()
    wanted = [p for p in lease.partitions if p.number not in lease.shards]
    if lease.topics["state"].partitions < readings.partitions:
        client.grow_topic(lease.settings.topic("state"), readings.partitions)
    store = Store(client, reader, [p.number for p in wanted], lease.check)
    if not any_count:
        _check_count(lease, reader, store.manifests, len(wanted))
    firsts, ends = client.offsets(wanted, "first"), client.offsets(wanted, "end")

    shards, spans, unsound = {}, {}, set()
    for partition in wanted:
        lease.check()
        number, kept = partition.number, range(firsts[partition], ends[partition])
        blank = Manifest(partitions=readings.partitions, topic_id=readings.id)
        manifest = store.manifests.get(number, blank)
        span = spans[partition] = _replay_span(
            manifest, marks.get(partition), kept, readings.id, number
        )
        snapshot, learned_under = manifest.snapshot, config
        if not snapshot or snapshot.offset != span.start or manifest.topic_id != readings.id:
            unsound.add(partition)
        if snapshot and snapshot.turbines + len(span):
            with refusing(store.partition(number)):
                old = config_of(snapshot).model_copy(update={"kafka": config.kafka})
            _check_sensors(old, config)
            if span or manifest.verdicts:
                learned_under = old
        manifest.topic_id = readings.id
        shard = shards[partition] = Shard(learned_under, partition, manifest, span.start)
        if snapshot:
            _tell(shard, shard.restore(store.state(number, snapshot)))

    verdicts = {partition: list(shard.manifest.verdicts) for partition, shard in shards.items()}
    for records in read_spans(reader, spans, lease.check):
        for piece in shards[records.partition].slices(records):
            shards[records.partition].replay(piece, verdicts[records.partition])
            lease.check()

    due, wanted_config = [], learning_config(config)
    for partition in wanted:
        shard = shards.pop(partition)
        manifest = shard.manifest
        for applied in verdicts[partition]:
            shard.monitor.apply(applied.feedback)
        if learning_config(shard.monitor.config) != wanted_config:
            old_shard, shard = shard, Shard(config, partition, manifest, 0)
            _tell(shard, shard.restore(old_shard.state()))
        shard.position, shard.silence.stored = spans[partition].stop, manifest.silences
        changed = manifest.snapshot and manifest.snapshot.config != wanted_config
        if changed and len(shard):
            log.info("The config has changed; what was learned is kept", partition=partition.number)
        if partition in unsound or changed or manifest.capacity is not None:
            due.append(shard)
        lease.shards[partition.number] = shard
    return due


def _tell(shard: Shard, relearned: list[str]) -> None:
    for sentence in relearned:
        log.warning(sentence, partition=shard.partition.number)


def _check_sensors(old: Config, new: Config) -> None:
    """A forgotten --config must not cost weeks of learning."""
    if not old.sensors.keys() & new.sensors.keys():
        raise InputError(
            f"The state under the prefix {new.kafka.prefix} was learned from other sensors "
            f"({', '.join(old.sensors)}) than this config names ({', '.join(new.sensors)}). "
            "Give the same --config as before, or another --prefix. To discard the state and judge "
            "the topic again, run `stream-monitor state reset --from-start`."
        )


def _check_count(lease: Lease, reader: Reader, found: dict[int, Manifest], wanted: int) -> None:
    count = lease.topics["readings"].partitions
    if wanted and not found:  # added partitions have no manifest of their own
        found = Store(lease.client, reader, [0], lease.check).manifests
    for manifest in found.values():
        if manifest.partitions != count:
            raise StateError(
                f"{lease.settings.topic('readings')} has {count} partitions, but had "
                f"{manifest.partitions} when the state was learned, so turbines have moved away "
                "from their baselines. Stop all workers and run `stream-monitor state repartition`."
            )


def _replay_span(
    manifest: Manifest, mark: Mark | None, kept: range, topic_id: str, number: int
) -> range:
    """The offsets to replay; judging goes on after them. Explains whatever is amiss."""
    warn = log.bind(partition=number).warning
    if not manifest.snapshot:
        if mark and mark.offset > kept.start:
            warn("There is no stored state, so turbines learn anew from the committed offset")
        start = stop = min(mark.offset, kept.stop) if mark else kept.start
    else:
        start, stop = manifest.snapshot.offset, manifest.committed
        remade = topic_id != manifest.topic_id or max(stop, mark.offset if mark else 0) > kept.stop
        if remade:
            warn(
                "The readings topic was made anew or cut short; the state is kept, and judging "
                "goes on from the topic's first record"
            )
            return range(kept.start, kept.start)
        if mark is None:
            warn(
                "The group's offsets have expired or were deleted; going on from the stored state. "
                "If the last worker crashed, its last alerts come again, under the same ids.",
                offset=stop,
            )
        elif mark.offset < stop:
            warn(
                "The group's offset was moved back; going on from the stored state instead, so "
                "that no reading is learned twice. To judge the topic again from its start, run "
                "`stream-monitor state reset --from-start`.",
                moved_to=mark.offset,
                offset=stop,
            )
        else:
            stop = mark.offset
            if not mark.note.startswith(NOTE):
                warn(
                    "The group's offset was set by hand; readings before it are learned, but give "
                    "no alerts",
                    offset=stop,
                )
    if stop < kept.start:
        warn(
            "Readings expired before they were judged; going on from the oldest kept",
            lost_records=kept.start - stop,
            offset=kept.start,
        )
    if start < min(stop, kept.start):
        warn(
            "Readings that were judged expired before a snapshot held them; the baselines go "
            "without them, and an incident that began or ended among them may be reported again",
            lost_records=min(stop, kept.start) - start,
        )
    return range(max(start, kept.start), max(stop, kept.start))
