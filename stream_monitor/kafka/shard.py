"""One partition's turbines: what is learned of them, and how far their readings are read."""

import time
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass

import numpy as np
import structlog

from stream_monitor.config import Config, Detection
from stream_monitor.engine import Monitor, Result, State
from stream_monitor.engine.narrator import answer
from stream_monitor.events import Feedback, IncidentEvent, wire
from stream_monitor.kafka.clients import Mark, Partition, Records
from stream_monitor.kafka.health import HealthPicker
from stream_monitor.kafka.silence import KEPT, Silence
from stream_monitor.kafka.snapshot import Applied, Manifest, Snapshot, learning_config
from stream_monitor.kafka.topics import FEED, route

log = structlog.get_logger()

REMEMBERED_VERDICTS = 200
SLOW_SLICE = 100  # records; each may make a fitted detector fit, in about 0.1 s
_QUICK = set(Detection().detectors)
_OWN = "silence."  # marks our arrays among the engine's


@dataclass
class Judged:
    result: Result
    incidents: list[IncidentEvent]
    rejects: list[tuple[int, str]]
    """Each with its index among the records."""
    bad_values: int


class Shard:
    """Follows its partition from worker to worker, as a snapshot and a replay."""

    def __init__(self, config: Config, partition: Partition, manifest: Manifest, position: int):
        self.partition, self.manifest = partition, manifest
        self.position = position
        """The next offset to judge."""
        self.mark: Mark | None = None
        """What this worker last committed."""
        self.unsaved = 0
        """Readings judged since the stored snapshot."""
        self.counts: Counter[str] = Counter()
        """For the metrics, once committed."""
        self.amended = False
        """Whether the manifest has changed since it was stored."""
        self.silence = Silence(config.kafka.silence_after)
        self.health = HealthPicker()
        self.monitor = Monitor(config)
        self._decoder = wire.Decoder(config.channels)

    def __len__(self) -> int:
        return len(self.silence.roster.rows)

    def __contains__(self, turbine_id: str) -> bool:
        return turbine_id in self.silence.roster.rows

    @property
    def turbine_ids(self) -> list[str]:
        return list(self.silence.roster.rows)

    def state(self, turbine_ids: list[str] | None = None) -> State:
        """A copy of what is known of these turbines, or of all."""
        roster = self.silence.roster
        learned = self.monitor.state(self.turbine_ids if turbine_ids is None else turbine_ids)
        entries = roster.table[roster.enrol(learned.turbine_ids)]
        own = {_OWN + name: entries[name].copy() for name in KEPT}
        return State(learned.turbine_ids, learned.arrays | own, learned.layout)

    def restore(self, state: State) -> list[str]:
        """Take on these turbines. Returns what the config makes them learn anew."""
        rows = self.silence.roster.enrol(state.turbine_ids)
        for name in KEPT:
            self.silence.roster.table[name][rows] = state.arrays.get(_OWN + name, 0)
        learned = {name: a for name, a in state.arrays.items() if not name.startswith(_OWN)}
        if not state.turbine_ids:
            return []
        return self.monitor.restore(State(state.turbine_ids, learned, state.layout))

    def snapshot(self) -> tuple[Snapshot, State]:
        """A copy as of now, to go in the slot that the stored snapshot does not use."""
        stored = self.manifest.snapshot
        snapshot = Snapshot(
            offset=self.position,
            config=learning_config(self.monitor.config),
            turbines=len(self),
            taken=time.time(),
            slot=1 - stored.slot if stored else 0,
        )
        return snapshot, self.state()

    def slices(self, records: Records) -> list[Records]:
        """Pieces that are each judged soon enough to keep a transaction and the group alive."""
        if set(self.monitor.config.detection.detectors) <= _QUICK:
            return [records]
        starts = range(0, len(records.offsets), SLOW_SLICE)
        return [records.cut(start, start + SLOW_SLICE) for start in starts]

    def judge(self, records: Records, room: int | None = None) -> Judged:
        """Judge the next records. `room` is how many more turbines the worker may take on."""
        keyed = self.manifest.partitions > 1
        decoded = self._decoder.decode(records.values, records.keys, keys_required=keyed)
        rejects = decoded.rejects
        if refused := self._refused(decoded, room):
            reason = (
                "The worker holds kafka.max_turbines turbines already. "
                "Raise that or add workers, and restart."
            )
            gone = {index for index, _ in rejects} | refused
            rejects = sorted([*rejects, *((index, reason) for index in refused)])
            kept = [index for index in range(len(records.values)) if index not in gone]
            values, keys = [records.values[i] for i in kept], [records.keys[i] for i in kept]
            decoded = self._decoder.decode(values, keys, keys_required=keyed)
        heard = self.silence.hear(decoded.batch)
        result = self.monitor.process(decoded.batch)
        self.position = records.offsets[-1] + 1
        self.unsaved += len(decoded.batch)
        return Judged(result, heard + result.incidents, rejects, decoded.bad_values)

    def _refused(self, decoded: wire.Decoded, room: int | None) -> set[int]:
        """The records of turbines for which there is no room."""
        names, known = decoded.batch.turbine_ids, self.silence.roster.rows
        if all(map(known.__contains__, names)):
            return set()
        new = [index for index, name in enumerate(names) if name not in known]  # as they arrived
        manifest = self.manifest
        if manifest.warm and room is not None:
            self._check_placement(names[new[0]])
        if manifest.capacity is None and room is not None and len(new) > room:
            manifest.capacity, self.amended = len(self) + max(room, 0), True
        if manifest.capacity is None:
            return set()
        outside = np.isin(decoded.batch.turbine, new[manifest.capacity - len(self) :])
        return set(decoded.record[outside].tolist())

    def _check_placement(self, turbine_id: str) -> None:
        if route(turbine_id, self.manifest.partitions)[0] != self.partition.number:
            self.manifest.warm = False
            log.warning(
                "A turbine's readings are not on the partition that its warm start went to, so it "
                "learns anew. Give its producer Java's partitioner (librdkafka: murmur2_random).",
                turbine=turbine_id,
                partition=self.partition.number,
            )

    def apply(self, feedback: Feedback) -> list[IncidentEvent]:
        """Act on a verdict once, and note where among the readings it fell."""
        manifest = self.manifest
        if feedback.feedback_id in manifest.feedback_ids:
            return []
        if feedback.turbine_id == FEED and self.partition.number == 0:
            events = [answer(feedback)]  # the feed is no shard's own, so the first answers for it
        elif feedback.turbine_id not in self:
            return []
        elif not (events := self.silence.apply(feedback)):
            events = self.monitor.apply(feedback)
            manifest.verdicts.append(Applied(self.position, feedback))
        manifest.feedback_ids.append(feedback.feedback_id)
        del manifest.feedback_ids[:-REMEMBERED_VERDICTS]
        self.health.changed(feedback.turbine_id)
        self.amended = True
        log.info("Applied a verdict", incident=feedback.incident_id, verdict=feedback.verdict)
        return events

    def replay(self, records: Records, verdicts: list[Applied]) -> None:
        """Judge records again, using up the verdicts that fell among them."""
        done = 0
        while verdicts and verdicts[0].offset <= records.offsets[-1]:
            applied = verdicts.pop(0)
            before = bisect_left(records.offsets, applied.offset)
            if before > done:
                self.judge(records.cut(done, before))
                done = before
            self.monitor.apply(applied.feedback)
        self.judge(records.cut(done, len(records.offsets)))
