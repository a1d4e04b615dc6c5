"""Readings kept for the report's charts, in fixed memory however long the log.

Each reading gets a rank. Every 2nd reading of a turbine has rank 1 or more, every 4th rank 2, and
so on, and the start of any trouble ranks higher. When the store is full, the lowest rank goes.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stream_monitor.compiled import kernel
from stream_monitor.engine import Result

MAX_READINGS, MAX_BYTES = 300_000, 96_000_000
AFTERMATH = 16  # readings after a flag that still count as trouble, to show it end
CLOSE_UP = 64  # the first readings of trouble; from there on, detail halves as its age doubles
BOOST = 8  # ranks: a close-up is whole until the rest is thinned to one in 256


@dataclass(frozen=True)
class Trace:
    """Kept readings of one turbine, in time order. The rest has a column per sensor."""

    time: NDArray[np.int64]
    score: NDArray[np.float32]
    observed: NDArray[np.float32]
    expected: NDArray[np.float32]
    margin: NDArray[np.float32]
    faulty: NDArray[np.bool_]


class Traces:
    def __init__(self, sensors: int, capacity: int = MAX_READINGS) -> None:
        per_sensor = [(name, "f4", (sensors,)) for name in ("observed", "expected", "margin")]
        fields = [("time", "i8"), ("score", "f4")]
        record = np.dtype([*fields, *per_sensor, ("faulty", "?", (sensors,))])
        self._store = np.empty(min(capacity, MAX_BYTES // record.itemsize), record)
        self._rows, self._ranks = np.empty(len(self._store), "i4"), np.empty(len(self._store), "u1")
        self._used = self.lowest_rank = 0
        self._seen = self._age = self._calm = np.zeros(0, np.int64)  # each grows with the fleet

    def add(self, result: Result, rows: NDArray[np.int64]) -> None:
        """Keep some of a batch. `rows` numbers each reading's turbine, from 0."""
        if (more := int(rows.max(initial=-1)) + 1 - len(self._seen)) > 0:
            self._seen, self._age, self._calm = (
                np.pad(counts, (0, more)) for counts in (self._seen, self._age, self._calm)
            )
        rank = _rank(rows, result.flagged | result.in_incident, self._seen, self._age, self._calm)
        while self._used + len(kept := np.flatnonzero(rank >= self.lowest_rank)) > len(self._store):
            self._thin()
        free = slice(self._used, self._used + len(kept))
        new, self._used = self._store[free], free.stop
        self._rows[free], self._ranks[free] = rows[kept], rank[kept]
        new["time"] = result.batch.time[kept]
        for name in ("score", "expected", "margin", "faulty"):
            new[name] = getattr(result, name).take(kept, axis=0)
        with np.errstate(over="ignore"):  # a sentinel beyond float32 becomes inf, and is not drawn
            new["observed"] = result.batch.values.take(kept, axis=0)[:, : result.expected.shape[1]]

    def of(self, row: int) -> Trace:
        own = np.flatnonzero(self._rows[: self._used] == row)
        own = own[np.argsort(self._store["time"][own], kind="stable")]
        return Trace(*(self._store[name][own] for name in Trace.__dataclass_fields__))

    def _thin(self) -> None:
        self.lowest_rank += 1
        kept = np.flatnonzero(self._ranks[: self._used] >= self.lowest_rank)
        # As plain bytes, since numpy copies records field by field.
        for column in (self._store.view(f"V{self._store.itemsize}"), self._rows, self._ranks):
            column[: len(kept)] = column.take(kept)
        self._used = len(kept)


@kernel
def _rank(
    rows: NDArray[np.int64],
    trouble: NDArray[np.bool_],
    seen: NDArray[np.int64],
    age: NDArray[np.int64],
    calm: NDArray[np.int64],
) -> NDArray[np.uint8]:
    ranks = np.zeros(len(rows), np.uint8)
    for i, row in enumerate(rows):
        seen[row] += 1
        rank = 0
        while not (seen[row] >> rank) & 1:
            rank += 1
        calm[row] = 0 if trouble[i] else calm[row] + 1
        age[row] = age[row] + 1 if trouble[i] or (age[row] and calm[row] <= AFTERMATH) else 0
        if age[row]:
            boost = BOOST
            while boost and age[row] > CLOSE_UP << (BOOST - boost):
                boost -= 1
            rank += boost
        ranks[i] = rank
    return ranks
