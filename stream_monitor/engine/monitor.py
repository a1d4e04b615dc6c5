"""The monitor: a z-score against each turbine's warm-up, with incidents."""

from collections.abc import Iterable

import numpy as np

from stream_monitor.compiled import kernel
from stream_monitor.config import Config
from stream_monitor.engine.result import Result
from stream_monitor.engine.state import State
from stream_monitor.events import Blame, Feedback, IncidentEvent, ReadingBatch
from stream_monitor.events.ids import incident_id
from stream_monitor.events.times import to_datetime, to_microseconds

SEEN, LEARNED, STREAK, OPENED, LAST = range(5)


@kernel
def _judge(rows, time, values, counts, sums, warmup, threshold, out):
    outcome, score, expected, margin, serial, opened, change = out
    for i, row in enumerate(rows):
        count, (n, total, squares) = counts[row], sums[row]
        if count[SEEN] and count[LAST] == time[i]:
            outcome[i] = 4
            continue
        serial[i], count[LAST] = count[SEEN], time[i]
        count[SEEN] += 1
        worst = 0.0
        for s in range(len(n)):
            x = values[i, s]
            if np.isfinite(x) and count[LEARNED] < warmup:
                n[s] += 1
                total[s] += x
                squares[s] += x * x
            elif np.isfinite(x) and n[s]:
                mean = total[s] / n[s]
                expected[i, s] = mean
                margin[i, s] = 4 * np.sqrt(max(squares[s] / n[s] - mean**2, 1e-9))
                worst = max(worst, abs(x - mean) / margin[i, s])
        if count[LEARNED] < warmup:
            count[LEARNED] += 1
            outcome[i] = 1
            continue
        score[i] = 4 * worst
        step = 1 if score[i] >= threshold else -1
        count[STREAK] = min(max(count[STREAK] + step, 0), 10)
        if count[STREAK] == 10 and not count[OPENED]:
            count[OPENED], change[i] = time[i], 1
        opened[i] = count[OPENED]
        if count[STREAK] == 0 and count[OPENED]:
            count[OPENED], change[i] = 0, -1


class Monitor:
    """Judges a fleet's readings. Output depends only on each turbine's readings and the config."""

    def __init__(self, config: Config | None = None) -> None:
        self.config = config or Config()
        self._rows: dict[str, int] = {}
        self._counts = np.zeros((0, 5), np.int64)
        self._sums = np.zeros((0, 3, len(self.config.sensors)))

    @property
    def turbine_ids(self) -> list[str]:
        return list(self._rows)

    def _rows_of(self, ids):
        rows = [self._rows.setdefault(name, len(self._rows)) for name in ids]
        if (more := len(self._rows) - len(self._counts)) > 0:
            self._counts = np.pad(self._counts, ((0, more), (0, 0)))
            self._sums = np.pad(self._sums, ((0, more), (0, 0), (0, 0)))
        return np.array(rows, np.int64)

    def process(self, batch) -> Result:
        """Judge a ReadingBatch or DataFrame. Every id in `batch.turbine_ids` gets state."""
        if not isinstance(batch, ReadingBatch):
            batch = ReadingBatch.from_frame(batch, self.config.channels)
        rows, n = self._rows_of(batch.turbine_ids)[batch.turbine], len(batch)
        detection, sensors = self.config.detection, list(self.config.sensors)
        outcome, score = np.zeros(n, np.uint8), np.full(n, np.nan, np.float32)
        expected, margin = np.full((2, n, len(sensors)), np.nan, np.float32)
        serial, opened, change = np.zeros((3, n), np.int64)
        out = (outcome, score, expected, margin, serial, opened, change)
        _judge(rows, batch.time, batch.values, self._counts, self._sums,
               detection.warmup, detection.threshold, out)  # fmt: skip
        flagged, events = score >= detection.threshold, []
        names = batch.turbine_ids
        for i in np.flatnonzero(change):
            s = np.nanargmax(abs(batch.values[i, : len(sensors)] - expected[i]) / margin[i])
            blame = Blame(sensors[s], float(batch.values[i, s]), float(expected[i, s]))
            status = "opened" if change[i] > 0 else "closed"
            events.append(_event(names[batch.turbine[i]], opened[i], batch.time[i], status, [blame]))
        ids = {
            i: incident_id(names[batch.turbine[i]], opened[i], 1)
            for i in np.flatnonzero(opened).tolist()
        }
        votes = np.repeat(score[:, None], len(detection.detectors), axis=1)
        return Result(self.config, batch, outcome, score, flagged, votes, expected, margin,
                      np.zeros(expected.shape, bool), events, serial, ids)  # fmt: skip

    def apply(self, feedback: Feedback) -> list[IncidentEvent]:
        """Act on a verdict. Returns its event and what follows; nothing if the incident is not open."""
        row = self._rows.get(feedback.turbine_id)
        opened = 0 if row is None else int(self._counts[row, OPENED])
        if feedback.incident_id != incident_id(feedback.turbine_id, opened, 1):
            return []
        now = to_microseconds(feedback.timestamp)
        action = _event(feedback.turbine_id, opened, now, feedback.verdict, [])
        action.by, action.until = feedback.by, feedback.until
        action.feedback_id = feedback.feedback_id
        if feedback.verdict not in ("new-normal", "false-alarm"):
            return [action]
        self._counts[row, [LEARNED, STREAK, OPENED]] = self._sums[row] = 0
        return [action, _event(feedback.turbine_id, opened, now, "closed", [])]

    def state(self, turbine_ids: Iterable[str] | None = None) -> State:
        """A copy of what is known of these turbines, or of all."""
        ids = self.turbine_ids if turbine_ids is None else list(turbine_ids)
        rows = [self._rows[name] for name in ids]
        arrays = {"counts": self._counts[rows], "sums": self._sums[rows]}
        return State(ids, arrays, {"sensors": list(self.config.sensors)})

    def restore(self, state: State) -> list[str]:
        """Take on these turbines. Returns a sentence for each thing that must be learned anew."""
        rows = self._rows_of(state.turbine_ids)
        self._counts[rows] = state.arrays["counts"]
        for column, name in enumerate(state.layout["sensors"]):
            if name in self.config.sensors:
                mine = list(self.config.sensors).index(name)
                self._sums[rows, :, mine] = state.arrays["sums"][:, :, column]
        return []


def _event(turbine_id, opened, time, status, sensors):
    return IncidentEvent(
        incident_id=incident_id(turbine_id, opened, 1),
        turbine_id=turbine_id,
        timestamp=to_datetime(time),
        onset=to_datetime(opened),
        kind="machine",
        status=status,
        severity="warning",
        sensors=sensors,
        summary=f"{sensors[0].name if sensors else 'The incident'}: {status}.",
    )


def compile_kernels(config: Config) -> None:
    """Compile or load all that this config runs, so that the first real batch is quick."""
    zero = np.zeros(1, np.int64)
    Monitor(config).process(ReadingBatch([""], zero, zero, np.zeros((1, len(config.channels)))))
