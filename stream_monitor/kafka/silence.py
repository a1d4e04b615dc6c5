"""Incidents for a turbine, or the whole feed, that has stopped sending."""

from datetime import timedelta
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from stream_monitor.compiled import kernel
from stream_monitor.engine.narrator import answer
from stream_monitor.engine.verdicts import ENDING
from stream_monitor.events import Feedback, IncidentEvent, ReadingBatch
from stream_monitor.events.ids import incident_id
from stream_monitor.events.messages import Status
from stream_monitor.events.times import SECOND, to_datetime
from stream_monitor.kafka.roster import Roster
from stream_monitor.kafka.snapshot import Silences
from stream_monitor.kafka.topics import FEED

MISSED = 5  # usual intervals without a reading that make a silence
UNKNOWN_PACE = 3600.0  # seconds allowed to a turbine that has sent one reading
PACE_STEP = 1.1  # the usual interval moves by this factor at most, so a wrong date cannot drag it
LATEST = 253_402_300_799 * SECOND  # the last second that a timestamp can name

KEPT = ("heard", "last", "interval")
_FIELDS = np.dtype([("heard", "i8"), ("last", "i8"), ("interval", "f8"), ("quiet", "f8")])


@kernel
def _hear(table: NDArray[Any], rows: NDArray[np.int64], time: NDArray[np.int64]) -> None:
    for i in range(len(rows)):
        entry = table[rows[i]]
        step = (time[i] - entry.last) / SECOND
        if entry.heard and step > 0:
            low, high = entry.interval / PACE_STEP, entry.interval * PACE_STEP
            if entry.heard < MISSED or not entry.interval:
                low, high = 0.0, entry.interval or step  # at first, trust the shortest
            entry.interval = min(max(step, low), high)
        entry.heard += 1
        entry.last, entry.quiet = time[i], 0.0


class Silence:
    """Watches one partition's turbines. Its clock is the time that the caller says has passed."""

    def __init__(self, shortest: timedelta) -> None:
        self.roster = Roster(_FIELDS)
        self._shortest = shortest.total_seconds()
        self._open: set[int] = set()
        self._dismissed: set[int] = set()
        self._feed: tuple[int, int] | None = None
        self._feed_quiet = 0.0
        self.changed = False
        """Whether `stored` differs from when this was last cleared."""

    @property
    def stored(self) -> Silences:
        return Silences(open=sorted(self._open), dismissed=sorted(self._dismissed), feed=self._feed)

    @stored.setter
    def stored(self, silences: Silences) -> None:
        known = range(len(self.roster.rows))
        self._open = {row for row in silences.open if row in known}
        self._dismissed = {row for row in silences.dismissed if row in known}
        self._feed = silences.feed

    @property
    def heard_any(self) -> bool:
        return bool(self.roster.table["heard"].any())

    def inherit(self, other: "Silence") -> None:
        """Take over the silences that `other` has open for the turbines that are here."""
        names, rows = list(other.roster.rows), self.roster.rows
        for mine, theirs in ((self._open, other._open), (self._dismissed, other._dismissed)):
            mine.update(rows[names[row]] for row in theirs if names[row] in rows)

    def hear(self, batch: ReadingBatch) -> list[IncidentEvent]:
        """Note these readings, and close the silences that they end."""
        rows, events = self.roster.enrol(batch.turbine_ids), []
        if self._open or self._dismissed:
            for index in np.flatnonzero(np.isin(rows, [*self._open, *self._dismissed])).tolist():
                name, row = batch.turbine_ids[index], int(rows[index])
                if row in self._open:
                    first = int(batch.time[np.argmax(batch.turbine == index)])
                    events.append(self._event(name, "closed", first))
                self._open.discard(row)
                self._dismissed.discard(row)
                self.changed = True
        _hear(self.roster.table, rows[batch.turbine], batch.time)
        return events

    def wait(self, seconds: float, feed_moved: bool, owns_feed: bool) -> list[IncidentEvent]:
        """Let time pass in which every reading that was sent has been heard."""
        table, events = self.roster.table, []
        limits = self._limits(table)
        watched = table["heard"] > 0
        watched[[*self._open, *self._dismissed]] = False
        self._feed_quiet += seconds
        if feed_moved:
            # An outage of the whole feed is not held against each turbine.
            table["quiet"] += np.minimum(self._feed_quiet, limits / 3)
            if self._feed:
                back = self._feed[1] + int(self._feed_quiet * SECOND)
                events.append(self._event(FEED, "closed", back))
            self._feed, self._feed_quiet = None, 0.0
            if overdue := np.flatnonzero(watched & (table["quiet"] > limits)).tolist():
                self._open.update(overdue)
                names = list(self.roster.rows)
                events += [self._event(names[row], "opened") for row in overdue]
        elif owns_feed and not self._feed and self.heard_any:
            among = watched if watched.any() else table["heard"] > 0
            if self._feed_quiet > limits[among].min():
                onset = int(np.quantile(table["last"][among], 0.5, method="higher"))
                self._feed = onset, onset + int(self._feed_quiet * SECOND)
                self._feed_quiet = 0.0
                events.append(self._event(FEED, "opened"))
        self.changed |= bool(events)
        return events

    def apply(self, feedback: Feedback) -> list[IncidentEvent]:
        """Answer a verdict on an open silence. Dismissing a turbine's retires it until it sends."""
        name = feedback.turbine_id
        row = self.roster.rows.get(name, -1)
        if row not in self._open:
            return []
        opened = self._event(name, "opened")
        if opened.incident_id != feedback.incident_id:
            return []
        action = replace(answer(feedback), onset=opened.onset, severity=opened.severity)
        if feedback.verdict not in ENDING:
            return [action]
        self._open.remove(row)
        self._dismissed.add(row)
        summary = f"{name} is not expected to send."
        closed = replace(opened, status="closed", summary=summary)
        return [action, closed]

    def _limits(self, entries: NDArray[Any]) -> NDArray[np.float64]:
        usual = entries["interval"]
        return np.maximum(np.where(usual > 0, MISSED * usual, UNKNOWN_PACE), self._shortest)

    def _event(self, name: str, status: Status, time: int | None = None) -> IncidentEvent:
        if name == FEED and self._feed:
            (onset, reported), who, serial = self._feed, "The whole feed", f"f{self._feed[1]}"
        else:
            entry = self.roster.table[self.roster.rows[name]]
            onset, who, serial = int(entry["last"]), name, f"q{entry['heard']}"  # s is a sensor's
            reported = onset + int(self._limits(entry) * SECOND)
        span = timedelta(seconds=round((reported - onset) / SECOND))
        return IncidentEvent(
            incident_id=incident_id(name, onset, serial),
            turbine_id=name,
            timestamp=to_datetime(min(reported if time is None else max(reported, time), LATEST)),
            onset=to_datetime(onset),
            kind="silence",
            status=status,
            severity="critical" if name == FEED else "warning",
            sensors=[],
            summary=f"{who} is sending again."
            if status == "closed"
            else f"{who} has sent nothing for {span}.",
        )
