"""An autoencoder: scikit-learn's multi-layer perceptron, run compiled."""

from itertools import pairwise

import numpy as np

from stream_monitor.compiled import Array, Table, kernel, loop
from stream_monitor.detectors.base import Tables
from stream_monitor.detectors.estimators import autoencoder_layers, fit_autoencoder
from stream_monitor.detectors.fitted import Fitted


class Autoencoder(Fitted):
    """The mean squared error of a reading that has been squeezed through a narrow layer.

    Finds sensors that break a relation among them, even a curved one, and blames the one rebuilt
    worst. It misses a move along a direction that healthy readings vary in, since it rebuilds that
    well. Hawkins and others, "Outlier detection using replicator neural networks" (2002).
    """

    def __init__(self, sensors: int) -> None:
        super().__init__(sensors)
        self._widths = np.array([sensors, *autoencoder_layers(sensors), sensors])

    def model_tables(self) -> dict[str, Table]:
        # Layer by layer: the biases, then the weights from each input.
        size = sum((inputs + 1) * outputs for inputs, outputs in pairwise(self._widths.tolist()))
        return {"weights": Table("f4", (size,)), "ready": Table("u1")}

    def fit(self, state: Tables, row: int, sample: Array, seed: int) -> None:
        network = fit_autoencoder(sample, seed)
        layers = zip(network.intercepts_, network.coefs_, strict=True)
        state["weights"][row] = np.concatenate([np.vstack(layer).ravel() for layer in layers])
        state["ready"][row] = 1

    def raw_scores(
        self, state: Tables, runs: Array, residuals: Array, scores: Array, culprits: Array
    ) -> None:
        _score(state["weights"], state["ready"], self._widths, runs, residuals, scores, culprits)


@loop
def _forward(weights: Array, widths: Array, signals: Array) -> None:
    """Fill each row of `signals` from the one before it."""
    at = 0
    for layer in range(1, len(widths)):
        inputs, outputs, width = signals[layer - 1], signals[layer], widths[layer]
        for j in range(width):
            outputs[j] = weights[at + j]
        at += width
        for k in range(widths[layer - 1]):
            strength, fan = max(inputs[k], 0.0) if layer > 1 else inputs[k], weights[at:]
            for j in range(width):
                outputs[j] += strength * fan[j]
            at += width


@kernel
def _score(
    weights: Array,
    ready: Array,
    widths: Array,
    runs: Array,
    residuals: Array,
    scores: Array,
    culprits: Array,
) -> None:
    sensors = residuals.shape[1]
    signals = np.empty((len(widths), max(sensors, widths[1])))
    for run in runs:
        for i in range(run.start, run.stop):
            for s in range(sensors):
                signals[0, s] = residuals[i, s]
            _forward(weights[run.row], widths, signals)
            total, worst = 0.0, -1.0
            for s in range(sensors):
                error = (signals[-1, s] - signals[0, s]) ** 2
                total += error
                if error > worst:
                    worst, culprits[i] = error, s
            scores[i] = total / sensors if ready[run.row] else np.nan
