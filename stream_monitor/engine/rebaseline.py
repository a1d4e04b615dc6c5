"""The two ways to change what is normal at once: move a sensor's level, or widen its limits."""

import numpy as np

from stream_monitor.engine.arrays import Arrays
from stream_monitor.engine.averages import clear
from stream_monitor.engine.tables import JITTER, LEVEL
from stream_monitor.engine.trends import STEADY_SCALE

TRUST = 1024.0  # readings that the old normal still counts for, so that the new one soon prevails
PASSING = 2.0  # times an excused deviation that is let pass from then on
NOISY = 0.6  # share of a jitter's limit


def shift(arrays: Arrays, row: int, s: int, by: float) -> None:
    arrays["coefficients"][row, s, 0] += by
    baseline = arrays["baselines"][row, s]
    baseline["followed"] = baseline["announced"] = 0
    baseline["barred"] = arrays["clocks"][row]["usable"]  # what is in memory is of the old level


def widen(arrays: Arrays, row: int, s: int, factor: float, lasting: float = 0.0) -> None:
    """Scale a sensor's limits, and let a residual of `lasting` pass at every scale."""
    baseline, trend, history = (
        arrays[name][row, s] for name in ("baselines", "trends", "histories")
    )
    regimes = arrays["regime_history"][row, :, s]
    baseline["spread"] *= factor
    baseline["point_spread"] *= factor
    arrays["gap_spreads"][row, s] *= factor
    regimes["variance"] *= factor**2
    regimes["weight"] *= min(1.0, TRUST / regimes["weight"].sum())
    trend["usual"] *= factor
    trend["per_anchor"] /= factor
    history["variance"][:JITTER] = np.maximum(
        history["variance"][:JITTER] * factor**2, (lasting / 4) ** 2
    )
    history["peak"][:JITTER] = np.maximum(history["peak"][:JITTER] * factor, lasting)
    trend["per_limit"][:JITTER] /= np.maximum(factor, lasting * trend["per_limit"][:JITTER])


def excuse(arrays: Arrays, row: int, s: int, deviation: float) -> None:
    """Let deviations of this size pass, and teach, so that the regression can explain them."""
    baseline = arrays["baselines"][row, s]
    factor = max(extra_noise(arrays, row, s), deviation / baseline["spread"])
    widen(arrays, row, s, factor, PASSING * deviation)
    baseline["barred"] = 0


def extra_noise(arrays: Arrays, row: int, s: int) -> float:
    """How many times noisier than usual a sensor is now; 1 while that is well within its limits."""
    trend = arrays["trends"][row, s]
    if max(trend["rattle"], trend["loose"]) < NOISY:
        return 1.0
    return float(1 + max(trend["level"][JITTER:, STEADY_SCALE:].max(), 0))


def start_afresh(arrays: Arrays, row: int, s: int) -> None:
    """Drop the evidence against a sensor, and its alarm."""
    baseline, watch = arrays["baselines"][row, s], arrays["watches"][row, s]
    baseline["level"] = baseline["allowance"] = 0
    trust = max(TRUST, 2 * arrays["settings"][0]["warmup"])
    for table in ("penalties", "grams"):
        arrays[table][row, s] *= trust / max(arrays["grams"][row, s, 0], trust)
    for field in ("pressure", "strain", "heat", "astray", "lean"):
        watch[field] = 0
    clear(arrays["trends"][row, s], arrays["pulses"][row, s])
    arrays["alarms"][row, s]["incident"] = arrays["steps"][row, s]["since"] = 0


def tolerance(arrays: Arrays, row: int, s: int) -> float:
    """A change of level too small to tell from healthy wander: half the tightest limit."""
    tightest = arrays["trends"][row, s]["per_limit"][LEVEL].max()
    return float(0.5 / tightest if tightest else arrays["baselines"][row, s]["spread"])
