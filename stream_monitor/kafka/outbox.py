"""Turning judgements into the records of a transaction."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

import msgspec
import numpy as np

from stream_monitor.config.kafka import Stream
from stream_monitor.engine import Outcome, Result
from stream_monitor.events import Health, IncidentEvent, Rejected
from stream_monitor.kafka.clients import Records
from stream_monitor.kafka.lease import Lease
from stream_monitor.kafka.metrics import Metrics
from stream_monitor.kafka.shard import Judged
from stream_monitor.kafka.topics import route

# What is quoted of a rejected record must fit in another, as base64.
QUOTED_KEY, QUOTED_VALUE = 10_000, 600_000
QUOTED_REASON = 2000

_encode = msgspec.json.Encoder().encode


class Outbox:
    """Alerts, incidents and rejects open a transaction. Health waits for the next one."""

    def __init__(self, lease: Lease, metrics: Metrics) -> None:
        self._lease, self._metrics = lease, metrics
        self._health: list[tuple[int, bytes, bytes]] = []
        self._counts: Counter[str] = Counter()
        self._oldest = math.inf

    def judged(self, records: Records, judged: Judged, health: Sequence[Health]) -> None:
        # These counts stay with the shard, which may carry them through a rebalance uncommitted.
        result, counts = judged.result, self._lease.shards[records.partition.number].counts
        outcomes = np.bincount(result.outcome, minlength=max(Outcome) + 1).tolist()
        counts["readings"] += len(result.outcome)
        counts["repeats"] += outcomes[Outcome.REPEAT]
        counts["empty_readings"] += outcomes[Outcome.NO_VALUES]
        counts["bad_values"] += judged.bad_values
        self._oldest = min([self._oldest, *records.times[:1]])
        self._alerts(result)
        self.incidents(judged.incidents)
        self.rejects(records, judged.rejects)
        self._health += self._keyed("health", health)

    def _alerts(self, result: Result) -> None:
        flagged = result.batch.turbine[result.flagged].tolist()
        if flagged:
            names, count = result.batch.turbine_ids, self._lease.topics["alerts"].partitions
            homes = {index: route(names[index], count) for index in set(flagged)}
            # Lines are made a piece at a time, so a storm is never all in memory.
            lines = chain.from_iterable(piece.splitlines() for piece in result.alert_lines())
            pairs = zip(map(homes.__getitem__, flagged), lines, strict=True)
            self._lease.send("alerts", ((number, key, line) for (number, key), line in pairs))
            self._counts["alerts"] += len(flagged)

    def incidents(self, events: Sequence[IncidentEvent]) -> None:
        if events:
            self._lease.send("incidents", self._keyed("incidents", events))
            self._counts["incident_events"] += len(events)

    def rejects(self, records: Records, rejects: Sequence[tuple[int, str]]) -> None:
        if rejects:
            number = records.partition.number % self._lease.topics["rejected"].partitions
            messages = (_rejected(records, index, reason) for index, reason in rejects)
            self._lease.send("rejected", ((number, m.key, _encode(m)) for m in messages))
            self._counts["rejects"] += len(rejects)

    def _keyed(
        self, stream: Stream, messages: Iterable[Health | IncidentEvent]
    ) -> list[tuple[int, bytes, bytes]]:
        count = self._lease.topics[stream].partitions
        return [(*route(message.turbine_id, count), _encode(message)) for message in messages]

    def commit(self) -> None:
        if self._health:
            self._lease.send("health", self._health)
        self._lease.commit()
        for shard in self._lease.shards.values():
            self._counts += shard.counts
            shard.counts.clear()
        self._metrics.add(self._counts)
        if 0 < self._oldest < math.inf:
            self._metrics.latency.observe(max(time.time() - self._oldest, 0))
        self._health, self._counts, self._oldest = [], Counter(), math.inf


def _rejected(records: Records, index: int, reason: str) -> Rejected:
    key, value, reason = records.keys[index], records.values[index], reason[:QUOTED_REASON]
    if value and len(value) > QUOTED_VALUE:
        reason += f" (Only the first {QUOTED_VALUE} of its {len(value)} bytes are quoted.)"
    return Rejected(
        reason=reason,
        source=records.partition.topic,
        partition=records.partition.number,
        position=records.offsets[index],
        key=key and key[:QUOTED_KEY],
        value=value and value[:QUOTED_VALUE],
    )
