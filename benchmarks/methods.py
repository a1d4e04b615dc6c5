"""The monitor and its rivals, behind one call: a config and a frame in, findings out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from plain import PlainRiver
from scipy import stats

from stream_monitor import Config, Monitor

LASTING, WITHIN, QUIET = 3, 10, 100  # a rival's incident: 3 flags in 10 readings, until 100 quiet
EXPLAINED, CONFIDENCE = 0.85, 0.999  # the usual choices for PCA monitoring


@dataclass(frozen=True)
class Findings:
    """For one turbine. `opened` has a row per incident: its reading, kind and first sensor."""

    judged: NDArray[np.bool_]
    flagged: NDArray[np.bool_]
    opened: pd.DataFrame

    @property
    def machine(self) -> pd.DataFrame:
        return self.opened[self.opened.kind == "machine"]


Method = Callable[[Config, pd.DataFrame], Findings]


def monitor(detectors: Sequence[str] = Config().detection.detectors) -> Method:
    def run(config: Config, frame: pd.DataFrame) -> Findings:
        detection = config.detection.model_copy(update={"detectors": tuple(detectors)})
        result = Monitor(config.model_copy(update={"detection": detection})).process(frame)
        times = pd.DatetimeIndex(result.frame().timestamp)
        opened = [
            (times.searchsorted(event.timestamp), event.kind, event.sensors[0].name)
            for event in result.incidents
            if event.status == "opened"
        ]
        return Findings(~np.isnan(result.score), result.flagged, _table(opened))

    return run


def plain_river(config: Config, frame: pd.DataFrame) -> Findings:
    river, flagged, worst = PlainRiver(list(config.sensors)), [], []
    for reading in frame[list(config.sensors)].to_dict("records"):
        flagged.append(river.step(reading))
        worst.append(river.worst)
    return _with_incidents(config, np.array(flagged), np.array(worst))


def pca(config: Config, frame: pd.DataFrame) -> Findings:
    """Hotelling's T² and Q, fitted once on the warm-up."""
    values, warmup = frame[list(config.channels)].to_numpy(float), config.detection.warmup
    spread = values[:warmup].std(axis=0)
    scaled = (values - values[:warmup].mean(axis=0)) / np.where(spread > 1e-9, spread, 1)
    _, singular, axes = np.linalg.svd(scaled[:warmup], full_matrices=False)
    variances = singular**2 / (warmup - 1)
    k = min(np.searchsorted(variances.cumsum() / variances.sum(), EXPLAINED) + 1, len(axes) - 1)
    inside = scaled @ axes[:k].T
    outside = scaled - inside @ axes[:k]
    t2, q = (inside**2 / variances[:k]).sum(axis=1), (outside**2).sum(axis=1)
    t2_limit = k * (warmup - 1) / (warmup - k) * stats.f.ppf(CONFIDENCE, k, warmup - k)
    mean, variance = q[:warmup].mean(), q[:warmup].var()
    q_limit = variance / (2 * mean) * stats.chi2.ppf(CONFIDENCE, 2 * mean**2 / variance)
    blame = abs(np.where((q > q_limit)[:, None], outside, scaled))[:, : len(config.sensors)]
    worst = np.array(list(config.sensors))[blame.argmax(axis=1)]
    return _with_incidents(config, (t2 > t2_limit) | (q > q_limit), worst)


def _with_incidents(
    config: Config, flagged: NDArray[np.bool_], worst: NDArray[np.str_]
) -> Findings:
    judged = np.arange(len(flagged)) >= config.detection.warmup
    flagged = flagged & judged
    lasting = np.flatnonzero(np.convolve(flagged, np.ones(WITHIN))[: len(flagged)] >= LASTING)
    starts = lasting[np.diff(lasting, prepend=-2 * QUIET) > QUIET]
    return Findings(judged, flagged, _table([(i, "machine", worst[i]) for i in starts]))


def _table(rows: list[tuple[int, str, str]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=["reading", "kind", "sensor"]).astype({"reading": int})
