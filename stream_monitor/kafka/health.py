"""Thinning a stream of judged readings into health summaries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_monitor.compiled import kernel
from stream_monitor.engine import Outcome, Result
from stream_monitor.events import Health
from stream_monitor.kafka.roster import Roster

SHORTEST_INTERVAL = 1.0  # seconds between a turbine's live summaries
PER_SECOND = 400  # a larger fleet gets a longer interval, since a summary costs several readings
DENSEST, SPARSEST = 10, 250  # readings between the chart points of a fast replay

_FIELDS = np.dtype([("seen", "i8"), ("unsent", "i8"), ("outcome", "i8"), ("due", "f8")])
_EMPTY, _REPEAT = int(Outcome.NO_VALUES), int(Outcome.REPEAT)


@kernel
def _pick(
    table: NDArray[Any],
    rows: NDArray[np.int64],
    turbine: NDArray[np.int64],
    outcome: NDArray[np.uint8],
    fleet: int,
    now: float,
) -> NDArray[np.int64]:
    picked = np.zeros(len(turbine), np.bool_)
    latest = np.full(len(rows), -1)
    for i in range(len(turbine)):
        if outcome[i] != _EMPTY and outcome[i] != _REPEAT:
            entry = table[rows[turbine[i]]]
            latest[turbine[i]] = i
            entry.seen += 1
            entry.unsent += 1
            # The row staggers turbines that report in step.
            stride = min(max(entry.seen // 100, fleet, DENSEST), SPARSEST)
            if entry.unsent >= stride + rows[turbine[i]] % (stride // 4):
                picked[i], entry.unsent = True, 0
    interval = max(SHORTEST_INTERVAL, fleet / PER_SECOND)
    for index, i in enumerate(latest):
        entry = table[rows[index]]
        if i >= 0 and (picked[i] or now >= entry.due or outcome[i] != entry.outcome):
            picked[i], entry.unsent, entry.outcome = True, 0, outcome[i]
            entry.due = now + interval * (0.75 + rows[index] % 64 / 128)
    return np.flatnonzero(picked)


class HealthPicker:
    """Picks a turbine's latest reading every second or so, and at once if its condition changes.

    When readings come faster than that, as in a replay, it also picks enough between for a chart.
    """

    def __init__(self) -> None:
        self._roster = Roster(_FIELDS)

    def changed(self, turbine_id: str) -> None:
        """Pick this turbine's next reading."""
        if (row := self._roster.rows.get(turbine_id)) is not None:
            self._roster.table["due"][row] = 0

    def pick(self, result: Result, now: float, fleet: int = 0) -> list[Health]:
        """`now` is a monotonic clock. `fleet` counts the turbines of all pickers together."""
        rows = self._roster.enrol(result.batch.turbine_ids)
        for event in result.incidents:
            self.changed(event.turbine_id)
        fleet = max(fleet, len(self._roster.rows))
        picked = _pick(self._roster.table, rows, result.batch.turbine, result.outcome, fleet, now)
        return result.health(picked.tolist()) if len(picked) else []
