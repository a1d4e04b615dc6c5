"""From evidence that lasts to alarms: on-delay, hysteresis, escalation and onset."""

import numpy as np

from stream_monitor.compiled import Array, Record, inlined, loop
from stream_monitor.engine.alarms import (
    CHANGE,
    SHORTEST_QUIET,
    Change,
    Symptom,
    conclude,
    quiet_spell,
    raise_alarm,
    worsen,
)
from stream_monitor.engine.arrays import Arrays, stage
from stream_monitor.engine.baseline import difference
from stream_monitor.engine.panel import CRITICAL, TRIP, past_limit
from stream_monitor.engine.tables import LEAST_PATIENCE, Fault, Outcome
from stream_monitor.events import ReadingBatch

RELIEF = 0.25  # pressure lost per reading without evidence, so that evidence need not be unbroken
CALM = 0.5  # share of the threshold under which a reading counts as quiet
AT_ONCE = 200  # readings within which a second sensor's alarm is the same fault...
GROWN = 1.2  # ...and later, if the first one's deviation has grown this much
AVERAGED = 64  # readings behind a reported deviation
ERRATIC = 0.25  # deviations whose mean makes up less of their power than this are swings
# The cumulative sum that dates the onset, in spreads: what it ignores, takes at a time, and holds.
LEAN, LEAN_STEP, LEAN_MOST = np.float32(0.4), np.float32(3), np.float32(20)


