"""How a fitted model scores Gaussian residuals, found by trying it on simulated ones.

Theory gives no limit for these methods, and a turbine's own scores take years to show one in
10,000. Draws that favour the far tail, weighted to make up for it, show that at once.
"""

import numpy as np
from scipy.special import chdtri

from stream_monitor.compiled import Array, loop
from stream_monitor.detectors.mahalanobis import LEAST_VARIANCE

TAILS = np.array([0.5, 0.1, 0.02, 1e-3, 1e-4, 1e-5])
RARITIES = -np.log(TAILS)
RAREST_DRAW = 1e-8
OUTLYING = 1e-3  # rarer rows are not fitted to: a model that has seen a fault finds it familiar


def inliers(sample: Array) -> Array:
    """The sample without its outliers. Two passes, since outliers widen the first."""
    kept = sample
    for _ in range(2):
        whitened = np.linalg.solve(_shape(kept), sample.T)
        distance = (whitened**2).sum(axis=0)
        kept = sample[distance <= max(chdtri(len(whitened), OUTLYING), np.quantile(distance, 0.9))]
    return kept if len(kept) > 1 else sample


def probes(sample: Array, count: int, seed: int) -> tuple[Array, Array]:
    """Gaussian rows with the sample's covariance, and the probability that each stands for."""
    edges = np.geomspace(1, RAREST_DRAW, count + 1)
    radius = np.sqrt(chdtri(sample.shape[1], np.sqrt(edges[:-1] * edges[1:])))
    rows = np.random.default_rng(seed).standard_normal((count, sample.shape[1]))
    rows *= (radius / np.linalg.norm(rows, axis=1))[:, None]
    return (rows @ _shape(sample).T).astype(np.float32), -np.diff(edges)


def marks(scores: Array, weights: Array) -> Array:
    """The scores that each of TAILS exceeds."""
    order = np.argsort(-scores, kind="stable")
    found: Array = np.interp(TAILS, np.cumsum(weights[order]), scores[order])
    return found


def _shape(sample: Array) -> Array:
    """The Cholesky factor of a shrunk covariance."""
    rows, sensors = sample.shape
    scatter = sample.T @ sample / rows
    covariance = scatter * rows / (rows + sensors)
    np.fill_diagonal(covariance, np.maximum(scatter.diagonal(), LEAST_VARIANCE))
    return np.linalg.cholesky(covariance)


@loop
def to_rarity(marks: Array, runs: Array, scores: Array) -> None:
    """Turn each raw score into -log of its Gaussian tail, with the end slopes carried on."""
    for run in runs:
        for i in range(run.start, run.stop):
            k = 1
            while k < len(RARITIES) - 1 and scores[i] > marks[run.row, k]:
                k += 1
            low, high = marks[run.row, k - 1], marks[run.row, k]
            way = (scores[i] - low) / max(high - low, 1e-6)
            scores[i] = RARITIES[k - 1] + way * (RARITIES[k] - RARITIES[k - 1])
