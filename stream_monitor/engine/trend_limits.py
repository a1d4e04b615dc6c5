"""Limits for the trends, from each sensor's own healthy history and how much of it there is."""

import numpy as np

from stream_monitor.compiled import Array, Record, loop
from stream_monitor.engine.arrays import stage
from stream_monitor.engine.averages import FIRST_SCALE, LAST_SCALE
from stream_monitor.engine.baseline import BAND
from stream_monitor.engine.tables import (
    GAP,
    HOP,
    JITTER,
    LEAST_PATIENCE,
    LEVEL,
    SCALES,
    SERIES,
    SPANS,
)

POINT_Z = 3.9  # one reading in 10**4
TREND_Z = (5.5, 5.0, 4.6, 4.2, 4.2)  # by scale; a slower average has fewer tries
STRETCH = (1.0, 1.1, 1.3, 1.6)  # by series; a gap's and a jitter's tails are longer than Gaussian
PEAK = 1.3  # limits stay this far outside anything seen in health
WIDEST = 8.0  # the most that knowing little can widen a limit
LEAST_FREEDOM = 2.0
RANDOM_WALK = 20.0  # independent samples that a random walk may seem to show, and does not have
SEEN = 2.0  # spans of history before a scale is used...
SEEN_WELL = 3.0  # ...and before it is taken to show how long the residual's memory is
LEAST_SHIFT = 1.15  # spreads, after 1,000 readings: every real sensor drifts more than it has shown
LEAST_JITTER = 0.8  # extra jitter, as a share of the usual
LEAST_STEPS = 1.25  # of the instrument's resolution
MISFIT = 0.6  # share of a thermal lag's effect that a regression may get wrong for days...
MOST_MISFIT = 4.0  # ...up to this many spreads
EARLY = 0.8  # share of a limit from which evidence that lasts opens an incident
ANCHOR = 2.5  # spreads of a single reading that a sensor may move in all, followed or not
REFUTE = 3.0  # spreads of a faster average by which it must contradict a slower one
LEAP = 12.0  # times the usual change from one reading to the next
PATIENCE_SHARE = 200  # the on-delay is the residual's memory, up to this share of a warm-up


@stage
@loop
def renew(
    runs: Array, baselines: Array, settings: Array, blocks: Array, effects: Array,
    gap_spreads: Array, pulses: Array, trends: Array, histories: Array, watches: Array,
) -> None:  # fmt: skip
    for run in runs:
        row, block, warmup = run.row, blocks[run.row], settings[0].warmup
        for s in range(baselines.shape[1]):
            baseline, trend, history = baselines[row, s], trends[row, s], histories[row, s]
            if not baseline.spread:
                continue
            readings = max(HOP * history.hops[LEVEL], 1.0)
            correlated = _correlated(history, LEVEL, baseline.spread**2)
            known = min(readings / correlated, readings * _roughness(baseline, trend) - RANDOM_WALK)
            shifts = _least_shifts(baseline, effects[row, s], readings, correlated)
            for series in range(SERIES):
                spread = gap_spreads[row, s] if series == GAP else baseline.spread
                _set_limits(baseline, trend, history, series, spread, max(shifts), known / readings)
            watches[row, s].early = _early(trend, max(shifts[0], LEAST_STEPS * baseline.resolution))
            # No single reading may be held to less than an average of four.
            burst = 1 / trend.per_limit[LEVEL, 0] if trend.per_limit[LEVEL, 0] else 0.0
            baseline.point_spread = max(baseline.spread * student(POINT_Z, known), burst) / POINT_Z
            baseline.correlated = min(correlated, block.stop / 30)
            baseline.ready |= block.stop - baseline.since >= warmup
            if baseline.ready:
                trend.per_anchor = max(trend.per_anchor, 1 / (ANCHOR * baseline.point_spread))
            trend.least_jitter, trend.tied = baseline.resolution, baselines.shape[1] > 1
            pulses[row, s].reach = BAND * baseline.spread
            pulses[row, s].leap = LEAP * max(trend.usual[0], baseline.resolution)
            watches[row, s].patience = max(min(correlated, warmup / PATIENCE_SHARE), LEAST_PATIENCE)


@loop
def student(z: float, freedom: float) -> float:
    """The quantile of Student's t that is as rare as `z`, by Wallace's approximation."""
    freedom = max(freedom, LEAST_FREEDOM)
    return float(min(np.sqrt(freedom * np.expm1(z * z / (freedom - 0.5))), WIDEST * z))


@loop
def _correlated(history: Record, series: int, single: float) -> float:
    """How many readings of a series count as one independent one, given a single one's variance."""
    variance, first, longest = history.variance[series], FIRST_SCALE[series], 1.0
    whole = max(single or SPANS[first] * variance[first], variance[0])
    for k in range(first, LAST_SCALE[series] + 1):
        if whole and HOP * history.hops[series] >= SEEN_WELL * SPANS[k]:
            # Variance that has not averaged away by this scale lasts well beyond it.
            left = variance[k] / whole
            longest = max(longest, left * SPANS[k] / (1 - min(left, 0.9)) ** 0.75)
    return longest


@loop
def _roughness(baseline: Record, trend: Record) -> float:
    """Independent samples per reading, judged by the correlation of one reading with the next."""
    half_unlike = np.pi / 8 * (max(trend.usual[0], baseline.resolution) / baseline.spread) ** 2
    return float(half_unlike / max(1 - half_unlike, 0.5))


@loop
def _least_shifts(
    baseline: Record, effects: Array, readings: float, correlated: float
) -> tuple[float, float]:
    """What drift, and what a misfit, may add for long, however calm the history has been."""
    # Unseen drift shrinks slowly with a longer history, and grows slowly with a longer memory.
    drift = LEAST_SHIFT * max((1000 / readings) ** 0.15, 0.8) * correlated**0.1
    lagging = 0.0
    for k in range(len(effects)):
        lagging += effects[k, 1] ** 2
    misfit = min(MISFIT * np.sqrt(lagging), MOST_MISFIT * baseline.spread)
    return drift * baseline.spread, misfit


@loop
def _early(trend: Record, drift: float) -> float:
    """The share of the threshold from which lasting evidence counts. Mere drift never does."""
    share = 1.0
    for k in range(SCALES):
        if trend.per_limit[LEVEL, k]:
            share = min(max(drift * trend.per_limit[LEVEL, k], EARLY), 1.0)
    return share**2


@loop
def _set_limits(
    baseline: Record, trend: Record, history: Record, series: int,
    spread: float, floor: float, known_share: float,
) -> None:  # fmt: skip
    seen, shift = HOP * history.hops[series], series < JITTER
    single = spread**2 if shift else 0.0
    freedom, least = seen / _correlated(history, series, single), LEAST_JITTER
    if shift:  # the neighbours explain away part of a misfit too
        least = floor * np.sqrt(min(spread / baseline.spread, 1.0))
        least = max(least, LEAST_STEPS * baseline.resolution)
        freedom = min(freedom, known_share * seen)
    for k in range(FIRST_SCALE[series], LAST_SCALE[series] + 1):
        if seen < max(SEEN * SPANS[k], 4 * HOP):
            trend.per_limit[series, k] = trend.per_reach[series, k] = 0
            continue
        noise = np.sqrt(max(history.variance[series, k], single / SPANS[k]))
        limit = student(TREND_Z[k], freedom) * noise * STRETCH[series]
        limit = max(limit, least, PEAK * history.peak[series, k])
        trend.per_limit[series, k] = 1 / limit
        trend.per_reach[series, k] = 1 / (REFUTE * noise) if noise else 0.0
