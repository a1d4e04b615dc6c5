"""Rolling interquartile range."""

import numpy as np

from stream_monitor.compiled import Array, kernel
from stream_monitor.detectors.base import Tables
from stream_monitor.detectors.farthest import LEAST_SPREAD, FarthestSensor
from stream_monitor.numerics import quantile

IQR_OF_A_GAUSSIAN = 1.349


class InterquartileRange(FarthestSensor):
    """Distance from the middle of the window's quartiles, in their range: Tukey's fences.

    Finds a spike on one sensor even when a quarter of the window is outliers. Like the z-score it
    sees each sensor alone. Tukey, "Exploratory Data Analysis" (1977).
    """

    def learn(self, state: Tables, runs: Array, residuals: Array) -> None:
        _learn(state["spreads"], runs, residuals)


@kernel
def _learn(spreads: Array, runs: Array, residuals: Array) -> None:
    for run in runs:
        count = int(run.stop) - int(run.start)
        column = np.empty(count)
        for s in range(residuals.shape[1]):
            for i in range(count):
                column[i] = residuals[run.start + i, s]
            low, high = quantile(column, count, 0.25), quantile(column, count, 0.75)
            spreads[run.row, s].centre = (low + high) / 2
            spreads[run.row, s].per_spread = 1 / max((high - low) / IQR_OF_A_GAUSSIAN, LEAST_SPREAD)
