"""Alarms, one per sensor, and how they gather into incidents: one per fault."""

from enum import IntEnum

import numpy as np

from stream_monitor.compiled import Array, Record, loop, record

QUIET_SHARE = 15  # an incident closes after this share of a warm-up in quiet...
SHORTEST_QUIET = 30  # ...or this many readings


class Change(IntEnum):
    NONE = 0
    OPENED = 1
    SPREAD = 2
    WORSENED = 3
    CLOSED = 4


class Symptom(IntEnum):
    """What a machine incident's sensor does. A sensor incident has its `Fault` instead."""

    STEP = 16
    GROWTH = 17
    SWINGS = 18


CHANGE = record(
    at="i8",  # the reading, on the sheet
    row="i8",
    channel="i8",
    change="u1",
    symptom="u1",
    critical="?",
    incident="i8",
    opened="i8",
    onset="i8",
    deviation="f8",
)


@loop
def quiet_spell(warmup: int) -> int:
    return max(warmup // QUIET_SHARE, SHORTEST_QUIET)


@loop
def raise_alarm(
    alarms: Array, s: int, host: int, onset: int, spell: int, time: int, serial: int
) -> Change:
    """Open an incident, or join the host's. Joining is told at most once in a quiet spell."""
    alarm, source = alarms[s], alarms[host]
    alarm.quiet, alarm.strong = 0, False
    if host < 0:
        alarm.incident, alarm.opened, alarm.onset, alarm.told = serial + 1, time, onset, serial
        alarm.critical = alarm.pinned = False
        return Change.OPENED
    alarm.incident, alarm.opened, alarm.onset = source.incident, source.opened, source.onset
    alarm.critical, alarm.pinned, alarm.told = source.critical, source.pinned, source.told
    if serial - alarm.told < spell:
        return Change.NONE
    for other in range(len(alarms)):
        if alarms[other].incident == alarm.incident:
            alarms[other].told = serial
    return Change.SPREAD


@loop
def worsen(alarms: Array, s: int) -> None:
    for other in range(len(alarms)):
        alarms[other].critical |= alarms[other].incident == alarms[s].incident


@loop
def conclude(
    alarms: Array, s: int, change: Change, spell: int,
    note: Record, at: int, row: int, symptom: int | np.int64, deviation: float,
) -> int:  # fmt: skip
    """End an alarm that has been quiet. Returns 1 if `note` now holds a change."""
    alarm, members = alarms[s], 0
    note.at, note.row, note.channel, note.symptom = at, row, s, symptom
    note.incident, note.opened, note.onset = alarm.incident, alarm.opened, alarm.onset
    note.critical, note.deviation, note.change = alarm.critical, deviation, change
    if alarm.quiet >= spell:
        for other in range(len(alarms)):
            members += alarms[other].incident == note.incident
        alarm.incident = 0
        note.change = Change.CLOSED if members == 1 else Change.NONE
    return 0 if note.change == Change.NONE else 1
