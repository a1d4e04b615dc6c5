"""What the monitor made of one batch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_monitor.compiled import Array
from stream_monitor.config import Config
from stream_monitor.engine import alerts
from stream_monitor.engine.arrays import Arrays
from stream_monitor.engine.narrator import number
from stream_monitor.engine.tables import Fault, Outcome
from stream_monitor.events import Alert, Band, Health, IncidentEvent, ReadingBatch
from stream_monitor.events.messages import Condition
from stream_monitor.events.times import to_datetime

if TYPE_CHECKING:
    import pandas as pd

ALERTS_AT_ONCE = 2000  # their text then stays in the processor's cache
_ALERTS = msgspec.json.Decoder(Alert)


class Result:
    """Arrays have a row per reading, in the batch's order. Each is put together when first used."""

    def __init__(
        self, config: Config, batch: ReadingBatch, sheet: Arrays, incidents: list[IncidentEvent]
    ) -> None:
        self.config, self.batch, self._sheet = config, batch, sheet
        self.incidents = incidents
        """Incident events, in the order of the readings that caused them."""

    @cached_property
    def outcome(self) -> NDArray[np.uint8]:
        """An `Outcome`."""
        return self._ordered("outcome")

    @cached_property
    def score(self) -> NDArray[np.float32]:
        """A score of s is as rare as one healthy reading in 10**s. NaN where not judged."""
        return self._ordered("score")

    @cached_property
    def flagged(self) -> NDArray[np.bool_]:
        return self._ordered("flagged")

    @cached_property
    def in_incident(self) -> NDArray[np.bool_]:
        """A machine incident of the turbine was open, so an alert carries its id."""
        return np.asarray((self._sheet["incident"]["incident"] != 0)[self._sheet["place"]])

    @cached_property
    def detector_scores(self) -> NDArray[np.float32]:
        """A column per detector of the config, on the same scale."""
        return self._ordered("detector_scores")

    @cached_property
    def expected(self) -> NDArray[np.float64]:
        """A column per sensor, in its own unit; NaN where there is no expectation."""
        return self._ordered("expected")

    @cached_property
    def margin(self) -> NDArray[np.float32]:
        """Half the width of the expected band of a single reading."""
        return self._ordered("margin")

    @cached_property
    def faulty(self) -> NDArray[np.bool_]:
        """A column per sensor: its value was frozen, out of range or a sentinel."""
        faults = self._ordered("faults")[:, : len(self.config.sensors)]
        return np.asarray((faults >= Fault.FROZEN.value) & (faults != Fault.DROPPED_OUT.value))

    def frame(self) -> pd.DataFrame:
        """Each reading's turbine, time, score and flag."""
        import pandas as pd

        return pd.DataFrame(
            {
                "turbine_id": np.array(self.batch.turbine_ids, object)[self.batch.turbine],
                "timestamp": pd.to_datetime(self.batch.time, unit="us", utc=True),
                "score": self.score,
                "flagged": self.flagged,
            }
        )

    def alert_lines(self) -> Iterator[bytes]:
        """One alert per flagged reading, as JSON Lines in pieces of bounded size."""
        readings = np.flatnonzero(self.flagged)
        for first in range(0, len(readings), ALERTS_AT_ONCE):
            some = readings[first : first + ALERTS_AT_ONCE]
            yield alerts.encode(self.config, self.batch, self._sheet, some)

    def alerts(self) -> Iterator[Alert]:
        """The same alerts as objects."""
        for lines in self.alert_lines():
            yield from _ALERTS.decode_lines(lines)

    def health(self, readings: Iterable[int]) -> list[Health]:
        """How the turbine stood at each of these readings of the batch."""
        chosen = np.fromiter(readings, np.intp)
        sheet, at = self._sheet, self._sheet["place"][chosen]
        expected, margin = sheet["expected"][at], sheet["margin"][at]
        observed = sheet["values"][at, : len(self.config.sensors)]
        observed[sheet["faults"][at, : observed.shape[1]] > Fault.FROZEN.value] = np.nan
        bands = np.stack([observed, expected, expected - margin, expected + margin], axis=2)
        shown = np.ma.masked_invalid(alerts.significant(bands)).tolist()
        sensors = self.config.sensors.items()
        return [
            Health(
                turbine_id=self.batch.turbine_ids[self.batch.turbine[reading]],
                timestamp=to_datetime(sheet["time"][i]),
                condition=self._condition(i),
                score=number(sheet["score"][i], 2),
                sensors=[
                    Band(n, a, b, c, d, s.unit)
                    for (n, s), (a, b, c, d) in zip(sensors, row, strict=True)
                ],
            )
            for reading, i, row in zip(chosen.tolist(), at.tolist(), shown, strict=True)
        ]

    def _condition(self, i: int) -> Condition:
        mark, outcome = self._sheet["incident"][i], self._sheet["outcome"][i]
        if mark["incident"]:
            return "incident"
        if mark["sensor_fault"]:
            return "sensor_fault"
        if outcome == Outcome.STOPPED:
            return "stopped"
        warm = self._sheet["ordinal"][i] >= self.config.detection.warmup
        return "healthy" if warm and outcome != Outcome.WARMING_UP else "warming_up"

    def _ordered(self, name: str) -> Array:
        ordered: Array = self._sheet[name].take(self._sheet["place"], axis=0)
        return ordered
