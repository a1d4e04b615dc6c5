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
    held |= (lesson["alarms"]["incident"][rows] != 0) & lesson["alarms"]["strong"][rows]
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
        _watch(step, clock, earlier, noise, span)
        step["line"], step["line_age"] = 0, clock["age"] - span
    size, wander, growth = _extend_line(step, clock, deviations, span, LEAST_GROWTH * spread)
    tolerance = rebaseline.tolerance(arrays, row, s) * noise
    before, now = step["reference"] / tolerance, _summary(later) / tolerance
    if growth > SURELY:
        step["line"], step["line_age"] = 0, clock["age"]
    if (
        growth > SURELY
        or noise > NOISIER * step["noise"]
        or has_changed(detection.drift, before, now)
    ):
        _watch(step, clock, later, noise, span // 2)
    reason = _due(detection, step, clock, alarm, wander < 2 * tolerance) if growth < MAYBE else None
    if reason is None:
        return
    move = Move(row, s, float(later.mean()), reason, int(step["since"]), alarm.copy())
    if reason is Reason.RECURRING:
        lasting = float(np.clip(0, now.min(), now.max()) * tolerance)
        rebaseline.shift(arrays, row, s, lasting)
        rebaseline.excuse(arrays, row, s, max(size - abs(lasting), wander))
    else:
        rebaseline.widen(arrays, row, s, noise)
        rebaseline.shift(arrays, row, s, move.size)
    rebaseline.start_afresh(arrays, row, s)
    yield move


def _due(
    detection: Detection, step: np.void, clock: np.void, alarm: np.void, steady: bool
) -> Reason | None:
    level_for, wait = clock["age"] - step["since_age"], detection.accept_after // MICROSECOND
    if not alarm["incident"]:
        settled = level_for >= detection.warmup / HARMLESS_SHARE * clock["interval"]
        return Reason.HARMLESS if settled else None
    if alarm["pinned"]:
        return None
    if steady and level_for >= wait:
        return Reason.STABLE
    return Reason.RECURRING if clock["age"] - step["line_age"] >= 2 * wait else None


def _watch(step: np.void, clock: np.void, deviations: Array, noise: float, ago: int) -> None:
    """Start the wait for a level anew, from these deviations."""
    step["reference"], step["noise"] = _summary(deviations), noise
    step["since"], step["since_age"] = (clock["now"] - ago) or 1, clock["age"] - ago


def _extend_line(
    step: np.void, clock: np.void, deviations: Array, span: int, least: float
) -> tuple[float, float, float]:
    """A deviation's mean size, its wander about a line, and its growth in standard errors."""
    waited = float(clock["age"] - step["line_age"])
    times = waited - span * np.linspace(1, 0, PARTS, endpoint=False)
    sizes = _summary(abs(deviations)).reshape(PARTS, -1).mean(axis=1)
    points = np.stack([np.ones(PARTS), times, sizes])
    step["line"] += (points[:, None] * points).sum(axis=2)
    count, means = step["line"][0, 0], step["line"][0, 1:] / step["line"][0, 0]
    (time, both), (_, size) = step["line"][1:, 1:] - count * np.outer(means, means)
    slope = both / time if time > 0 else 0.0
    wander = np.sqrt(max((size - slope * both) / (count - 2), (least / 100) ** 2))
    return means[1], wander, slope * np.sqrt(time) / wander if slope * waited > least else 0.0


def _summary(deviations: Array) -> Array:
    """The means of `SUMMARY` stretches. The extremes are clipped: a spike is no change of level."""
    ordered, spikes = np.sort(deviations), len(deviations) // 20
    edges = np.arange(SUMMARY + 1) * len(deviations) // SUMMARY
    sums: Array = np.add.reduceat(
        deviations.clip(ordered[spikes], ordered[-1 - spikes]), edges[:-1]
    )
    return sums / np.diff(edges)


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
