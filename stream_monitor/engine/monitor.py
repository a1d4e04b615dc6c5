"""The monitor: the whole flow, from a batch of readings to scores and incidents."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np

from stream_monitor.compiled import Array
from stream_monitor.config import Config
from stream_monitor.engine import (
    baseline,
    context,
    drift,
    incidents,
    intake,
    learning,
    memory,
    neighbours,
    panel,
    plant,
    restoring,
    trends,
    verdicts,
)
from stream_monitor.engine.arrays import Arrays, allocator
from stream_monitor.engine.narrator import Narrator
from stream_monitor.engine.result import Result
from stream_monitor.engine.state import Fleet, State
from stream_monitor.engine.tables import FLEET, SHEET
from stream_monitor.errors import InputError
from stream_monitor.events import Feedback, IncidentEvent, ReadingBatch

if TYPE_CHECKING:
    import pandas as pd

Placed = tuple[int, IncidentEvent]  # an event, after the index of the reading that caused it


class Monitor:
    """Judges a fleet's readings. Output depends only on each turbine's readings and the config.

    >>> import numpy as np, pandas as pd
    >>> heat = np.random.default_rng(0).normal(85, 1, 2000) + 9 * (np.arange(2000) >= 1500)
    >>> result = Monitor().process(pd.DataFrame({"temperature_c": heat}))
    >>> [(event.status, event.sensors[0].name) for event in result.incidents][0]
    ('opened', 'temperature_c')
    """

    def __init__(self, config: Config | None = None) -> None:
        self.config = config or Config()
        self._axes = plant.axes(self.config)
        self._panel = panel.Panel(self._axes["detector"], len(self.config.sensors))
        self._plant = plant.describe(self.config) | self._panel.theory
        self._fleet = Fleet(FLEET | self._panel.tables, self._axes)
        self._new_sheet = allocator(SHEET, self._axes, np.empty)
        self._narrator = Narrator(self.config, self._fleet.turbine_ids)

    def process(self, batch: ReadingBatch | pd.DataFrame) -> Result:
        """Judge readings, and learn from them. Every id in `batch.turbine_ids` gets state."""
        batch = self._checked(batch)
        rows = self._fleet.rows(batch.turbine_ids)
        sheet = self._plant | self._new_sheet(len(batch))
        self._panel.make_room(sheet)
        arrays = sheet | self._fleet.arrays | incidents.room(batch)
        events: list[Placed] = []
        for ended in intake.rounds(batch, rows, arrays):
            context.describe(arrays)
            baseline.expect(arrays)
            neighbours.fill(arrays)
            trends.follow(arrays)
            self._panel.score(arrays, arrays["runs"])
            panel.vote(arrays)
            for note in arrays["changes"][: incidents.track(arrays)]:
                events.append((arrays["order"][note["at"]], self._narrator.change(arrays, note)))
            memory.keep(arrays)
            events += self._end_blocks(arrays, ended)
        events.sort(key=itemgetter(0))
        sheet["place"] = arrays["place"]
        return Result(self.config, batch, sheet, [event for _, event in events])

    def _end_blocks(self, arrays: Arrays, ended: Array) -> Iterator[Placed]:
        for lesson in learning.lessons(arrays, self._axes, self._panel, ended["row"]):
            learning.learn(lesson, self._panel)
            for move in drift.review(lesson, self.config.detection):
                last = ended["stop"][ended["row"] == move.row][0] - 1
                if move.reason is not drift.Reason.DRIFT:
                    self._panel.rebaselined(arrays, move.row)
                for event in self._narrator.move(arrays, move, int(arrays["time"][last])):
                    yield arrays["order"][last], event
            memory.begin_blocks(lesson)

    def apply(self, feedback: Feedback) -> list[IncidentEvent]:
        """Act on a verdict. Returns its event and what follows; nothing for an unknown turbine."""
        row = self._fleet.row_of.get(feedback.turbine_id)
        if row is None:
            return []
        arrays = self._plant | self._fleet.arrays
        events = verdicts.apply(arrays, self._narrator, row, feedback)
        if any(event.kind == "rebaseline" for event in events):
            self._panel.rebaselined(arrays, row)
        return events

    @property
    def turbine_ids(self) -> list[str]:
        return list(self._fleet.turbine_ids)

    def state(self, turbine_ids: Iterable[str] | None = None) -> State:
        """A copy of what is known of these turbines, or of all."""
        return self._fleet.export(self.turbine_ids if turbine_ids is None else list(turbine_ids))

    def restore(self, state: State) -> list[str]:
        """Take on these turbines. Returns a sentence for each thing that must be learned anew."""
        return restoring.restore(self._fleet, self._plant, self._panel, state)

    def _checked(self, batch: ReadingBatch | pd.DataFrame) -> ReadingBatch:
        channels = self._axes["channel"]
        if not isinstance(batch, ReadingBatch):
            return ReadingBatch.from_frame(batch, channels)
        if batch.values.shape != (len(batch), len(channels)) or len(batch.turbine) != len(batch):
            raise InputError(
                f"A batch of {len(batch)} times needs as many turbines and rows of values, with a "
                f"column for each of {', '.join(channels)}; its values are {batch.values.shape}."
            )
        return batch


def compile_kernels(config: Config) -> None:
    """Compile or load all that this config runs, so that the first real batch is quick."""
    detection = config.detection.model_copy(update={"warmup": 300})
    values = np.random.default_rng(0).normal(size=(400, len(config.channels)))
    values[-1, ::2], values[-1, 1::2] = 100, -100
    batch = ReadingBatch([""], np.zeros(400, np.int64), np.arange(400), values)
    rehearsal = config.model_copy(update={"detection": detection, "running": None})
    result = Monitor(rehearsal).process(batch)
    list(result.alert_lines())
