"""Sensor checks: is this value the turbine's doing, or the instrument's?"""

import numpy as np

from stream_monitor.compiled import Array, Record, inlined, loop
from stream_monitor.engine.tables import Fault

# What loggers write for "no value": runs of nines, and the ends of 16- and 32-bit integers.
SENTINELS = (999.0, 999.9, 999.99, 9999.0, 9999.9, 99999.0, 999999.0, 32767.0, 32768.0, 65535.0,
             2147483647.0, 2147483648.0, 4294967295.0)  # fmt: skip
ABSURD = 1e18  # no instrument measures this, and its square still fits in a float32
LEAST_HISTORY = 30  # changes that must be seen before a still value means anything
SHORTEST_FREEZE = 12
FREEZE_ODDS = 20.0  # a run this many mean runs long comes by chance once in e**20
SHORTEST_DROPOUT = 30
BEYOND_RECORD = 3  # times the longest run or absence that the instrument has shown in health
EDGE = 0.02  # share of the range seen that counts as being at a rating or a floor
LEAP = 3.0  # ranges outside the range seen, from which a lone context value is not believed


@inlined
def check(
    instruments: Array, channels: Array, sensors: int, values: Array, faults: Array, stopped: bool
) -> bool:
    """Fill in one reading's faults. Returns whether any sensor has a value to use."""
    usable = False
    for c in range(len(values)):
        instrument, value = instruments[c], values[c]
        if np.isnan(value):
            faults[c] = Fault.MISSING if stopped else _absent(instrument)
            continue
        familiar = instrument.low <= value <= instrument.high
        if not (familiar and channels[c].lowest <= value <= channels[c].highest):
            faults[c] = diagnose(instrument, channels[c], value)
            if c >= sensors and not faults[c] and _is_lone_leap(instrument, value):
                faults[c] = Fault.SUSPECT
        if faults[c] or stopped:
            continue
        if instrument.absence:
            if _absent(instrument) == Fault.MISSING:
                instrument.longest_absence = max(instrument.longest_absence, instrument.absence)
            instrument.absence = 0
        if value == instrument.last and instrument.run:
            faults[c] = _still(instruments, c)
        else:
            _moved(instrument, value)
        usable |= c < sensors and not faults[c]
    return usable


@loop
def diagnose(instrument: Record, channel: Record, value: float) -> Fault:
    if not abs(value) < ABSURD:
        return Fault.SENTINEL
    if not channel.lowest <= value <= channel.highest:
        return Fault.OUT_OF_RANGE
    for sentinel in SENTINELS:
        if abs(value) == sentinel:
            # A sensor that truly reads about 999 will hit it now and then.
            reach = max((instrument.high - instrument.low) / 4, sentinel / 50)
            near = instrument.run and abs(value - instrument.last) <= reach
            if not (near or instrument.low <= value <= instrument.high):
                return Fault.SENTINEL
    return Fault.NONE


@loop
def _is_lone_leap(instrument: Record, value: float) -> bool:
    reach = LEAP * (instrument.high - instrument.low)
    far = not instrument.low - reach <= value <= instrument.high + reach
    lone = far and instrument.changes >= LEAST_HISTORY and not instrument.leapt
    instrument.leapt = far
    return bool(lone)


@loop
def _absent(instrument: Record) -> Fault:
    instrument.absence = min(instrument.absence + 1, 2**30)
    overdue = instrument.absence > max(SHORTEST_DROPOUT, BEYOND_RECORD * instrument.longest_absence)
    return Fault.DROPPED_OUT if overdue and instrument.count >= LEAST_HISTORY else Fault.MISSING


@inlined
def _moved(instrument: Record, value: float) -> None:
    """End a run. Only now does its value count as seen, so a frozen one never does."""
    last = instrument.last
    if instrument.run and not instrument.frozen:
        if not instrument.changes:
            instrument.low = instrument.high = last
            instrument.step = abs(value - last)
        instrument.low, instrument.high = min(instrument.low, last), max(instrument.high, last)
        instrument.step = min(instrument.step, abs(value - last))
        instrument.changes += 1
        instrument.count += 1 if instrument.resting else instrument.run
        if not instrument.resting:
            instrument.longest_run = max(instrument.longest_run, instrument.run)
    instrument.leapt &= not instrument.low <= value <= instrument.high
    instrument.last, instrument.run = value, 1
    instrument.frozen = instrument.resting = False


@loop
def _still(instruments: Array, c: int) -> Fault:
    instrument = instruments[c]
    instrument.run = min(instrument.run + 1, 2**30)
    if instrument.frozen:
        return Fault.FROZEN
    if instrument.resting or instrument.changes < LEAST_HISTORY:
        return Fault.NONE
    by_chance = FREEZE_ODDS * (instrument.count / instrument.changes - 1)
    limit = max(SHORTEST_FREEZE, by_chance + 1, BEYOND_RECORD * instrument.longest_run)
    if BEYOND_RECORD * instrument.run <= limit:
        return Fault.NONE
    instrument.resting = _is_at_edge(instrument, 1.0)
    if instrument.last == 0:  # a stop, if anything else shows one; heat takes a while to
        limit *= BEYOND_RECORD
        for other in range(len(instruments)):
            instrument.resting |= other != c and _is_at_edge(instruments[other], np.inf)
    if instrument.resting:
        return Fault.NONE
    instrument.frozen = instrument.run >= limit
    return Fault.FROZEN if instrument.frozen else Fault.SUSPECT


@loop
def _is_at_edge(instrument: Record, beyond: float) -> bool:
    """At an end of the range seen, or past it by at most `beyond` times its width."""
    width = instrument.high - instrument.low
    outside = max(instrument.last - instrument.high, instrument.low - instrument.last)
    return bool(width > 0 and -EDGE * width <= outside <= beyond * width)
