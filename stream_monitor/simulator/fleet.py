"""A simulated fleet, with its ground truth."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from stream_monitor.errors import InputError
from stream_monitor.events import ReadingBatch
from stream_monitor.events.times import MICROSECOND, to_microseconds
from stream_monitor.simulator import turbinetech as plant
from stream_monitor.simulator.faults import KINDS, Fault, Schedule, complete, deal, recipe_of
from stream_monitor.simulator.physics import CLEAR_START, REPAIR_EVERY, REPAIR_STOP, Physics

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

ROUND = 8 * 7 * plant.DAY  # faults are dealt anew every eight weeks
_SENSOR_FAULTS = [1 + KINDS.index(kind) for kind in ("stuck_sensor", "drifting_sensor")]


class Fleet:
    """Turbines that each send `readings` readings, or go on for ever with None.

    `faults` holds kinds, which are dealt out after the warm-up, or faults placed by hand.
    `interval` only spaces the timestamps: the plant moves on ten minutes with each reading.

    >>> fleet = Fleet(turbines=2, readings=1500, faults=[Fault(1, "step", start=1200)])
    >>> sum(len(batch) for batch in fleet.batches()), fleet.faults[0].turbine_id
    (3000, 'T-002')
    """

    def __init__(
        self,
        turbines: int = 10,
        readings: int | None = 5000,
        seed: int = 0,
        faults: Sequence[str | Fault] = KINDS,
        *,
        warmup: int = 1000,
        interval: timedelta = plant.INTERVAL,
        start: datetime = plant.START,
        stops: bool = True,
        repairs: bool = True,
    ) -> None:
        self.turbines, self.readings, self.seed, self.warmup = turbines, readings, seed, warmup
        self.interval, self.start = interval, start
        self.turbine_ids = [plant.turbine_name(index) for index in range(turbines)]
        self._stops, self._repairs = stops, repairs
        self._kinds = [kind for kind in faults if isinstance(kind, str) and recipe_of(kind)]
        random = np.random.default_rng(seed)
        self._first_repair = random.integers(
            min(warmup, REPAIR_EVERY // 2) + REPAIR_STOP, REPAIR_EVERY, turbines
        )
        self._placed = [complete(fault, random) for fault in faults if isinstance(fault, Fault)]
        if not all(0 <= fault.turbine < turbines for fault in self._placed):
            raise InputError(f"A fault's turbine must be from 0 to {turbines - 1}.")
        self._latest: tuple[range, Schedule] | None = None

    @cached_property
    def faults(self) -> list[Fault]:
        """The ground truth. An endless fleet lists its first eight weeks."""
        return self._faults(self._rounds(0, (self.readings or self.warmup + ROUND) - 1))

    @property
    def repairs(self) -> list[tuple[int, int]]:
        """The turbine and reading number of each repair, which leaves a harmless step."""
        end = (self.readings or REPAIR_EVERY) if self._repairs else 0
        return [
            (turbine, number)
            for turbine, first in enumerate(self._first_repair.tolist())
            for number in range(first, end, REPAIR_EVERY)
        ]

    def time_of(self, number: int) -> int:
        """The time of a reading number, in microseconds."""
        return to_microseconds(self.start + number * self.interval)

    def batches(self, size: int = 50_000) -> Iterator[ReadingBatch]:
        """All readings in time order, in whole steps of the fleet: about `size` at a time."""
        day = self.start.timetuple().tm_yday
        physics = Physics(self.seed, self._first_repair, day, stops=self._stops)
        steps, end = (
            max(1, size // self.turbines),
            2**62 if self.readings is None else self.readings,
        )
        for first in range(0, end, steps):
            numbers = np.arange(first, min(first + steps, end))
            values = physics.advance(numbers, self._schedule(numbers), repairs=self._repairs)
            yield ReadingBatch(
                self.turbine_ids,
                np.tile(np.arange(self.turbines), len(numbers)),
                np.repeat(
                    self.time_of(0) + numbers * (self.interval // MICROSECOND), self.turbines
                ),
                values.reshape(-1, len(plant.CHANNELS)),
            )

    def labels(self, batch: ReadingBatch) -> NDArray[np.int8]:
        """For each reading, 0 if healthy, or 1 + its fault's index in KINDS.

        A machine's fault does not show while it stands still, so those readings are healthy.
        """
        if not len(batch):
            return np.zeros(0, np.int8)
        number = (batch.time - self.time_of(0)) // (self.interval // MICROSECOND)
        numbers, step = np.unique(number, return_inverse=True)
        cells = self._schedule(numbers).cells(numbers)
        grid = np.zeros((len(numbers), self.turbines), np.int8)
        grid[cells.step, cells.turbine] = cells.kind + 1
        labels: NDArray[np.int8] = grid[step, batch.turbine]
        labels[(batch.values[:, plant.LOAD] == 0) & ~np.isin(labels, _SENSOR_FAULTS)] = 0
        return labels

    def tables(self, size: int = 200_000) -> Iterator[pa.Table]:
        """The batches as Arrow tables, whose `label` is 1 on faulty readings."""
        import pyarrow as pa

        ids = pa.array(self.turbine_ids)
        for batch in self.batches(size):
            yield pa.table(
                {
                    "turbine_id": ids.take(batch.turbine),
                    "timestamp": pa.array(batch.time, pa.timestamp("us", "UTC")),
                    **dict(zip(plant.CHANNELS, batch.values.T, strict=True)),
                    "label": (self.labels(batch) > 0).astype(np.int8),
                }
            )

    def frame(self) -> pd.DataFrame:
        """The whole run as a DataFrame, with the columns of `tables`."""
        import pyarrow as pa

        if self.readings is None:
            raise InputError("An endless fleet does not fit a frame. Give a number of readings.")
        frame: pd.DataFrame = pa.concat_tables(self.tables()).to_pandas()
        return frame

    def _rounds(self, first: int, last: int) -> range:
        return range(
            max(0, (first - self.warmup) // ROUND), max(0, (last - self.warmup) // ROUND) + 1
        )

    def _faults(self, rounds: range) -> list[Fault]:
        faults = list(self._placed)
        for index in rounds:
            first = self.warmup + index * ROUND
            span = range(first, min(first + ROUND, self.readings or first + ROUND))
            if index == 0:  # stops make the warm-up last longer
                span = span[min(2 * plant.DAY, len(span) // 4) :]
            elif len(span) < ROUND // 2:  # too short for slow faults to be slow
                continue
            random = np.random.default_rng([self.seed, 1, index])
            faults += deal(self._kinds, self.turbines, span, random)
        return faults

    def _schedule(self, numbers: NDArray[np.int64]) -> Schedule:
        rounds = self._rounds(int(numbers[0]) - CLEAR_START, int(numbers[-1]) + CLEAR_START)
        if self._latest is None or self._latest[0] != rounds:
            self._latest = rounds, Schedule(self._faults(rounds))
        return self._latest[1]