def room(batch: ReadingBatch) -> Arrays:
    """Room for the most changes that a batch can cause: an alarm has three in a quiet spell."""
    each = min(len(batch), 3 * (len(batch) // SHORTEST_QUIET + len(batch.turbine_ids)))
    return {"changes": np.empty(2 * batch.values.shape[1] * each + 1, CHANGE)}


@stage
@loop
def track(
    runs: Array, settings: Array, sensors: Array, changes: Array,
    hops: Array, baselines: Array, watches: Array, alarms: Array, fault_alarms: Array,
    outcome: Array, time: Array, serial: Array, ordinal: Array, values: Array, faults: Array,
    expected: Array, standard: Array, evidence: Array, incident: Array,
) -> int:  # fmt: skip
    """Raise and clear each sensor's alarms. Writes `changes`, and returns how many."""
    rule, count = settings[0], 0
    spell, threshold = quiet_spell(rule.warmup), np.float32(rule.threshold)
    for run in runs:
        row, turbine = run.row, hops[run.row]
        for i in range(run.start, run.stop):
            stirring, judged = turbine.stirring, outcome[i] == Outcome.JUDGED
            for s in range(len(sensors)):
                if judged:
                    _lean(watches[row, s], standard[i, s], time[i])
                stirring |= abs(evidence[i, s]) >= threshold * (watches[row, s].early or 1.0)
            for c in range(faults.shape[1]):
                stirring |= faults[i, c] > Fault.MISSING
            incident[i].incident, incident[i].sensor_fault = 0, False
            if not stirring:
                continue
            for s in range(len(sensors)):
                watch, alarm, strength = watches[row, s], alarms[row, s], evidence[i, s]
                if not (strength or (judged and faults[i, s] <= Fault.SETTLING)):
                    continue
                deviation = difference(values[i, s], expected[i, s], sensors[s].angle)
                _press(watch, strength, threshold, deviation, time[i], spell)
                past = past_limit(sensors[s], values[i, s], faults[i, s], outcome[i])
                if (
                    alarm.incident
                    or watch.pressure >= max(watch.patience, LEAST_PATIENCE)
                    or past == TRIP
                ):
                    change = _react(
                        alarms[row],
                        s,
                        watches[row],
                        strength / threshold,
                        past,
                        spell,
                        time[i],
                        serial[i],
                    )
                    count += conclude(alarms[row], s, change, spell, changes[count], i, row,
                                      _symptom(watch, time[i]), watch.deviation)  # fmt: skip
                held = alarm.incident != 0 and alarm.strong and alarm.quiet < SHORTEST_QUIET
                if baselines[row, s].ready and (held or watch.astray >= 2 * watch.patience):
                    baselines[row, s].barred = ordinal[i] + 1
            for c in range(faults.shape[1] if outcome[i] != Outcome.REPEAT else 0):
                change = _react_to_fault(
                    fault_alarms[row], c, faults[i, c], spell, time[i], serial[i]
                )
                if fault_alarms[row, c].incident:
                    count += conclude(fault_alarms[row], c, change, spell, changes[count], i, row,
                                      np.int64(faults[i, c]), np.nan)  # fmt: skip
            turbine.stirring = _mark(
                incident[i], watches[row], alarms[row], fault_alarms[row], evidence[i]
            )
    return count


@inlined
def _lean(watch: Record, residual: np.float32, time: int) -> None:
    """Page's cumulative sum, both ways at once. It last stood at 0 when the trouble began."""
    total = watch.lean + min(max(residual, -LEAN_STEP), LEAN_STEP)
    lean = total - min(max(total, -LEAN), LEAN)
    watch.leaning += (time - watch.leaning) * (watch.lean * lean <= 0)
    watch.lean = min(max(lean, -LEAN_MOST), LEAN_MOST)


@loop
def _press(
    watch: Record, strength: float, threshold: np.float32, deviation: float, time: int, spell: int
) -> None:
    """Count for how long a sensor's evidence has been suggestive, strong, critical or harmless."""
    early, patience = threshold * (watch.early or 1.0), max(watch.patience, LEAST_PATIENCE)
    if strength >= early and not watch.pressure:
        watch.began, watch.samples = time, 0
    watch.pressure = min(max(watch.pressure + (1 if strength >= early else -RELIEF), 0), patience)
    watch.strain = min(max(watch.strain + (1 if strength >= threshold else -RELIEF), 0), patience)
    watch.heat = min(max(watch.heat + (1 if strength >= CRITICAL * threshold else -1), 0), patience)
    away = strength <= -threshold * (CALM if watch.astray else 1)
    watch.astray = min(watch.astray + 1, 2**30) if away else min(watch.astray, spell) * 7 // 8
    if not np.isnan(deviation):
        watch.samples = min(watch.samples + 1, AVERAGED)
        watch.deviation += (deviation - watch.deviation) / watch.samples
        watch.square += (deviation**2 - watch.square) / watch.samples


@loop
def _react(
    alarms: Array,
    s: int,
    watches: Array,
    share: float,
    past: int,
    spell: int,
    time: int,
    serial: int,
) -> Change:
    """Move one sensor's alarm on by a reading whose score is `share` of the threshold."""
    alarm, watch = alarms[s], watches[s]
    change, patience = Change.NONE, max(watch.patience, LEAST_PATIENCE)
    if not alarm.incident:
        onset, host = _onset(watch), -1
        for other in range(len(alarms)):
            # It is the same fault if it follows at once, or has been growing beside it.
            known = alarms[other]
            growing = abs(watches[other].deviation) > GROWN * known.deviation
            beside = growing and time - onset >= (time - known.opened) // 4
            if known.incident and (beside or serial - known.incident < AT_ONCE):
                host = other
        change = raise_alarm(alarms, s, host, onset, spell, time, serial)
        alarm.deviation = abs(watch.deviation)
    alarm.quiet = 0 if share >= CALM * (watch.early or 1.0) else alarm.quiet + 1
    alarm.pinned |= past > 0
    alarm.strong |= alarm.pinned or watch.strain >= patience
    if (watch.heat >= patience or past == TRIP) and not alarm.critical:
        worsen(alarms, s)
        return Change.OPENED if change == Change.OPENED else Change.WORSENED
    return change


@loop
def _onset(watch: Record) -> int:
    return int(min(watch.began, watch.leaning) if abs(watch.lean) > LEAN_STEP else watch.began)


@loop
def _symptom(watch: Record, time: int) -> int:
    if watch.deviation**2 < ERRATIC * watch.square:
        return Symptom.SWINGS.value
    gradual = watch.began - _onset(watch) > 3 * (time - watch.began)
    return Symptom.GROWTH.value if gradual else Symptom.STEP.value


@loop
def _react_to_fault(
    alarms: Array, c: int, fault: int, spell: int, time: int, serial: int
) -> Change:
    alarm, change = alarms[c], Change.NONE
    if not alarm.incident and fault > Fault.MISSING:
        if alarm.told != serial:  # with no incident, this is where the trouble would go on
            alarm.onset = time
        alarm.told = serial + 1
        if fault >= Fault.FROZEN:
            host = -1
            for other in range(len(alarms)):  # instruments that fail together share a cause
                if alarms[other].incident and serial - alarms[other].incident < SHORTEST_QUIET:
                    host = other
            change = raise_alarm(alarms, c, host, alarm.onset, spell, time, serial)
    alarm.quiet = (
        0 if fault >= Fault.FROZEN else min(alarm.quiet + (fault <= Fault.SETTLING), spell)
    )
    return change


@loop
def _mark(
    mark: Record, watches: Array, alarms: Array, fault_alarms: Array, evidence: Array
) -> bool:
    """Note which incident a reading belongs to. Returns whether anything is still going on."""
    strongest, stirring = -np.inf, False
    for s in range(len(alarms)):
        stirring |= watches[s].pressure > 0 or watches[s].astray > 0
        if alarms[s].incident and evidence[s] > strongest:
            mark.incident, mark.opened, strongest = (
                alarms[s].incident,
                alarms[s].opened,
                evidence[s],
            )
    for c in range(len(fault_alarms)):
        mark.sensor_fault |= fault_alarms[c].incident != 0
    return bool(stirring or mark.incident != 0 or mark.sensor_fault)
