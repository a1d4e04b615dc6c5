"""The drift monitor: decides, at block ends, which moves of a level become the new normal.

Small drift is followed by the regression and only announced here. A step is accepted once River's
test finds it settled: soon if it is harmless, and after `accept_after` if not. A deviation that
comes and goes waits twice as long. Nothing is accepted while it grows.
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
PARTS = 8  # of a block, each one point for the line through a deviation
MAYBE, SURELY = 1.5, 4.0  # standard errors of growth that put acceptance off, and restart the wait
LEAST_GROWTH = 0.1  # spreads in a whole wait; slower drift would be followed anyway
NOISIER = 1.2  # times the noise at the start of the wait, from which a rattle is growing
FALSE_CHANGE = 0.002  # River's default confidence for ADWIN


class Reason(Enum):
    DRIFT = "slow drift was followed"
    HARMLESS = "it settled after a step in the harmless direction"
    STABLE = "the step has stayed level for {accept_after}"
    RECURRING = "it has come and gone, without growing, for twice {accept_after}"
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
    noise, spread = rebaseline.extra_noise(arrays, row, s), arrays["baselines"][row, s]["spread"]
    span = int(len(deviations) * block["stride"] * clock["interval"])
    if not step["since"]:
        _watch(step, clock, earlier, span)
        _begin_line(step, clock, noise, span)
    growth = _growth(step, clock, deviations / spread, span)
    tolerance = rebaseline.tolerance(arrays, row, s) * noise
    if growth > SURELY or noise > NOISIER * step["noise"]:
        _watch(step, clock, later, span // 2)
        _begin_line(step, clock, noise, 0)
        return
    if has_changed(detection.drift, step["reference"] / tolerance, _summary(later) / tolerance):
        _watch(step, clock, later, span // 2)
    reason = _due(detection, step, clock, alarm) if growth < MAYBE else None
    if reason:
        size, ended = float(np.mean(later)), alarm.copy() if alarm["incident"] else None
        since = int(step["since"])
        if reason is Reason.RECURRING:
            count, _, total = step["line"][0]
            size, reach = total / count * spread, np.sqrt(step["line"][2, 2] / count) * spread
            rebaseline.excuse(arrays, row, s, reach)
        else:
            rebaseline.widen(arrays, row, s, noise)
            rebaseline.shift(arrays, row, s, size)
        rebaseline.start_afresh(arrays, row, s)
        yield Move(row, s, size, reason, since, ended)


def _due(detection: Detection, step: np.void, clock: np.void, alarm: np.void) -> Reason | None:
    level_for, wait = clock["age"] - step["since_age"], detection.accept_after // MICROSECOND
    if not alarm["incident"]:
        settled = level_for >= detection.warmup / HARMLESS_SHARE * clock["interval"]
        return Reason.HARMLESS if settled else None
    if alarm["pinned"]:
        return None
    if level_for >= wait:
        return Reason.STABLE
    return Reason.RECURRING if clock["age"] - step["line_age"] >= 2 * wait else None


def _watch(step: np.void, clock: np.void, deviations: Array, ago: int) -> None:
    """Start the wait for a level anew, from these deviations."""
    step["reference"] = _summary(deviations)
    step["since"], step["since_age"] = (clock["now"] - ago) or 1, clock["age"] - ago


def _begin_line(step: np.void, clock: np.void, noise: float, ago: int) -> None:
    step["line"], step["line_age"], step["noise"] = 0, clock["age"] - ago, noise


def _growth(step: np.void, clock: np.void, deviations: Array, span: int) -> float:
    """Extend the line through a deviation. Returns its slope away from 0, in standard errors."""
    waited = float(clock["age"] - step["line_age"])
    times = waited - span * np.linspace(1, 0, PARTS, endpoint=False)
    points = np.stack([np.ones(PARTS), times, _summary(deviations).reshape(PARTS, -1).mean(axis=1)])
    step["line"] += (points[:, None] * points).sum(axis=2)
    count, means = step["line"][0, 0], step["line"][0, 1:] / step["line"][0, 0]
    (time, both), (_, deviation) = step["line"][1:, 1:] - count * np.outer(means, means)
    slope = np.sign(means[1]) * both / time if time > 0 else 0.0
    if slope * waited < LEAST_GROWTH:
        return 0.0
    return float(slope / np.sqrt(max(deviation - both**2 / time, 1e-12) / (count - 2) / time))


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
