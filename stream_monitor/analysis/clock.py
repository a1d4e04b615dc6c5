"""Times as people read them: dates, or plain counts for a log that has no dates."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stream_monitor.analysis.words import count
from stream_monitor.events.times import MICROSECOND, SECOND, to_datetime

if TYPE_CHECKING:
    from stream_monitor.logs import Log

MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
YEAR = 365 * DAY
_UNITS = (("day", DAY), ("hour", HOUR), ("minute", MINUTE), ("second", SECOND))


@dataclass(frozen=True)
class Clock:
    """Times and lengths are microseconds."""

    step: int | None = None
    """What one row or cycle was taken to last, if the log counts those. None for real dates."""

    @classmethod
    def of(cls, log: Log) -> Clock:
        return cls(None if log.dated else log.config.logs.interval // MICROSECOND)

    @property
    def axis_type(self) -> str:
        return "linear" if self.step else "date"

    def axis(self, times: ArrayLike) -> list[str] | list[float]:
        """Places on a chart. Dates are text: plotly shifts numbers to the browser's zone."""
        moments = np.asarray(times, np.int64)
        if self.step:
            return list((moments / self.step).round(2).tolist())
        unit = "ms" if (moments % SECOND).any() else "s"
        return list(moments.astype("M8[us]").astype(f"M8[{unit}]").astype(str).tolist())

    def moment(self, time: int) -> str:
        if self.step:
            return f"step {time / self.step:,.0f}"
        return f"{to_datetime(time):%Y-%m-%d %H:%M:%S}".removesuffix(":00")

    def duration(self, length: float) -> str:
        if self.step:
            return count(round(length / self.step), "step")
        name, unit = next(
            (pair for pair in _UNITS if length >= 2 * pair[1] or length == pair[1]), _UNITS[-1]
        )
        return count(round(length / unit), name)


CALENDAR = Clock()


def extent(times: NDArray[np.int64]) -> tuple[int, int]:
    """The first and last of these times, leaving out a stray one that is dated years off."""
    low, high = np.quantile(times, [0.02, 0.98], method="nearest")
    near = times[(times >= low - (high - low)) & (times <= high + (high - low))]
    return int(near.min()), int(near.max())
