"""Evidence that builds up over time, and which sensor it points at."""

import numpy as np

from stream_monitor.compiled import Array, Record, inlined, loop
from stream_monitor.engine.arrays import stage
from stream_monitor.engine.averages import ONE, ZERO, advance, advance_jitter, clear, telling_scale
from stream_monitor.engine.neighbours import infer, told_by_others
from stream_monitor.engine.tables import (
    GAP,
    GAP_JITTER,
    HOP,
    JITTER,
    LEVEL,
    SCALES,
    SCORE_AT_LIMIT,
    Fault,
    Outcome,
)

TREND, NEIGHBOURS, RATTLE = range(3)  # as in TREND_DETECTORS
RETURNED = np.float32(0.7)  # share of its limit under which a sensor that strayed is back
AGREEMENT = 0.5  # share of a gap that the sensor's own level must show, for it to be the cause
TIED = 0.1  # share of each other's variance from which two sensors' jitters go together
DEADBAND = np.float32(1.3)  # limits that an average must reach before it flags readings
AFTERMATH = np.float32(0.4)  # share of a passed excursion that may linger, as heat does...
CREST_FADING = np.float32(1 - 1 / 64)  # ...for some hundreds of readings
GUST = np.float32(0.75)  # just under the share of a limit from which evidence is early
STEADY_SCALE = 2  # the fastest at which a jitter can be measured
ANCHOR_SCALE = SCALES - 2


@stage
@loop
def follow(
    runs: Array, sensors: Array, watched: Array, unknown: Array, others: Array,
    ties: Array, baselines: Array, hops: Array, pulses: Array, trends: Array,
    outcome: Array, faults: Array, residuals: Array, filled: Array,
    evidence: Array, trend_scores: Array,
) -> None:  # fmt: skip
    for run in runs:
        row, hop = run.row, hops[run.row]
        for i in range(run.start, run.stop):
            if outcome[i] > Outcome.WARMING_UP:
                continue
            spike = False
            for s in range(len(sensors)):
                pulse, residual = pulses[row, s], residuals[i, s]
                far = abs(residual - pulse.centre) > pulse.reach
                spike |= (far | (abs(residual - pulse.previous) > pulse.leap)) & (pulse.reach > 0)
            leaper, leap = -1, ZERO
            if spike and watched[RATTLE]:
                leaper, leap = _leap(sensors, baselines[row], pulses[row], residuals[i])
            # A lone spike is left out, so that the readings after it stay clean.
            if hop.skipped or not spike:
                for s in range(len(sensors)):
                    if faults[i, s] == Fault.FROZEN:  # its first values passed for real ones
                        clear(trends[row, s], pulses[row, s])
                    _take(pulses[row, s], residuals[i, s], filled[i, s])
                hop.count += 1
            hop.skipped = spike
            if hop.count == HOP:
                hop.count = 0
                _hop(sensors, ties[row], baselines[row], pulses[row], trends[row], unknown, others)
                _attribute(sensors, watched, ties[row], baselines[row], pulses[row], trends[row])
            trend, neighbours, rattle = ZERO, ZERO, leap
            for s in range(len(sensors)):
                pulse, sound = pulses[row, s], np.float32(faults[i, s] <= Fault.SETTLING)
                evidence[i, s] = sound * pulse.evidence
                trend = max(trend, sound * pulse.scores[TREND])
                neighbours = max(neighbours, sound * pulse.scores[NEIGHBOURS])
                rattle = max(rattle, sound * pulse.scores[RATTLE])
            trend_scores[i, TREND], trend_scores[i, NEIGHBOURS] = trend, neighbours
            trend_scores[i, RATTLE] = rattle
            if leaper >= 0:
                evidence[i, leaper] = max(evidence[i, leaper], leap)


@inlined
def _take(pulse: Record, residual: np.float32, filled: np.float32) -> None:
    pulse.total += filled
    pulse.fresh = not np.isnan(residual)
    if pulse.fresh:
        pulse.jitter += abs(residual - pulse.previous)
        pulse.previous = residual
        pulse.present += 1
        pulse.excused |= residual == 0


@loop
def _leap(
    sensors: Array, baselines: Array, pulses: Array, residuals: Array
) -> tuple[int, np.float32]:
    """A smooth sensor that leaps is plain to see, however widely it may wander."""
    leaper, largest = -1, ONE
    for s in range(len(sensors)):
        change, pulse = residuals[s] - pulses[s].previous, pulses[s]
        far = abs(residuals[s] - pulse.centre) > pulse.reach and change * residuals[s] > 0
        counts = far and pulse.fresh and baselines[s].ready and change * sensors[s].harm >= 0
        if counts and abs(change) > largest * pulse.leap:
            leaper, largest = s, abs(change) / pulse.leap
    return leaper, _score(largest) if leaper >= 0 else ZERO


