"""What scores say with no labels: which rows, why, how firmly, and whether it matters."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest, rankdata

from stream_monitor.analysis.compare.features import Features, Rows
from stream_monitor.analysis.metrics import share
from stream_monitor.analysis.words import number

REASONS = 3
STANDS_OUT = 2.5  # standard deviations from which one column is a reason by itself


@dataclass(frozen=True)
class Difference:
    """One column's median in the flagged rows and in the rest."""

    column: str
    flagged: float
    rest: float
    shift: float
    """The difference of the means, in standard deviations."""


@dataclass(frozen=True)
class Lift:
    """The outcome's mean in the flagged rows, and that as a multiple of its mean in all rows."""

    flagged: float | None
    overall: float | None
    lift: float | None
    interval: tuple[float, float] | None
    """The lift's 95% interval, for an outcome of yes or no."""


def top(scores: Rows, count: int) -> NDArray[np.bool_]:
    """Mark the highest scores. A tie goes by a fixed shuffle, since tables are often sorted."""
    shuffle = np.random.default_rng(0).permutation(len(scores))
    marks = np.zeros(len(scores), bool)
    marks[shuffle[np.argpartition(scores[shuffle], -count)[-count:]]] = True
    return marks


def overlap(a: NDArray[np.bool_], b: NDArray[np.bool_]) -> float:
    return float(np.count_nonzero(a & b) / np.count_nonzero(a))


def consensus(scores: Mapping[str, Rows]) -> Rows:
    """A row's median rank over the methods, from 0 to 1. One blind method cannot spoil it."""
    return np.asarray(np.median([rankdata(s) / len(s) for s in scores.values()], axis=0))


def reasons(features: Features, row: int) -> str:
    away = np.abs(features.scaled[row])
    typical = np.broadcast_to(features.typical, features.observed.shape)[row]
    worst = np.argsort(-away)[:REASONS]
    alone = worst[away[worst] >= STANDS_OUT]
    listed = "; ".join(
        f"{features.names[c]} is {number(features.observed[row, c], 4)} "
        f"(typically {number(typical[c], 4)})"
        for c in (alone if len(alone) else worst[away[worst] > 0])
    )
    return listed if len(alone) else f"No value is extreme by itself: {listed}".removesuffix(": ")


def differences(features: Features, flagged: NDArray[np.bool_]) -> list[Difference]:
    """How flagged rows differ from the rest, the largest difference first."""
    filled = np.where(np.isnan(features.observed), features.typical, features.observed)
    medians = [np.median(filled[rows], axis=0).tolist() for rows in (flagged, ~flagged)]
    shifts = features.scaled[flagged].mean(axis=0) - features.scaled[~flagged].mean(axis=0)
    found = map(Difference, features.names, medians[0], medians[1], shifts.tolist())
    return sorted(found, key=lambda difference: -abs(difference.shift))


def lift(outcome: Rows, flagged: NDArray[np.bool_]) -> Lift:
    """Rows with no outcome are left out."""
    known = ~np.isnan(outcome)
    chosen = outcome[known & flagged]
    overall = share(float(outcome[known].sum()), int(known.sum()))
    mean = share(float(chosen.sum()), len(chosen))
    if mean is None or not overall:
        return Lift(mean, overall, None, None)
    interval = None
    if np.isin(outcome[known], (0, 1)).all():
        low, high = binomtest(int(chosen.sum()), len(chosen)).proportion_ci(method="wilson")
        interval = float(low / overall), float(high / overall)
    return Lift(mean, overall, mean / overall, interval)
