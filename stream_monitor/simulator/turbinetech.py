"""TurbineTech's typical values. Each array has an entry per sensor."""

from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from stream_monitor.config.plant import TURBINETECH_CONTEXT, TURBINETECH_SENSORS

Floats = NDArray[np.float64]

SENSORS = tuple(TURBINETECH_SENSORS)
CHANNELS = (*SENSORS, *TURBINETECH_CONTEXT)
VIBRATION, TEMPERATURE, PRESSURE, ROTATION, ACOUSTIC, CURRENT, LOAD, AMBIENT = range(len(CHANNELS))

HEALTHY = np.array([4.2, 85, 32, 3600, 72, 15.2])
SPREAD = np.array([0.8, 5, 2, 50, 3, 1.1])
DEGRADED = np.array([7.8, 98, 29, 3580, 81, 17.8])
DEGRADED_SPREAD = np.array([1.5, 6, 3, 80, 4, 1.5])

START = datetime(2026, 4, 1, tzinfo=UTC)
INTERVAL = timedelta(minutes=10)
DAY = timedelta(days=1) // INTERVAL


def turbine_name(index: int) -> str:
    return f"T-{index + 1:03d}"
