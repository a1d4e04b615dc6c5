"""Incidents against a logbook of real failures: which were warned of, and at what cost."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stream_monitor.analysis.clock import DAY, YEAR
from stream_monitor.analysis.incidents import Incident
from stream_monitor.analysis.metrics import share
from stream_monitor.config.logs import Logs
from stream_monitor.errors import InputError
from stream_monitor.events import ReadingBatch
from stream_monitor.events.times import to_datetime
from stream_monitor.logs import read_table, select

HORIZON = 60 * DAY  # an incident earlier than this before a failure is not credited to it
NOTICE = 1 / 60  # of the horizon: a later warning leaves no time to act
RECOVERY = 1 / 2  # of the horizon: repairs and running-in are not healthy time
_SHORT_FORMS = {"trafo": "transformer", "xfmr": "transformer", "gbx": "gearbox", "brg": "bearing"}


@dataclass(frozen=True)
class Failure:
    turbine_id: str | None
    """None stands for every turbine, in the logbook of a single one."""
    time: int
    component: str = ""
    sensors: tuple[str, ...] = ()
    """Names or globs of the sensors that can warn of it. By default, those of the component."""
    remarks: str = ""


@dataclass(frozen=True)
class FailureOutcome:
    turbine_id: str | None
    timestamp: datetime
    component: str
    remarks: str
    sensors: tuple[str, ...]
    """Those that could warn of it. Empty means any."""
    judged: bool
    """Whether any reading was judged in time to warn."""
    incident_id: str | None
    """The earliest incident that warned."""
    lead_days: float | None


@dataclass(frozen=True)
class Assessment:
    failures: list[FailureOutcome]
    judged: int
    warned: int
    false_incidents: int
    healthy_turbine_years: float
    false_per_turbine_year: float | None
    healthy_flagged_share: float | None
    horizon_days: float


class Logbook:
    """Give it every batch with `add`, then `assess` the incidents."""

    def __init__(
        self, failures: Iterable[Failure], sensors: Collection[str], horizon: float = HORIZON
    ) -> None:
        self.failures = [
            replace(failure, sensors=_sensors_for(failure, sensors))
            for failure in sorted(failures, key=lambda failure: failure.time)
        ]
        self.horizon = horizon
        self._judged: set[Failure] = set()
        self._healthy = self._flagged = 0
        self._healthy_time = 0.0

    def add(
        self, batch: ReadingBatch, judged: NDArray[np.bool_], flagged: NDArray[np.bool_]
    ) -> None:
        import pandas as pd

        healthy = judged.copy()
        index = {name: i for i, name in enumerate(batch.turbine_ids)}
        for failure in self.failures:
            if failure.turbine_id is None:
                rows = np.arange(len(batch))
            elif failure.turbine_id in index:
                rows = np.flatnonzero(batch.turbine == index[failure.turbine_id])
            else:
                continue
            ahead = failure.time - batch.time[rows]
            healthy[rows[self._is_near(ahead)]] = False
            if (judged[rows] & self._is_in_time(ahead)).any():
                self._judged.add(failure)
        # A reading stands for its turbine's usual interval, so stops and outages add no time.
        gaps = pd.Series(batch.time).groupby(batch.turbine).diff()
        intervals = gaps.groupby(batch.turbine).transform("median")
        self._healthy_time += float(intervals[healthy].sum())
        self._healthy += int(healthy.sum())
        self._flagged += int((healthy & flagged).sum())

    def assess(self, incidents: Iterable[Incident]) -> Assessment:
        """Only machine incidents warn, and only they count as false."""
        machine = [incident for incident in incidents if incident.first.kind == "machine"]
        of_turbine: dict[str | None, list[Incident]] = defaultdict(list, {None: machine})
        for incident in machine:
            of_turbine[incident.turbine_id].append(incident)
        outcomes = [self._outcome(f, of_turbine[f.turbine_id]) for f in self.failures]
        explained = {
            incident.first.incident_id
            for failure in self.failures
            for incident in of_turbine[failure.turbine_id]
            if self._is_near(np.int64(failure.time - incident.opened))
        }
        false, years = len(machine) - len(explained), self._healthy_time / YEAR
        return Assessment(
            failures=outcomes,
            judged=sum(outcome.judged for outcome in outcomes),
            warned=sum(outcome.incident_id is not None for outcome in outcomes),
            false_incidents=false,
            healthy_turbine_years=years,
            false_per_turbine_year=share(false, years),
            healthy_flagged_share=share(self._flagged, self._healthy),
            horizon_days=self.horizon / DAY,
        )

    def _outcome(self, failure: Failure, incidents: Sequence[Incident]) -> FailureOutcome:
        warnings = [
            incident
            for incident in incidents
            if self._is_in_time(np.int64(failure.time - incident.opened))
            and (
                not failure.sensors
                or any(blame.name in failure.sensors for blame in incident.first.sensors[:1])
            )
        ]
        first = min(warnings, key=lambda incident: incident.opened, default=None)
        return FailureOutcome(
            turbine_id=failure.turbine_id,
            timestamp=to_datetime(failure.time),
            component=failure.component,
            remarks=failure.remarks,
            sensors=failure.sensors,
            judged=failure in self._judged,
            incident_id=first.first.incident_id if first else None,
            lead_days=(failure.time - first.opened) / DAY if first else None,
        )

    def _is_in_time(self, ahead: NDArray[np.int64] | np.int64) -> NDArray[np.bool_]:
        return np.asarray((ahead <= self.horizon) & (ahead >= self.horizon * NOTICE))

    def _is_near(self, ahead: NDArray[np.int64] | np.int64) -> NDArray[np.bool_]:
        return np.asarray((ahead <= self.horizon) & (ahead >= -self.horizon * RECOVERY))


def read_failures(path: Path, settings: Logs) -> list[Failure]:
    """A logbook has a time and a turbine, and may have a component, sensors and remarks."""
    shared = settings.model_dump(include={"timezone", "date_order", "interval"})
    table = read_table(path, Logs(**shared))
    if table.rejected:
        bad = table.rejected[0]
        raise InputError(f"{path}, row {bad.position}: {bad.reason}")
    if table.times is None or np.isnat(table.times).any():
        raise InputError(
            f"{path}: every failure needs a time. A logbook has the columns turbine_id and "
            "timestamp, and may have component, sensors and remarks."
        )

    def column(*names: str) -> list[str]:
        found = [name for name in table.frame.columns if name.lower() in names]
        cells = table.frame[found[0]].fillna("") if found else [""] * len(table.frame)
        return [str(cell).strip() for cell in cells]

    turbines = [None] * len(table.frame) if table.turbines is None else table.turbines.tolist()
    return [
        Failure(turbine, time, component, tuple(re.findall(r"[^,;|\s][^,;|]*", sensors)), remarks)
        for turbine, time, component, sensors, remarks in zip(
            turbines,
            table.times.astype(np.int64).tolist(),
            column("component", "part", "subsystem"),
            column("sensors", "sensor"),
            column("remarks", "remark", "description", "notes", "note", "comment"),
            strict=True,
        )
    ]


def _sensors_for(failure: Failure, sensors: Collection[str]) -> tuple[str, ...]:
    if not failure.sensors:
        return tuple(name for name in sensors if _is_named_after(name, failure.component))
    found: list[str] = []
    for pattern in map(str.strip, failure.sensors):
        matches = select(pattern, list(sensors))
        if not matches:
            raise InputError(
                f"The logbook names the sensor {pattern!r}, but the sensors are "
                f"{', '.join(sensors)}."
            )
        found += matches
    return tuple(dict.fromkeys(found))


def _is_named_after(sensor: str, component: str) -> bool:
    """Gear_Oil_Temp belongs to GEARBOX, and HVTrafo_Phase1 to TRANSFORMER."""
    own, (head, *rest) = _words(sensor), _words(component) or [""]
    shortens = any(len(word) >= 3 and head.startswith(word) for word in own)
    return shortens and all(word in own for word in rest if word.isdigit())


def _words(name: str) -> list[str]:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)
    return [_SHORT_FORMS.get(word.lower(), word.lower()) for word in words]
