"""Which events are posted, and when. No I/O but the `post` it is given, and no clock."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from msgspec.structs import replace

from stream_monitor.config.console import Console
from stream_monitor.console.incidents import RANK, Incident, fold
from stream_monitor.console.notify import forms
from stream_monitor.events import IncidentEvent
from stream_monitor.events.messages import Severity
from stream_monitor.events.times import MICROSECOND

RESEND_EVERY = timedelta(minutes=1)  # Alertmanager forgets its alerts when it restarts
ALERTS_PER_POST = 100


@dataclass
class _Open:
    incident: Incident
    alarm: IncidentEvent
    """The event that last said what is wrong."""
    severities: set[Severity] = field(default_factory=set)


class Notifier:
    """Holds only what can be rebuilt by recalling the incidents topic."""

    def __init__(self, settings: Console, post: Callable[[object], None]) -> None:
        self._webhook = settings.webhook
        self._console = str(settings.url) if settings.url else None
        self._post = post
        self._open: dict[str, _Open] = {}
        self._shelf: dict[str, datetime] = {}
        self._resent: datetime | None = None

    def recall(self, event: IncidentEvent, settled: datetime) -> None:
        """Take note of an event that was dealt with before, when `settled` gave this time."""
        self._note(event)
        if event.until and event.until <= settled:
            self._shelf.pop(event.incident_id, None)

    def settled(self, now: datetime) -> datetime:
        """Every shelving that ended by this time has been announced."""
        return min([now, *(until - MICROSECOND for until in self._shelf.values())])

    def deliver(self, event: IncidentEvent, now: datetime) -> bool:
        """Post an event, unless it is to be kept quiet. Says whether it was posted."""
        current = self._note(event)
        if event.status in ("opened", "escalated"):
            if current.incident.shelved(now):
                return False
            self._shelf.pop(event.incident_id, None)
        return self._announce(event, current, now)

    def announce_open(self, now: datetime) -> list[IncidentEvent]:
        """Tell a new receiver what is wrong already."""
        waiting = [key for key in self._open if key not in self._shelf]
        return self._remind(waiting, "Still open", now)

    def tick(self, now: datetime) -> list[IncidentEvent]:
        """Do what has fallen due. Returns the reminders posted for shelvings that have ended."""
        ended = [key for key, until in self._shelf.items() if until <= now]
        reminders = self._remind(ended, "No longer shelved", now)
        due = not self._resent or abs(now - self._resent) >= RESEND_EVERY
        if due and self._webhook.format == "alertmanager":
            firing = [c for key, c in self._open.items() if key not in self._shelf]
            alerts = [a for c in firing if self._wanted(c) for a in self._alerts(c, set(), now)]
            for start in range(0, len(alerts), ALERTS_PER_POST):
                self._post(alerts[start : start + ALERTS_PER_POST])
            self._resent = now
        return reminders

    def _note(self, event: IncidentEvent) -> _Open:
        key = event.incident_id
        current = self._open.pop(key, None) or _Open(fold(None, event), event)
        current.incident = fold(current.incident, event)
        if event.status in ("opened", "escalated"):
            current.alarm = event
            current.severities.add(current.incident.severity)
        if current.incident.status != "open":
            self._shelf.pop(key, None)
            return current
        if event.status == "shelve" and event.until:
            self._shelf[key] = event.until
        self._open[key] = current
        return current

    def _remind(self, keys: list[str], why: str, now: datetime) -> list[IncidentEvent]:
        posted = []
        for key in keys:
            current = self._open[key]
            reminder = replace(current.alarm, summary=f"{why}: {current.alarm.summary}")
            if self._announce(reminder, current, now):
                posted.append(reminder)
            self._shelf.pop(key, None)
        return posted

    def _wanted(self, current: _Open) -> bool:
        # By the incident's highest severity, so that whoever heard of it also hears of its end.
        return RANK[current.incident.severity] >= RANK[self._webhook.min_severity]

    def _announce(self, event: IncidentEvent, current: _Open, now: datetime) -> bool:
        if not self._wanted(current):
            return False
        incident = current.incident
        match self._webhook.format:
            case "json":
                self._post(event)
            case "slack":
                self._post(forms.slack(event, incident, forms.page_of(incident, self._console)))
            case "alertmanager":
                self._post(self._alerts(current, current.severities - {incident.severity}, now))
        return True

    def _alerts(self, current: _Open, outgrown: set[Severity], now: datetime) -> list[forms.Json]:
        page = forms.page_of(current.incident, self._console)
        return forms.alertmanager(current.incident, page, now, outgrown)
