"""Giving a verdict with no console: straight from and to the topics."""

import time
from collections.abc import Iterator
from functools import reduce

from stream_monitor.config.kafka import Kafka
from stream_monitor.console.feed import decoded
from stream_monitor.console.incidents import fold
from stream_monitor.console.verdicts import Answer
from stream_monitor.errors import InputError
from stream_monitor.events import IncidentEvent
from stream_monitor.events.ids import turbine_of
from stream_monitor.kafka.sending import send_feedback
from stream_monitor.kafka.subscription import Subscription


def give(settings: Kafka, answer: Answer, wait: float) -> list[IncidentEvent]:
    """Send a verdict. Returns the turbine's events from it on, if they come in `wait` seconds."""
    turbine_id = turbine_of(answer.incident_id)
    with Subscription(settings, ["incidents"]) as topic:

        def poll() -> Iterator[IncidentEvent]:
            events = (e for records in topic.poll() for _, e in decoded(records, IncidentEvent))
            return (event for event in events if event.turbine_id == turbine_id)

        history: list[IncidentEvent] = []
        while not topic.drained:
            history += poll()
        own = [event for event in history if event.incident_id == answer.incident_id]
        if not own:
            raise InputError(_unknown(answer.incident_id, settings, history))
        feedback = answer.feedback(reduce(fold, own[1:], fold(None, own[0])))
        send_feedback(settings, feedback)
        deadline = time.monotonic() + wait
        while time.monotonic() < deadline:
            events = list(poll())
            for index, event in enumerate(events):
                if event.feedback_id == feedback.feedback_id:
                    return events[index:]
    return []


def _unknown(incident_id: str, settings: Kafka, history: list[IncidentEvent]) -> str:
    latest = [event.incident_id for event in history if event.status == "opened"][-3:]
    advice = (
        f"That turbine's latest are {', '.join(latest)}."
        if latest
        else "Check --prefix, or list them: stream-monitor subscribe incidents --from-start --drain"
    )
    return f"There is no incident {incident_id!r} on {settings.topic('incidents')}. {advice}"
