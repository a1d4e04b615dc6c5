"""What an operator may say of an incident, from the page or the command line."""

from datetime import UTC, datetime, timedelta
from typing import Annotated
from uuid import uuid4

from pydantic import StringConstraints, field_validator

from stream_monitor.config.section import Duration, Section
from stream_monitor.console.incidents import Incident
from stream_monitor.errors import InputError
from stream_monitor.events import Feedback
from stream_monitor.events.messages import Verdict

USUAL_SHELVING = timedelta(hours=8)  # one shift
LONGEST_SHELVING = timedelta(days=30)  # so that nothing is put away and forgotten


class Answer(Section):
    """An operator's verdict, as given."""

    incident_id: str
    verdict: Verdict
    by: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
    note: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)] = ""
    duration: Duration | None = None

    @field_validator("duration", mode="before")
    @classmethod
    def _has_a_unit(cls, value: object) -> object:
        # Someone who types 8 means hours, and would get seconds.
        if isinstance(value, str) and not value.strip()[-1:].isalpha():
            raise ValueError("give a unit, as in 90m, 8h or 2d")
        return value

    def feedback(self, incident: Incident) -> Feedback:
        """The message for the feedback topic, if the verdict fits the incident."""
        if incident.status == "notice":
            raise InputError(f"{self.incident_id!r} is a re-baseline notice and takes no verdict.")
        now = datetime.now(UTC)
        return Feedback(
            feedback_id=uuid4().hex,
            incident_id=incident.incident_id,
            turbine_id=incident.turbine_id,
            timestamp=now,
            verdict=self.verdict,
            by=self.by,
            until=self._shelved_until(incident, now),
            note=self.note,
        )

    def _shelved_until(self, incident: Incident, now: datetime) -> datetime | None:
        if self.verdict != "shelve":
            if self.duration:
                raise InputError(f"Only shelve takes a duration, not {self.verdict}.")
            return None
        if incident.status != "open":
            raise InputError(f"{self.incident_id!r} has closed, so there is nothing to shelve.")
        duration = self.duration or USUAL_SHELVING
        if duration > LONGEST_SHELVING:
            raise InputError(f"An incident can be shelved for {LONGEST_SHELVING.days}d at most.")
        return now + duration
