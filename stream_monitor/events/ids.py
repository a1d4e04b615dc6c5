"""Ids that depend only on a turbine's readings, so a file and a topic give the same ones."""

from stream_monitor.errors import InputError
from stream_monitor.events.times import SECOND


def alert_id(turbine_id: str, time: int, serial: int) -> str:
    return f"{turbine_id}:{time // SECOND}-r{serial}"


def incident_id(turbine_id: str, time: int, serial: int | str) -> str:
    return f"{turbine_id}:{time // SECOND}-{serial}"


def turbine_of(incident: str) -> str:
    turbine_id, _, rest = incident.rpartition(":")
    if not turbine_id or "-" not in rest:
        raise InputError(f"{incident!r} is not an incident id; one looks like T-017:1798884000-3")
    return turbine_id
