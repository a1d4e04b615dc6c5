"""The obvious build: River's parts, applied to one reading at a time."""

import math
from collections.abc import Mapping, Sequence

from river import anomaly, drift, stats, utils

WINDOW = 250  # River's default for the trees, used for the rolling statistics too
TREE_LIMIT = 0.95
Z_LIMIT = 4.0
IQR_LIMIT = 3.0  # Tukey's outer fence, here from the mean


class PlainRiver:
    """River's trees, rolling variance, rolling IQR and ADWIN for one turbine."""

    def __init__(self, sensor_names: Sequence[str]) -> None:
        self.names = list(sensor_names)
        self.trees = anomaly.HalfSpaceTrees(window_size=WINDOW, seed=1)
        self.variance = [utils.Rolling(stats.Var, window_size=WINDOW) for _ in self.names]
        self.iqr = [stats.RollingIQR(window_size=WINDOW) for _ in self.names]
        self.drift = drift.ADWIN()
        self.seen = 0
        self.worst = self.names[0]

    def step(self, reading: Mapping[str, float]) -> bool:
        """Judge a reading, then learn it."""
        scaled, flagged, largest = {}, False, 0.0
        for name, variance, iqr in zip(self.names, self.variance, self.iqr, strict=True):
            value, z = reading[name], 0.0
            if self.seen >= WINDOW:
                distance = value - variance.mean.get()
                z = distance / (math.sqrt(max(variance.get(), 0.0)) or 1.0)
                spread = iqr.get()
                flagged |= abs(z) > Z_LIMIT or 0 < (IQR_LIMIT + 0.5) * spread < abs(distance)
                if abs(z) > largest:
                    largest, self.worst = abs(z), name
            scaled[name] = min(max(0.5 + z / (2 * Z_LIMIT), 0.0), 1.0)
            variance.update(value)
            iqr.update(value)
        score = self.trees.score_one(scaled)
        self.trees.learn_one(scaled)
        self.drift.update(score)
        self.seen += 1
        return flagged or score > TREE_LIMIT
