"""A small clean log, and ways to compare what is read with it."""

import numpy as np
import pandas as pd

from stream_monitor.config import Config
from stream_monitor.logs import open_log

SENSORS = ["oil_temp", "speed", "tilt"]


def clean(rows=240, turbines=("T1", "T2"), start="2026-03-11", step="2h"):
    """Its dates pass the 12th of a month, and its numbers go over 1,000 and under 0."""
    random = np.random.default_rng(7)
    times = pd.date_range(start, periods=rows // len(turbines), freq=step, unit="us")
    return pd.DataFrame(
        {
            "timestamp": times.repeat(len(turbines)),
            "turbine_id": list(turbines) * len(times),
            "oil_temp": random.normal(60, 5, rows).round(2),
            "speed": random.normal(1500, 80, rows).round(1),
            "tilt": random.normal(0, 1, rows).round(6),
        }
    )


def opened(*paths, context=(), rising=(), **settings):
    return open_log(paths, Config(logs=settings), context, rising)


def frame_of(log, by_time=False):
    """All readings, in the order in which they come."""
    frames = []
    for chunk in log.chunks(by_time):
        batch = chunk.batch
        frame = pd.DataFrame(batch.values, columns=log.config.channels)
        frame.insert(0, "turbine_id", [batch.turbine_ids[t] for t in batch.turbine])
        frame.insert(0, "timestamp", batch.time.view("datetime64[us]"))
        if len(batch):
            frames.append(frame if chunk.labels is None else frame.assign(label=chunk.labels))
    return pd.concat(frames, ignore_index=True)


def read(*paths, **settings):
    return frame_of(opened(*paths, **settings))


def assert_same(got, wanted):
    """The same bits, and the same order for each turbine."""
    got, wanted = (
        frame.sort_values("turbine_id", kind="stable", ignore_index=True) for frame in (got, wanted)
    )
    pd.testing.assert_frame_equal(got, wanted, check_exact=True, check_dtype=False)


def saved(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str) else content.to_csv(index=False)
    path.write_bytes(text.encode(encoding))
    return path
