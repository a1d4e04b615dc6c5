"""Judging live readings, for as long as one assignment lasts."""

import time
from collections.abc import Mapping

import msgspec
import structlog

from stream_monitor.engine import Outcome
from stream_monitor.events import Feedback
from stream_monitor.kafka.clients import BrokerError, Partition, Reader, Records
from stream_monitor.kafka.lease import Lease
from stream_monitor.kafka.metrics import Metrics
from stream_monitor.kafka.outbox import Outbox
from stream_monitor.kafka.saving import Saver, stale
from stream_monitor.kafka.shard import Judged
from stream_monitor.kafka.topics import partitions_of

log = structlog.get_logger()

SHORTEST_STEP = 0.01  # seconds; lets a trickle of readings gather into batches
LONG_STEP = 3.0  # seconds after which even one poll's records are committed in parts
COMMIT_SECONDS = 1.0  # between commits when there is nothing urgent
SURVEY_SECONDS = 1.0  # between looks at the topics' ends
BACKLOG = 10_000  # records in a step from which speed matters more than latency
WARN_SECONDS = 60
MAX_FEEDBACK_BYTES = 16_000
MAX_VERDICTS = 40  # since a snapshot; each may be that large, and the manifest is one record
MAX_FEEDBACK_ID = 200


class Shift:
    """A step reads, judges and, if there is output, commits. It leaves no transaction open."""

    def __init__(
        self, lease: Lease, reader: Reader, saver: Saver, metrics: Metrics, *, silences: bool
    ) -> None:
        self._lease, self._reader, self._saver, self._metrics = lease, reader, saver, metrics
        self._shards, self._silences = lease.shards, silences
        self._outbox = Outbox(lease, metrics)
        self._readings, self._feedback = (
            partitions_of(lease.settings.topic(stream), lease.topics[stream])
            for stream in ("readings", "feedback")
        )
        self._ends = lease.client.offsets(self._readings, "stable")
        self._committed = self._surveyed = time.monotonic()
        self._warned = -float("inf")
        self._positions = {shard.partition: shard.position for shard in self._shards.values()}
        if self._shards:
            reader.assign(self._positions | self._feedback_starts())

    def _feedback_starts(self) -> dict[Partition, int]:
        """Every worker reads all feedback, so it need not be partitioned as the readings are."""
        firsts = self._lease.client.offsets(self._feedback, "first")
        starts = self._lease.client.offsets(self._feedback, "end")
        for partition, end in list(starts.items()):
            for shard in self._shards.values():
                offsets = shard.manifest.feedback_offsets
                if not firsts[partition] <= offsets.get(partition.number, -1) <= end:
                    offsets[partition.number] = firsts[partition]
                starts[partition] = min(starts[partition], offsets[partition.number])
        self._positions |= starts
        return starts

    def step(self) -> None:
        began = time.monotonic()
        if not self._shards:
            time.sleep(0.1)  # more workers than partitions: this one stands by
            return
        arrived = self._reader.poll(0.1)
        for records in arrived:
            if records.partition in self._ends:
                for piece in self._shards[records.partition.number].slices(records):
                    self._judge(piece)
                    if time.monotonic() - self._committed > LONG_STEP:
                        self.commit()
                        self._lease.check()
        self._positions = self._reader.positions()
        for shard in self._shards.values():
            shard.position = self._positions[shard.partition]
        for records in arrived:
            if records.partition not in self._ends:
                self._answer(records)
        if began - self._surveyed > SURVEY_SECONDS:
            self._survey()
        self._saver.step(behind=sum(len(records.offsets) for records in arrived) > BACKLOG)
        if self._lease.writing or began - self._committed > COMMIT_SECONDS:
            self.commit()
        time.sleep(max(began + SHORTEST_STEP - time.monotonic(), 0))

    def commit(self) -> None:
        if self._lease.writing or any(
            shard.amended or not shard.mark or shard.mark.offset != shard.position
            for shard in self._shards.values()
        ):
            self._outbox.commit()
        self._committed = time.monotonic()

    def has_read(self, ends: Mapping[Partition, int]) -> bool:
        """Whether this worker's share of these partitions is read."""
        return all(at >= ends.get(partition, 0) for partition, at in self._positions.items())

    def finish(self) -> None:
        """Commit and save everything, so that the next start has nothing to replay."""
        self.commit()
        if unsaved := [shard for shard in self._shards.values() if stale(shard)]:
            self._saver.save(unsaved)

    def _judge(self, records: Records) -> None:
        shard, fleet = self._shards[records.partition.number], sum(map(len, self._shards.values()))
        judged = shard.judge(records, room=self._lease.settings.max_turbines - fleet)
        health = shard.health.pick(judged.result, time.monotonic(), fleet)
        self._outbox.judged(records, judged, health)
        if time.monotonic() - self._warned > WARN_SECONDS:
            self._warn(records, judged)

    def _warn(self, records: Records, judged: Judged) -> None:
        outcome = judged.result.outcome
        if len(outcome) and (outcome == Outcome.NO_VALUES).all():
            log.warning(
                "Readings hold no value for any configured sensor. Is --config missing? "
                "`stream-monitor init LOG` writes one that fits a log.",
                sensors=list(judged.result.config.sensors),
                example=(records.values[-1] or b"")[:300].decode(errors="replace"),
            )
        elif judged.rejects:
            log.warning(
                "Rejected records; `stream-monitor subscribe rejected` shows them all",
                reason=judged.rejects[0][1],
            )
        else:
            return
        self._warned = time.monotonic()

    def _answer(self, records: Records) -> None:
        source = records.partition.number
        for index, (offset, value) in enumerate(zip(records.offsets, records.values, strict=True)):
            feedback = _parse_feedback(value or b"")
            for number, shard in self._shards.items():
                if offset < shard.manifest.feedback_offsets[source]:
                    continue
                shard.manifest.feedback_offsets[source] = offset + 1
                if isinstance(feedback, Feedback):
                    self._outbox.incidents(shard.apply(feedback))
                elif number == 0:  # all workers see it, and one reports it
                    self._outbox.rejects(records, [(index, feedback)])
                    shard.amended = True
                if len(shard.manifest.verdicts) >= MAX_VERDICTS:
                    self._saver.save([shard])

    def _survey(self) -> None:
        """Look for lag, silence and changed topics. It is also how a lost broker is noticed."""
        lease, now = self._lease, time.monotonic()
        name = lease.settings.topic("readings")
        if lease.client.topics([name]).get(name) != lease.topics["readings"]:
            raise BrokerError(f"{name} has been changed")
        before, self._ends = self._ends, lease.client.offsets(self._readings, "stable")
        shards = self._shards.values()
        self._metrics.lag.set(sum(max(self._ends[s.partition] - s.position, 0) for s in shards))
        self._metrics.turbines.set(sum(map(len, shards)))
        # Time counts only once all that had been sent is read, and a stall counts little.
        seconds, self._surveyed = min(now - self._surveyed, 2 * SURVEY_SECONDS), now
        # One partition speaks for the feed. One that holds only rejected records knows no pace.
        mute = {shard.partition for shard in shards if not shard.silence.heard_any}
        speaker = min((p for p, end in self._ends.items() if end and p not in mute), default=None)
        for shard in shards if self._silences else ():
            caught_up = shard.position >= before[shard.partition]
            events = shard.silence.wait(
                seconds * caught_up, self._ends != before, shard.partition == speaker
            )
            self._outbox.incidents(events)


def _parse_feedback(value: bytes) -> Feedback | str:
    """The verdict, or why it is not one."""
    if len(value) > MAX_FEEDBACK_BYTES:
        return f"Feedback may have up to {MAX_FEEDBACK_BYTES} bytes."
    try:
        feedback = msgspec.json.decode(value, type=Feedback)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        return f"This is not feedback: {error}"
    times = [feedback.timestamp, feedback.until or feedback.timestamp]
    if not all(1 < moment.year < 9999 for moment in times):
        return "The times of feedback need a plausible year."
    if len(feedback.feedback_id) > MAX_FEEDBACK_ID:
        return f"feedback_id may have up to {MAX_FEEDBACK_ID} characters."
    return feedback
