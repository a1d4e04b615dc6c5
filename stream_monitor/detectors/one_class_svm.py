"""scikit-learn's one-class SVM, run compiled."""

import numpy as np

from stream_monitor.compiled import Array, Table, kernel, record
from stream_monitor.detectors.base import Tables
from stream_monitor.detectors.distances import squared_distances
from stream_monitor.detectors.estimators import fit_one_class_svm
from stream_monitor.detectors.fitted import SAMPLE, Fitted

BOUNDARY = record(vectors="i4", gamma="f8")


class OneClassSvm(Fitted):
    """How far a reading is from the readings that mark the sample's edge.

    Follows a curved boundary, but has one kernel width for all of it, so it blurs tight clusters.
    The score is -log of the weighted mean kernel, which keeps growing with distance. Schölkopf and
    others, "Estimating the support of a high-dimensional distribution" (2001).
    """

    def model_tables(self) -> dict[str, Table]:
        columns = Table("f4", (self.sensors, SAMPLE))
        return {"columns": columns, "weights": Table("f4", (SAMPLE,)), "boundary": Table(BOUNDARY)}

    def fit(self, state: Tables, row: int, sample: Array, seed: int) -> None:
        machine = fit_one_class_svm(sample, seed)
        weights = machine.dual_coef_[0]
        state["columns"][row, :, : len(weights)] = machine.support_vectors_.T
        state["weights"][row, : len(weights)] = weights / weights.sum()
        state["boundary"][row] = len(weights), machine.gamma

    def raw_scores(
        self, state: Tables, runs: Array, residuals: Array, scores: Array, culprits: Array
    ) -> None:
        _score(state["columns"], state["weights"], state["boundary"], runs, residuals, scores)


@kernel
def _score(
    columns: Array, weights: Array, boundary: Array, runs: Array, residuals: Array, scores: Array
) -> None:
    squares = np.empty(SAMPLE)
    for run in runs:
        count, gamma = boundary[run.row].vectors, boundary[run.row].gamma
        for i in range(run.start, run.stop):
            squared_distances(columns[run.row], count, residuals[i], squares)
            least, total = np.inf, 0.0
            for j in range(count):
                least = min(least, squares[j])
            for j in range(count):  # relative to the nearest, so that the sum never underflows
                total += weights[run.row, j] * np.exp(gamma * (least - squares[j]))
            scores[i] = gamma * least - np.log(total) if count else np.nan
