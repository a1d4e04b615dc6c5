"""Messages and stand-ins that the console's tests share."""

import time
from datetime import UTC, datetime, timedelta

from stream_monitor.events import Band, Blame, Health, IncidentEvent, Vote

# Reading times are far from the wall clock, as in a replay.
THEN = datetime(2016, 3, 1, tzinfo=UTC)
ODD_NAME = '=1+1 <img src=x onerror="document.title=1"> &amp; ../%2F?#<!channel>'


def minute(n):
    return THEN + timedelta(minutes=n)


def event(status="opened", turbine="T-1", at=10, serial=1, **changes):
    fields = {
        "incident_id": f"{turbine}:100-{serial}",
        "turbine_id": turbine,
        "timestamp": minute(at),
        "onset": minute(5),
        "kind": "rebaseline" if status == "notice" else "machine",
        "status": status,
        "severity": "warning",
        "sensors": [Blame("temperature_c", 98.0, 85.0, "°C")],
        "summary": "temperature_c is 13 °C above expected.",
        "score": 6.5,
        "detectors": {"zscore": Vote(6.5, True), "iqr": Vote(None, False)},
    }
    return IncidentEvent(**fields | changes)


def action(verdict, turbine="T-1", **changes):
    """As the monitor answers on an incident of which it has kept no details."""
    now = datetime.now(UTC)
    fields = {"timestamp": now, "onset": now, "severity": "info", "sensors": [], "summary": verdict}
    return event(verdict, turbine, **fields | {"by": "Ana", "feedback_id": verdict} | changes)


def health(turbine="T-1", at=10, condition="healthy", observed=86.0, sensor="temperature_c"):
    band = Band(sensor, observed, 85.0, 80.0, 90.0, "°C")
    return Health(
        turbine_id=turbine, timestamp=minute(at), condition=condition, score=0.3, sensors=[band]
    )


def publish(store, *messages, ago=0):
    store.add([(message, time.time() - ago) for message in messages])


class Outbox(list):
    """A link that keeps what is sent."""

    name = "plant"
    trouble = None
    send = list.append


def eventually(check, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found
