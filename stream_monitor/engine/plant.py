"""The config, as arrays that kernels can read."""

import numpy as np

from stream_monitor.compiled import record
from stream_monitor.config import Config
from stream_monitor.engine.arrays import Arrays
from stream_monitor.engine.tables import CONDITIONS, REGIMES, TREND_DETECTORS

SETTINGS = record(
    warmup="i8",
    memory="i8",
    threshold="f8",
    votes="i8",
    running_channel="i8",  # -1 with no rule
    running_above="f8",
    has_limits="?",
)
CHANNEL = record(lowest="f8", highest="f8", angle="?")
SENSOR = record(
    harm="f4",  # +1 for a rise, -1 for a fall, 0 for both
    angle="?",
    warn_above="f8",
    warn_below="f8",
    trip_above="f8",
    trip_below="f8",
)
SOURCE = record(channel="u4", phase="f8")  # an angle gives two inputs; the others' phase is NaN
MEMORY_WARMUPS = 8  # baselines and limits remember this many warm-ups...
LEAST_MEMORY = 16_384  # ...or readings
HARM = {"rise": 1, "fall": -1, "both": 0}


def axes(config: Config) -> dict[str, list[str]]:
    """The names along each axis of the tables."""
    inputs = [
        f"{name}{part}"
        for name, channel in sorted(config.context.items())
        for part in ((":sin", ":cos") if channel.angle else ("",))
    ]
    conditions = [f"{name}:{lag}" for name in inputs for lag in range(CONDITIONS)]
    regimes = [f"regime:{k}" for k in range(REGIMES if inputs else 0)]
    features = ["level", *conditions, *(f"{name}:squared" for name in conditions), *regimes]
    voters = list(config.detection.detectors)
    return {
        "sensor": list(config.sensors),
        "channel": list(config.channels),
        "input": inputs,
        "condition": conditions,
        "feature": features,
        "pair": [str(pair) for pair in range(len(features) * (len(features) + 1) // 2)],
        "voter": voters,
        "detector": [name for name in voters if name not in TREND_DETECTORS],
    }


def describe(config: Config) -> Arrays:
    detection, running = config.detection, config.running
    sensors = [
        (
            HARM[sensor.harmful],
            sensor.angle,
            *(_or(sensor.warn_above, np.inf), _or(sensor.warn_below, -np.inf)),
            *(_or(sensor.trip_above, np.inf), _or(sensor.trip_below, -np.inf)),
        )
        for sensor in config.sensors.values()
    ]
    channels = [
        (*(channel.valid_range or (-np.inf, np.inf)), channel.angle)
        for channel in (*config.sensors.values(), *config.context.values())
    ]
    sources = [
        (config.channels.index(name), phase)
        for name, channel in sorted(config.context.items())
        for phase in ((0.0, 90.0) if channel.angle else (np.nan,))
    ]
    settings = (
        detection.warmup,
        max(MEMORY_WARMUPS * detection.warmup, LEAST_MEMORY),
        detection.threshold,
        detection.votes,
        config.channels.index(running.channel) if running else -1,
        running.above if running else 0.0,
        any(np.isfinite(sensor[2:]).any() for sensor in sensors),
    )
    names = axes(config)
    sensor_count = len(sensors)
    kinds = [*TREND_DETECTORS, *names["detector"]]
    return {
        "settings": np.array([settings], SETTINGS),
        "sensors": np.array(sensors, SENSOR),
        "channels": np.array(channels, CHANNEL),
        "sources": np.array(sources, SOURCE),
        "voters": np.array([kinds.index(name) for name in names["voter"]], np.uint32),
        "watched": np.array([name in names["voter"] for name in TREND_DETECTORS]),
        # Room for kernels to work in.
        "features": np.zeros(len(names["feature"])),
        "unknown": np.zeros(sensor_count, np.bool_),
        "others": np.zeros(sensor_count, np.float32),
    }


def _or(limit: float | None, otherwise: float) -> float:
    return otherwise if limit is None else limit
