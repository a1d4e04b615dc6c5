"""Gathers a backtest's results, batch by batch, into its findings."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stream_monitor.analysis.clock import DAY, Clock, extent
from stream_monitor.analysis.incidents import Incident, gather
from stream_monitor.analysis.logbook import Logbook
from stream_monitor.analysis.metrics import Confusion, Ranking, RankingTally
from stream_monitor.analysis.summary import (
    ChannelQuality,
    LabelMetrics,
    Load,
    Summary,
    TurbineSummary,
)
from stream_monitor.analysis.tally import Tally
from stream_monitor.analysis.traces import Traces
from stream_monitor.config import Config
from stream_monitor.engine import Outcome, Result
from stream_monitor.errors import InputError
from stream_monitor.events import IncidentEvent
from stream_monitor.events.times import to_datetime
from stream_monitor.logs import Log

LANDMARKS = 256  # times noted from each batch, to tell the log's span from stray dates


@dataclass(frozen=True)
class Findings:
    config: Config
    summary: Summary
    clock: Clock
    incidents: list[Incident]
    """Gravest first."""
    rebaselines: list[IncidentEvent]
    tally: Tally
    ranking: Ranking | None

    def end_of(self, incident: Incident) -> int:
        return incident.end(self.tally.end_of(incident.turbine_id))


class Recorder:
    def __init__(self, log: Log, logbook: Logbook | None, traces: Traces | None) -> None:
        self._log, self._logbook, self._traces = log, logbook, traces
        self._tally = Tally(len(log.config.sensors), len(log.config.channels))
        self._events: list[IncidentEvent] = []
        self._landmarks: list[NDArray[np.int64]] = []
        self._ranking = RankingTally()
        self._confusion, self._anomalies = Confusion(), 0

    def add(self, result: Result, labels: NDArray[np.bool_] | None) -> None:
        rows, judged = self._tally.add(result), result.outcome == np.uint8(Outcome.JUDGED)
        self._events += result.incidents
        self._landmarks.append(result.batch.time[:: len(rows) // LANDMARKS + 1].copy())
        if self._traces:
            self._traces.add(result, rows)
        if self._logbook:
            self._logbook.add(result.batch, judged, result.flagged)
        if labels is not None:
            self._anomalies += int(np.count_nonzero(labels))
            self._confusion += Confusion.of(labels[judged], result.flagged[judged])
            self._ranking.add(labels[judged], result.score[judged])

    def findings(self) -> Findings:
        log, tally = self._log, self._tally
        if not self._landmarks:
            raise InputError(f"There are no readings in {', '.join(map(str, log.paths))}.")
        turbines = {name: row for name, row in tally.rows.items() if tally.outcomes[row].any()}
        rows = list(turbines.values())
        start, end = extent(np.concatenate([*self._landmarks, tally.first[rows], tally.last[rows]]))
        clock = Clock.of(log)
        incidents = gather(self._events)
        incidents.sort(key=lambda i: i.gravity(tally.end_of(i.turbine_id)), reverse=True)
        rebaselines = [event for event in self._events if event.kind == "rebaseline"]
        ranking = self._ranking.ranking() if log.roles.label else None
        outcomes = {o.name.lower(): int(tally.outcomes[:, o].sum()) for o in Outcome}
        per_turbine = Counter(incident.turbine_id for incident in incidents)
        days = (end - max(int(tally.first_judged.min()), start)) / DAY
        summary = Summary(
            files=[path.name for path in log.paths],
            columns=dict(log.describe()),
            warmup=log.config.detection.warmup,
            flag_one_in=log.config.detection.flag_one_in,
            start=to_datetime(start),
            end=to_datetime(end),
            readings=sum(outcomes.values()),
            judged=outcomes.pop("judged"),
            not_judged=outcomes,
            rejected=log.rejected,
            flagged=int(tally.flagged.sum()),
            lone_alerts=tally.lone_alerts,
            incidents=len(incidents),
            incidents_by_kind=Counter(incident.first.kind for incident in incidents),
            open_at_end=sum(incident.closed is None for incident in incidents),
            rebaselines=len(rebaselines),
            load=self._load(len(incidents), days) if days > 0 and not clock.step else None,
            labels=self._label_metrics(ranking) if ranking else None,
            logbook=self._logbook.assess(incidents) if self._logbook else None,
            quality=self._quality(incidents),
            turbines={
                name: TurbineSummary(
                    readings=int(tally.outcomes[row].sum()),
                    judged=int(tally.outcomes[row, Outcome.JUDGED]),
                    flagged=int(tally.flagged[row]),
                    incidents=per_turbine[name],
                )
                for name, row in turbines.items()
            },
        )
        return Findings(log.config, summary, clock, incidents, rebaselines, tally, ranking)

    def _load(self, incidents: int, days: float) -> Load:
        alerts, reviews = int(self._tally.flagged.sum()), incidents + self._tally.lone_alerts
        return Load(days, alerts / days, incidents / days, reviews / days)

    def _label_metrics(self, ranking: Ranking) -> LabelMetrics:
        counts = self._confusion
        return LabelMetrics(
            **vars(ranking.metrics()),
            precision=counts.precision,
            recall=counts.recall,
            f1=counts.f1,
            false_alarm_rate=counts.false_alarm_rate,
            counts=counts,
            anomalies_not_judged=self._anomalies - counts.hits - counts.misses,
        )

    def _quality(self, incidents: list[Incident]) -> dict[str, ChannelQuality]:
        config, tally = self._log.config, self._tally
        faulty = dict(zip(config.sensors, tally.faulty.tolist(), strict=True))
        blamed = Counter(
            blame.name for i in incidents if i.first.kind == "sensor" for blame in i.first.sensors
        )
        return {
            name: ChannelQuality(missing, self._log.text[name], faulty.get(name, 0), blamed[name])
            for name, missing in zip(config.channels, tally.missing.tolist(), strict=True)
            if name in self._log.present or name in config.sensors
        }
