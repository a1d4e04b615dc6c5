"""The scikit-learn methods, with their parameters. The stream and `compare` both fit these."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float64]

TREES, TREE_SAMPLES = 100, 256  # from Liu, Ting and Zhou (2008)
NEIGHBOURS = 20  # the upper end of what Breunig and others (2000) found to be stable
OUTSIDE_SHARE = 0.1  # of the training rows that the one-class boundary may leave outside
TRAINING_ROUNDS = 200


def fit_isolation_forest(rows: Rows, seed: int) -> Any:
    from sklearn.ensemble import IsolationForest

    samples = min(TREE_SAMPLES, len(rows))
    return IsolationForest(n_estimators=TREES, max_samples=samples, random_state=seed).fit(rows)


def distinct_rows(rows: Rows) -> Rows:
    """Each row once, and at least two: a row with many copies has an infinite density."""
    distinct = np.unique(rows, axis=0)
    return distinct if len(distinct) > 1 else np.vstack([distinct, distinct + 1])


def fit_lof(rows: Rows, seed: int) -> Any:
    from sklearn.neighbors import LocalOutlierFactor

    distinct = distinct_rows(rows)
    neighbours = min(NEIGHBOURS, len(distinct) - 1)
    return LocalOutlierFactor(n_neighbors=neighbours, novelty=True).fit(distinct)


def fit_one_class_svm(rows: Rows, seed: int) -> Any:
    from sklearn.svm import OneClassSVM

    return OneClassSVM(nu=OUTSIDE_SHARE, gamma=1 / rows.shape[1]).fit(rows)


def autoencoder_layers(columns: int) -> tuple[int, int, int]:
    """16-3-16 for six columns: the narrow layer is half as wide as the input."""
    wide = min(max(16, 2 * columns), 128)
    return wide, min(max(1, columns // 2), 32), wide


def fit_autoencoder(rows: Rows, seed: int) -> Any:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    layers = autoencoder_layers(rows.shape[1])
    network = MLPRegressor(
        hidden_layer_sizes=layers,
        learning_rate_init=0.01,
        max_iter=TRAINING_ROUNDS,
        tol=1e-3,
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return network.fit(rows, rows if rows.shape[1] > 1 else rows.ravel())


FITTERS = {
    "isolation_forest": fit_isolation_forest,
    "lof": fit_lof,
    "one_class_svm": fit_one_class_svm,
    "autoencoder": fit_autoencoder,
}
"""Each takes finite rows, scaled to about unit spread, and a seed."""


def reconstruction_error(network: Any, rows: Rows) -> Rows:
    """The autoencoder's squared error, with a column per input column."""
    error: Rows = (network.predict(rows).reshape(rows.shape) - rows) ** 2
    return error


def anomaly_scores(estimator: Any, rows: Rows) -> Rows:
    """Any of the fitted methods' score for each row. Higher is more anomalous."""
    scores: Rows = (
        -estimator.score_samples(rows)
        if hasattr(estimator, "score_samples")
        else reconstruction_error(estimator, rows).mean(axis=1)
    )
    return scores
