"""The first look at a batch: group it by turbine, drop repeats, and cut it at block ends."""

from collections.abc import Iterator

import numpy as np

from stream_monitor.compiled import RUN, Array, Record, inlined, loop
from stream_monitor.engine.arrays import Arrays, stage
from stream_monitor.engine.instruments import check, diagnose
from stream_monitor.engine.tables import RECENT, Fault, Outcome
from stream_monitor.events import ReadingBatch

GAP = 6.0  # usual intervals without a reading, after which the turbine may have stopped unseen
LATE = 16  # readings in a row that must be behind the clock before it is set back
AT_REST = 0.03  # share of its highest value under which a load or speed is at rest
FAMILIAR = 200  # readings after which a context that has never been near 0 is not expected to be
MIX = np.uint64(0x9E3779B97F4A7C15)  # the golden ratio's bits


def rounds(batch: ReadingBatch, rows: Array, arrays: Arrays) -> Iterator[Array]:
    """Admit the batch in rounds that take no turbine past the end of its block.

    Each round sets `arrays["runs"]`, and yields the runs whose blocks it completes.
    """
    arrays["given_time"] = np.require(batch.time, np.int64, ["C", "W"])
    arrays["given"] = np.require(batch.values, np.float64, ["C", "W"])
    arrays["given_bits"] = arrays["given"].view(np.uint64)
    order, place = np.empty((2, len(batch)), np.uint32)
    runs, ends = np.zeros(len(rows), RUN), np.zeros(len(rows), np.uint32)
    count = _group(np.require(batch.turbine, np.int64, ["C", "W"]), rows, order, place, runs, ends)
    arrays.update(order=order, place=place, ends=ends, ended=np.empty(count, RUN))
    while count:
        arrays["runs"] = runs[:count]
        yield arrays["ended"][: _admit(arrays)]
        count = _remaining(runs, ends, count)


@loop
def _group(
    turbine: Array, rows: Array, order: Array, place: Array, runs: Array, ends: Array
) -> int:
    for i in range(len(turbine)):
        if not 0 <= turbine[i] < len(rows):
            raise IndexError("a reading's turbine is not an index into turbine_ids")
        ends[turbine[i]] += 1
    start = 0
    for t in range(len(rows)):
        runs[t].row, runs[t].stop = rows[t], start
        start, ends[t] = start + ends[t], start
    for i in range(len(turbine)):
        place[i] = ends[turbine[i]]
        order[place[i]] = i
        ends[turbine[i]] += 1
    return _remaining(runs, ends, len(rows))


@loop
def _remaining(runs: Array, ends: Array, count: int) -> int:
    """Move the unfinished runs to the front, each starting where it stopped."""
    left = 0
    for k in range(count):
        if runs[k].stop < ends[k]:
            runs[left].row, runs[left].start, ends[left] = runs[k].row, runs[k].stop, ends[k]
            left += 1
    return left


@stage
@loop
def _admit(
    runs: Array, ends: Array, ended: Array, order: Array,
    given_time: Array, given: Array, given_bits: Array,
    settings: Array, channels: Array, sensors: Array,
    clocks: Array, fingerprints: Array, instruments: Array, blocks: Array, kept_ordinal: Array,
    outcome: Array, time: Array, serial: Array, ordinal: Array, upset: Array,
    values: Array, faults: Array,
) -> int:  # fmt: skip
    rule, finished = settings[0], 0
    for k, run in enumerate(runs):
        clock, block, run.stop = clocks[run.row], blocks[run.row], ends[k]
        if not block.stop:
            block.stop, block.stride = min(rule.warmup, kept_ordinal.shape[1]), 1
        for i in range(run.start, ends[k]):
            source = order[i]
            time[i], serial[i], ordinal[i] = given_time[source], clock.seen, clock.usable
            for c in range(len(channels)):
                values[i, c], faults[i, c] = given[source, c], Fault.NONE
            if _is_repeat(clock, fingerprints[run.row], time[i], given_bits[source]):
                outcome[i] = Outcome.REPEAT
                continue
            _tick(clock, time[i])
            if rule.running_channel >= 0:
                stopped = _is_stopped(rule, channels, instruments[run.row], values[i])
            else:
                stopped = _looks_stopped(clock, instruments[run.row], len(sensors), values[i])
            usable = check(
                instruments[run.row], channels, len(sensors), values[i], faults[i], stopped
            )
            if stopped or not usable:
                outcome[i] = Outcome.STOPPED if stopped else Outcome.NO_VALUES
                clock.halted |= stopped
                continue
            outcome[i], upset[i], clock.halted = Outcome.WARMING_UP, clock.halted, False
            clock.usable += 1
            if clock.usable == block.stop:
                run.stop = i + 1
                ended[finished] = run
                finished += 1
                break
    return finished


@inlined
def _is_repeat(clock: Record, recent: Array, time: int, bits: Array) -> bool:
    fingerprint = np.uint64(time) * MIX
    for c in range(len(bits)):
        fingerprint = (fingerprint ^ (fingerprint >> np.uint64(29)) ^ bits[c]) * MIX
    fingerprint |= np.uint64(1)  # an unused place holds 0
    if clock.seen and time <= clock.horizon:
        matches = 0
        for k in range(RECENT):
            matches += recent[k] == fingerprint
        if matches:
            return True
    recent[clock.seen & (RECENT - 1)] = fingerprint
    return False


@inlined
def _tick(clock: Record, time: int) -> None:
    """Advance the turbine's clock, by no more than a gap, so that no stray date fires a timer."""
    elapsed = time - clock.now
    if not clock.seen:
        clock.now = clock.horizon = time
    elif elapsed > 0:
        interval = clock.interval or elapsed
        clock.halted |= elapsed > GAP * interval
        elapsed = min(elapsed, GAP * interval)
        clock.age += np.int64(elapsed)
        clock.interval = interval + (elapsed - interval) / 16
        clock.now, clock.horizon, clock.late = time, max(time, clock.horizon), 0
    elif elapsed < 0:
        clock.late += 1
        if clock.late == LATE:
            clock.now, clock.late = time, 0
    clock.seen += 1


@inlined
def _looks_stopped(clock: Record, instruments: Array, sensors: int, values: Array) -> bool:
    """With no rule: context that was never near 0 has dropped to it, and sensors agree."""
    dropped = agreed = False
    for c in range(sensors, len(values)):
        low, high = instruments[c].low, instruments[c].high
        dropped |= abs(values[c]) < AT_REST * high and low > 4 * AT_REST * high
    dropped &= clock.usable >= FAMILIAR
    for s in range(sensors if dropped else 0):
        agreed |= values[s] < instruments[s].low or values[s] > instruments[s].high
    clock.idle = 0 if agreed or not dropped else min(clock.idle + 1, LATE)
    return bool(dropped and clock.idle < LATE)


@inlined
def _is_stopped(rule: Record, channels: Array, instruments: Array, values: Array) -> bool:
    c = rule.running_channel
    if c < 0 or values[c] > rule.running_above:
        return False
    return bool(diagnose(instruments[c], channels[c], values[c]) == Fault.NONE)
