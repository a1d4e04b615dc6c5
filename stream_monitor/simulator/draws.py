"""The textbook case: independent readings, a few of them from a degraded bearing."""

import numpy as np
from numpy.typing import NDArray

from stream_monitor.events import ReadingBatch
from stream_monitor.events.times import MICROSECOND, to_microseconds
from stream_monitor.simulator import turbinetech as plant


def independent_draws(
    readings: int = 10_000, seed: int = 0, degraded_share: float = 0.008
) -> tuple[ReadingBatch, NDArray[np.bool_]]:
    """One turbine's readings, with no context, and which of them are degraded."""
    random = np.random.default_rng(seed)
    degraded = random.permutation(readings) < round(degraded_share * readings)
    values = np.full((readings, len(plant.CHANNELS)), np.nan)
    values[:, : len(plant.SENSORS)] = random.normal(
        np.where(degraded[:, None], plant.DEGRADED, plant.HEALTHY),
        np.where(degraded[:, None], plant.DEGRADED_SPREAD, plant.SPREAD),
    )
    time = to_microseconds(plant.START) + np.arange(readings) * (plant.INTERVAL // MICROSECOND)
    turbine = np.zeros(readings, np.int64)
    return ReadingBatch([plant.turbine_name(0)], turbine, time, values), degraded
