"""Readings as columns: what the engine takes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from stream_monitor.errors import InputError
from stream_monitor.events.times import SECOND

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, slots=True)
class ReadingBatch:
    """Readings of any turbines, in order of arrival."""

    turbine_ids: Sequence[str]
    """Each id once."""
    turbine: NDArray[np.int64]
    """For each reading, its index into `turbine_ids`."""
    time: NDArray[np.int64]
    """Microseconds since 1970, UTC."""
    values: NDArray[np.float64]
    """A row per reading and a column per name in `Config.channels`; NaN where missing."""

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | NDArray[np.int64] | NDArray[np.bool_]) -> ReadingBatch:
        return ReadingBatch(
            self.turbine_ids, self.turbine[rows], self.time[rows], self.values[rows]
        )

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, channels: Sequence[str]) -> ReadingBatch:
        """Take `turbine_id`, `timestamp` and the channels from a DataFrame.

        With no `turbine_id` there is one turbine. With no `timestamp` the index is the time:
        datetimes, or numbers that count seconds. Times without a zone are UTC.
        """
        import pandas as pd

        if not any(name in frame for name in channels):
            raise InputError(
                f"The frame has none of the configured channels ({', '.join(channels)}). "
                "Name its columns in the config: Config(sensors=[...])."
            )
        ids = frame["turbine_id"] if "turbine_id" in frame else pd.Series("turbine", frame.index)
        times = pd.Index(frame["timestamp"]) if "timestamp" in frame else frame.index
        for name, absent in (("turbine_id", ids.isna().to_numpy()), ("timestamp", pd.isna(times))):
            if absent.any():
                raise InputError(f"Row {frame.index[absent][0]} of the frame has no {name}.")
        if pd.api.types.is_numeric_dtype(times):
            time = np.rint(times.to_numpy(np.float64) * SECOND).astype(np.int64)
        else:
            moments = pd.to_datetime(times, utc=True, format="ISO8601")
            time = moments.tz_localize(None).to_numpy("datetime64[us]").astype(np.int64)
        turbine, names = pd.factorize(ids)
        values = np.full((len(frame), len(channels)), np.nan)
        for column, name in enumerate(channels):
            if name in frame:
                numbers = pd.to_numeric(frame[name], errors="coerce")
                values[:, column] = numbers.to_numpy(np.float64, na_value=np.nan)
        return cls([str(name) for name in names], turbine.astype(np.int64), time, values)
