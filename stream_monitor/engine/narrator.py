"""Incident events, in the operator's words and units."""

import math
from collections.abc import Iterator
from datetime import timedelta

import numpy as np

from stream_monitor.compiled import Array, Record
from stream_monitor.config import Config
from stream_monitor.engine.alarms import Change, Symptom
from stream_monitor.engine.alerts import blamed
from stream_monitor.engine.arrays import Arrays
from stream_monitor.engine.drift import Move
from stream_monitor.engine.ridge import mean_prediction
from stream_monitor.engine.tables import TREND_DETECTORS, Fault
from stream_monitor.events import Blame, Feedback, IncidentEvent, Vote
from stream_monitor.events.ids import incident_id
from stream_monitor.events.messages import Kind, Severity, Status, Verdict
from stream_monitor.events.times import SECOND, to_datetime

STATUS: dict[int, Status] = {
    Change.OPENED: "opened",
    Change.SPREAD: "escalated",
    Change.WORSENED: "escalated",
    Change.CLOSED: "closed",
}
FAULTS = {
    Fault.FROZEN: "is frozen at {value}",
    Fault.OUT_OF_RANGE: "reads {value}, outside its valid range",
    Fault.SENTINEL: "reads {value}, which is an error code and not a measurement",
    Fault.DROPPED_OUT: "has stopped reporting",
}
DONE: dict[Verdict, str] = {
    "acknowledge": "acknowledged the incident",
    "confirm": "confirmed the fault",
    "false-alarm": "marked the incident as a false alarm",
    "new-normal": "accepted this as the new normal",
    "shelve": "shelved the incident",
}
LETTER: dict[Kind, str] = {"machine": "m", "sensor": "s", "rebaseline": "b"}
UNDATED = 10**8 * SECOND  # times this near to 1970 only count the rows of a log


def id_of(turbine_id: str, alarm: np.void, kind: Kind = "machine") -> str:
    return incident_id(turbine_id, int(alarm["opened"]), f"{LETTER[kind]}{alarm['incident']}")


def answer(feedback: Feedback) -> IncidentEvent:
    """The event for a verdict, from the verdict alone."""
    letter = feedback.incident_id.rpartition("-")[2][:1]
    ending = f": {feedback.note}" if feedback.note else "."
    return IncidentEvent(
        incident_id=feedback.incident_id,
        turbine_id=feedback.turbine_id,
        timestamp=feedback.timestamp,
        onset=feedback.timestamp,
        kind=next((kind for kind in LETTER if LETTER[kind] == letter), "silence"),
        status=feedback.verdict,
        severity="info",
        sensors=[],
        summary=f"{feedback.by} {DONE[feedback.verdict]}{ending}",
        by=feedback.by,
        until=feedback.until,
        feedback_id=feedback.feedback_id,
    )


