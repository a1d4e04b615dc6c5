"""How well flags and scores agree with labels. Every row counts alone: no point adjustment."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

EXACT_UP_TO = 1_000_000  # scores that are held as they are; about 5 MB
DROPPED_BITS = 13  # of a float32's 23, so a binned score is within 0.1% of the true one


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


@dataclass(frozen=True)
class Confusion:
    """Flags against labels. A measure is None where nothing defines it."""

    hits: int = 0
    false_alarms: int = 0
    misses: int = 0
    quiet: int = 0

    @classmethod
    def of(cls, labels: NDArray[np.bool_], flagged: NDArray[np.bool_]) -> Confusion:
        hits, flags, faults = (
            int(np.count_nonzero(a)) for a in (labels & flagged, flagged, labels)
        )
        return cls(hits, flags - hits, faults - hits, len(labels) - flags - faults + hits)

    def __add__(self, other: Confusion) -> Confusion:
        return Confusion(**{name: n + getattr(other, name) for name, n in vars(self).items()})

    @property
    def precision(self) -> float | None:
        return share(self.hits, self.hits + self.false_alarms)

    @property
    def recall(self) -> float | None:
        return share(self.hits, self.hits + self.misses)

    @property
    def f1(self) -> float | None:
        return share(2 * self.hits, 2 * self.hits + self.false_alarms + self.misses)

    @property
    def false_alarm_rate(self) -> float | None:
        return share(self.false_alarms, self.false_alarms + self.quiet)


@dataclass(frozen=True)
class RankMetrics:
    """Measures that need no threshold. They are None unless both classes occur."""

    roc_auc: float | None
    average_precision: float | None
    precision_at_k: dict[int, float]
    """The share of anomalies in the k highest scores. The last k is the number of anomalies."""


@dataclass(frozen=True)
class Ranking:
    """Each distinct score, highest first, with the number of rows that reach it."""

    scores: NDArray[np.float64]
    rows: NDArray[np.int64]
    anomalies: NDArray[np.int64]

    @classmethod
    def of(cls, labels: NDArray[np.bool_], scores: NDArray[np.floating]) -> Ranking:
        distinct, counts = np.unique(scores, return_counts=True)
        below = np.searchsorted(np.sort(scores[labels]), distinct[::-1])
        anomalies = np.count_nonzero(labels) - below
        return cls(distinct[::-1].astype(np.float64), np.cumsum(counts[::-1]), anomalies)

    def metrics(self) -> RankMetrics:
        rows, hits = np.append(0, self.rows), np.append(0, self.anomalies)
        positives, negatives = int(hits[-1]), int(rows[-1] - hits[-1])
        if not positives or not negatives:
            return RankMetrics(None, None, {})
        ks = [k for k in (10, 100, 1000) if k < positives] + [positives]
        return RankMetrics(
            float(np.trapezoid(hits / positives, (rows - hits) / negatives)),
            float(np.diff(hits) @ (self.anomalies / self.rows) / positives),
            # Interpolation shares out tied scores evenly, so that row order earns nothing.
            {k: float(np.interp(k, rows, hits)) / k for k in ks},
        )

    def curve(self, points: int = 200) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Recall from 0, in about even steps, and the precision that holds up to each."""
        recall = self.anomalies / self.anomalies[-1]
        steps = np.unique(np.searchsorted(recall, np.linspace(0, 1, points)[1:]))
        return np.append(0, recall[steps]), (self.anomalies / self.rows)[[steps[0], *steps]]


class RankingTally:
    """Ranks a stream of non-negative scores in bounded memory: exactly at first, then in bins."""

    def __init__(self) -> None:
        self._labels = [np.zeros(0, bool)]
        self._scores = [np.zeros(0, np.float32)]
        self._held = 0
        self._bins: NDArray[np.int64] | None = None

    def add(self, labels: NDArray[np.bool_], scores: NDArray[np.float32]) -> None:
        self._labels.append(labels)
        self._scores.append(scores)
        self._held += len(scores)
        if self._held > EXACT_UP_TO:
            self._fold()

    def ranking(self) -> Ranking:
        if self._bins is None:
            return Ranking.of(np.concatenate(self._labels), np.concatenate(self._scores))
        bins = self._fold()
        used = np.flatnonzero(bins.any(axis=1))[::-1]
        scores = (used.astype(np.int32) << DROPPED_BITS).view(np.float32).astype(np.float64)
        return Ranking(scores, np.cumsum(bins[used].sum(axis=1)), np.cumsum(bins[used, 1]))

    def _fold(self) -> NDArray[np.int64]:
        if self._bins is None:
            self._bins = np.zeros((2 ** (31 - DROPPED_BITS), 2), np.int64)
        for labels, scores in zip(self._labels, self._scores, strict=True):
            # Non-negative floats are in the order of their bits.
            bits = np.maximum(scores.view(np.int32), 0) >> DROPPED_BITS
            np.add.at(self._bins.reshape(-1), 2 * bits + labels, 1)
        self._labels, self._scores, self._held = [], [], 0
        return self._bins
