"""Any of River's anomaly detectors, run as it is: one reading at a time, in Python."""

import copy
import hashlib
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from river import anomaly, feature_extraction

from stream_monitor.compiled import Array, Table
from stream_monitor.detectors.base import NO_CULPRIT, Tables
from stream_monitor.detectors.fitted import SAMPLE, Fitted
from stream_monitor.detectors.half_space_trees import REACH

CLASSES = {name: getattr(anomaly, name) for name in anomaly.__all__ if not name.endswith("Filter")}
"""The filters are left out: they wrap a detector, and the engine sets its own limits."""
RBF_FEATURES = 20  # for each sensor

Scorer = Callable[..., float]


class FromRiver(Fitted):
    """A River detector that has learned the sample.

    River's objects cannot be stored as arrays, so the state holds the rows that were taught, and
    the object is built again from them when it is needed. A detector of one variable gets a copy
    for each sensor, and the highest score counts.
    """

    probes = 256  # some take a millisecond to score a reading

    def __init__(self, kind: Any, sensors: int) -> None:
        super().__init__(sensors)
        self._kind = kind
        self._built: dict[int, tuple[int, dict[int, Scorer]]] = {}

    def model_tables(self) -> dict[str, Table]:
        taught = Table("f4", (SAMPLE, self.sensors))
        return {"taught": taught, "count": Table("i4"), "digest": Table("u8")}

    def fit(self, state: Tables, row: int, sample: Array, seed: int) -> None:
        state["taught"][row, : len(sample)], state["count"][row] = sample, len(sample)
        state["digest"][row] = int.from_bytes(hashlib.sha256(sample.tobytes()).digest()[:8])

    def raw_scores(
        self, state: Tables, runs: Array, residuals: Array, scores: Array, culprits: Array
    ) -> None:
        for row, start, stop in runs.tolist():
            digest, count = int(state["digest"][row]), state["count"][row]
            if not count:
                scores[start:stop] = np.nan
                continue
            if row not in self._built or self._built[row][0] != digest:
                self._built[row] = digest, self._teach(state["taught"][row, :count].tolist())
            scorers = self._built[row][1].items()
            for i, point in enumerate(residuals[start:stop].tolist(), start):
                scores[i], culprits[i] = max(
                    (scorer(*_arguments(point, target)), target) for target, scorer in scorers
                )

    def _teach(self, rows: list[list[float]]) -> dict[int, Scorer]:
        each_sensor = "y" in inspect.signature(self._kind.score_one).parameters
        targets = range(self.sensors) if each_sensor else [NO_CULPRIT]
        return {t: self._scorer([_arguments(row, t) for row in rows]) for t in targets}

    def _scorer(self, examples: list[tuple[Any, ...]]) -> Scorer:
        fitting = {
            "seed": 0,
            "limits": dict.fromkeys(range(self.sensors), (-REACH, REACH)),
            "window_size": len(examples),
            "grace_period": 0,
            "n_std": 1e6,  # the score is cut off there
        }
        takes = inspect.signature(self._kind).parameters
        model = self._kind(**{name: value for name, value in fitting.items() if name in takes})
        if self._kind is anomaly.OneClassSVM:  # it is linear, and no plane encloses a cloud
            model = feature_extraction.RBFSampler(1 / self.sensors, RBF_FEATURES, seed=0) | model
        for example in examples:
            model.learn_one(*example)
        return _on_our_terms(self._kind, model, examples)


def _on_our_terms(kind: Any, model: Any, examples: list[tuple[Any, ...]]) -> Scorer:
    """A score that rises with rarity, has a long tail to set limits on, and changes nothing."""
    match kind:
        case anomaly.GaussianScorer | anomaly.HalfSpaceTrees:
            return lambda *reading: -math.log(max(1 - model.score_one(*reading), 1e-16))
        case anomaly.OneClassSVM:
            return lambda *reading: float(-model.score_one(*reading))
        case anomaly.PredictiveAnomalyDetection:  # it learns its usual error as it scores
            model.dynamic_mae.update(1.0)
            for example in examples:
                model.score_one(*example)
            shared = {id(model.predictive_model): model.predictive_model}
            return lambda *reading: float(copy.deepcopy(model, dict(shared)).score_one(*reading))
    return lambda *reading: float(model.score_one(*reading))


def _arguments(point: list[float], target: int) -> tuple[Any, ...]:
    features = dict(enumerate(point))
    return (features,) if target == NO_CULPRIT else (features, features.pop(target))
