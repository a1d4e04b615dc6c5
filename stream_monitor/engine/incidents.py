"""From evidence that lasts to incidents: one per fault, however many sensors show it."""

from enum import IntEnum

import numpy as np

from stream_monitor.compiled import Array, loop, record
from stream_monitor.engine.arrays import Arrays, stage
from stream_monitor.engine.baseline import difference
from stream_monitor.engine.panel import CRITICAL, past_limit
from stream_monitor.engine.tables import Fault, Outcome
from stream_monitor.events import ReadingBatch

RELIEF = 0.25  # pressure lost per reading without evidence, so that evidence need not be unbroken
CALM = 0.5  # share of the threshold under which a reading counts as quiet
QUIET_SHARE = 10  # an incident closes after this share of a warm-up in quiet...
SHORTEST_QUIET = 30  # ...or this many readings
LEAN = 0.5  # spreads; the cumulative sum that dates the onset ignores shifts smaller than this
ERRATIC = 0.6  # share of the mean size of the deviations that their mean falls short of
AVERAGED = 64  # readings behind a reported deviation


class Change(IntEnum):
    OPENED = 0
    SPREAD = 1
    WORSENED = 2
    CLOSED = 3


CHANGE = record(
    at="i8",  # the reading, on the sheet
    row="i8",
    channel="i8",
    change="u1",
    fault="u1",  # for a sensor incident
    sensor_fault="?",
    critical="?",
    erratic="?",  # the sensor swings about more than it is off
    incident="i8",
    opened="i8",
    onset="i8",
    deviation="f8",
)


