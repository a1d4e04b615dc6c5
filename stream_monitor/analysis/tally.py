"""Counts over a whole run, in memory that grows with the fleet and not with the log."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stream_monitor.analysis.clock import DAY, HOUR, MINUTE
from stream_monitor.compiled import kernel
from stream_monitor.engine import Outcome, Result
from stream_monitor.events.times import SECOND

# Each is a multiple of the one before, so that bins merge exactly.
BIN_WIDTHS = (SECOND, 10 * SECOND, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 28 * DAY)
MAX_BINS = 2000
JUDGED = int(Outcome.JUDGED)
NEVER = np.iinfo(np.int64).max


class Tally:
    """Arrays have a row per turbine, in the order of `rows`."""

    def __init__(self, sensors: int, channels: int) -> None:
        self.rows: dict[str, int] = {}
        self.outcomes = np.zeros((0, len(Outcome)), np.int64)
        self.flagged = np.zeros(0, np.int64)
        self.first = np.zeros(0, np.int64)
        self.first_judged = np.zeros(0, np.int64)
        self.last = np.zeros(0, np.int64)
        self.missing = np.zeros(channels, np.int64)
        self.faulty = np.zeros(sensors, np.int64)
        self.lone_alerts = 0
        self.alerts = TimeBins()

    def add(self, result: Result) -> NDArray[np.int64]:
        """Count a batch, and return each reading's row."""
        batch = result.batch
        rows = self._rows_of(batch.turbine_ids)[batch.turbine]
        _count_readings(
            rows, batch.time, result.outcome, result.flagged,
            self.outcomes, self.flagged, self.first, self.first_judged, self.last,
        )  # fmt: skip
        for counts, marks in ((self.missing, np.isnan(batch.values)), (self.faulty, result.faulty)):
            if marks.any():
                counts += np.einsum("ij->j", marks, dtype=np.int64)
        self.lone_alerts += int(np.count_nonzero(result.flagged & ~result.in_incident))
        self.alerts.add(batch.time[result.flagged])
        return rows

    def end_of(self, turbine_id: str) -> int:
        return int(self.last[self.rows[turbine_id]])

    def _rows_of(self, names: Sequence[str]) -> NDArray[np.int64]:
        rows = [self.rows.setdefault(name, len(self.rows)) for name in names]
        if more := len(self.rows) - len(self.first):
            self.outcomes = np.pad(self.outcomes, ((0, more), (0, 0)))
            self.flagged, self.last = np.pad(self.flagged, (0, more)), np.pad(self.last, (0, more))
            self.first = np.append(self.first, [NEVER] * more)
            self.first_judged = np.append(self.first_judged, [NEVER] * more)
        return np.array(rows, np.int64)


@kernel
def _count_readings(
    rows: NDArray[np.int64],
    time: NDArray[np.int64],
    outcome: NDArray[np.uint8],
    flagged: NDArray[np.bool_],
    outcomes: NDArray[np.int64],
    flags: NDArray[np.int64],
    first: NDArray[np.int64],
    first_judged: NDArray[np.int64],
    last: NDArray[np.int64],
) -> None:
    for i, row in enumerate(rows):
        outcomes[row, outcome[i]] += 1
        flags[row] += flagged[i]
        last[row] = time[i]
        if first[row] == NEVER:
            first[row] = time[i]
        if first_judged[row] == NEVER and outcome[i] == JUDGED:
            first_judged[row] = time[i]


class TimeBins:
    """A histogram of times whose bins widen as it fills."""

    def __init__(self) -> None:
        self.width = BIN_WIDTHS[0]
        self.counts: Counter[int] = Counter()
        """By the start of the bin."""

    def add(self, times: NDArray[np.int64]) -> None:
        starts, counts = np.unique(times // self.width * self.width, return_counts=True)
        self.counts.update(dict(zip(starts.tolist(), counts.tolist(), strict=True)))
        while len(self.counts) > MAX_BINS and self.width < BIN_WIDTHS[-1]:
            self.width = BIN_WIDTHS[BIN_WIDTHS.index(self.width) + 1]
            self.counts = self.widened(self.width)

    def widened(self, width: int) -> Counter[int]:
        wide: Counter[int] = Counter()
        for start, count in self.counts.items():
            wide[start // width * width] += count
        return wide
