"""An incident as it stands: its events, folded."""

from datetime import datetime
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from stream_monitor.events import Blame, IncidentEvent, Vote
from stream_monitor.events.messages import Kind, Severity, Verdict

Stage = Literal["open", "closed", "notice"]
RANK: dict[Severity, int] = {name: rank for rank, name in enumerate(get_args(Severity))}
STATE_OF_KIND = {"machine": "incident", "sensor": "sensor_fault", "silence": "silent"}


class Incident(Struct, kw_only=True):
    """`shelved_until` and `verdict_at` are on the wall clock; other times are the readings'."""

    incident_id: str
    turbine_id: str
    kind: Kind
    severity: Severity
    """The highest that it reached."""
    status: Stage
    onset: datetime
    opened: datetime | None = None
    closed: datetime | None = None
    summary: str
    sensors: list[Blame]
    score: float | None = None
    detectors: dict[str, Vote] = {}
    acknowledged_by: str | None = None
    shelved_until: datetime | None = None
    verdict: Verdict | None = None
    verdict_by: str | None = None
    verdict_at: datetime | None = None
    verdict_id: str | None = None

    def shelved(self, now: datetime) -> bool:
        return self.status == "open" and self.shelved_until is not None and now < self.shelved_until


def fold(before: Incident | None, event: IncidentEvent) -> Incident:
    """The incident after this event.

    Only the monitor's own events describe the fault or open it. An operator's action may come
    long after the close, when the monitor no longer knows the details.
    """
    incident = before or Incident(
        incident_id=event.incident_id,
        turbine_id=event.turbine_id,
        kind=event.kind,
        severity=event.severity,
        status="closed",
        onset=event.onset,
        summary=event.summary,
        sensors=event.sensors,
    )
    match event.status:
        case "opened" | "escalated" | "notice":
            return replace(
                incident,
                status="notice" if event.status == "notice" else "open",
                kind=event.kind,
                severity=max(incident.severity, event.severity, key=RANK.__getitem__),
                onset=event.onset,
                opened=incident.opened or event.timestamp,
                closed=None,
                summary=event.summary,
                sensors=event.sensors,
                score=event.score,
                detectors=event.detectors,
                acknowledged_by=None,  # what has got worse needs a new look
            )
        case "closed":
            return replace(incident, status="closed", closed=event.timestamp)
        case "acknowledge":
            return replace(incident, acknowledged_by=event.by)
        case "shelve":
            return replace(incident, shelved_until=event.until)
        case verdict:
            return replace(
                incident,
                acknowledged_by=incident.acknowledged_by or event.by,
                verdict=verdict,
                verdict_by=event.by,
                verdict_at=event.timestamp,
                verdict_id=event.feedback_id,
            )
