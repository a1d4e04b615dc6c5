"""What a backtest found: the content of summary.json, and the same in sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from stream_monitor.analysis.clock import DAY, Clock
from stream_monitor.analysis.logbook import Assessment
from stream_monitor.analysis.metrics import Confusion, RankMetrics
from stream_monitor.analysis.words import count, number, percent

NOISY_SHARE = 0.25  # so many flags more often mean unexplained load than a sick machine


@dataclass(frozen=True)
class TurbineSummary:
    readings: int
    judged: int
    flagged: int
    incidents: int


@dataclass(frozen=True)
class ChannelQuality:
    missing: int
    text: int
    """Of the missing values, those where the cell held text."""
    faulty: int
    """Frozen, out of range or a sentinel."""
    sensor_incidents: int


@dataclass(frozen=True)
class Load:
    """Per day, for the whole fleet. A review is an incident, or an alert outside any incident."""

    days: float
    alerts_per_day: float
    incidents_per_day: float
    reviews_per_day: float


@dataclass(frozen=True)
class LabelMetrics(RankMetrics):
    """Over judged readings."""

    precision: float | None
    recall: float | None
    f1: float | None
    false_alarm_rate: float | None
    counts: Confusion
    anomalies_not_judged: int


@dataclass(frozen=True, kw_only=True)
class Summary:
    schema_version: int = 1
    files: list[str]
    columns: dict[str, str]
    warmup: int
    flag_one_in: float
    start: datetime
    end: datetime
    readings: int
    judged: int
    not_judged: dict[str, int]
    """By reason."""
    rejected: int
    flagged: int
    lone_alerts: int
    incidents: int
    incidents_by_kind: dict[str, int]
    open_at_end: int
    rebaselines: int
    load: Load | None
    """None unless the judged readings span some real time."""
    labels: LabelMetrics | None
    logbook: Assessment | None
    quality: dict[str, ChannelQuality]
    turbines: dict[str, TurbineSummary]

    def findings(self, clock: Clock) -> Iterator[str]:
        yield (
            f"Judged {self.judged:,} of {count(self.readings, 'reading')} "
            f"from {count(len(self.turbines), 'turbine')}."
        )
        if not self.judged:
            return
        kinds = ", ".join(f"{n:,} {kind}" for kind, n in self.incidents_by_kind.items())
        yield (
            count(self.incidents, "incident")
            + (f" ({kinds}), {self.open_at_end:,} still open at the end" if kinds else "")
            + f"; {count(self.flagged, 'reading')} flagged ({percent(self.flagged / self.judged)})"
            + f"; {count(self.rebaselines, 're-baseline')}."
        )
        if self.load:
            yield (
                f"Over {clock.duration(self.load.days * DAY)} that is "
                f"{number(self.load.reviews_per_day)} to review a day, counting each incident "
                f"once and each of the {self.lone_alerts:,} alerts outside an incident."
            )
        if self.labels and self.labels.roc_auc is not None:
            yield (
                f"Against the labels: precision {number(self.labels.precision)}, "
                f"recall {number(self.labels.recall)}, F1 {number(self.labels.f1)} "
                f"at a false alarm rate of {percent(self.labels.false_alarm_rate)}."
            )
        if self.logbook:
            rate = self.logbook.false_per_turbine_year
            yield (
                f"Warned of {self.logbook.warned} of {count(self.logbook.judged, 'failure')}"
                + ("." if rate is None else f", at {number(rate)} false incidents a turbine-year.")
            )

    def cautions(self) -> Iterator[str]:
        """What a reader should know before trusting the findings."""
        unjudged = [name for name, turbine in self.turbines.items() if not turbine.judged]
        if not self.judged:
            yield f"Nothing was judged, so this says nothing of the machines. {self._why_not()}"
        elif unjudged:
            yield (
                f"{len(unjudged):,} of the turbines never finished the warm-up of "
                f"{self.warmup:,} readings, and went unjudged: {', '.join(unjudged[:5])}"
                + (" and others." if len(unjudged) > 5 else ".")
            )
        if self.flagged > NOISY_SHARE * self.judged:
            yield (
                f"{percent(self.flagged / self.judged)} of the judged readings are flagged. "
                "Unless the machines were that unwell, name load and weather with --context, "
                "leave out counters and set points with --ignore, or lengthen --warmup. "
                "`stream-monitor init LOG` proposes all three."
            )
        if self.rejected:
            yield f"{count(self.rejected, 'row')} could not be used: see rejected.jsonl."
        empty = [name for name, quality in self.quality.items() if quality.missing == self.readings]
        if empty:
            yield f"The log has no values for {', '.join(empty)}."
        if self.judged and self.labels and self.labels.roc_auc is None:
            yield "The judged readings all have the same label, so the labels can measure little."
        if self.labels and (missed := self.labels.anomalies_not_judged):
            yield (
                f"The metrics leave out {count(missed, 'labelled reading')} that went unjudged, "
                "in a warm-up or a stop."
            )
        if self.logbook and (outside := len(self.logbook.failures) - self.logbook.judged):
            yield (
                f"Not counted: {count(outside, 'failure')} of the logbook, of other turbines or "
                "with no judged reading before."
            )

    def _why_not(self) -> str:
        lengths = sorted(turbine.readings for turbine in self.turbines.values())
        usual, longest = lengths[len(lengths) // 2], lengths[-1]
        reason = max(self.not_judged, key=self.not_judged.__getitem__)
        if reason == "warming_up" or longest <= self.warmup:
            return (
                f"The warm-up takes {self.warmup:,} running readings of each turbine, and the "
                f"longest log has {longest:,} in all. Give a longer log, or a shorter warm-up such "
                f"as --warmup {max(min(usual, self.warmup) // 3, 20)}."
            )
        return {
            "stopped": "The turbines count as stopped: check the config's `running` rule.",
            "no_values": "The sensors have no usable values: check their names in the config.",
            "repeat": "Most readings repeat an earlier one: check --time and --turbine.",
        }[reason]
