"""What the monitor made of one batch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_monitor.config import Config
from stream_monitor.events import Alert, Band, Blame, Health, IncidentEvent, ReadingBatch, Vote
from stream_monitor.events.ids import alert_id
from stream_monitor.events.times import to_datetime


class Outcome(IntEnum):
    """What became of a reading."""

    JUDGED = 0
    WARMING_UP = 1
    STOPPED = 2
    NO_VALUES = 3
    REPEAT = 4


@dataclass(frozen=True)
class Result:
    """Arrays have a row per reading, in the batch's order."""

    config: Config
    batch: ReadingBatch
    outcome: NDArray[np.uint8]
    score: NDArray[np.float32]
    """A score of s is as rare as one healthy reading in 10**s. NaN where not judged."""
    flagged: NDArray[np.bool_]
    detector_scores: NDArray[np.float32]
    """A column per detector, on the same scale."""
    expected: NDArray[np.float32]
    """A column per sensor, in its own unit; NaN where there is no expectation."""
    margin: NDArray[np.float32]
    """Half the width of the expected band of a single reading."""
    faulty: NDArray[np.bool_]
    """A column per sensor: its value was frozen, out of range or a sentinel."""
    incidents: list[IncidentEvent]
    """In order for each turbine."""
    serial: NDArray[np.int64]
    """How many readings the turbine had sent before this one."""
    incident_ids: dict[int, str]

    def alerts(self) -> Iterator[Alert]:
        """One alert per flagged reading, in the batch's order."""
        for i in np.flatnonzero(self.flagged).tolist():
            turbine_id, time = self.batch.turbine_ids[self.batch.turbine[i]], int(self.batch.time[i])
            bands = self._bands(i)
            worst = np.nanargmax(
                abs(self.batch.values[i, : len(bands)] - self.expected[i]) / self.margin[i]
            )
            band, score = bands[worst], float(self.score[i])
            yield Alert(
                alert_id=alert_id(turbine_id, time, int(self.serial[i])),
                turbine_id=turbine_id,
                timestamp=to_datetime(time),
                score=score,
                severity="warning",
                incident_id=self.incident_ids.get(i),
                detectors={"zscore": Vote(score, True)},
                sensors=[Blame(band.name, band.observed, band.expected, band.unit)],
                reading=dict(zip(self.config.channels, _numbers(self.batch.values[i]), strict=True)),
            )

    def alert_lines(self) -> Iterator[bytes]:
        """The same alerts as JSON Lines, in pieces of bounded size that end with a newline."""
        for alert in self.alerts():
            yield msgspec.json.encode(alert) + b"\n"

    def health(self, readings: Iterable[int]) -> list[Health]:
        """How the turbine stood at each of these readings of the batch."""
        return [
            Health(
                turbine_id=self.batch.turbine_ids[self.batch.turbine[i]],
                timestamp=to_datetime(self.batch.time[i]),
                condition="warming_up"
                if self.outcome[i] == Outcome.WARMING_UP
                else "incident"
                if i in self.incident_ids
                else "healthy",
                score=_numbers(self.score[i : i + 1])[0],
                sensors=self._bands(i),
            )
            for i in readings
        ]

    def _bands(self, i: int) -> list[Band]:
        expected, margin = self.expected[i], self.margin[i]
        columns = (self.batch.values[i], expected, expected - margin, expected + margin)
        rows = zip(self.config.sensors.items(), *map(_numbers, columns), strict=False)
        return [Band(name, *numbers, sensor.unit) for (name, sensor), *numbers in rows]


def _numbers(values: NDArray[np.floating]) -> list[float | None]:
    return [value if np.isfinite(value) else None for value in values.tolist()]
