"""One sensor's moving averages: four series, each at several scales.

LEVEL is the residual itself, which shows steps and wear. GAP is what the neighbours do not
explain of it, which shows smaller ones. JITTER is the size of its changes, which shows rattle, and
GAP_JITTER that of the gap's, which shows a sensor parting company with its neighbours.
"""

import numpy as np

from stream_monitor.compiled import Record, inlined, loop
from stream_monitor.engine.tables import JITTER, RATES, SCALES, SERIES

FIRST_SCALE = (0, 0, 1, 2)  # per series; jitter is too skewed to judge over fewer readings
LAST_SCALE = (4, 4, 3, 3)
STRONGEST = np.float32(8)  # limits; a hop farther out counts as this far, so averages can come back
WILDEST = np.float32(4)  # times the usual jitter; a few large changes are not a rattle
JITTER_HOPS = 32  # the usual jitter is first learned from this many hops
ZERO, ONE, ENDLESS = np.float32(0), np.float32(1), np.float32(np.inf)


@inlined
def advance(trend: Record, series: int, value: np.float32, harm: np.float32) -> np.float32:
    """Take in a hop. Returns the largest share of a limit at any scale, with its sign.

    A slow average lets go of a deviation once a faster one says that it is over.
    """
    per_limit = trend.per_limit[series, 0]
    if abs(value) * per_limit > STRONGEST:
        value = np.copysign(STRONGEST / per_limit, value)
    low, high, least, most = -ENDLESS, ENDLESS, ZERO, ZERO
    either = ONE - abs(harm)
    for k in range(FIRST_SCALE[series], LAST_SCALE[series] + 1):
        level = trend.level[series, k]
        level += np.float32(RATES[k]) * (value - level)
        level = min(max(level, min(low, ZERO)), max(high, ZERO))
        reach = ONE / trend.per_reach[series, k]
        low, high = max(low, level - reach), min(high, level + reach)
        trend.level[series, k] = level
        trend.squares[series, k] += level * level
        trend.peak[series, k] = max(trend.peak[series, k], level * harm + abs(level) * either)
        share = level * trend.per_limit[series, k]
        least, most = min(least, share), max(most, share)
    trend.hops[series] += ONE
    farthest: np.float32 = most if most >= -least or series >= JITTER else least
    return farthest


@inlined
def advance_jitter(trend: Record, series: int, size: np.float32, excused: bool) -> np.float32:
    """The same for a size, which is followed as its excess over the usual one."""
    k = series - JITTER
    usual = trend.usual[k]
    size = max(size, usual) if excused else size  # or it would pass for calmer than it is
    if trend.usual_hops[k] < JITTER_HOPS:
        trend.usual_hops[k] += ONE
        trend.usual[k] += (size - usual) / trend.usual_hops[k]
        return ZERO
    trend.sizes[k] += size
    return advance(trend, series, min(size / max(usual, trend.least_jitter), WILDEST) - ONE, ONE)


@loop
def telling_scale(trend: Record, series: int) -> int:
    """The scale at which a series is nearest its limit, or farthest past it."""
    scale, farthest = 0, ZERO
    for k in range(SCALES):
        share = abs(trend.level[series, k]) * trend.per_limit[series, k]
        if share > farthest:
            scale, farthest = k, share
    return scale


@loop
def clear(trend: Record, pulse: Record) -> None:
    """Drop all the evidence against a sensor."""
    for series in range(SERIES):
        for k in range(SCALES):
            trend.level[series, k] = 0
    for view in range(len(pulse.scores)):
        pulse.scores[view] = 0
    trend.own = trend.gap = trend.rattle = trend.loose = trend.crest = trend.previous_gap = 0
    pulse.total = pulse.jitter = pulse.previous = pulse.centre = pulse.evidence = 0
    pulse.astray = pulse.latched = pulse.fresh = False
