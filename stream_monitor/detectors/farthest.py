"""What the detectors that judge each sensor alone have in common."""

from statistics import NormalDist

import numpy as np

from stream_monitor.compiled import Array, Table, loop, record
from stream_monitor.detectors.base import Detector, Tables

SPREAD = record(centre="f4", per_spread="f4")
LEAST_SPREAD = 1.0  # a calm window, or a coarse sensor's IQR of 0, must not tighten the limits


class FarthestSensor(Detector):
    """Scores the square of the largest distance from a centre, in spreads."""

    def tables(self) -> dict[str, Table]:
        return {"spreads": Table(SPREAD, (self.sensors,))}

    def score(
        self, state: Tables, runs: Array, residuals: Array, scores: Array, culprits: Array
    ) -> None:
        _score(state["spreads"], runs, residuals, scores, culprits)

    def gaussian_quantile(self, tail: float) -> float:
        each = 1 - (1 - tail) ** (1 / self.sensors)
        return NormalDist().inv_cdf(each / 2) ** 2


@loop
def _score(spreads: Array, runs: Array, residuals: Array, scores: Array, culprits: Array) -> None:
    for run in runs:
        for i in range(run.start, run.stop):
            farthest, culprit = np.float32(0), 0
            for s in range(residuals.shape[1]):
                spread = spreads[run.row, s]
                distance = abs(residuals[i, s] - spread.centre) * spread.per_spread
                culprit = s if distance > farthest else culprit
                farthest = max(farthest, distance)
            scores[i] = farthest * farthest if spreads[run.row, 0].per_spread else np.nan
            culprits[i] = culprit
