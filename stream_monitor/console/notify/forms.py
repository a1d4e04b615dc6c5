"""An event in the form that each kind of receiver takes."""

import html
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from stream_monitor.console.incidents import Incident
from stream_monitor.console.wording import STATUSES, moment, number, who
from stream_monitor.events import IncidentEvent
from stream_monitor.events.messages import Severity

SLACK_TEXT_LIMIT = 3000
# Alertmanager resolves an alert that is not sent again by its end. With a distant end, an outage
# of the subscriber is not announced as a recovery.
FIRING_FOR = timedelta(days=7)
NOTICE_FOR = timedelta(minutes=10)
CLOCK_ALLOWANCE = timedelta(minutes=1)  # an end must be past by Alertmanager's clock too

Json = dict[str, Any]


def page_of(incident: Incident, console: str | None) -> str | None:
    query = urlencode({"id": incident.incident_id})
    return f"{console.rstrip('/')}/incident?{query}" if console else None


def slack(event: IncidentEvent, incident: Incident, page: str | None) -> Json:
    """Names go in `plain_text`, or escaped, so that none can mention a channel or make a link."""
    headline = f"{who(event.turbine_id)}: {STATUSES[event.status].lower()}"
    if event.status in ("opened", "escalated"):
        headline += f", {event.severity}"
    details = [
        f"{s.name}: {number(s.observed)} {s.unit}".rstrip() + f" (expected {number(s.expected)})"
        for s in event.sensors[:3]
        if s.observed is not None and s.expected is not None
    ]
    details.append(f"Onset {moment(incident.onset)} UTC · {incident.incident_id}")
    blocks = [
        {"type": "section", "text": _plain(f"{headline}\n{event.summary}")},
        {"type": "context", "elements": [_plain(detail) for detail in details]},
    ]
    if page:
        link = {"type": "mrkdwn", "text": f"<{_escaped(page)}|Open in the console>"}
        blocks.append({"type": "context", "elements": [link]})
    # `text` is what a phone's notification shows, and all that Slack's imitators read.
    return {"text": _escaped(f"{headline}. {event.summary}"), "mrkdwn": False, "blocks": blocks}


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)


def _plain(text: str) -> Json:
    fitted = _escaped(text)
    if len(fitted) > SLACK_TEXT_LIMIT:
        fitted = _escaped(html.unescape(fitted[: SLACK_TEXT_LIMIT - 10])) + "…"
    return {"type": "plain_text", "text": fitted, "emoji": False}


def alertmanager(
    incident: Incident, page: str | None, now: datetime, outgrown: Iterable[Severity] = ()
) -> list[Json]:
    """The incident as it stands, for POST /api/v2/alerts.

    Times are the wall clock's: Alertmanager would take a replayed incident as long over.
    """
    past = now - CLOCK_ALLOWANCE
    firing = incident.status == "open" and not incident.shelved(now)
    ends = now + FIRING_FOR if firing else now + NOTICE_FOR if incident.status == "notice" else past
    notes = {
        "summary": incident.summary,
        "onset": incident.onset,
        "sensors": ", ".join(sensor.name for sensor in incident.sensors),
        "acknowledged_by": incident.acknowledged_by,
        "verdict": incident.verdict,
        "shelved_until": incident.shelved_until if incident.shelved(now) else None,
    }
    return [
        {
            "labels": {
                "alertname": f"Turbine{incident.kind.title()}",
                "incident_id": incident.incident_id,
                "turbine_id": incident.turbine_id,
                "severity": severity,
            },
            "annotations": {name: note for name, note in notes.items() if note},
            "startsAt": past,
            "endsAt": ends if severity == incident.severity else past,
            **({"generatorURL": page} if page else {}),
        }
        # Labels are an alert's identity, so each severity that the incident outgrew must end.
        for severity in (*outgrown, incident.severity)
    ]
