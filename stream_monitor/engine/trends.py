"""Evidence that builds up over time: moving averages of four series per sensor, at five scales.

LEVEL is the residual itself, which shows steps and wear. GAP is what the neighbours do not
explain of it, which shows smaller ones. JITTER is the size of its changes, which shows rattle, and
GAP_JITTER that of the gap's, which shows a sensor parting company with its neighbours.
"""

import numpy as np

from stream_monitor.compiled import Array, loop
from stream_monitor.engine.arrays import stage
from stream_monitor.engine.neighbours import infer, told_by_others
from stream_monitor.engine.tables import (
    GAP,
    GAP_JITTER,
    HOP,
    JITTER,
    LEVEL,
    RATES,
    SCALES,
    SCORE_AT_LIMIT,
    Outcome,
)

TREND, NEIGHBOURS, RATTLE = range(3)
REFUTE = 3.0  # a faster average this many of its spreads nearer to 0 pulls a slower one back
STRONGEST = 8.0  # limits; a hop farther out counts as this far, so that averages can come back
RETURNED = 0.7  # share of its limit under which a sensor that strayed is back
JITTER_HOPS = 32  # the usual jitter is learned at once from this many hops...
JITTER_MEMORY = 2048  # ...and from then on over this many
AGREEMENT = 0.5  # share of a gap that the sensor's own level must show, for it to be the cause


@stage
@loop
def follow(
    runs: Array, sensors: Array, watched: Array, unknown: Array, means: Array, others: Array,
    ties: Array, baselines: Array, hops: Array, pulses: Array, trends: Array,
    outcome: Array, residuals: Array, filled: Array, evidence: Array, trend_scores: Array,
) -> None:  # fmt: skip
    for run in runs:
        row, hop = run.row, hops[run.row]
        for i in range(run.start, run.stop):
            if outcome[i] > Outcome.WARMING_UP:
                continue
            spike = False
            for s in range(len(sensors)):
                spike |= abs(residuals[i, s] - pulses[row, s].centre) > pulses[row, s].reach > 0
            # A lone spike is left out, so that the readings after it stay clean.
            if not spike or hop.skipped:
                for s in range(len(sensors)):
                    pulse = pulses[row, s]
                    pulse.total += filled[i, s]
                    if not np.isnan(residuals[i, s]):
                        pulse.jitter += abs(filled[i, s] - pulse.previous)
                        pulse.previous = filled[i, s]
                        pulse.present += 1
                hop.count += 1
            hop.skipped = spike
            if hop.count == HOP:
                hop.count = 0
                _hop(sensors, watched, ties[row], baselines[row], pulses[row], trends[row],
                     unknown, means, others)  # fmt: skip
            trend = neighbours = rattle = np.float32(0)
            for s in range(len(sensors)):
                pulse, evidence[i, s] = pulses[row, s], 0
                if not np.isnan(residuals[i, s]):
                    evidence[i, s] = pulse.evidence
                    trend, rattle = (
                        max(trend, pulse.scores[TREND]),
                        max(rattle, pulse.scores[RATTLE]),
                    )
                    neighbours = max(neighbours, pulse.scores[NEIGHBOURS])
            trend_scores[i, TREND], trend_scores[i, RATTLE] = trend, rattle
            trend_scores[i, NEIGHBOURS] = neighbours


