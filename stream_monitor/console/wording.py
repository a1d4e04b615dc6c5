"""Times, numbers and statuses, as people read them on a page or in a chat."""

from datetime import UTC, datetime, timedelta

from stream_monitor.kafka.topics import FEED

NOTHING = "\N{EN DASH}"
STATUSES = {
    "opened": "Opened",
    "escalated": "Escalated",
    "closed": "Closed",
    "notice": "Re-baselined",
    "acknowledge": "Acknowledged",
    "shelve": "Shelved",
    "confirm": "Confirmed",
    "false-alarm": "False alarm",
    "new-normal": "New normal",
}
KINDS = {
    "machine": "Machine",
    "sensor": "Sensor",
    "silence": "Silence",
    "rebaseline": "Re-baseline",
}


def who(turbine_id: str) -> str:
    return "Whole feed" if turbine_id == FEED else turbine_id


def moment(time: datetime | None, seconds: bool = False) -> str:
    if time is None:
        return NOTHING
    return time.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S" if seconds else "%Y-%m-%d %H:%M")


def roughly(span: timedelta) -> str:
    seconds = max(span.total_seconds(), 0)
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{seconds:.0f} s"


def number(value: float | None) -> str:
    if value is None:
        return NOTHING
    if 1000 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:#.3g}".rstrip(".") if value else "0"
