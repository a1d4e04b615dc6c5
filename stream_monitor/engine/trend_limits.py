"""Limits for the trends, from each sensor's own healthy history and how much of it there is."""

import numpy as np

from stream_monitor.compiled import Array, loop
from stream_monitor.engine.arrays import stage
from stream_monitor.engine.tables import GAP, HOP, JITTER, LEVEL, SCALES, SERIES, SPANS
from stream_monitor.engine.trends import JITTER_MEMORY

POINT_Z = 3.9
TREND_Z = 4.5
LEAST_FREEDOM = 4.0
PEAK = 1.2
LEAST_SHIFT = 0.6
LEAST_JITTER = 0.5
ANCHOR = 3.0
SEEN = 3.0
PATIENCE = 1.0
MEMORY = 16384.0


@loop
def student(z: float, freedom: float) -> float:
    """The quantile of Student's t that is as rare as `z` (Wallace's approximation)."""
    freedom = max(freedom, LEAST_FREEDOM)
    return float(np.sqrt(freedom * np.expm1(z * z / (freedom - 0.5))))


@stage
@loop
def renew(
    runs: Array, settings: Array, blocks: Array, baselines: Array, gap_spreads: Array,
    pulses: Array, trends: Array, histories: Array, watches: Array,
) -> None:  # fmt: skip
    warmup = settings[0].warmup
    for run in runs:
        row, block = run.row, blocks[run.row]
        for s in range(baselines.shape[1]):
            baseline, trend, history = baselines[row, s], trends[row, s], histories[row, s]
            if not baseline.spread:
                continue
            if history.waiting_from >= baseline.barred:
                _commit(trend, history, max(MEMORY, 8 * warmup))
            _queue(trend, history, block.start)
            if not baseline.ready:
                _commit(trend, history, np.inf)
                _queue(trend, history, block.stop)
            lasting = 0.0
            for series in range(SERIES):
                least = LEAST_JITTER
                if series < JITTER:
                    spread = gap_spreads[row, s] if series == GAP else baseline.spread
                    least = max(LEAST_SHIFT * spread, 0.2 * baseline.spread)
                    if baseline.spread < 0.55 * baseline.resolution:
                        least = max(least, 1.25 * baseline.resolution)
                white = baseline.spread**2 if series == LEVEL and not baseline.ready else 0.0
                long_run = _set_limits(trend, history, series, least, white)
                lasting = long_run if series == LEVEL else lasting
            correlated = max(lasting / baseline.spread**2, 1.0)
            readings = max(HOP * history.hops[LEVEL], 1.0)
            baseline.point_spread = (
                baseline.spread * student(POINT_Z, readings / correlated) / POINT_Z
            )
            pulses[row, s].reach = 4 * baseline.spread
            trend.least_jitter = baseline.resolution
            watches[row, s].patience = max(min(PATIENCE * correlated, warmup / 50), 6)
            baseline.ready |= block.stop - baseline.since >= warmup
            if baseline.ready:
                trend.per_anchor = max(trend.per_anchor, 1 / (ANCHOR * baseline.point_spread))


@loop
def _queue(trend: Array, history: Array, start: int) -> None:
    """Set this block's sums aside, to wait one block more."""
    history.waiting_from = start
    for series in range(SERIES):
        history.waiting_hops[series], trend.hops[series] = trend.hops[series], 0
        for k in range(SCALES):
            history.waiting_squares[series, k] = trend.squares[series, k]
            history.waiting_peak[series, k] = trend.peak[series, k]
            trend.squares[series, k] = trend.peak[series, k] = 0
    for k in range(SERIES - JITTER):
        history.waiting_sizes[k], trend.sizes[k] = trend.sizes[k], 0


@loop
def _commit(trend: Array, history: Array, memory: float) -> None:
    for series in range(SERIES):
        hops = history.waiting_hops[series]
        if not hops:
            continue
        history.hops[series] = min(history.hops[series] + hops, memory / HOP)
        share = hops / history.hops[series]
        for k in range(SCALES):
            variance = history.waiting_squares[series, k] / hops
            history.variance[series, k] += share * (variance - history.variance[series, k])
            faded = history.peak[series, k] * (1 - hops * HOP / memory / 2)
            history.peak[series, k] = max(faded, history.waiting_peak[series, k])
        if series >= JITTER:
            k = series - JITTER
            trend.usual_hops[k] = min(trend.usual_hops[k] + hops, JITTER_MEMORY)
            trend.usual[k] += (history.waiting_sizes[k] - hops * trend.usual[k]) / trend.usual_hops[
                k
            ]


@loop
def _set_limits(trend: Array, history: Array, series: int, least: float, white: float) -> float:
    """Set one series' limits, and return its long-run variance."""
    readings, long_run = HOP * history.hops[series], white
    for k in range(SCALES):
        if readings >= SEEN * SPANS[k]:
            long_run = max(long_run, history.variance[series, k] * SPANS[k])
    for k in range(SCALES):
        variance = max(history.variance[series, k], white / SPANS[k])
        freedom = readings * variance / long_run if long_run else np.inf
        limit = student(TREND_Z, freedom) * np.sqrt(variance)
        limit = max(limit, least, PEAK * history.peak[series, k])
        known = readings >= SEEN * SPANS[k] and readings >= 20
        trend.per_limit[series, k] = 1 / limit if known else 0.0
        trend.noise[series, k] = np.sqrt(variance) if known else 0.0
    return float(long_run)
