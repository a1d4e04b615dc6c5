"""Incident events, joined into incidents."""

from collections.abc import Iterable
from dataclasses import dataclass

from stream_monitor.events import IncidentEvent
from stream_monitor.events.times import to_microseconds

_SEVERITIES = ("info", "warning", "critical")


@dataclass
class Incident:
    """One incident. Times are microseconds."""

    first: IncidentEvent
    worst: IncidentEvent
    """The latest opening or escalation."""
    closed: int | None = None

    @property
    def turbine_id(self) -> str:
        return self.first.turbine_id

    @property
    def onset(self) -> int:
        return to_microseconds(self.first.onset)

    @property
    def opened(self) -> int:
        return to_microseconds(self.first.timestamp)

    def end(self, end_of_log: int) -> int:
        return max(end_of_log, self.opened) if self.closed is None else self.closed

    def gravity(self, end_of_log: int) -> tuple[bool, int, int]:
        """For ranking: the machine before its sensors, then by severity, then by duration."""
        severity = _SEVERITIES.index(self.worst.severity)
        return self.first.kind == "machine", severity, self.end(end_of_log) - self.opened


def gather(events: Iterable[IncidentEvent]) -> list[Incident]:
    """The incidents of these events, in order of opening. Re-baseline notices are not incidents."""
    incidents: dict[str, Incident] = {}
    for event in events:
        if event.status in ("opened", "escalated"):
            incidents.setdefault(event.incident_id, Incident(event, event)).worst = event
        elif event.status == "closed" and event.incident_id in incidents:
            incidents[event.incident_id].closed = to_microseconds(event.timestamp)
    return sorted(incidents.values(), key=lambda incident: incident.opened)
