"""The methods that are compared. Each learns from some rows and scores others; higher is odder."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial

import numpy as np
from numpy.typing import NDArray

from stream_monitor.analysis.compare.features import IQR_PER_SD, Rows, robust_spread
from stream_monitor.detectors.estimators import FITTERS, anomaly_scores
from stream_monitor.detectors.half_space_trees import river_scores
from stream_monitor.errors import InputError

JITTER = 0.01  # standard deviations; it keeps tied or proportional columns from being singular
GROSS = 5  # standard deviations
FOLDS = 5
SUPERVISED_ROWS = 100_000  # of each class, in one fit


@dataclass(frozen=True)
class Method:
    score: Callable[[Rows, Rows, int], Rows]
    """Takes the rows to learn from, the rows to score and a seed."""
    most_rows: int | None = None
    """It learns from a sample of this many, since its cost grows faster than the rows."""

    def run(self, reference: Rows, rows: Rows, seed: int) -> Rows:
        learned = reference[sample(len(reference), self.most_rows or len(reference), seed)]
        return np.asarray(self.score(learned, rows, seed), np.float64)


def sample(rows: int, most: int, seed: int) -> NDArray[np.int64]:
    """Row numbers, in order."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))


def _zscore(reference: Rows, rows: Rows, seed: int) -> Rows:
    """Rows come scaled by the reference's standard deviation."""
    return np.asarray(np.abs(rows - reference.clip(-1e3, 1e3).mean(axis=0)).max(axis=1))


def _iqr(reference: Rows, rows: Rows, seed: int) -> Rows:
    low, high = np.quantile(reference, [0.25, 0.75], axis=0)
    outside = np.maximum(low - rows, rows - high) / (IQR_PER_SD * robust_spread(reference))
    return np.asarray(outside.max(axis=1))


def _mahalanobis(reference: Rows, rows: Rows, seed: int) -> Rows:
    from sklearn.covariance import LedoitWolf, MinCovDet

    jittered = reference + np.random.default_rng(seed).normal(0, JITTER, reference.shape)
    # The robust estimate sets half of the rows aside, and needs many more than columns.
    enough = len(reference) >= 5 * reference.shape[1]
    estimator = MinCovDet(random_state=seed) if enough else LedoitWolf()
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.asarray(np.sqrt(estimator.fit(jittered).mahalanobis(rows).clip(0)))


def _half_space_trees(reference: Rows, rows: Rows, seed: int) -> Rows:
    from scipy.special import expit

    # The trees cut the range 0 to 1.
    return river_scores(expit(rows), 0, seed, expit(reference))


def _fitted(name: str, reference: Rows, rows: Rows, seed: int) -> Rows:
    return anomaly_scores(FITTERS[name](reference, seed), rows)


def _autoencoder(reference: Rows, rows: Rows, seed: int) -> Rows:
    # Squared error would spend the narrow layer on gross outliers, and then find them normal.
    worst = np.abs(reference).max(axis=1)
    return _fitted("autoencoder", reference[worst <= max(GROSS, np.median(worst))], rows, seed)


METHODS = {
    "zscore": Method(_zscore),
    "iqr": Method(_iqr),
    "mahalanobis": Method(_mahalanobis, 5_000),
    "half_space_trees": Method(_half_space_trees),
    "isolation_forest": Method(partial(_fitted, "isolation_forest")),
    "lof": Method(partial(_fitted, "lof"), 5_000),
    "one_class_svm": Method(partial(_fitted, "one_class_svm"), 5_000),
    "autoencoder": Method(_autoencoder, 20_000),
}


def choose(names: Sequence[str]) -> dict[str, Method]:
    """The methods of these names, or all."""
    plain = [name.strip().lower().replace("-", "_") for name in names]
    for name in plain:
        if name not in METHODS:
            near = "".join(f" Did you mean {n}?" for n in get_close_matches(name, METHODS, 1))
            raise InputError(f"{name!r} is not a method.{near} There are {', '.join(METHODS)}.")
    return {name: METHODS[name] for name in plain or METHODS}


def supervised_reference(
    rows: Rows,
    labels: NDArray[np.bool_],
    times: NDArray[np.datetime64] | None,
    turbines: NDArray[np.object_] | None,
    seed: int,
) -> tuple[Rows, str]:
    """Gradient boosting's score for each row, from a fit that never saw it, and how it was split.

    The score is NaN where there were not both classes to learn from.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.model_selection import GroupKFold, StratifiedKFold, TimeSeriesSplit
    from threadpoolctl import threadpool_limits

    if times is not None:
        order, split = np.argsort(times, kind="stable"), "by time: each part from those before it"
        folds = [(order[a], order[b]) for a, b in TimeSeriesSplit(FOLDS).split(order)]
    elif turbines is not None and len(set(turbines)) >= FOLDS:
        split, folds = "by turbine", list(GroupKFold(FOLDS).split(rows, groups=turbines))
    else:
        splitter = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a rare class
            split, folds = (
                "at random, with both classes in each",
                list(splitter.split(rows, labels)),
            )
    scores = np.full(len(rows), np.nan)
    for train, test in folds:
        classes = [train[labels[train]], train[~labels[train]]]
        if all(map(len, classes)):
            chosen = np.concatenate([c[sample(len(c), SUPERVISED_ROWS, seed)] for c in classes])
            model = HistGradientBoostingClassifier(
                l2_regularization=1,  # without it, a rare class makes leaves of huge value
                class_weight="balanced",
                early_stopping=False,
                random_state=seed,
            )
            # Its threads spin while they wait: on a busy machine they make it ten times slower.
            with threadpool_limits(1, "openmp"):
                model.fit(rows[chosen], labels[chosen])
                scores[test] = model.predict_proba(rows[test])[:, 1]
    return scores, split