@loop
def _hop(
    sensors: Array, watched: Array, ties: Array, baselines: Array, pulses: Array, trends: Array,
    unknown: Array, means: Array, others: Array,
) -> None:  # fmt: skip
    any_astray = False
    for s in range(len(sensors)):
        means[s] = others[s] = pulses[s].centre = pulses[s].total * np.float32(1 / HOP)
        unknown[s] = pulses[s].astray or not pulses[s].present
        any_astray |= unknown[s]
    if any_astray:  # so that a fault does not smear onto its neighbours
        infer(ties, others, unknown)
    culprit, widest, loosest, looseness = -1, 0.0, -1, 0.0
    for s in range(len(sensors)):
        pulse, trend, harm = pulses[s], trends[s], sensors[s].harm
        if pulse.present:
            _advance(trend, LEVEL, means[s])
            _advance_jitter(trend, JITTER, pulse.jitter / pulse.present)
            if ties[s, s - 1] or ties[s, (s + 1) % len(sensors)]:
                gap = np.float32(means[s] - told_by_others(ties, others, s))
                _advance(trend, GAP, gap)
                _advance_jitter(trend, GAP_JITTER, abs(gap - trend.previous_gap))
                trend.previous_gap = gap
        pulse.total = pulse.jitter = pulse.present = 0
        own, scale = _farthest(trend, LEVEL, harm)
        moved = (trend.level[LEVEL, SCALES - 2] + baselines[s].followed) * trend.per_anchor
        if abs(moved) > abs(own) and moved * harm >= 0:
            own = moved
        gap, scale = _farthest(trend, GAP, harm)
        if trend.level[LEVEL, scale] * gap < AGREEMENT * trend.level[GAP, scale] * gap:
            gap = 0.0
        loose = max(_farthest(trend, GAP_JITTER, 1.0)[0], 0.0)
        pulse.scores[TREND], pulse.scores[NEIGHBOURS] = own, gap
        pulse.scores[RATTLE], means[s] = max(_farthest(trend, JITTER, 1.0)[0], 0.0), loose
        if not pulse.astray and abs(gap) > widest:
            culprit, widest = s, abs(gap)
        if loose > looseness:
            loosest, looseness = s, loose
    for s in range(len(sensors)):
        pulse, harm = pulses[s], sensors[s].harm
        own, gap = pulse.scores[TREND], pulse.scores[NEIGHBOURS]
        if s != culprit and not pulse.astray:  # one faulty sensor opens a gap beside each neighbour
            gap = min(max(gap, -RETURNED), RETURNED)
        farthest = max(abs(own), abs(gap))
        if farthest >= 1 and not pulse.astray:
            _forget_gaps(trends, pulses, ties, s)
        pulse.astray = farthest >= (RETURNED if pulse.astray else 1)
        own, gap = (own * harm, gap * harm) if harm else (abs(own), abs(gap))
        if s == loosest and means[s] > abs(gap):
            gap = means[s]
        pulse.scores[TREND], pulse.scores[NEIGHBOURS] = _score(own), _score(gap)
        pulse.scores[RATTLE] = _score(pulse.scores[RATTLE])
        harmful = harmless = np.float32(0)
        for view in range(len(watched)):
            score = pulse.scores[view] * watched[view] * baselines[s].ready
            harmful, harmless = max(harmful, score), min(harmless, score)
            pulse.scores[view] = max(score, 0)
        pulse.evidence = harmful if harmful >= min(-harmless, SCORE_AT_LIMIT) else harmless


@loop
def _advance(trend: Array, series: int, value: float) -> None:
    """Take a hop into each average. A slow one lets go once a faster one says that it is over."""
    value = np.float32(value)
    if abs(value) * trend.per_limit[series, 0] > STRONGEST:
        value = np.float32(np.sign(value) * STRONGEST / trend.per_limit[series, 0])
    low, high = np.float32(-np.inf), np.float32(np.inf)
    for k in range(SCALES):
        level = trend.level[series, k]
        level += np.float32(RATES[k]) * (value - level)
        level = min(max(level, min(low, np.float32(0))), max(high, np.float32(0)))
        reach = (
            np.float32(REFUTE) * trend.noise[series, k]
            if trend.noise[series, k]
            else np.float32(np.inf)
        )
        low, high = max(low, level - reach), min(high, level + reach)
        trend.level[series, k] = level
        trend.squares[series, k] += level * level
        trend.peak[series, k] = max(trend.peak[series, k], abs(level))
    trend.hops[series] += 1


@loop
def _advance_jitter(trend: Array, series: int, size: float) -> None:
    """Follow a size as its excess over the usual one."""
    k = series - JITTER
    usual = trend.usual[k]
    if trend.usual_hops[k] < JITTER_HOPS:
        trend.usual_hops[k] += 1
        trend.usual[k] += (size - usual) / trend.usual_hops[k]
    else:
        trend.sizes[k] += size
        _advance(trend, series, size / max(usual, trend.least_jitter) - 1)


@loop
def _farthest(trend: Array, series: int, harm: float) -> tuple[float, int]:
    """The largest share of a limit at any scale, with its sign, and that scale."""
    farthest, scale = np.float32(0), 0
    for k in range(SCALES):
        share = trend.level[series, k] * trend.per_limit[series, k]
        if abs(share) > abs(farthest):
            farthest, scale = share, k
    return float(farthest), scale


@loop
def _forget_gaps(trends: Array, pulses: Array, ties: Array, culprit: int) -> None:
    """Take back from the other sensors' gaps what the culprit has put there."""
    for s in range(len(trends)):
        if s != culprit and not pulses[s].astray:
            for k in range(SCALES):
                trends[s].level[GAP, k] += ties[s, culprit] * trends[culprit].level[GAP, k]


@loop
def _score(share: float) -> float:
    """A share of a limit as a rarity: Gaussian inside it, and a power law's tail beyond."""
    size = abs(share)
    rarity = size * size if size <= 1 else 1 + 2 * np.log(size)
    return float(np.copysign(SCORE_AT_LIMIT * rarity, share))