@inlined
def _hop(
    sensors: Array, ties: Array, baselines: Array, pulses: Array, trends: Array,
    unknown: Array, others: Array,
) -> None:  # fmt: skip
    """Move every average on, and note how near each series is to its limit."""
    any_unknown = False
    for s in range(len(sensors)):
        others[s] = pulses[s].centre = pulses[s].total * np.float32(1 / HOP)
        unknown[s] = pulses[s].astray | (pulses[s].present == 0)
        any_unknown |= unknown[s]
    if any_unknown:  # so that a fault does not smear onto its neighbours
        infer(ties, others, unknown)
    for s in range(len(sensors)):
        pulse, trend, harm, present = pulses[s], trends[s], sensors[s].harm, pulses[s].present
        if present:
            own = advance(trend, LEVEL, pulse.centre, harm)
            # Small moves of the baseline must not add up unseen.
            moved = trend.level[LEVEL, ANCHOR_SCALE] + np.float32(baselines[s].followed)
            moved *= trend.per_anchor
            own = moved if abs(moved) > abs(own) and moved * harm >= 0 else own
            trend.crest = max(abs(own), trend.crest * CREST_FADING)
            damping = ONE / max(ONE, AFTERMATH * trend.crest)
            trend.own = own * damping
            jitter = pulse.jitter / np.float32(present)
            trend.rattle = advance_jitter(trend, JITTER, jitter, pulse.excused)
            if trend.tied:
                gap = pulse.centre - told_by_others(ties, others, s)
                trend.gap = damping * advance(trend, GAP, gap, harm)
                jitter = abs(gap - trend.previous_gap)
                trend.loose = advance_jitter(trend, GAP_JITTER, jitter, pulse.excused)
                trend.previous_gap = gap
                if abs(trend.gap) > RETURNED and not _agrees(trend):
                    trend.gap = np.copysign(RETURNED * RETURNED, trend.gap)
        pulse.total = pulse.jitter = pulse.present = pulse.excused = 0


@loop
def _agrees(trend: Record) -> bool:
    k = telling_scale(trend, GAP)
    return bool(trend.level[LEVEL, k] / trend.level[GAP, k] >= AGREEMENT)


@inlined
def _attribute(
    sensors: Array, watched: Array, ties: Array, baselines: Array, pulses: Array, trends: Array,
) -> None:  # fmt: skip
    """Score each sensor. A faulty one opens a gap beside each neighbour, but its own is widest."""
    widest = loosest = ZERO
    for s in range(len(sensors)):
        if not pulses[s].astray:
            widest = max(widest, abs(trends[s].gap))
            loosest = max(loosest, _looseness(trends[s]))
    for s in range(len(sensors)):
        pulse, trend, harm = pulses[s], trends[s], sensors[s].harm
        own, gap, loose = trend.own, trend.gap, trend.loose
        if not pulse.astray:
            gap = gap if abs(gap) >= widest else min(max(gap, -RETURNED), RETURNED)
            loose = loose if _looseness(trend) >= loosest else min(loose, RETURNED)
        farthest = max(abs(own), abs(gap), loose)
        if farthest >= ONE and not pulse.astray:
            _forget_gaps(trends, pulses, ties, s)
        pulse.astray = farthest >= (RETURNED if pulse.astray else ONE)
        own, gap = (own * harm, gap * harm) if harm else (abs(own), abs(gap))
        loose, jitter = _inside(loose), _inside(trend.rattle)
        pulse.latched = max(own, gap, loose, trend.rattle) >= (ONE if pulse.latched else DEADBAND)
        ready, voice = np.float32(baselines[s].ready), ONE if pulse.latched else ONE / DEADBAND**2
        own = _score(own) * ready * np.float32(watched[TREND])
        gap = _score(loose if loose > abs(gap) else gap) * ready * np.float32(watched[NEIGHBOURS])
        rattle = _score(jitter) * ready * np.float32(watched[RATTLE])
        pulse.scores[TREND], pulse.scores[NEIGHBOURS] = voice * own, voice * gap
        pulse.scores[RATTLE] = voice * rattle
        harmful, harmless = max(own, gap, rattle), min(own, gap)
        stronger = harmful >= min(-harmless, np.float32(SCORE_AT_LIMIT))
        pulse.evidence = harmful if stronger else harmless


@inlined
def _inside(jitter: np.float32) -> np.float32:
    """Gusts of noise come near a jitter's limit too often for that to count as early evidence."""
    return jitter if jitter >= ONE else min(jitter, GUST)


@inlined
def _looseness(trend: Record) -> np.float32:
    """Of two sensors that part company, the culprit is the one whose own jitter has changed."""
    looseness: np.float32 = trend.loose * (ONE + abs(trend.level[JITTER, STEADY_SCALE]))
    return looseness


@loop
def _forget_gaps(trends: Array, pulses: Array, ties: Array, culprit: int) -> None:
    """Take back from the other sensors' gaps what the culprit has put there."""
    for s in range(len(trends)):
        if s != culprit and not pulses[s].astray:
            for k in range(SCALES):
                trends[s].level[GAP, k] += ties[s, culprit] * trends[culprit].level[GAP, k]
                if ties[s, culprit] * ties[culprit, s] > TIED:
                    trends[s].level[GAP_JITTER, k] = 0


@inlined
def _score(share: np.float32) -> np.float32:
    """A share of a limit as a rarity: Gaussian inside it, and a power law's tail beyond."""
    size = abs(share)
    rarity = size * size if size <= ONE else ONE + np.log(size * size)
    score: np.float32 = np.copysign(np.float32(SCORE_AT_LIMIT) * rarity, share)
    return score
