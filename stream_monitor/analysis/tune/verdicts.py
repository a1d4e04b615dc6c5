"""Operators' verdicts, from incident events or from the console's export."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from stream_monitor.analysis.incidents import gather
from stream_monitor.errors import InputError
from stream_monitor.events import IncidentEvent
from stream_monitor.events.ids import turbine_of
from stream_monitor.events.times import to_microseconds
from stream_monitor.logs import read_table, select

# `new-normal` ends the matter too, but says neither that it was a fault nor that it was nothing.
_FINAL = ("confirm", "false-alarm", "new-normal")
_SOURCES = "the console's CSV export, or `subscribe incidents --from-start --drain --json`"
_COLUMNS = ("incident_id", "kind", "onset", "closed", "verdict")
_NO_END = 2**62


@dataclass(frozen=True)
class Verdict:
    """A stretch of one turbine that an operator looked at."""

    turbine_id: str
    start: int
    end: int
    fault: bool


def read_verdicts(path: Path) -> list[Verdict]:
    """Confirmed incidents and false alarms, earliest first."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. --verdicts takes {_SOURCES}.")
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data), "replace")
    is_json = text.lstrip().startswith("{")
    verdicts = list(_of_events(_events(path, text.split("\n"))) if is_json else _of_export(path))
    if not verdicts:
        raise InputError(f"{path} holds no confirm or false-alarm verdict. Give {_SOURCES}.")
    return sorted(verdicts, key=lambda verdict: verdict.start)


def _events(path: Path, lines: Iterable[str]) -> list[IncidentEvent]:
    events = []
    for number, line in enumerate(lines, 1):
        try:
            events += [msgspec.json.decode(line, type=IncidentEvent)] if line.strip() else []
        except msgspec.DecodeError as error:
            raise InputError(f"{path}, line {number}: not an incident event: {error}.") from None
    return events


def _of_events(events: list[IncidentEvent]) -> Iterator[Verdict]:
    last = {event.incident_id: event for event in events if event.status in _FINAL}
    for incident in gather(events):
        event = last.get(incident.first.incident_id)
        if event and event.status != "new-normal" and incident.first.kind != "silence":
            end = incident.end(_NO_END)
            yield Verdict(incident.turbine_id, incident.onset, end, event.status == "confirm")


def _of_export(path: Path) -> Iterator[Verdict]:
    frame = read_table(path).frame.fillna("")
    found = {name: select(name, list(frame.columns)) for name in _COLUMNS}
    if absent := [name for name in _COLUMNS if not found[name]]:
        raise InputError(f"{path} has no column {', '.join(absent)}. --verdicts takes {_SOURCES}.")
    rows = frame[[columns[0] for columns in found.values()]].astype(str).to_numpy()
    for incident_id, kind, onset, closed, verdict in rows:
        if (said := verdict.lower()) in ("confirm", "false-alarm") and kind != "silence":
            try:
                start, end = _time(onset), _time(closed) if closed else _NO_END
            except ValueError:
                raise InputError(
                    f"{path}: the times of {incident_id} are not like 2027-01-02T10:00:00Z. "
                    "Give the export as the console wrote it."
                ) from None
            # The export puts a quote before text that a spreadsheet would take for a formula.
            turbine_id = turbine_of(incident_id.removeprefix("'"))
            yield Verdict(turbine_id, start, end, said == "confirm")


def _time(text: str) -> int:
    moment = datetime.fromisoformat(text)
    return to_microseconds(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