def room(batch: ReadingBatch) -> Arrays:
    """Room for the most changes that a batch can cause: an alarm has three in a quiet spell."""
    each = min(len(batch), 3 * (len(batch) // SHORTEST_QUIET + len(batch.turbine_ids)))
    return {"changes": np.empty(2 * batch.values.shape[1] * each, CHANGE)}


@loop
def quiet_spell(warmup: int) -> int:
    return max(warmup // QUIET_SHARE, SHORTEST_QUIET)


@stage
@loop
def track(
    runs: Array, settings: Array, sensors: Array, changes: Array,
    baselines: Array, watches: Array, alarms: Array, fault_alarms: Array,
    outcome: Array, time: Array, serial: Array, ordinal: Array, values: Array, faults: Array,
    expected: Array, standard: Array, evidence: Array, incident: Array,
) -> int:  # fmt: skip
    """Raise and clear each sensor's alarms. Writes `changes`, and returns how many."""
    rule, count = settings[0], 0
    spell, threshold = quiet_spell(rule.warmup), np.float32(rule.threshold)
    for run in runs:
        row = run.row
        for i in range(run.start, run.stop):
            judged = outcome[i] == Outcome.JUDGED
            for s in range(len(sensors) if outcome[i] != Outcome.REPEAT else 0):
                watch, alarm, strength = watches[row, s], alarms[row, s], evidence[i, s]
                if judged:
                    _lean(watch, standard[i, s], time[i])
                if abs(strength) < threshold and not (
                    watch.pressure or watch.astray or alarm.incident
                ):
                    continue
                if faults[i, s] == Fault.NONE and judged or strength:
                    deviation = difference(values[i, s], expected[i, s], sensors[s].angle)
                    _press(watch, strength, threshold, deviation, time[i], spell)
                    past = past_limit(sensors[s], values[i, s], faults[i, s], outcome[i])
                    change = _react(
                        alarms[row], s, watch, strength, threshold, past, spell, time[i], serial[i]
                    )
                    if change >= 0:
                        count = _note(changes, count, i, row, s, change, alarm, watch.deviation)
                        changes[count - 1].erratic = abs(watch.deviation) < ERRATIC * watch.size
                    if alarm.incident and alarm.quiet >= spell:
                        alarm.incident, watch.pressure, watch.heat = 0, 0, 0
                    if (
                        alarm.incident and alarm.quiet < SHORTEST_QUIET or watch.astray >= spell
                    ) and baselines[row, s].ready:
                        baselines[row, s].barred = ordinal[i] + 1
            broken = False
            for c in range(faults.shape[1]):
                alarm = fault_alarms[row, c]
                if (alarm.incident or faults[i, c] >= Fault.FROZEN) and outcome[
                    i
                ] != Outcome.REPEAT:
                    change = _react_to_fault(
                        fault_alarms[row], c, faults[i, c], spell, time[i], serial[i]
                    )
                    if change >= 0:
                        count = _note(changes, count, i, row, c, change, alarm, np.nan)
                        changes[count - 1].sensor_fault, changes[count - 1].fault = (
                            True,
                            faults[i, c],
                        )
                    if alarm.quiet >= spell:
                        alarm.incident = 0
                broken |= alarm.incident != 0
            mark, strongest = incident[i], -np.inf
            mark.incident, mark.sensor_fault = 0, broken
            for s in range(len(sensors)):
                if alarms[row, s].incident and evidence[i, s] > strongest:
                    mark.incident, mark.opened = alarms[row, s].incident, alarms[row, s].opened
                    strongest = evidence[i, s]
    return count


@loop
def _lean(watch: Array, residual: float, time: int) -> None:
    """Page's cumulative sum, both ways at once. It last stood at 0 when the trouble began."""
    total = watch.lean + min(max(residual, np.float32(-3)), np.float32(3))
    lean = total - min(max(total, np.float32(-LEAN)), np.float32(LEAN))
    watch.leaning = time if watch.lean * lean <= 0 else watch.leaning
    watch.lean = min(max(lean, np.float32(-20)), np.float32(20))


@loop
def _press(
    watch: Array, strength: float, threshold: float, deviation: float, time: int, spell: int
) -> None:
    if strength >= threshold and not watch.pressure:
        watch.began, watch.samples = time, 0
    patience = max(watch.patience, 6)
    step = 1.0 if strength >= threshold else -RELIEF
    watch.pressure = min(max(watch.pressure + step, 0), 2 * patience)
    step = 1.0 if strength >= CRITICAL * threshold else -1.0
    watch.heat = min(max(watch.heat + step, 0), patience)
    away = strength <= -threshold * (CALM if watch.astray else 1)
    watch.astray = min(watch.astray + 1, 2**30) if away else min(watch.astray, spell) * 7 // 8
    if not np.isnan(deviation):
        watch.samples = min(watch.samples + 1, AVERAGED)
        watch.deviation += (deviation - watch.deviation) / watch.samples
        watch.size += (abs(deviation) - watch.size) / watch.samples


@loop
def _react(
    alarms: Array, s: int, watch: Array, strength: float, threshold: float, past: int,
    spell: int, time: int, serial: int,
) -> int:  # fmt: skip
    """Move one sensor's alarm on by a reading. Returns the change to its incident, or -1."""
    alarm, change, patience = alarms[s], -1, max(watch.patience, 6)
    if not alarm.incident:
        if watch.pressure < patience and past < 2:
            return -1
        onset = min(watch.began, watch.leaning) if abs(watch.lean) > 3 else watch.began
        host = -1
        for other in range(len(alarms)):
            # It is the same fault if this sensor has been leaning for half the incident's life.
            opened, young = alarms[other].opened, serial - alarms[other].incident < spell
            if alarms[other].incident and (young or onset <= opened + (time - opened) // 2):
                host = other
        change = _raise(alarms, s, host, onset, spell, time, serial)
    alarm.quiet = 0 if strength >= CALM * threshold else alarm.quiet + 1
    alarm.pinned |= past > 0
    if (watch.heat >= patience or past == 2) and not alarm.critical:
        for other in range(len(alarms)):
            alarms[other].critical |= alarms[other].incident == alarm.incident
        change = Change.OPENED if change == Change.OPENED else Change.WORSENED
    return Change.CLOSED if alarm.quiet >= spell and _is_last(alarms, s) else change


@loop
def _react_to_fault(alarms: Array, c: int, fault: int, spell: int, time: int, serial: int) -> int:
    alarm, change = alarms[c], -1
    if not alarm.incident:
        host = -1
        for other in range(len(alarms)):  # instruments that fail together share a cause
            if alarms[other].incident and serial - alarms[other].incident < SHORTEST_QUIET:
                host = other
        change = _raise(alarms, c, host, time, spell, time, serial)
    alarm.quiet = 0 if fault >= Fault.FROZEN else alarm.quiet + (fault == Fault.NONE)
    return Change.CLOSED if alarm.quiet >= spell and _is_last(alarms, c) else change


@loop
def _raise(alarms: Array, s: int, host: int, onset: int, spell: int, time: int, serial: int) -> int:
    """Open an incident, or join the host's. Joining is told at most once in a quiet spell."""
    alarm, source = alarms[s], alarms[host]
    alarm.quiet = 0
    if host < 0:
        alarm.incident, alarm.opened, alarm.onset, alarm.told = serial + 1, time, onset, serial
        alarm.critical = alarm.pinned = False
        return Change.OPENED
    alarm.incident, alarm.opened, alarm.onset = source.incident, source.opened, source.onset
    alarm.critical, alarm.pinned, alarm.told = source.critical, source.pinned, source.told
    if serial - alarm.told < spell:
        return -1
    for other in range(len(alarms)):
        if alarms[other].incident == alarm.incident:
            alarms[other].told = serial
    return Change.SPREAD


@loop
def _is_last(alarms: Array, s: int) -> bool:
    members = 0
    for other in range(len(alarms)):
        members += alarms[other].incident == alarms[s].incident
    return members == 1


@loop
def _note(
    changes: Array, count: int, at: int, row: int, channel: int, change: int, alarm: Array,
    deviation: float,
) -> int:  # fmt: skip
    note = changes[count]
    note.at, note.row, note.channel, note.change = at, row, channel, change
    note.incident, note.opened, note.onset = alarm.incident, alarm.opened, alarm.onset
    note.critical, note.deviation, note.sensor_fault = alarm.critical, deviation, False
    return count + 1
