"""One run of the engine at one threshold, counted apart for the log's earlier and later part."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from stream_monitor.analysis.clock import DAY, extent
from stream_monitor.analysis.incidents import Incident, gather
from stream_monitor.analysis.metrics import Confusion, RankingTally
from stream_monitor.analysis.tune.verdicts import Verdict
from stream_monitor.config import Config
from stream_monitor.engine import Monitor, Outcome
from stream_monitor.errors import InputError
from stream_monitor.events import ReadingBatch
from stream_monitor.logs import Chunk

TUNING_SHARE = 0.7  # the rest of the log is kept back to check the choice
YOUTH = 0.4  # of the time tuned on
SAMPLED = 16  # one judged time in this many is enough to place the split


@dataclass(frozen=True)
class Split:
    """Times of the judged readings: tuning is from `start`, and checking from `middle`."""

    start: int
    middle: int
    end: int
    unwell: Sequence[tuple[str, int, int]]
    """Each incident of the current setting: its turbine, onset and end."""

    def is_well(self, batch: ReadingBatch) -> NDArray[np.bool_]:
        well, first, last = np.ones(len(batch), bool), batch.time.min(), batch.time.max()
        index = {name: i for i, name in enumerate(batch.turbine_ids)}
        for turbine_id, onset, end in self.unwell:
            if onset <= last and end >= first and turbine_id in index:
                rows = np.flatnonzero(batch.turbine == index[turbine_id])
                well[rows[(batch.time[rows] >= onset) & (batch.time[rows] <= end)]] = False
        return well


@dataclass
class Part:
    days: float
    judged: int = 0
    alerts: int = 0
    lone_alerts: int = 0
    incidents: int = 0
    healthy: int = 0
    """Judged readings with no label, outside the incidents of the current setting."""
    healthy_alerts: int = 0
    confusion: Confusion = field(default_factory=Confusion)
    """Of verdicts if there are any, else of labelled readings."""

    @property
    def reviews(self) -> int:
        return self.incidents + self.lone_alerts


@dataclass(frozen=True)
class Trial:
    flag_one_in: float
    earlier: Part
    later: Part


def find_split(
    config: Config, chunks: Iterable[Chunk], verdicts: Sequence[Verdict], settled: bool
) -> Split:
    """With verdicts, it is they that are divided: they may all lie near the end of the log."""
    monitor, events, sampled = Monitor(config), [], [np.zeros(0, np.int64)]
    for chunk in chunks:
        result = monitor.process(chunk.batch)
        events += result.incidents
        times = chunk.batch.time[result.outcome == Outcome.JUDGED]
        sampled += [times[::SAMPLED].copy(), times[-1:].copy()]
    times = np.concatenate(sampled)
    start, end = extent(times) if len(times) else (0, 0)
    middle = int(np.quantile(times, TUNING_SHARE)) if len(times) else 0
    if not start < middle < end:
        raise InputError(
            f"Too little is judged after the warm-up of {config.detection.warmup:,} readings to "
            "tune on. Give a longer log, or a shorter --warmup."
        )
    unwell = [(i.turbine_id, i.onset, i.end(end)) for i in gather(events)]
    if settled and not verdicts:
        start += int(YOUTH * (middle - start))
    split = Split(start, middle, end, unwell)
    if verdicts:
        inside = [v for v in verdicts if _covers(split, v) and v.turbine_id in monitor.turbine_ids]
        if len(inside) < 2:
            raise InputError(
                f"{len(inside)} of the {len(verdicts)} verdicts are of turbines and times that "
                "are judged in this log. Give the log that the incidents were raised on."
            )
        split = replace(split, middle=max(inside[int(TUNING_SHARE * len(inside))].start, start + 1))
    return split


def run_trial(
    config: Config,
    chunks: Iterable[Chunk],
    split: Split,
    verdicts: Sequence[Verdict] = (),
    healthy_scores: RankingTally | None = None,
) -> Trial:
    """`healthy_scores` is given the scores of the earlier part's healthy readings."""
    monitor, events = Monitor(config), []
    earlier, later = (
        Part((split.middle - split.start) / DAY),
        Part((split.end - split.middle) / DAY),
    )
    for chunk in chunks:
        result = monitor.process(chunk.batch)
        events += result.incidents
        judged, is_later = result.outcome == Outcome.JUDGED, chunk.batch.time >= split.middle
        lone, healthy = ~result.in_incident, judged & split.is_well(chunk.batch)
        if chunk.labels is not None:
            healthy &= ~chunk.labels
        is_earlier = ~is_later & (chunk.batch.time >= split.start)
        for part, rows in ((earlier, is_earlier), (later, is_later)):
            flagged = result.flagged & rows
            part.judged += int(np.count_nonzero(judged & rows))
            part.alerts += int(np.count_nonzero(flagged))
            part.lone_alerts += int(np.count_nonzero(flagged & lone))
            part.healthy += int(np.count_nonzero(healthy & rows))
            part.healthy_alerts += int(np.count_nonzero(flagged & healthy))
            if chunk.labels is not None and not verdicts:
                part.confusion += Confusion.of(chunk.labels[judged & rows], flagged[judged & rows])
        if healthy_scores:
            scores = result.score[healthy & is_earlier]
            healthy_scores.add(np.zeros(len(scores), bool), scores)

    of_turbine: dict[str, list[Incident]] = defaultdict(list, {t: [] for t in monitor.turbine_ids})
    for incident in gather(events):
        part = earlier if incident.opened < split.middle else later
        part.incidents += incident.opened >= split.start
        of_turbine[incident.turbine_id].append(incident)
    for verdict in verdicts:
        if _covers(split, verdict) and verdict.turbine_id in of_turbine:
            raised = any(
                i.opened <= verdict.end and i.end(split.end) >= verdict.start
                for i in of_turbine[verdict.turbine_id]
            )
            part = earlier if verdict.start < split.middle else later
            part.confusion += Confusion.of(np.array([verdict.fault]), np.array([raised]))
    return Trial(config.detection.flag_one_in, earlier, later)


def _covers(split: Split, verdict: Verdict) -> bool:
    return verdict.end >= split.start and verdict.start < split.end
