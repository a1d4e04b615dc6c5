"""Clean CSV, Parquet and JSON Lines files as readings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stream_monitor.config import Channel, Config, Sensor
from stream_monitor.config.logs import Logs
from stream_monitor.events import ReadingBatch, Rejected


@dataclass(frozen=True)
class Roles:
    """Which columns were taken for what."""

    time: tuple[str, ...]
    turbine: str | None
    label: str | None
    numbers: tuple[str, ...]
    """Numeric columns that are no time, turbine, label, index or id, and are not ignored."""
    texts: tuple[str, ...]
    """Text columns, likewise."""


@dataclass(frozen=True)
class Chunk:
    """The next readings of a log. The batch may be empty."""

    batch: ReadingBatch
    labels: NDArray[np.bool_] | None
    rejected: list[Rejected]
    progress: float
    """From 0 to 1."""


@dataclass(frozen=True)
class Table:
    """A whole file, in its own row order."""

    frame: pd.DataFrame
    """Every column by its name: numbers as floats, the rest as text."""
    roles: Roles
    times: NDArray[np.datetime64] | None
    """UTC, in microseconds; NaT where a row has none."""
    turbines: NDArray[np.object_] | None
    labels: NDArray[np.bool_] | None
    rejected: list[Rejected]

    def describe(self) -> list[tuple[str, str]]:
        return [(role, str(names)) for role, names in vars(self.roles).items()]


def read_table(path: Path, settings: Logs | None = None) -> Table:
    settings = settings or Logs()
    if ".parquet" in path.suffixes:
        frame = pd.read_parquet(path)
    elif ".jsonl" in path.suffixes:
        frame = pd.read_json(path, lines=True, precise_float=True, convert_dates=False)
    else:
        frame = pd.read_csv(path, sep=None, engine="python")

    def named(*names: str) -> list[str]:
        return [name for name in frame if str(name).lower() in names]

    time = next(iter([*settings.time, *named("timestamp", "datetime", "time")]), None)
    turbine = settings.turbine or next(iter(named("turbine_id")), None)
    marks = named("label", "anomaly", "changepoint", "fault")
    label = settings.label or next(iter(marks), None)
    rest = [c for c in frame if c not in (time, turbine, label, *marks, *settings.ignore)]
    numbers = tuple(c for c in rest if pd.api.types.is_numeric_dtype(frame[c]))
    texts = tuple(c for c in rest if c not in numbers)
    times = None
    if time:
        moments = pd.to_datetime(frame[time], utc=True, format="ISO8601")
        times = moments.dt.tz_localize(None).to_numpy("datetime64[us]")
    return Table(
        frame,
        Roles((time,) if time else (), turbine, label, numbers, texts),
        times,
        frame[turbine].astype(str).to_numpy(object) if turbine else None,
        frame[label].to_numpy(bool) if label else None,
        [],
    )


class Log:
    """Files that are ready to be read."""

    def __init__(self, paths: list[Path], config: Config, roles: Roles) -> None:
        self.paths, self.config, self.roles = paths, config, roles
        self.readings = self.rejected = 0
        self.dated = bool(roles.time)
        self.missing: Counter[str] = Counter()
        self.text: Counter[str] = Counter()

    def describe(self) -> list[tuple[str, str]]:
        return [("sensors", ", ".join(self.config.sensors))]

    def losses(self) -> list[tuple[str, str]]:
        return []

    def chunks(self, by_time: bool = False) -> Iterator[Chunk]:
        for done, path in enumerate(self.paths, 1):
            table = read_table(path, self.config.logs)
            ids = path.name.split(".")[0] if table.turbines is None else table.turbines
            frame = table.frame.assign(turbine_id=ids)
            if table.times is not None:
                frame["timestamp"] = table.times
            batch = ReadingBatch.from_frame(frame, self.config.channels)
            self.readings += len(batch)
            yield Chunk(batch, table.labels, [], done / len(self.paths))


def open_log(
    paths: Sequence[Path], config: Config, context: Sequence[str] = (), rising: Sequence[str] = ()
) -> Log:
    roles = read_table(paths[0], config.logs).roles
    if "sensors" not in config.model_fields_set and set(roles.numbers) - set(config.channels):
        given = [n for n in roles.numbers if any(fnmatch(n, glob) for glob in context)]
        sensors = {
            n: Sensor(harmful="rise" if any(fnmatch(n, glob) for glob in rising) else "both")
            for n in roles.numbers
            if n not in given
        }
        update = {"sensors": sensors, "context": dict.fromkeys(given, Channel())}
        config = config.model_copy(update=update)
    return Log(list(paths), config, roles)
