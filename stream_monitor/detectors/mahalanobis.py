"""Robust online Mahalanobis distance."""

from statistics import NormalDist

import numpy as np

from stream_monitor.compiled import Array, Table, inlined, kernel, loop
from stream_monitor.detectors.base import WINDOW, Detector, Tables
from stream_monitor.numerics import shrunk_inverse

MEMORY = 32 * WINDOW  # rows; enough to pin down the correlations of fifty sensors
OUTLYING = 1e-3  # the rarer than this a row is, the less it pulls on the covariance
LEAST_VARIANCE = 0.8  # residuals narrower than this were widened on purpose; keep them so


class Mahalanobis(Detector):
    """Squared distance from expected, allowing for how the sensors move together.

    Finds several sensors that are each a little off, and sensors that part company. It assumes
    one elliptical cloud, so it is blind inside a curved one. The covariance is a shrunk
    M-estimate: Maronna, "Robust M-estimators of multivariate location and scatter" (1976).
    """

    def tables(self) -> dict[str, Table]:
        square = Table("f4", (self.sensors, self.sensors))
        return {"rows": Table("f8"), "covariance": square, "precision": square}

    def learn(self, state: Tables, runs: Array, residuals: Array) -> None:
        tables = state["rows"], state["covariance"], state["precision"]
        _learn(*tables, runs, residuals, self.gaussian_quantile(OUTLYING))

    def score(
        self, state: Tables, runs: Array, residuals: Array, scores: Array, culprits: Array
    ) -> None:
        _score(state["precision"], runs, residuals, scores, culprits)

    def gaussian_quantile(self, tail: float) -> float:
        # Wilson and Hilferty's approximation to chi-squared, which spares importing SciPy.
        variance = 2 / (9 * self.sensors)
        root: float = 1 - variance - NormalDist().inv_cdf(tail) * variance**0.5
        return self.sensors * root**3


@inlined
def _distance(precision: Array, residual: Array) -> tuple[float, int]:
    total = largest = np.float32(0)
    culprit = 0
    for s in range(len(residual)):
        pull = np.float32(0)
        for other in range(len(residual)):
            pull += precision[s, other] * residual[other]
        share = pull * residual[s]
        total += share
        culprit = s if share > largest else culprit
        largest = max(largest, share)
    return float(total), culprit


@loop
def _score(precision: Array, runs: Array, residuals: Array, scores: Array, culprits: Array) -> None:
    for run in runs:
        mine = precision[run.row]
        for i in range(run.start, run.stop):
            distance, culprits[i] = _distance(mine, residuals[i])
            scores[i] = distance if mine[0, 0] else np.nan


@kernel
def _learn(
    rows: Array, covariance: Array, precision: Array, runs: Array, residuals: Array, limit: float
) -> None:
    sensors = residuals.shape[1]
    for run in runs:
        row, scatter = run.row, np.zeros((sensors, sensors))
        if not rows[row]:
            for s in range(sensors):
                precision[row, s, s] = 1
        for i in range(run.start, run.stop):
            weight = min(1.0, limit / _distance(precision[row], residuals[i])[0]) ** 4
            for s in range(sensors):
                for other in range(sensors):
                    scatter[s, other] += weight * residuals[i, s] * residuals[i, other]
        count = run.stop - run.start
        rows[row] = min(rows[row] + count, MEMORY)
        for s in range(sensors):
            for other in range(sensors):
                old = covariance[row, s, other]
                covariance[row, s, other] = old + (scatter[s, other] - count * old) / rows[row]
                scatter[s, other] = covariance[row, s, other]
        # Windows overlap, so most rows have been counted twice.
        inverse = shrunk_inverse(scatter, max(rows[row] / 2, count), LEAST_VARIANCE)
        for s in range(sensors):
            for other in range(sensors):
                precision[row, s, other] = inverse[s, other]
