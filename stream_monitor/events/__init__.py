"""Readings in, messages out."""

from stream_monitor.events.batch import ReadingBatch
from stream_monitor.events.messages import (
    Alert,
    Band,
    Blame,
    Feedback,
    Health,
    IncidentEvent,
    Rejected,
    Vote,
)

__all__ = [
    "Alert",
    "Band",
    "Blame",
    "Feedback",
    "Health",
    "IncidentEvent",
    "ReadingBatch",
    "Rejected",
    "Vote",
]
