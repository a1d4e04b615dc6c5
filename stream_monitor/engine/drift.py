"""The drift monitor: decides, at block ends, which moves of a level become the new normal.

Small drift is followed by the regression and only announced here. A step is accepted once River's
test finds it settled: soon if it is harmless, after `accept_after` if not, and never while it grows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from stream_monitor.compiled import Array
from stream_monitor.config import Detection
from stream_monitor.engine import rebaseline
from stream_monitor.engine.arrays import Arrays
from stream_monitor.engine.tables import SUMMARY
from stream_monitor.events.times import MICROSECOND

HARMLESS_SHARE = 2  # a harmless step must last this share of a warm-up, so a cool spell is not one
GROWTH = 0.6  # of the tolerance; growth is looked for more keenly than any other change
NOISIER = 1.2  # the same for a rattle
FALSE_CHANGE = 0.002  # River's default confidence for ADWIN


class Reason(Enum):
    DRIFT = "slow drift was followed"
    HARMLESS = "it settled after a step in the harmless direction"
    STABLE = "the step has stayed level for {accept_after}"
    OPERATOR = "an operator accepted it"


@dataclass(frozen=True)
class Move:
    """A sensor's baseline has moved by `size`. `alarm` is the one that this ended, if any."""

    row: int
    sensor: int
    size: float
    reason: Reason
    since: int
    alarm: np.void | None = None


def review(lesson: Arrays, detection: Detection) -> Iterator[Move]:
    runs = lesson["runs"]
    rows = runs["row"]
    baselines = lesson["baselines"][rows]
    held = baselines["barred"] > lesson["blocks"]["start"][rows, None]
    drifted = abs(baselines["followed"] - baselines["announced"]) > baselines["point_spread"]
    for k, s in np.argwhere(held | drifted | (lesson["steps"]["since"][rows] != 0)).tolist():
        row = int(rows[k])
        if held[k, s]:
            deviations = lesson["deviations"][runs[k]["start"] : runs[k]["stop"], s]
            yield from _review_step(lesson, detection, row, s, deviations)
            continue
        lesson["steps"][row, s]["since"] = 0
        if drifted[k, s]:
            baseline = lesson["baselines"][row, s]
            size = baseline["followed"] - baseline["announced"]
            baseline["announced"] = baseline["followed"]
            yield Move(row, s, size, Reason.DRIFT, lesson["clocks"][row]["now"])


def _review_step(
    arrays: Arrays, detection: Detection, row: int, s: int, deviations: Array
) -> Iterator[Move]:
    clock, block = arrays["clocks"][row], arrays["blocks"][row]
    alarm, step, watch = (arrays[name][row, s] for name in ("alarms", "steps", "watches"))
    lasted = clock["seen"] - alarm["incident"] if alarm["incident"] else watch["astray"]
    inside = arrays["kept_ordinal"][row, : len(deviations)] >= max(
        block["stop"] - lasted, block["start"]
    )
    deviations = deviations[inside & ~np.isnan(deviations)]
    if len(deviations) < 2 * SUMMARY:
        step["since"] *= lasted > block["stop"] - block["start"]
        return
    earlier, later = np.array_split(deviations, 2)
    noise = rebaseline.extra_noise(arrays, row, s)
    if not step["since"]:
        _watch(step, clock, earlier, noise, len(deviations) * block["stride"])
    tolerance = rebaseline.tolerance(arrays, row, s) * noise
    before, now = step["reference"] / tolerance, _summary(later) / tolerance
    growing = abs(now.mean()) - abs(before.mean()) > GROWTH or noise > NOISIER * step["noise"]
    if growing or has_changed(detection.drift, before, now):
        _watch(step, clock, later, noise, len(later) * block["stride"])
        return
    level_for = clock["age"] - step["since_age"]
    if alarm["incident"]:
        due = level_for >= detection.accept_after // MICROSECOND and not alarm["pinned"]
    else:
        due = level_for >= detection.warmup / HARMLESS_SHARE * clock["interval"]
    if due:
        size = float(np.mean(later))
        reason, ended = (
            (Reason.STABLE, alarm.copy()) if alarm["incident"] else (Reason.HARMLESS, None)
        )
        since = int(step["since"])
        rebaseline.widen(arrays, row, s, noise)
        rebaseline.shift(arrays, row, s, size)
        rebaseline.start_afresh(arrays, row, s)
        yield Move(row, s, size, reason, since, ended)


def _watch(step: np.void, clock: np.void, deviations: Array, noise: float, readings: int) -> None:
    """Start the wait anew, from these deviations of so many readings ago."""
    ago = int(readings * clock["interval"])
    step["reference"], step["noise"] = _summary(deviations), noise
    step["since"], step["since_age"] = (clock["now"] - ago) or 1, clock["age"] - ago


def _summary(deviations: Array) -> Array:
    low, high = np.quantile(deviations, [0.05, 0.95])  # a spike is no change of level
    return np.array([part.mean() for part in np.array_split(deviations.clip(low, high), SUMMARY)])


def has_changed(method: str, before: Array, after: Array) -> bool:
    """Whether River's test finds a change. Each is set to notice one of about 1."""
    from river import drift

    tests: dict[str, Any] = {
        "adwin": lambda: drift.ADWIN(delta=FALSE_CHANGE, clock=SUMMARY),
        "page_hinkley": lambda: drift.PageHinkley(SUMMARY, delta=0.5, threshold=SUMMARY / 2),
        "kswin": lambda: drift.KSWIN(FALSE_CHANGE, 2 * SUMMARY, SUMMARY, seed=0),
    }
    test = tests[method]()
    for value in (np.concatenate([before, after]) - before.mean()).tolist():
        test.update(value)
        if test.drift_detected:
            return True
    return False
