"""The list of incidents: its filter, and its export as CSV."""

import csv
import io
from datetime import UTC, date, datetime, time
from typing import Any, Literal

import msgspec
from pydantic import BaseModel, Field, model_validator

from stream_monitor.console.incidents import Incident, Stage
from stream_monitor.console.store import Store
from stream_monitor.events.messages import Kind, Severity
from stream_monitor.events.times import to_microseconds

COLUMNS = (
    *("incident_id", "turbine_id", "kind", "severity", "status", "onset", "opened", "closed"),
    *("score", "sensors", "summary", "verdict", "verdict_by", "verdict_at", "note"),
)
# A spreadsheet runs a cell that starts with one of these. The quote is escaped too, so that a
# reader can always take one off.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


class Filter(BaseModel, extra="forbid"):
    """Which incidents to list."""

    q: str | None = None
    turbine: str | None = None
    status: Stage | None = None
    kind: Kind | None = None
    severity: Severity | None = None
    verdict: Literal["confirm", "false-alarm", "new-normal", "none"] | None = None
    since: date | None = None
    until: date | None = None
    limit: int | None = Field(default=None, ge=1, lt=2**31)
    offset: int = Field(default=0, ge=0, lt=2**31)

    @model_validator(mode="before")
    @classmethod
    def _blank_is_any(cls, data: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in data.items() if value != ""}

    def select(self, store: Store) -> list[Incident]:
        return store.incidents(*self._sql(), self.limit or -1, self.offset)

    def count(self, store: Store) -> int:
        return store.count(*self._sql())

    def _sql(self) -> tuple[str, list[object]]:
        tests = [
            ("turbine_id = ?", self.turbine),
            ("status = ?", self.status),
            ("kind = ?", self.kind),
            ("severity = ?", self.severity),
            ("ifnull(verdict, 'none') = ?", self.verdict),
            ("onset >= ?", _moment(self.since, time.min)),
            ("onset <= ?", _moment(self.until, time.max)),
            *(("instr(words, ?)", word) for word in (self.q or "").casefold().split()[:20]),
        ]
        tests = [(test, value) for test, value in tests if value is not None]
        return " AND ".join(test for test, _ in tests) or "TRUE", [value for _, value in tests]


def _moment(day: date | None, clock: time) -> int | None:
    return to_microseconds(datetime.combine(day, clock, UTC)) if day else None


def export(store: Store, incidents: list[Incident]) -> bytes:
    """A row per incident, with the byte order mark that Excel needs to read UTF-8."""
    text = io.StringIO()
    table = csv.writer(text, quoting=csv.QUOTE_ALL)
    table.writerow(COLUMNS)
    for incident in incidents:
        row = msgspec.to_builtins(incident)
        row["sensors"] = ", ".join(sensor.name for sensor in incident.sensors)
        if incident.verdict_id:
            sent = store.feedback(incident.incident_id).get(incident.verdict_id)
            row["note"] = sent and sent.note
        table.writerow(_as_text(row.get(column)) for column in COLUMNS)
    return text.getvalue().encode("utf-8-sig")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
