"""The two ways to change what is normal at once: move a sensor's level, or widen its limits."""

import numpy as np

from stream_monitor.engine.arrays import Arrays
from stream_monitor.engine.tables import JITTER, LEVEL

TRUST = 1024.0  # readings that the old normal still counts for, so that the new one soon prevails
NOISE_SCALE = 2  # the scale at which a sensor's present jitter is read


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
    history["variance"][:JITTER] *= factor**2
    history["peak"][:JITTER] = np.maximum(history["peak"][:JITTER] * factor, lasting)
    trend["per_limit"][:JITTER] /= np.maximum(factor, lasting * trend["per_limit"][:JITTER])


def extra_noise(arrays: Arrays, row: int, s: int) -> float:
    """How many times noisier than usual a sensor is now; 1 while that is within its limits."""
    trend = arrays["trends"][row, s]
    level = trend["level"][JITTER:]
    if not (level * trend["per_limit"][JITTER:] > 0.7).any():
        return 1.0
    return float(1 + max(level[:, : NOISE_SCALE + 1].mean(axis=1).max(), level.max() / 2))


def start_afresh(arrays: Arrays, row: int, s: int) -> None:
    """Drop the evidence against a sensor, and its alarm."""
    baseline, watch, pulse = (arrays[name][row, s] for name in ("baselines", "watches", "pulses"))
    baseline["level"] = baseline["allowance"] = 0
    baseline["weight"] = min(baseline["weight"], max(TRUST, arrays["settings"][0]["warmup"]))
    for field in ("pressure", "heat", "astray", "lean"):
        watch[field] = 0
    for field in ("total", "jitter", "previous", "centre", "astray", "scores", "evidence"):
        pulse[field] = 0
    arrays["trends"][row, s]["level"] = 0
    arrays["alarms"][row, s]["incident"] = arrays["steps"][row, s]["since"] = 0


def tolerance(arrays: Arrays, row: int, s: int) -> float:
    """A change of level too small to tell from healthy wander: half the tightest limit."""
    tightest = arrays["trends"][row, s]["per_limit"][LEVEL].max()
    return float(0.5 / tightest if tightest else arrays["baselines"][row, s]["spread"])
