"""Rolling z-score."""

import numpy as np

from stream_monitor.compiled import Array, loop
from stream_monitor.detectors.base import Tables
from stream_monitor.detectors.farthest import LEAST_SPREAD, FarthestSensor


class ZScore(FarthestSensor):
    """Distance from the window's mean, in its standard deviations.

    Finds a spike on one sensor. Outliers in the window widen it, and it cannot see a reading
    whose sensors are each plausible alone.
    """

    def learn(self, state: Tables, runs: Array, residuals: Array) -> None:
        _learn(state["spreads"], runs, residuals)


@loop
def mean_and_variance(values: Array) -> tuple[float, float]:
    """In two passes, so that equal values give exactly 0 and nothing gives less."""
    total = squares = 0.0
    for i in range(len(values)):
        total += values[i]
    mean = total / len(values)
    for i in range(len(values)):
        squares += (values[i] - mean) ** 2
    return mean, squares / max(len(values) - 1, 1)


@loop
def _learn(spreads: Array, runs: Array, residuals: Array) -> None:
    for run in runs:
        for s in range(residuals.shape[1]):
            mean, variance = mean_and_variance(residuals[run.start : run.stop, s])
            spreads[run.row, s].centre = mean
            spreads[run.row, s].per_spread = 1 / max(np.sqrt(variance), LEAST_SPREAD)