class Narrator:
    def __init__(self, config: Config, turbine_ids: list[str]) -> None:
        self._config, self._turbine_ids = config, turbine_ids
        self._names = config.channels
        self._units = [c.unit for c in (*config.sensors.values(), *config.context.values())]
        self._sensors = list(config.sensors.values())

    def change(self, sheet: Arrays, note: Record) -> IncidentEvent:
        i, c, row = int(note["at"]), int(note["channel"]), int(note["row"])
        status, time = STATUS[int(note["change"])], int(sheet["time"][i])
        if note["symptom"] < Symptom.STEP:
            failed = np.flatnonzero(sheet["faults"][i] >= Fault.FROZEN).tolist()
            sensors = [self._blame(sheet, i, k) for k in dict.fromkeys([c, *failed])]
            return self.event(
                row, note, "sensor", status, time, sensors, self._fault(note, sensors)
            )
        lead = self._blame(sheet, i, c)
        if status == "closed":
            return self.event(row, note, "machine", status, time, [lead], "Back to normal.")
        summary = self._symptom(sheet, note, lead)
        ranked = [k for k in blamed(sheet, np.array([i]))[0].tolist() if k >= 0]
        spread = note["change"] == Change.SPREAD  # the newcomer is seldom the worst
        order = dict.fromkeys([*ranked, c] if spread else [c, *ranked])
        sensors = [lead if k == c else self._blame(sheet, i, k) for k in order]
        summary = f"It has spread: {summary}" if spread else summary
        event = self.event(row, note, "machine", status, time, sensors, summary)
        threshold = np.float32(self._config.detection.threshold)
        scores = zip(self._config.detection.detectors, sheet["detector_scores"][i], strict=True)
        event.score = number(sheet["score"][i], 2)
        event.detectors = {d: Vote(number(s, 2), bool(s >= threshold)) for d, s in scores}
        return event

    def _fault(self, note: Record, sensors: list[Blame]) -> str:
        lead, others = sensors[0], len(sensors) - 1
        if note["change"] == Change.CLOSED:
            return f"{lead.name} is giving sound values again."
        value = (
            "infinity" if lead.observed is None else self._amount(lead.observed, note["channel"], 7)
        )
        ending = f", and {others} more failed with it." if others else "."
        return f"{lead.name} {FAULTS[Fault(note['symptom'])].format(value=value)}{ending}"

    def move(self, arrays: Arrays, move: Move, time: int) -> Iterator[IncidentEvent]:
        """The notice of a re-baseline, and the end of the incident that it settles."""
        s, turbine_id, name = move.sensor, self._turbine_ids[move.row], self._names[move.sensor]
        new = mean_prediction(arrays["grams"][move.row, s], arrays["coefficients"][move.row, s])
        sensors = [Blame(name, number(new), number(new - move.size), self._units[s])]
        why = move.reason.value.format(accept_after=_span(self._config.detection.accept_after))
        decimals = _decimals(move.size)
        levels = (
            f"{level:.{decimals}f} {self._units[s]}".strip() for level in (new - move.size, new)
        )
        summary = "Normal for {} moved from {} to {}: {}.".format(name, *levels, why)
        serial = f"{LETTER['rebaseline']}{arrays['clocks'][move.row]['seen']}.{s}"
        yield IncidentEvent(
            incident_id=incident_id(turbine_id, time, serial),
            turbine_id=turbine_id,
            timestamp=to_datetime(time),
            onset=to_datetime(min(move.since, time)),
            kind="rebaseline",
            status="notice",
            severity="info",
            sensors=sensors,
            summary=summary,
        )
        remaining = [0, *arrays["alarms"]["incident"][move.row]]
        if move.alarm is not None and move.alarm["incident"] not in remaining:
            closing = f"Closed as the new normal: {why}."
            yield self.event(move.row, move.alarm, "machine", "closed", time, sensors, closing)

    def event(
        self, row: int, alarm: np.void, kind: Kind, status: Status, time: int,
        sensors: list[Blame], summary: str,
    ) -> IncidentEvent:  # fmt: skip
        turbine_id = self._turbine_ids[row]
        severity: Severity = "critical" if alarm["critical"] else "warning"
        return IncidentEvent(
            incident_id=id_of(turbine_id, alarm, kind),
            turbine_id=turbine_id,
            timestamp=to_datetime(time),
            onset=to_datetime(min(alarm["onset"], alarm["opened"])),
            kind=kind,
            status=status,
            severity=severity,
            sensors=sensors,
            summary=summary,
        )

    def action(
        self, feedback: Feedback, alarm: np.void | None, channels: list[int]
    ) -> IncidentEvent:
        """An operator's verdict, on an open incident's alarm and channels or on a closed one."""
        event = answer(feedback)
        event.sensors = [Blame(self._names[c], None, None, self._units[c]) for c in channels]
        if alarm is not None:
            event.onset = to_datetime(alarm["onset"])
            event.severity = "critical" if alarm["critical"] else "warning"
        return event

    def _symptom(self, sheet: Arrays, note: np.void, lead: Blame) -> str:
        """What is wrong with the leading sensor. Its `observed` becomes the recent average."""
        i, s, deviation = int(note["at"]), int(note["channel"]), float(note["deviation"])
        sensor, value = self._sensors[s], sheet["values"][i, s]
        for word, side, limit in (
            ("trip", "above", sensor.trip_above), ("trip", "below", sensor.trip_below),
            ("warning", "above", sensor.warn_above), ("warning", "below", sensor.warn_below),
        ):  # fmt: skip
            if limit is not None and (value > limit if side == "above" else value < limit):
                amounts = self._amount(value, s, digits=5), self._amount(limit, s, digits=7)
                return f"{lead.name} is at {amounts[0]}, {side} its {word} limit of {amounts[1]}."
        since = _date(int(note["onset"]), int(sheet["time"][i]))
        harmless = deviation * sheet["sensors"][s]["harm"] < 0
        if note["symptom"] == Symptom.SWINGS or harmless or not abs(deviation) > 0:
            parted = sheet["trend_scores"][i].argmax() == TREND_DETECTORS.index("neighbours")
            how = "out of step with the other sensors" if parted else "fluctuating more than usual"
            return f"{lead.name} has been {how} since {since}."
        lead.observed = number(sheet["expected"][i, s] + deviation)
        side, moving = ("above", "rising") if deviation > 0 else ("below", "falling")
        load = " for this load" if sheet["conditions"][i].any() else ""
        amount = f"{abs(deviation):.{_decimals(deviation)}f} {self._units[s]}".strip()
        trend = f"{moving} since" if note["symptom"] == Symptom.GROWTH else "since"
        return f"{lead.name} is {amount} {side} expected{load}, {trend} {since}."

    def _blame(self, sheet: Arrays, i: int, c: int) -> Blame:
        expected: Array = sheet["expected"][i]
        value = float(sheet["values"][i, c])
        return Blame(
            self._names[c],
            value if math.isfinite(value) else None,
            number(expected[c]) if c < len(expected) else None,
            self._units[c],
        )

    def _amount(self, value: float, c: int, digits: int) -> str:
        return f"{value:.{digits}g} {self._units[c]}".strip()


def number(value: float, decimals: int | None = None) -> float | None:
    """A value for a message: null if it is not finite, and without meaningless digits."""
    if not math.isfinite(value):
        return None
    return float(f"{value:.7g}") if decimals is None else round(float(value), decimals)


def _decimals(size: float) -> int:
    """Enough to show two digits of `size`."""
    return max(1 - math.floor(math.log10(abs(size))), 0) if size else 1


def _date(onset: int, now: int) -> str:
    if 0 <= now < UNDATED:
        return f"step {onset // SECOND}"
    began = to_datetime(onset)
    day = f"{began.day} {began:%B}"
    return day if to_datetime(now) - began > timedelta(days=2) else f"{day} {began:%H:%M} UTC"


def _span(duration: timedelta) -> str:
    for unit, seconds in (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1)):
        if (count := duration.total_seconds() / seconds) >= 1 or seconds == 1:
            return f"{count:.3g} {unit}{'s' * (count != 1)}"
    raise AssertionError
