"""Small plants to try the engine on."""

import numpy as np
import pandas as pd

from stream_monitor import Config, Monitor

NAMES = ["heat", "shake", "flow"]
START = pd.Timestamp("2026-03-01", tz="UTC")


def config(sensors=NAMES, context=(), running=None, **detection):
    return Config(
        sensors=sensors, context=context, running=running, detection={"warmup": 500} | detection
    )


def steady(readings, seed=0):
    """Three sensors with a spread of 1 about 80, 40 and 20, every ten minutes."""
    noise = np.random.default_rng(seed).normal(size=(readings, 3))
    frame = pd.DataFrame(noise + np.array([80, 40, 20]), columns=NAMES)
    return frame.assign(timestamp=pd.date_range(START, periods=readings, freq="10min"))


def lagged(values, readings):
    return pd.Series(values).ewm(alpha=1 / readings, adjust=False).mean().to_numpy()


def run(frame, settings=None):
    return Monitor(settings or config()).process(frame)


def events(result, kind="machine", status="opened"):
    return [e for e in result.incidents if e.kind == kind and e.status == status]


def notices(result):
    return events(result, "rebaseline", "notice")


def reading_of(moment):
    return (pd.Timestamp(moment) - START) // pd.Timedelta("10min")
