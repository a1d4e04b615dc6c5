"""Putting every detector on one scale, from the upper tail of its own healthy scores."""

import numpy as np

from stream_monitor.compiled import Array, Record, inlined, kernel, loop
from stream_monitor.engine.arrays import stage
from stream_monitor.engine.tables import SCORE_AT_LIMIT
from stream_monitor.numerics import quantile

TAILS = (0.5, 0.1, 0.02, 10**-SCORE_AT_LIMIT)  # each of the first three is a fifth of the last
FURTHER_FIFTHS = np.log(TAILS[2] / TAILS[3]) / np.log(5)
SCORES = tuple(float(-np.log10(tail)) for tail in TAILS)
LEAST_ROWS = 100
MEMORY = 4096  # rows
MOST_FAULTS = 0.03  # share of a block's scores that may be set aside as faults, not tail
FAULT = 6.0  # a score; setting nearer ones aside would trim the tail, and tighten its limit
BODY_ERROR = 3.0  # over the root of the rows: by how much a body may look wide by chance
HEAVIEST = 2.0  # growth of the tail from one fifth to the next; 1 is exponential


@inlined
def rarity(tail: Record, raw: float) -> float:
    """A raw score as s in "one healthy reading in 10**s"; NaN until its tail is known."""
    if not tail.limit > tail.shoulder:
        return np.nan
    if raw < tail.decile:
        gap = (tail.decile - raw) / (tail.decile - tail.median)
        return float(1 / (1 + gap * (1 / SCORES[0] - 1)))
    if raw < tail.shoulder:
        return float(1 + (SCORES[2] - 1) * (raw - tail.decile) / (tail.shoulder - tail.decile))
    if raw < tail.limit:
        way = (raw - tail.shoulder) / (tail.limit - tail.shoulder)
        return float(SCORES[2] + (SCORE_AT_LIMIT - SCORES[2]) * way)
    return float(SCORE_AT_LIMIT * (1 + np.log((raw - tail.median) / (tail.limit - tail.median))))


@stage
@kernel
def calibrate(
    runs: Array, gaussian: Array, widest: Array, blocks: Array,
    tails: Array, tail_histories: Array, raw: Array,
) -> None:  # fmt: skip
    """Learn from the scores of each block's rows, which the detectors have not yet learned."""
    for run in runs:
        first = run.start + blocks[run.row].fresh
        scores = np.empty(run.stop - first)
        for d in range(len(gaussian)):
            tail, history = tails[run.row, d], tail_histories[run.row, d]
            count, spare = 0, int(MOST_FAULTS * len(scores)) + 1
            for i in range(first, run.stop):
                if spare and rarity(tail, raw[d, i]) > FAULT:
                    spare -= 1
                elif np.isfinite(raw[d, i]):
                    scores[count] = (
                        min(raw[d, i], tail.limit) if tail.limit > tail.shoulder else raw[d, i]
                    )
                    count += 1
            if count >= LEAST_ROWS / 2:
                history.rows = min(history.rows + count, MEMORY)
                for q in range(3):
                    seen = quantile(
                        scores, count, 1 - TAILS[q] * (1 - 1 / (count * TAILS[q] * 2 + 1))
                    )
                    history.quantiles[q] += (seen - history.quantiles[q]) * count / history.rows
            _extrapolate(tail, history, gaussian[d], widest[d])


@loop
def _extrapolate(tail: Record, history: Record, gaussian: Array, widest: float) -> None:
    """Carry the spacing of the quantiles on outwards, as in a generalised Pareto tail."""
    known = not np.isnan(gaussian[0])
    median, decile, shoulder = history.quantiles[0], history.quantiles[1], history.quantiles[2]
    limit = -np.inf
    if history.rows >= LEAST_ROWS and median < decile < shoulder:
        # Where theory gives a floor, only a tail that is surely heavier may raise it.
        error = 1 / np.sqrt(TAILS[2] * history.rows)
        spacing = (shoulder - decile) * (max(1 - error, 0.1) if known else 1 + error)
        spacing = spacing if known else max(spacing, decile - median)
        growth = min(max(spacing / (decile - median), 0.5), HEAVIEST) + 1e-6
        limit = shoulder + spacing * growth * (growth**FURTHER_FIFTHS - 1) / (growth - 1)
    if known and history.rows >= LEAST_ROWS and median > 0:
        # A wide body tells of a heavy tail long before the tail itself has been seen.
        width = (decile / median - 1) / (gaussian[1] / gaussian[0] - 1)
        width *= 1 - BODY_ERROR / np.sqrt(history.rows)
        limit = max(limit, gaussian[3] * min(decile / gaussian[1], 1.0) * width**3)
    if known:
        limit = min(limit, max(widest * gaussian[3], 2 * shoulder - decile))
    if known and not limit > gaussian[3]:
        median, decile, shoulder, limit = gaussian[0], gaussian[1], gaussian[2], gaussian[3]
    tail.median, tail.decile, tail.shoulder, tail.limit = median, decile, shoulder, limit
