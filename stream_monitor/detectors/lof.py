"""scikit-learn's local outlier factor, run compiled."""

import numpy as np

from stream_monitor.compiled import Array, Table, kernel, record
from stream_monitor.detectors.base import Tables
from stream_monitor.detectors.distances import squared_distances
from stream_monitor.detectors.estimators import NEIGHBOURS, distinct_rows, fit_lof
from stream_monitor.detectors.fitted import SAMPLE, Fitted

POINT = record(radius="f4", density="f4")
SIZE = record(points="i4", neighbours="i4")
LEAST_REACH = 1e-10  # as in scikit-learn


class LocalOutlierFactor(Fitted):
    """How much sparser it is around a reading than around its nearest neighbours in the sample.

    Finds readings between clusters, or just outside a tight one. Distances lose their contrast
    with dozens of sensors. Breunig, Kriegel, Ng and Sander, "LOF: identifying density-based local
    outliers" (2000).
    """

    def model_tables(self) -> dict[str, Table]:
        columns = Table("f4", (self.sensors, SAMPLE))
        return {"columns": columns, "points": Table(POINT, (SAMPLE,)), "size": Table(SIZE)}

    def fit(self, state: Tables, row: int, sample: Array, seed: int) -> None:
        rows = distinct_rows(sample)
        distances, neighbours = fit_lof(rows, seed).kneighbors()
        radius, points = distances[:, -1], state["points"][row, : len(rows)]
        points["radius"] = radius
        points["density"] = 1 / (np.maximum(distances, radius[neighbours]).mean(1) + LEAST_REACH)
        state["columns"][row, :, : len(rows)] = rows.T
        state["size"][row] = distances.shape

    def raw_scores(
        self, state: Tables, runs: Array, residuals: Array, scores: Array, culprits: Array
    ) -> None:
        _score(state["columns"], state["points"], state["size"], runs, residuals, scores)


@kernel
def _score(
    columns: Array, points: Array, size: Array, runs: Array, residuals: Array, scores: Array
) -> None:
    squares, nearest = np.empty(SAMPLE), np.empty(NEIGHBOURS, np.int64)
    for run in runs:
        count, k = size[run.row].points, size[run.row].neighbours
        for i in range(run.start, run.stop):
            squared_distances(columns[run.row], count, residuals[i], squares)
            bound = np.inf
            for j in range(count):  # an insertion sort that keeps the k nearest
                if j < k or squares[j] < bound:
                    place = min(j, k - 1)
                    while place and squares[nearest[place - 1]] > squares[j]:
                        nearest[place] = nearest[place - 1]
                        place -= 1
                    nearest[place] = j
                    bound = squares[nearest[min(j, k - 1)]]
            reach = density = 0.0
            for j in nearest[:k]:
                reach += max(np.sqrt(squares[j]), points[run.row, j].radius)
                density += points[run.row, j].density
            scores[i] = density / k * (reach / k + LEAST_REACH) if count else np.nan
