"""What goes out on the topics and into result files, as JSON."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

Moment = Annotated[datetime, Meta(tz=True)]
Severity = Literal["info", "warning", "critical"]
Kind = Literal["machine", "sensor", "silence", "rebaseline"]
Verdict = Literal["acknowledge", "confirm", "false-alarm", "new-normal", "shelve"]
Status = Literal["opened", "escalated", "closed", "notice", Verdict]
Condition = Literal["healthy", "warming_up", "stopped", "incident", "sensor_fault"]


class Message(Struct, kw_only=True, gc=False):
    schema_version: int = 1


class Blame(Struct, gc=False):
    """A sensor behind an alert or incident, in its own unit."""

    name: str
    observed: float | None
    expected: float | None
    unit: str = ""


class Vote(Struct, gc=False):
    """One detector's view of a reading. The score is null until that detector is ready."""

    score: float | None
    vote: bool


class Alert(Message, kw_only=True):
    """One flagged reading."""

    alert_id: str
    turbine_id: str
    timestamp: Moment
    score: float
    severity: Severity
    incident_id: str | None
    detectors: dict[str, Vote]
    sensors: list[Blame]
    reading: dict[str, float | None]


class IncidentEvent(Message, kw_only=True):
    """One change to an incident.

    On a re-baseline notice, a sensor's `expected` is its old level and `observed` its new one.
    `by`, `until` and `feedback_id` are set on an operator's action.
    """

    incident_id: str
    turbine_id: str
    timestamp: Moment
    onset: Moment
    kind: Kind
    status: Status
    severity: Severity
    sensors: list[Blame]
    summary: str
    score: float | None = None
    detectors: dict[str, Vote] = {}
    by: str | None = None
    until: Moment | None = None
    feedback_id: str | None = None


class Feedback(Message, kw_only=True):
    """An operator's verdict on an incident. `until` ends a shelving."""

    feedback_id: str
    incident_id: str
    turbine_id: str
    timestamp: Moment
    verdict: Verdict
    by: str
    until: Moment | None = None
    note: str = ""


class Band(Struct, gc=False):
    """A sensor's value beside the range expected of a single reading."""

    name: str
    observed: float | None
    expected: float | None
    low: float | None
    high: float | None
    unit: str = ""


class Health(Message, kw_only=True):
    """How a turbine stood at one reading."""

    turbine_id: str
    timestamp: Moment
    condition: Condition
    score: float | None
    sensors: list[Band]


class Rejected(Message, kw_only=True):
    """Input that could not be used: a topic's record, or a file's row."""

    reason: str
    source: str
    """The topic or file."""
    position: int
    """The record's offset, or the file's row."""
    partition: int | None = None
    key: bytes | None = None
    value: bytes | None = None
    """The input itself, as base64."""
